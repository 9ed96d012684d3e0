//! A session's snapshots and held changes.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use belljar_event::{Body, Event, Gap, Held, Moment, Witness};
use belljar_guard::packages::{Account, lockfiles_in};
use belljar_jar::{Access, Mount, Source};
use belljar_record::{Session, Store};
use belljar_sys::Dirs;
use belljar_workspace::{Bind, Finished, Guard, Guarded, Live, Progress, Project, Watcher};

use crate::error::During;
use crate::prepare::Prepared;
use crate::supervisor::Supervisor;
use crate::sync::Bell;
use crate::{Person, Result};

/// How long a first snapshot works in silence, and how often it then reports.
const QUIET: Duration = Duration::from_millis(400);
const REPORT_EVERY: Duration = Duration::from_millis(100);

/// A project whose session has begun and has not had its last sweep.
pub(crate) struct Unfinished {
    pub(crate) project: Project,
    dirs: Dirs,
    _live: Live,
    _guarded: Option<Guarded>,
}

/// Finishes what crashed sessions left, before anything that they planted is read.
pub fn sweep_after_crashes(project: &Project, dirs: &Dirs) -> Result<()> {
    for id in project.unfinished_sessions()? {
        let Finished { held, failure, .. } = project.finish_late(&id);
        // A session that has been erased has no record to add to.
        let session = Store::new(&dirs.state).find(&id).ok().filter(|it| it.dir().exists());
        if let Some(session) = session.filter(|_| !held.is_empty()) {
            session.append(&held.into_iter().map(held_event).collect::<Vec<_>>())?;
        }
        failure
            .map_or(Ok(()), |cause| Err(io::Error::other(cause)))
            .during("take what an earlier jar planted off the host")?;
    }
    Ok(())
}

/// Settles what the guarded paths may hold, and gives the jar its private copies of them.
pub(crate) fn guard<'a>(
    prepared: &'a Prepared,
    mounts: &mut Vec<Mount>,
) -> Result<Option<Guard<'a>>> {
    if prepared.config.jar.read_only {
        return Ok(None);
    }
    let guard = prepared.project.guard(&prepared.survey)?;
    let mount = |Bind { source, target }: &Bind| {
        Mount::cover(target, Source::Host(source.into(), Access::Writable))
    };
    // First among those of their depth, so that a mask goes over them.
    mounts.splice(..0, guard.binds.iter().map(mount));
    Mount::parents_first(mounts);
    Ok(Some(guard))
}

/// A session that cannot be undone still runs, and says so.
pub(crate) fn first_snapshot(
    dirs: &Dirs,
    prepared: &Prepared,
    session: &Session,
    person: &dyn Person,
) -> Result<Option<Body>> {
    if prepared.config.jar.read_only {
        return Ok(None);
    }
    let (mut due, mut has_spoken) = (Instant::now() + QUIET, false);
    let mut report = |Progress { files_done, files, bytes_read }| {
        if Instant::now() >= due {
            (due, has_spoken) = (Instant::now() + REPORT_EVERY, true);
            let mebibytes = bytes_read >> 20;
            person.progress(Some(&format!(
                "saving a snapshot for undo: {files_done} of {files} files, {mebibytes} MiB"
            )));
        }
    };
    let snapshot =
        prepared.project.first_snapshot(session.id().as_str(), &prepared.survey, &mut report);
    if has_spoken {
        person.progress(None);
    }
    prepared.project.lend_permissions()?;
    let files = snapshot.iter().flat_map(|snapshot| snapshot.manifests.keys().cloned());
    Account::open(dirs, prepared.project.root())?.begin(session, files.collect())?;
    Ok(Some(snapshot.map(Body::Snapshot).unwrap_or_else(|error| {
        let reason = format!("this session cannot be undone: {error}");
        person.warn(&reason);
        gap(reason)
    })))
}

/// A snapshot while the session runs. The agent's hook waits for it.
pub(crate) fn snapshot(Supervisor { project, recorder, .. }: &Supervisor, moment: Moment) {
    let body = match project.snapshot(recorder.session.id().as_str(), moment) {
        Ok(snapshot) => snapshot.map(Body::Snapshot),
        Err(error) => Some(gap(format!("a snapshot failed: {error}"))),
    };
    body.into_iter().for_each(|body| recorder.record(Witness::Git, body));
}

