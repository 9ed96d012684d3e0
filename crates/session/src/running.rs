//! The threads of a session: starting them, attending to the command, and stopping them.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::thread::JoinHandle;

use belljar_event::{Body, Watched, Witness};
use belljar_gateway::{Gateway, Proxies};
use belljar_jar::terminal::UserTerminal;
use belljar_record::Session;
use belljar_sys::Dirs;
use belljar_sys::signals::Signals;
use belljar_workspace::Live;

use crate::broker::Broker;
use crate::console::{self, Console};
use crate::downloads::Downloads;
use crate::egress::Egress;
use crate::enclosure::{Built, Outside};
use crate::error::During;
use crate::keeper::Keeper;
use crate::prepare::Prepared;
use crate::recorder::Recorder;
use crate::registries::Registries;
use crate::supervisor::Supervisor;
use crate::sync::Bell;
use crate::{
    CutShort, Person, Result, control, docker, hooks, janitor, ports, ssh, stay, workspace,
};

pub(crate) struct Running {
    supervisor: Arc<Supervisor>,
    gateway: Gateway,
    signals: Signals,
    /// The user's and the jar's.
    terminals: Option<(UserTerminal, OwnedFd)>,
    stop: Arc<Bell>,
    threads: Vec<JoinHandle<()>>,
    _live: Live,
}

impl Running {
    /// Returns once the command may run.
    pub(crate) fn start(
        dirs: &Dirs,
        prepared: Prepared,
        built: Built,
        session: Session,
        terminal: Option<UserTerminal>,
        person: &dyn Person,
    ) -> Result<Self> {
        let (recorder, signals) = begin(dirs, &prepared, &built, session, person)?;
        let socket = |name| built.own_socket(name).during("create a socket for the jar");
        let stop = Arc::new(Bell::new().during("create a descriptor")?);
        let keeper = Keeper {
            control: control::listen(&recorder.session).during("create the session's socket")?,
            docker: socket(docker::SOCKET)?,
            stop: stop.clone(),
            attended: terminal.is_some(),
        };
        let Prepared { project, live, config, layout, agent, stay, .. } = prepared;
        drop(prepared.survey);
        let stand_ins = layout.watches.into_iter().filter(|it| it.watched == Watched::StandIn);
        let supervisor = Arc::new(Supervisor {
            registries: config.offers.registries.then(|| Registries::new(dirs.clone())),
            egress: Egress::new(prepared.policy, prepared.model, prepared.named_ports),
            roots: layout.roots,
            downloads: Downloads::new(config.downloads.clone()),
            broker: Broker {
                vault: prepared.vault,
                stay: agent.zip(stay.clone()),
                passed: layout.passed_secrets,
            },
            seed: prepared.seed,
            stand_ins: stand_ins.map(|watch| watch.path).collect(),
            is_watched: built.guarantees.watched,
            door: Default::default(),
            cut_short: Default::default(),
            dirs: dirs.clone(),
            jar: built.enclosure.clone(),
            project,
            config,
            recorder,
        });

        let gateway = Gateway::start(Proxies::from_env(), prepared.authority, supervisor.clone())
            .during("start the gateway")?;
        let door = supervisor.door.get_or_init(|| gateway.door().clone());
        for (listener, port) in prepared.published {
            door.publish(listener, port).during("publish a port")?;
        }
        if let Some(agent) = prepared.ssh_agent {
            door.forward_ssh_agent(socket(ssh::SOCKET)?, agent).during("forward the ssh-agent")?;
        }
        let (listener, stopped) = (socket(hooks::SOCKET)?, stop.clone());
        let mut threads = vec![
            supervisor.spawn("keeper", move |supervisor| keeper.run(supervisor))?,
            supervisor
                .spawn("hook server", move |it| hooks::serve(it, agent, &listener, &stopped))?,
        ];

        let outside: Arc<dyn Outside> = supervisor.clone();
        let terminals = terminal.zip(built.enclosure.clone().seal(Arc::downgrade(&outside))?);
        supervisor.open_ports();
        threads.extend(workspace::watch(&supervisor, stop.clone())?);
        if let Some((agent, stay)) = agent.zip(stay) {
            let stop = stop.clone();
            let share =
                move |it: &Arc<Supervisor>| stay::share_login(&stay, agent.logins, &stop, it);
            threads.push(supervisor.spawn("login", share)?);
        }
        if terminals.is_some() {
            person.welcome(&supervisor.recorder.session);
        }
        ports::before_command(&supervisor.project, supervisor.recorder.session.id())?;
        built.enclosure.start()?;

        // An agent thinks for a while before it installs anything, which hides the search.
        let is_early = agent.is_some() && !belljar_gateway::client::is_offline();
        if let Some(registries) = supervisor.registries.as_ref().filter(|_| is_early) {
            let policy = supervisor.egress.policy.lock().clone();
            registries.begin(policy);
        }
        Ok(Self { supervisor, gateway, signals, terminals, stop, threads, _live: live })
    }

    /// Returns the command's status once the jar is empty, and all that it did is on record.
    pub(crate) fn attend(self, person: &dyn Person) -> Result<(i32, Option<CutShort>)> {
        let Self { supervisor, gateway, signals, terminals, stop, threads, _live } = self;
        let (user, jar) = terminals.unzip();
        let ended = Console::new(&supervisor, signals, user.as_ref().zip(jar)).attend();
        if let Err(error) = &ended {
            supervisor.fail(format_args!("the terminal failed: {error}"));
        }
        stop.ring();
        let notes = supervisor.jar.finish();
        gateway.finish();
        // All catch their own panics.
        threads.into_iter().for_each(|thread| drop(thread.join()));
        let tidied = janitor::tidy(&supervisor.project, &supervisor.recorder.session);
        supervisor.recorder.finish()?;
        tidied?;
        notes?.iter().for_each(|note| person.warn(note));
        Ok((ended.during("attend to the command")??, supervisor.cut_short.get().cloned()))
    }
}

/// What is done while the kernel is still mounting: the first snapshot and the first events.
fn begin(
    dirs: &Dirs,
    prepared: &Prepared,
    built: &Built,
    session: Session,
    person: &dyn Person,
) -> Result<(Recorder, Signals)> {
    let snapshot = workspace::first_snapshot(dirs, prepared, &session, person)?;
    let signals = console::catch_signals().during("catch signals")?;
    let recorder = Recorder::new(session).during("create a descriptor")?;
    recorder.record(Witness::Kernel, Body::Protections(prepared.protections(&built.guarantees)));
    snapshot.into_iter().for_each(|body| recorder.record(Witness::Git, body));
    recorder.flush()?;
    if !built.guarantees.watched {
        person.warn(
            "another program supervises belljar with seccomp, as WSL2 does with mirrored networking. \
             The jar holds as usual, but most of its processes will not be in the record",
        );
    }
    if let Some(stay) = &prepared.stay {
        let notes = stay::begin(stay, &prepared.project, &recorder.session)?;
        notes.iter().for_each(|note| person.warn(note));
    }
    Ok((recorder, signals))
}
