//! The guard for a front end that stays for many calls, as the MCP relay does.

use std::path::Path;

use belljar_agents::Call;
use belljar_event::{Decision, ToolCall, Verdict};
use belljar_sys::Dirs;

pub use crate::hook::Briefing;
use crate::hook::jarred::Line;
use crate::hook::local::Local;
use crate::judge::unjudged;
use crate::wire::Submission;
use crate::wording::Wording;
use crate::{Guard, Place, Receipt, Report};

impl Briefing {
    /// The rules for a project outside any jar, as they stand now.
    pub fn read(dirs: &Dirs, project: &Path) -> Self {
        Local::new(dirs).briefing(project.to_owned())
    }

    pub fn judge(&self, dirs: &Dirs, cwd: &Path, call: Call, can_ask: bool) -> ToolCall {
        let facts = Place::new(dirs, &self.config, &self.project, cwd);
        let judged = Guard { config: &self.config, facts: &facts, can_ask }.judge(call);
        match &self.fault {
            Some(cause) if !self.config.guard.fail_open => {
                ToolCall { decision: unjudged(cause, false), ..judged }
            }
            _ => judged,
        }
    }

    /// Judges the packages that a server's command would fetch, and gives notices for the user.
    pub fn vet(&self, dirs: &Dirs, cwd: &Path, words: &[String]) -> (Decision, Vec<String>) {
        let place = Place::new(dirs, &self.config, &self.project, cwd);
        let mut decision = place.vet_command(words);
        if decision.verdict == Verdict::Ask {
            decision.verdict = Verdict::Deny;
        }
        (decision, place.take_notices())
    }

    pub fn explain(&self, decision: &Decision, code: Option<&str>) -> String {
        Wording { config: &self.config, user_file: &self.user_file }.decision(decision, code)
    }
}

/// In a jar: hands a report to the supervisor, which also says what the rules are.
pub fn tell_supervisor(dirs: &Dirs, report: Report) -> Result<(Briefing, Receipt), String> {
    let mut line = Line::open(dirs)?;
    let submission = Submission { report, transcript: Vec::new(), takes_notices: false };
    let receipt = line.submit(&submission)?;
    Ok((line.briefing, receipt))
}
