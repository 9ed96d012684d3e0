//! Serves the hooks of the agent in the jar, and tells that agent what it was refused.

use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::{io, mem, thread};

use belljar_catalog::agents::Agent;
use belljar_event::{Body, Gap, Inventory, Moment, Process, Timestamp, Witness};
use belljar_guard::Recorder;
use belljar_guard::inventory::equipment;
use belljar_guard::supervisor::{Observer, Server};
use belljar_sys::poll;

use crate::supervisor::Supervisor;
use crate::sync::{Bell, Shared};
use crate::workspace;

pub(crate) const SOCKET: &str = "hooks";
/// Further hooks wait their turn.
const AT_ONCE: usize = 16;
const NAMED: usize = 5;

const CONTAINED: &str = "belljar: something in this session opened a decoy credential, so its \
    network is cut. Do not retry. Tell the user, who can read `belljar show` and then run \
    `belljar release` in their own terminal.";

struct Hooks<'a> {
    supervisor: &'a Supervisor,
    /// Taken once its equipment has been recorded.
    agent: Shared<Option<&'static Agent>>,
    told: Shared<Vec<String>>,
    told_contained: AtomicBool,
    is_idle: AtomicBool,
}

/// Returns once `stop` has rung and the last hook is answered.
pub(crate) fn serve(
    supervisor: &Supervisor,
    agent: Option<&'static Agent>,
    listener: &UnixListener,
    stop: &Bell,
) -> io::Result<()> {
    let Supervisor { dirs, config, project, recorder, .. } = supervisor;
    let (told, told_contained, is_idle) = Default::default();
    let hooks = Hooks { supervisor, agent: Shared::new(agent), told, told_contained, is_idle };
    let started = Timestamp::now();
    let answer = |stream: UnixStream| {
        // So that a call's result follows what the call did. The keeper deals with a failure.
        recorder.flush().ok();
        let recorder = Recorder { dirs, config, session: &recorder.session, jarred: true };
        // A hook that gets no answer refuses its call, and says why.
        Server { recorder, project: project.root(), started, observer: &hooks }.serve(&stream).ok();
    };
    let (finished, finishes) = mpsc::channel();
    let mut busy = 0;
    thread::scope(|scope| {
        while poll::readable([listener.as_fd(), stop.as_fd()], None)? == [true, false] {
            busy -= finishes.try_iter().count();
            if busy == AT_ONCE {
                busy -= finishes.iter().take(1).count();
            }
            let (stream, finished) = (listener.accept()?.0, finished.clone());
            let work = move || {
                if panic::catch_unwind(AssertUnwindSafe(|| answer(stream))).is_err() {
                    supervisor.fail("the hook server crashed");
                }
                finished.send(())
            };
            // With no thread the connection closes, and the hook refuses its call.
            busy += usize::from(thread::Builder::new().spawn_scoped(scope, work).is_ok());
        }
        Ok(())
    })
}

impl Observer for Hooks<'_> {
    fn prompted(&self) {
        self.is_idle.store(false, Ordering::Relaxed);
        workspace::snapshot(self.supervisor, Moment::Prompt);
        // The start of the session has said what is fetched, and the terminal is the agent's now.
        belljar_intel::refresh_if_due(&self.supervisor.dirs, &self.supervisor.config.intel);
    }

    fn turn_ended(&self) {
        self.is_idle.store(true, Ordering::Relaxed);
        workspace::snapshot(self.supervisor, Moment::Idle);
        let Supervisor { dirs, project, recorder, .. } = self.supervisor;
        let agent = self.agent.lock().take();
        let inventory = agent.map(|agent| equipment(dirs, project, agent));
        if let Some(inventory) = inventory.filter(|it| *it != Inventory::default()) {
            recorder.record(Witness::Git, Body::Inventory(inventory));
        }
    }

    fn call_began(&self, id: &str, command: Option<&str>) {
        if self.is_idle.swap(false, Ordering::Relaxed) {
            workspace::snapshot(self.supervisor, Moment::Resume);
        }
        self.supervisor.jar.call_began(id, command);
    }

    fn call_ended(&self, id: &str) {
        self.supervisor.jar.call_ended(id);
    }

    fn notices(&self) -> Vec<String> {
        let is_contained = self.supervisor.jar.is_contained();
        let was_contained = self.told_contained.swap(is_contained, Ordering::Relaxed);
        if is_contained {
            return Vec::from_iter((!was_contained).then(|| CONTAINED.to_owned()));
        }
        let mut pending = self.supervisor.egress.pending.lock().clone();
        // What no tool call asked for, such as telemetry, is no concern of the model's.
        let is_outside_calls = |process: &Process| {
            process.agent
                || self.supervisor.jar.running(process).is_some_and(|it| it.is_outside_calls)
        };
        pending.retain(|it| !it.process.as_ref().is_some_and(is_outside_calls));
        let grants: Vec<_> = pending.iter().map(|it| it.grant.to_string()).collect();
        let told = mem::replace(&mut *self.told.lock(), grants.clone());
        let new: Vec<_> = grants.into_iter().filter(|it| !told.contains(it)).take(NAMED).collect();
        Vec::from_iter((!new.is_empty()).then(|| {
            format!(
                "belljar: this session runs in a jar, whose network refused {}. Retrying or going \
                another way will not help. If the task needs it, ask the user to run \
                `belljar allow {}` in their own terminal, or to press {}.",
                new.join(", "),
                belljar_event::command_line(&new),
                crate::HOTKEY,
            )
        }))
    }

    /// The keeper meets the same failure with this event, and freezes the jar.
    fn record_failed(&self, cause: &str) {
        let reason = format!("a hook's report could not be recorded: {cause}");
        self.supervisor.recorder.record(Witness::Agent, Body::Gap(Gap { reason, lost: Some(1) }));
    }
}
