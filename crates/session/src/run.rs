//! A session from start to end.

use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::Arc;

use belljar_event::{Body, SessionEnd, SessionStart, Witness};
use belljar_gateway::{Gateway, Proxies};
use belljar_jar::terminal::UserTerminal;
use belljar_jar::{Jar, JarError, Sealed, Stage};
use belljar_record::{Session, Store};
use belljar_sys::signals::{self, Signals};
use belljar_sys::tree::path_of;
use belljar_sys::{Dirs, Tree};
use rustix::process::Signal;

use crate::agent::Installation;
use crate::broker::Broker;
use crate::console::{self, Console};
use crate::downloads::Downloads;
use crate::egress::Egress;
use crate::error::During;
use crate::janitor::{self, Janitor};
use crate::keeper::Keeper;
use crate::layout::{OWN_STAGE, home_of};
use crate::prepare::Prepared;
use crate::processes::Processes;
use crate::recorder::Recorder;
use crate::registries::Registries;
use crate::supervisor::Supervisor;
use crate::sync::{Bell, Shared};
use crate::tripwires::Tripwires;
use crate::workspace::{self, Unfinished};
use crate::{
    CutShort, Outcome, Person, Request, Result, control, docker, hooks, real_dirs, ssh, stay,
};

/// Call from a process that has no other thread. The command starts only once the jar is whole
/// and its beginning is on record.
pub fn run(dirs: &Dirs, request: &Request, person: &dyn Person) -> Result<Outcome> {
    let jar = Jar::begin()?;
    let dirs = real_dirs(dirs);
    let terminal = UserTerminal::find();
    signals::keep_child_statuses();
    let janitor = Janitor::hire(&dirs, jar.gone(), terminal.as_ref())?;
    // A full disk or a size limit must be an error to handle, not a fatal signal.
    signals::block(&[Signal::IO, Signal::XFSZ]).during("block signals")?;
    let prepared = Prepared::new(&dirs, request, person)?;
    if let Some(notice) = belljar_intel::refresh_if_due(&dirs, &prepared.config.intel) {
        person.warn(&notice);
    }

    let stage = jar.stage()?;
    prepared.layout.write_files(&stage.files, &home_of(&prepared.project))?;
    let mut plan = prepared.plan(request, terminal.is_some());
    let guard = workspace::guard(&prepared, &mut plan.mounts)?;
    let sockets = jar.build(&plan)?;

    let session = begin_record(&dirs, request, &prepared)?;
    janitor.brief(&session, prepared.project.root())?;
    person.began(&session);
    let keep = prepared.config.undo_keep;
    let unfinished = Unfinished::begin(&prepared.project, guard, &session, &dirs)?;
    let has_agent = prepared.agent.is_some();
    let running =
        Running { dirs: dirs.clone(), jar, stage, sockets, terminal, session: session.clone() };
    let ended = running.supervise(prepared, person);
    let mut events = unfinished.finish(&session, Some(keep), |text| person.warn(text));
    let notes = stay::end(&dirs, &unfinished.project, &session, has_agent);
    notes.unwrap_or_else(|error| vec![error.to_string()]).iter().for_each(|it| person.warn(it));
    janitor.dismiss();

    let end = match &ended {
        Ok((status, cut_short)) => SessionEnd {
            exit_code: Some(*status),
            reason: cut_short.as_ref().map(ToString::to_string),
        },
        Err(error) => {
            SessionEnd { exit_code: Some(error.status()), reason: Some(error.to_string()) }
        }
    };
    events.push(belljar_event::Event::now(Witness::Kernel, Body::SessionEnd(end)));
    let sealed = session.append(&events).and_then(|_| session.seal());
    janitor.reap()?;
    let (status, cut_short) = ended?;
    sealed?;
    Ok(Outcome { session, status, cut_short })
}

fn begin_record(dirs: &Dirs, request: &Request, prepared: &Prepared) -> Result<Session> {
    let store = Store::new(&dirs.state);
    store.teach(|redactor| {
        prepared.layout.secrets.iter().for_each(|it| redactor.learn(&it.name, &it.value))
    })?;
    let text = |path: &Path| path.to_string_lossy().into_owned();
    Ok(store.start(SessionStart {
        belljar: env!("CARGO_PKG_VERSION").to_owned(),
        project: text(prepared.project.root()),
        cwd: text(&request.cwd),
        home: text(&dirs.home),
        jarred: true,
        monitored: false,
        command: request.command.iter().map(|word| text(word.as_ref())).collect(),
        agent: prepared.agent.map(|agent| agent.name.to_owned()),
        profile: Some(prepared.config.profile.clone()),
    })?)
}

struct Running {
    dirs: Dirs,
    jar: Jar,
    stage: Stage,
    sockets: belljar_jar::Sockets,
    terminal: Option<UserTerminal>,
    session: Session,
}

