//! What led to what: each event beneath the prompt, call or process that caused it.
//!
//! It keeps nine bytes for an event and none of its text, so that a long session fits in memory.

use std::sync::Arc;

use belljar_catalog::paths::file_name;
use belljar_event::{Action, Body, Exec, Passage, Process, Recorded, Timestamp, ToolCall, Verdict};
use serde::Serialize;

use crate::recent::Recent;
use crate::words::brief;

/// The tools with which agents start a subagent.
const DELEGATING: [&str; 4] = ["Agent", "Task", "task", "spawn_agent"];
/// An altered log can claim any `seq`. One that is further ahead than this is left out.
const LONGEST_GAP: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Prompt,
    Call,
    /// A call that writes, edits or deletes a file.
    Edit,
    Process,
    File,
    Host,
    /// An HTTP request that the gateway read.
    Request,
    Package,
    /// Anything else that is a step of its own.
    Note,
    /// Part of its parent, as a result is of its call.
    Detail,
    Absent,
}

/// A prompt and what followed it. The first chapter is what came before any prompt.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Chapter {
    /// The prompt's, or 0.
    pub seq: u64,
    pub began: Timestamp,
    pub until: Timestamp,
    pub tool_calls: u32,
    pub processes: u32,
    pub model: Option<Arc<str>>,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

/// A fold, like [`crate::Analysis`]. A parent always comes before its children; 0 is no parent.
#[derive(Default)]
pub struct Outline {
    parents: Vec<u32>,
    roles: Vec<Role>,
    /// Since the session began.
    millis: Vec<u32>,
    chapters: Vec<Chapter>,
    calls: Recent<String, u32>,
    /// `None` for the agent and the session's command, whose doings belong to the turn.
    processes: Recent<u64, Option<u32>>,
    connections: Recent<u64, u32>,
    subagents: Recent<String, Option<u32>>,
    /// The turn's calls that started a subagent of which nothing has been heard.
    delegations: Vec<u32>,
    /// The shell call that is under way, and how its command begins.
    command: Option<(u32, String)>,
}

/// All that lies beneath some events.
pub struct Branch<'a> {
    outline: &'a Outline,
    /// By parent, and then by time.
    members: Vec<u32>,
}

impl Outline {
    pub fn observe(&mut self, at: &Recorded) {
        let (known, time) = (self.roles.len(), at.event.time);
        let is_next = |seq: &u32| (known + 1..known + LONGEST_GAP).contains(&(*seq as usize));
        let Some(seq) = u32::try_from(at.seq).ok().filter(is_next) else { return };
        if self.chapters.is_empty() || matches!(at.event.body, Body::Prompt(_)) {
            let seq = if self.chapters.is_empty() { 0 } else { at.seq };
            self.chapters.push(Chapter { seq, began: time, until: time, ..Chapter::default() });
            self.delegations.clear();
        }
        let turn = self.turn_at(at);
        self.count(turn, at);
        let (role, parent) = self.place(seq, &at.event.body);
        let prompt = if role == Role::Prompt { 0 } else { self.chapters[turn].seq as u32 };
        let millis = time.as_millisecond() - self.chapters[0].began.as_millisecond();
        let missing = seq as usize - 1;
        self.parents.resize(missing, 0);
        self.roles.resize(missing, Role::Absent);
        self.millis.resize(missing, 0);
        self.parents.push(parent.unwrap_or(prompt));
        self.roles.push(role);
        self.millis.push(millis.clamp(0, u32::MAX.into()) as u32);
    }

    /// A turn's number is its index.
    pub fn chapters(&self) -> &[Chapter] {
        &self.chapters
    }

    /// The `seq` of the last event.
    pub fn last(&self) -> u64 {
        self.roles.len() as u64
    }

    pub fn role(&self, seq: u64) -> Role {
        self.roles.get((seq as usize).wrapping_sub(1)).copied().unwrap_or(Role::Absent)
    }

    pub fn parent(&self, seq: u64) -> Option<u64> {
        self.parents.get((seq as usize).wrapping_sub(1)).filter(|it| **it > 0).map(|it| *it as u64)
    }

    /// The event itself, then its parent, and so on.
    pub fn ancestry(&self, seq: u64) -> impl Iterator<Item = u64> + Clone {
        std::iter::successors(Some(seq), |seq| self.parent(*seq))
    }

    /// The event that stands for this one: itself, unless it is a detail of another.
    pub fn owner(&self, seq: u64) -> u64 {
        self.parent(seq).filter(|_| self.role(seq) == Role::Detail).unwrap_or(seq)
    }

    pub fn turn_of(&self, seq: u64) -> usize {
        let root = self.ancestry(seq).last().unwrap_or(seq);
        self.chapters.binary_search_by_key(&root, |chapter| chapter.seq).unwrap_or(0)
    }

