//! How much happened, and in which turns.

use std::collections::VecDeque;

use belljar_event::{Body, Recorded, Timestamp, Verdict};
use serde::Serialize;

use crate::words::brief;

const MOST_TURNS: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Activity {
    pub events: u64,
    pub began: Option<Timestamp>,
    /// The time of the last event that was not the user's.
    pub until: Option<Timestamp>,
    pub exit_code: Option<i32>,
    pub prompts: u64,
    pub tool_calls: u64,
    pub refused_calls: u64,
    pub processes: u64,
    pub downloads: u64,
    pub install_scripts: u64,
    pub snapshots: u64,
    pub held_changes: u64,
    /// As the agent's transcript reports them.
    pub model: Option<String>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// The latest turns.
    pub turns: VecDeque<Turn>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Turn {
    pub seq: u64,
    pub time: Timestamp,
    /// How the prompt begins.
    pub prompt: String,
    pub tool_calls: u64,
}

impl Activity {
    pub(crate) fn count(&mut self, at: &Recorded) {
        let time = at.event.time;
        self.events += 1;
        self.began.get_or_insert(time);
        match &at.event.body {
            Body::UserAction(_) => return,
            Body::SessionEnd(end) => self.exit_code = end.exit_code,
            // The monitor holds its first events back, in case a hook names their session.
            Body::Followed(_) => self.began = self.began.min(Some(time)),
            Body::Exec(_) => self.processes += 1,
            Body::ModelUse(used) => {
                self.model = Some(brief(&used.model));
                self.input_tokens = self.input_tokens.saturating_add(used.input_tokens);
                self.output_tokens = self.output_tokens.saturating_add(used.output_tokens);
            }
            Body::Download(it) => self.downloads += u64::from(it.verdict == Verdict::Allow),
            Body::InstallScript(it) => {
                self.install_scripts += u64::from(it.verdict == Verdict::Allow);
            }
            Body::Snapshot(_) => self.snapshots += 1,
            Body::Held(_) => self.held_changes += 1,
            Body::Prompt(prompt) => {
                self.prompts += 1;
                if self.turns.len() == MOST_TURNS {
                    self.turns.pop_front();
                }
                self.turns.push_back(Turn {
                    seq: at.seq,
                    time,
                    prompt: brief(&prompt.text),
                    tool_calls: 0,
                });
            }
            Body::ToolCall(call) => {
                self.tool_calls += 1;
                self.refused_calls += u64::from(call.decision.verdict == Verdict::Deny);
                self.turns.back_mut().into_iter().for_each(|turn| turn.tool_calls += 1);
            }
            _ => {}
        }
        // A transcript's events carry their own, earlier times.
        self.until = self.until.max(Some(time));
    }
}