impl Running {
    fn supervise(
        self,
        mut prepared: Prepared,
        person: &dyn Person,
    ) -> Result<(i32, Option<CutShort>)> {
        let Self { dirs, jar, stage: Stage { files: stage, root }, sockets, terminal, session } =
            self;
        let snapshot = workspace::first_snapshot(&dirs, &prepared, &session, person)?;
        let signals = console::catch_signals().during("catch signals")?;
        let watches = std::mem::take(&mut prepared.layout.watches);
        let tripwires = Tripwires::new(watches, &stage, root, prepared.seed, prepared.is_alone)
            .during("watch the decoys")?;
        let stop = Arc::new(Bell::new().during("create a descriptor")?);
        let keeper = Keeper {
            lease_breaks: Signals::catch(&[Signal::IO]).during("catch signals")?,
            control: control::listen(&session).during("create the session's socket")?,
            docker: own_socket(&stage, docker::SOCKET)?,
            stop: stop.clone(),
            attended: terminal.is_some(),
        };
        let recorder = Recorder::new(session).during("create a descriptor")?;
        recorder.record(
            Witness::Kernel,
            Body::Protections(prepared.protections(tripwires.can_name_openers())),
        );
        snapshot.into_iter().for_each(|body| recorder.record(Witness::Git, body));
        recorder.flush()?;

        if let Some(stay) = &prepared.stay {
            let notes = stay::begin(stay, &prepared.project, &recorder.session)?;
            notes.iter().for_each(|note| person.warn(note));
        }
        let Prepared { project, live: _live, config, layout, .. } = prepared;
        drop(prepared.survey);
        let installation = prepared
            .agent
            .zip(prepared.program)
            .map(|(agent, program)| Installation::new(agent, &program));
        let supervisor = Arc::new(Supervisor {
            processes: Shared::new(Processes::new(jar.pid(), installation)),
            registries: config.offers.registries.then(|| Registries::new(dirs.clone())),
            egress: Egress::new(prepared.policy, prepared.model, prepared.named_ports),
            roots: layout.roots,
            downloads: Downloads::new(config.downloads.clone()),
            broker: Broker {
                vault: prepared.vault,
                stay: prepared.agent.zip(prepared.stay.clone()),
                passed: layout.passed_secrets,
            },
            sockets: layout.sockets,
            cutter: Default::default(),
            cut_short: Default::default(),
            dirs,
            project,
            config,
            jar,
            tripwires,
            recorder,
        });

        let belljar_jar::Sockets { network, listener, resolver, datagrams } = sockets;
        let sockets = belljar_gateway::Sockets { connections: listener, dns: resolver, datagrams };
        let gateway =
            Gateway::start(sockets, Proxies::from_env(), prepared.authority, supervisor.clone())
                .during("start the gateway")?;
        supervisor.cutter.get_or_init(|| gateway.cutter());
        for (listener, port) in prepared.published {
            gateway.publish(listener, port).during("publish a port")?;
        }
        if let Some(agent) = prepared.ssh_agent {
            gateway
                .forward_ssh_agent(own_socket(&stage, ssh::SOCKET)?, agent)
                .during("forward the ssh-agent")?;
        }
        let keeping = supervisor.spawn("keeper", move |supervisor| keeper.run(supervisor))?;
        let (listener, hooks_stop) = (own_socket(&stage, hooks::SOCKET)?, stop.clone());
        let answering = supervisor.spawn("hook server", move |supervisor| {
            hooks::serve(supervisor, prepared.agent, &listener, &hooks_stop)
        })?;

        let Supervisor { jar, tripwires, project, .. } = &*supervisor;
        let Sealed { watch, terminal: jar_terminal } = jar.seal(&tripwires.root, network)?;
        jar.close_last(tripwires.queue())?;
        tripwires.arm(layout.masks, project.root()).during("watch the project's secrets")?;
        let holding = workspace::watch(&supervisor, stop.clone())?;
        if terminal.is_some() {
            person.welcome(&supervisor.recorder.session);
        }
        let sharing = prepared.stay.map(|stay| {
            let stop = stop.clone();
            supervisor.spawn("login", move |supervisor| stay::share_login(&stay, &stop, supervisor))
        });
        let sharing = sharing.transpose()?;
        // Serving the watch lets the command's first exec through.
        let watching = supervisor.spawn("watch", move |supervisor| watch.serve(&**supervisor))?;

        // An agent thinks for a while before it installs anything, which hides the search.
        let is_early = prepared.agent.is_some() && !belljar_gateway::client::is_offline();
        if let Some(registries) = supervisor.registries.as_ref().filter(|_| is_early) {
            let policy = supervisor.egress.policy.lock().clone();
            registries.begin(policy);
        }

        let ended =
            Console::new(&supervisor, signals, terminal.as_ref().zip(jar_terminal)).attend();
        if let Err(error) = &ended {
            supervisor.fail(format_args!("the terminal failed: {error}"));
        }
        stop.ring();
        gateway.finish();
        // All catch their own panics.
        [watching, keeping, answering]
            .into_iter()
            .chain(holding)
            .for_each(|thread| drop(thread.join()));
        supervisor.settle_opens();
        if let Some(sharing) = sharing {
            supervisor.mind_login(false);
            drop(sharing.join());
        }
        janitor::tidy(&supervisor.project, &supervisor.recorder.session)?;
        supervisor.recorder.flush()?;
        let status: std::result::Result<i32, JarError> = ended.during("attend to the command")?;
        Ok((status?, supervisor.cut_short.get().cloned()))
    }
}

/// A socket of the supervisor's that the jar finds in belljar's own directory.
pub(crate) fn own_socket(stage: &Tree, name: &str) -> Result<UnixListener> {
    UnixListener::bind(path_of(stage).join(OWN_STAGE).join(name))
        .during("create a socket for the jar")
}