    pub fn with_role(&self, wanted: Role) -> impl Iterator<Item = u64> + Clone {
        (1..).zip(&self.roles).filter(move |(_, role)| **role == wanted).map(|(seq, _)| seq)
    }

    /// A root of 0 stands for the first chapter.
    pub fn branch(&self, roots: impl IntoIterator<Item = u64>) -> Branch<'_> {
        let mut is_member = vec![false; self.roles.len() + 1];
        for root in roots {
            is_member.get_mut(root as usize).into_iter().for_each(|it| *it = true);
        }
        let mut members = Vec::new();
        for (seq, (parent, role)) in (1..).zip(self.parents.iter().zip(&self.roles)) {
            if is_member[*parent as usize] && !matches!(role, Role::Prompt | Role::Absent) {
                is_member[seq as usize] = true;
                members.push(seq);
            }
        }
        members.sort_unstable_by_key(|&seq: &u32| {
            (self.parents[seq as usize - 1], self.millis[seq as usize - 1], seq)
        });
        Branch { outline: self, members }
    }

    /// A transcript is read late, and its rows carry their own times.
    fn turn_at(&self, at: &Recorded) -> usize {
        let last = self.chapters.len() - 1;
        match at.event.body {
            Body::Reasoning(_) | Body::ModelUse(_) | Body::TranscriptCall(_) => {
                let begun = self.chapters.partition_point(|it| it.began <= at.event.time);
                begun.saturating_sub(1).max(1).min(last)
            }
            _ => last,
        }
    }

    fn count(&mut self, turn: usize, at: &Recorded) {
        let usual = self.chapters[turn.saturating_sub(1)].model.clone();
        let chapter = &mut self.chapters[turn];
        match &at.event.body {
            Body::ToolCall(_) => chapter.tool_calls += 1,
            Body::Exec(_) => chapter.processes += 1,
            Body::ModelUse(used) => {
                let model = brief(&used.model);
                chapter.model = usual.filter(|it| **it == model).or_else(|| Some(model.into()));
                chapter.input_tokens = chapter.input_tokens.saturating_add(used.input_tokens);
                chapter.output_tokens = chapter.output_tokens.saturating_add(used.output_tokens);
            }
            _ => {}
        }
        // The wait for the next prompt is no part of a turn.
        let is_work = matches!(
            at.event.body,
            Body::ToolCall(_) | Body::ToolResult(_) | Body::ModelUse(_) | Body::TranscriptCall(_)
        );
        if is_work || turn == 0 && !matches!(at.event.body, Body::UserAction(_)) {
            chapter.until = chapter.until.max(at.event.time);
        }
    }

    fn place(&mut self, seq: u32, body: &Body) -> (Role, Option<u32>) {
        let detail_or = |role, parent: Option<u32>| (parent.map_or(role, |_| Role::Detail), parent);
        match body {
            Body::Prompt(_) => (Role::Prompt, None),
            Body::ToolCall(call) => self.call(seq, call),
            Body::ToolResult(it) => {
                let call = self.calls.get(&it.call).copied();
                self.command.take_if(|(seq, _)| Some(*seq) == call);
                detail_or(Role::Note, call)
            }
            Body::TranscriptCall(it) => detail_or(Role::Call, self.calls.get(&it.call).copied()),
            Body::Exec(exec) => self.exec(seq, exec),
            Body::Listen(it) => (Role::Note, self.by(&it.process)),
            Body::MemoryAccess(it) => (Role::File, self.run_of(&it.process)),
            Body::PackageUse(it) => (Role::Package, self.run_of(&it.process)),
            Body::FileWrite(it) => (Role::File, self.run_of(&it.process)),
            Body::FileOpen(it) => (Role::File, self.by(&it.process)),
            Body::Contained(it) => (Role::Note, self.by(&it.process)),
            Body::Dns(it) if it.verdict == Passage::Allow => (Role::Detail, self.by(&it.process)),
            Body::Dns(it) => (Role::Host, self.by(&it.process)),
            Body::Connect(it) => {
                self.connections.insert(it.connection, seq);
                (Role::Host, self.by(&it.process))
            }
            Body::Disconnect(it) => {
                detail_or(Role::Host, self.connections.get(&it.connection).copied())
            }
            Body::Sinkhole(it) => {
                detail_or(Role::Host, self.connections.get(&it.connection).copied())
            }
            Body::Request(it) => (Role::Request, self.by(&it.process)),
            Body::Exfiltration(it) => (Role::Host, self.by(&it.process)),
            Body::Download(it) => (Role::Package, self.by(&it.process)),
            Body::Steer(it) => (Role::Package, self.by(&it.process)),
            Body::InstallScript(it) => (Role::Package, self.run_of(&it.process)),
            Body::Datagram(it) => (Role::Host, self.by(&it.process)),
            Body::SshAgent(it) => (Role::Host, self.by(&it.process)),
            Body::Snapshot(it) if it.files.is_empty() && it.refs.is_empty() => (Role::Detail, None),
            Body::Snapshot(_) | Body::Held(_) => (Role::File, None),
            Body::ModelUse(_) | Body::Lifecycle(_) | Body::Inventory(_) | Body::Protections(_) => {
                (Role::Detail, None)
            }
            _ => (Role::Note, None),
        }
    }

    fn call(&mut self, seq: u32, call: &ToolCall) -> (Role, Option<u32>) {
        self.calls.insert(call.call.clone(), seq);
        let parent = call.subagent.as_ref().and_then(|subagent| {
            if self.subagents.get(&subagent.id).is_none() {
                // No hook says which call started it, so with several to choose from none is named.
                let only = if self.delegations.len() == 1 { self.delegations.pop() } else { None };
                self.subagents.insert(subagent.id.clone(), only);
            }
            *self.subagents.get(&subagent.id)?
        });
        if DELEGATING.contains(&&*call.tool) && self.delegations.len() < 2 {
            self.delegations.push(seq);
        }
        if let Some(Action::Shell { command, .. }) = call.actions.first() {
            let beginning = command[..command.floor_char_boundary(256)].to_owned();
            self.command =
                Some((seq, beginning)).filter(|_| call.decision.verdict != Verdict::Deny);
        }
        let edits = call.actions.iter().any(|action| {
            matches!(action, Action::Write { .. } | Action::Edit { .. } | Action::Delete { .. })
        });
        (if edits { Role::Edit } else { Role::Call }, parent)
    }

    fn exec(&mut self, seq: u32, exec: &Exec) -> (Role, Option<u32>) {
        let run = exec.parents.iter().find_map(|it| self.processes.get(&it.id).copied()).flatten();
        let call = exec.call.as_ref().and_then(|call| self.calls.get(call).copied());
        // The jar names the call only for an agent that it recognises, and not behind a wrapper.
        let spelled_out = self.command.as_ref().filter(|(_, command)| {
            call.is_none() && !command.is_empty() && exec.args.join(" ").contains(command)
        });
        let call = call.or(spelled_out.map(|(seq, _)| *seq));
        if run.is_none() && is_hook(exec) {
            // Whatever one that only looks like a hook goes on to do still shows, in the turn.
            self.processes.insert(exec.process.id, None);
            return (Role::Detail, None);
        }
        let is_host = exec.process.agent || exec.parents.is_empty();
        self.processes.insert(exec.process.id, (!is_host).then_some(seq));
        // A shell that the agent keeps open is older than the call that it now serves.
        (Role::Process, run.max(call))
    }

    fn by(&mut self, process: &Option<Process>) -> Option<u32> {
        self.run_of(process.as_ref()?)
    }

    fn run_of(&mut self, process: &Process) -> Option<u32> {
        *self.processes.get(&process.id)?
    }
}

