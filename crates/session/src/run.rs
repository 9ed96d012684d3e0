//! A session from start to end.

use std::path::Path;

use belljar_container::Image;
use belljar_event::{Body, Event, Gap, SessionEnd, SessionStart, Witness};
use belljar_jar::terminal::UserTerminal;

use belljar_record::{Session, Store};
use belljar_sys::{Dirs, signals};
use rustix::process::Signal;

use crate::enclosure::{Blueprint, Built};
use crate::error::During;
use crate::janitor::Janitor;
use crate::layout::{home_of, passed_variables};
use crate::prepare::Prepared;
use crate::running::Running;
use crate::workspace::{self, Unfinished};
use crate::{Error, Outcome, Person, Request, Result, image, real_dirs, stay};

/// Call from a process that has no other thread. The command starts only once the jar is whole
/// and its beginning is on record.
pub fn run(dirs: &Dirs, request: &Request, person: &dyn Person) -> Result<Outcome> {
    // Its failure matters only if the configuration names no image.
    #[cfg(target_os = "linux")]
    let site = crate::warden::Site::begin(belljar_sys::own_user());
    let dirs = real_dirs(dirs);
    let terminal = UserTerminal::find();
    signals::keep_child_statuses();
    let janitor = Janitor::hire(&dirs, terminal.as_ref())?;
    // A full disk or a size limit must be an error to handle, not a fatal signal.
    signals::block(&[Signal::XFSZ]).during("block signals")?;
    let mut prepared = Prepared::new(&dirs, request, person)?;
    if let Some(notice) = belljar_intel::refresh_if_due(&dirs, &prepared.config.intel) {
        person.warn(&notice);
    }

    prepared.layout.write_files(&home_of(&prepared.project))?;
    let mut blueprint =
        prepared.blueprint(&dirs, request, terminal.as_ref().map(UserTerminal::screen));
    let guard = workspace::guard(&prepared, &mut blueprint.plan.mounts)?;
    let built = match &prepared.image {
        #[cfg(target_os = "linux")]
        None => site?.build(blueprint)?,
        #[cfg(target_os = "macos")]
        None => unreachable!("on macOS the configuration always names an image"),
        Some(image) => {
            #[cfg(target_os = "linux")]
            drop(site);
            build_in(image, &dirs, &prepared, blueprint)?
        }
    };
    if prepared.config.downloads.only_listed_scripts && !built.guarantees.watched {
        return Err(Error::ScriptsUnwatched);
    }

    let session = begin_record(&dirs, request, &prepared)?;
    janitor.brief(&session, prepared.project.root(), built.pid)?;
    person.began(&session);
    let keep = prepared.config.undo_keep;
    let unfinished = Unfinished::begin(&prepared.project, guard, &session, &dirs)?;
    let has_agent = prepared.agent.is_some();
    let running = Running::start(&dirs, prepared, built, session.clone(), terminal, person);
    let ended = running.and_then(|running| running.attend(person));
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
    // In one append with the end, so that a record that lacks events can never pass for whole.
    if let Err(Error::Unrecorded { lost, cause }) = &ended {
        let reason = format!("the last events could not be recorded: {cause}");
        events.push(Event::now(Witness::Kernel, Body::Gap(Gap { reason, lost: Some(*lost) })));
    }
    events.push(Event::now(Witness::Kernel, Body::SessionEnd(end)));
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

fn build_in(
    image: &Image,
    dirs: &Dirs,
    prepared: &Prepared,
    blueprint: Blueprint,
) -> Result<Built> {
    let Prepared { project, config, authority, ssh_agent, .. } = prepared;
    let (authority, forwards_ssh) = (authority.certificate(), ssh_agent.is_some());
    let named = passed_variables(config).collect();
    image::build(&image::Inputs { dirs, project, image, authority, forwards_ssh, named }, blueprint)
}