/// Starts the thread that takes planted changes off the host.
pub(crate) fn watch(
    supervisor: &Arc<Supervisor>,
    stop: Arc<Bell>,
) -> Result<Option<JoinHandle<()>>> {
    if supervisor.config.jar.read_only {
        return Ok(None);
    }
    let queue = belljar_sys::os::watch_queue().during("watch the project")?;
    supervisor.jar.close_last(queue.as_fd())?;
    let watch = move |supervisor: &Arc<Supervisor>| {
        let Supervisor { project, recorder, .. } = &**supervisor;
        let mut report = |held| match held {
            Ok(held) => recorder.record(Witness::Kernel, Body::Held(held)),
            Err(error) => supervisor
                .fail(format_args!("a change that could run code is still on the host: {error}")),
        };
        let session = recorder.session.id().as_str();
        Watcher::run(project, session, queue.as_fd(), stop.as_fd(), &mut report)
            .map_err(io::Error::other)
    };
    supervisor.spawn("project's watcher", watch).map(Some)
}

impl Unfinished {
    pub(crate) fn begin(
        project: &Project,
        guard: Option<Guard>,
        session: &Session,
        dirs: &Dirs,
    ) -> Result<Self> {
        let guarded = guard.map(|guard| guard.open(session.id().as_str())).transpose()?;
        Self::at(project.root(), dirs, |_| Ok(guarded))
    }

    /// For a session whose supervisor has died.
    pub(crate) fn take_over(root: &Path, session: &str, dirs: &Dirs) -> Result<Self> {
        Self::at(root, dirs, |project| project.take_over(session))
    }

    /// The last sweep and the last snapshot, once the jar is gone.
    pub(crate) fn finish(
        &self,
        session: &Session,
        keep: Option<Duration>,
        warn: impl Fn(&str),
    ) -> Vec<Event> {
        let Finished { held, failure, snapshot } = self.project.finish(session.id().as_str(), keep);
        let mut events: Vec<_> = held.into_iter().map(held_event).collect();
        let mut failures = Vec::from_iter(failure.map(|error| {
            format!("a change that could run code may still be on the host: {error}")
        }));
        let root = self.project.root();
        // Searching for new lockfiles is worth it only if something has happened.
        let is_quiet = snapshot
            .as_ref()
            .is_ok_and(|it| it.as_ref().is_none_or(|it| it.turn == 0 && it.files.is_empty()));
        let files = if is_quiet { Vec::new() } else { lockfiles_in(root) };
        let noted = Account::open(&self.dirs, root).and_then(|account| account.end(session, files));
        failures.extend(
            noted
                .err()
                .map(|error| format!("the session's changes to lockfiles were not noted: {error}")),
        );
        match snapshot {
            Ok(snapshot) => {
                events.extend(snapshot.map(|it| Event::now(Witness::Git, Body::Snapshot(it))))
            }
            Err(error) => failures.push(format!("the session's last snapshot failed: {error}")),
        }
        for reason in failures {
            warn(&reason);
            events.push(Event::now(Witness::Git, gap(reason)));
        }
        events
    }

    /// Goes by the pin, since the jar may have done anything to the project.
    fn at(
        root: &Path,
        dirs: &Dirs,
        claim: impl FnOnce(&Project) -> belljar_workspace::Result<Option<Guarded>>,
    ) -> Result<Self> {
        let project = Project::known_at(root, dirs)?
            .ok_or(io::ErrorKind::NotFound)
            .during("find the project's state")?;
        Ok(Self {
            _live: project.go_live()?,
            _guarded: claim(&project)?,
            project,
            dirs: dirs.clone(),
        })
    }
}

fn held_event(held: Held) -> Event {
    Event::now(Witness::Kernel, Body::Held(held))
}

fn gap(reason: String) -> Body {
    Body::Gap(Gap { reason, lost: None })
}