/// belljar's own hook or the shell that starts it, of which there are several for each call.
fn is_hook(exec: &Exec) -> bool {
    let words: Vec<_> = match &exec.args[..] {
        [_, option, command] if option == "-c" => {
            command.trim_end_matches(" || exit 2").split(' ').take(4).collect()
        }
        args => args.iter().map(String::as_str).take(4).collect(),
    };
    matches!(words[..], [program, "hook", _] if file_name(program).trim_end_matches('\'') == "belljar")
}

impl Branch<'_> {
    /// In the order of their times.
    pub fn children(&self, seq: u64) -> impl DoubleEndedIterator<Item = u64> + Clone {
        self.all_of(seq).filter(|child| self.outline.role(*child) != Role::Detail)
    }

    pub fn details(&self, seq: u64) -> impl Iterator<Item = u64> {
        self.all_of(seq).filter(|child| self.outline.role(*child) == Role::Detail)
    }

    /// Each event beneath `seq`, parents first, with its depth from 1.
    pub fn beneath(&self, seq: u64) -> impl Iterator<Item = (u64, usize)> {
        let mut stack = vec![self.children(seq)];
        std::iter::from_fn(move || {
            loop {
                let depth = stack.len();
                if let Some(next) = stack.last_mut()?.next() {
                    stack.push(self.children(next));
                    return Some((next, depth));
                }
                stack.pop();
            }
        })
    }

    fn all_of(&self, seq: u64) -> impl DoubleEndedIterator<Item = u64> + Clone {
        let parent = |member: &u32| u64::from(self.outline.parents[*member as usize - 1]);
        let start = self.members.partition_point(|member| parent(member) < seq);
        let end = self.members.partition_point(|member| parent(member) <= seq);
        self.members[start..end].iter().map(|member| u64::from(*member))
    }
}
