//! Judging and recording an agent's calls, in its own process.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use belljar_agents::Call;
use belljar_event::{Action, Lifecycle, Prompt, RuleMatch, Verdict};
use belljar_guard::{Briefing, Caller, Receipt, Recorder, Report, tell_supervisor};
use belljar_record::{Session, Store};
use belljar_sys::Dirs;
use belljar_workspace::Project;

use crate::Error;

/// One session of an agent, under the rules as they stood when it was opened. Threads may share it.
pub struct Guard {
    dirs: Dirs,
    cwd: PathBuf,
    rules: Briefing,
    /// `None` in a jar, whose supervisor keeps the record.
    session: Option<Session>,
    calls: AtomicU64,
}

/// What to do with a call.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Judgement {
    /// Put an [`Ask`](Verdict::Ask) to the user. Where there is none, treat it as a refusal.
    pub verdict: Verdict,
    /// Every rule that matched, strictest first.
    pub matches: Vec<RuleMatch>,
    /// For the model and the user: why, what is safer, and how to allow it. Empty if it is allowed.
    pub explanation: String,
    /// Why the call is not in the record, if it is not. The verdict still stands; tell the user.
    pub unrecorded: Option<String>,
}

impl Guard {
    /// Begins a session for the project around `cwd`. If the agent itself runs in a jar, its calls
    /// join that jar's session.
    pub fn open(agent: &str, cwd: &Path) -> Result<Self, Error> {
        let dirs = Dirs::from_env().map_err(Error::of)?;
        let cwd = std::path::absolute(cwd).map_err(Error::of)?;
        let (rules, session) = if belljar_guard::in_jar() {
            let hello = Report::SessionStart(Lifecycle { event: format!("{agent} started") });
            (tell_supervisor(&dirs, hello).map_err(Error)?.0, None)
        } else {
            let rules = Briefing::read(&dirs, &Project::root_around(&cwd, &dirs));
            if let Some(fault) = rules.fault.as_ref().filter(|_| !rules.config.guard.fail_open) {
                return Err(Error::of(fault));
            }
            let (agent, cwd) = (agent.to_owned(), cwd.to_string_lossy().into_owned());
            let start =
                Caller { agent, session: String::new(), cwd }.start(&rules.project, &dirs.home);
            (rules, Some(Store::new(&dirs.state).start(start).map_err(Error::of)?))
        };
        Ok(Self { dirs, cwd, rules, session, calls: AtomicU64::new(1) })
    }

    /// Records what the user asked for, which names the session and groups the calls that follow.
    pub fn prompt(&self, text: &str) -> Result<(), Error> {
        self.record(Report::Prompt(Prompt { text: text.to_owned() }))
    }

    /// Judges and records a call of the agent's `tool`. Nothing is carried out.
    pub fn judge(&self, tool: &str, action: Action) -> Judgement {
        let id = self.calls.fetch_add(1, Ordering::Relaxed).to_string();
        let call = Call { id, tool: tool.to_owned(), actions: vec![action], ..Call::default() };
        let call = self.rules.judge(&self.dirs, &self.cwd, call, true);
        let mut decision = call.decision.clone();
        let Receipt { allowed_once, code, unrecorded, .. } = self.submit(Report::Call(call));
        let explanation = if allowed_once {
            decision.verdict = Verdict::Allow;
            String::new()
        } else {
            self.rules.explain(&decision, code.as_deref())
        };
        Judgement { verdict: decision.verdict, matches: decision.matches, explanation, unrecorded }
    }

    /// Ends the session and signs its log. One that is never closed is sealed once it is idle.
    pub fn close(self) -> Result<(), Error> {
        self.record(Report::SessionEnd(Lifecycle { event: "closed".to_owned() }))?;
        self.session.map_or(Ok(()), |session| session.seal().map_err(Error::of))
    }

    fn record(&self, report: Report) -> Result<(), Error> {
        self.submit(report).unrecorded.map_or(Ok(()), |cause| Err(Error(cause)))
    }

    fn submit(&self, report: Report) -> Receipt {
        let (dirs, config) = (&self.dirs, &self.rules.config);
        match &self.session {
            Some(session) => Recorder { dirs, config, session, jarred: false }.submit(report),
            None => tell_supervisor(dirs, report).map_or_else(
                |cause| Receipt { unrecorded: Some(cause), ..Receipt::default() },
                |(_, receipt)| receipt,
            ),
        }
    }
}
