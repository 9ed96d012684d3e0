//! The rules that calls are judged by, for a hook and for a front end that stays for many calls.

use std::path::{Path, PathBuf};

use belljar_agents::Call;
use belljar_event::{Decision, ToolCall, Verdict};
use belljar_policy::config::Config;
use belljar_sys::Dirs;

use crate::hook::local::Local;
use crate::judge::unjudged;
use crate::wording::Wording;
use crate::{Guard, Place};

#[derive(Clone)]
pub struct Briefing {
    pub project: PathBuf,
    pub user_file: String,
    pub config: Config,
    /// Why `config` is not the whole configuration.
    pub fault: Option<String>,
}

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
