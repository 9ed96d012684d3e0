//! What is decided about one server's calls and tools, whichever way its messages travel.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use belljar_agents::Call;
use belljar_event::{
    Action, Decision, HeldTool, Layer, Lifecycle, McpTools, RuleMatch, ToolCall, Verdict,
    command_line,
};
use belljar_guard::{Briefing, Report, tell_supervisor};
use belljar_sys::Dirs;
use belljar_sys::sync::Shared;
use belljar_workspace::Project;
use serde_json::{Value, json};

use crate::pins::{Pins, short};
use crate::places::Places;
use crate::scribe::{self, Entry, Scribe};
use crate::server::Server;
use crate::{Error, Result, warn};

/// Stands where a rule's id would, when a call is to a held tool.
const HELD: &str = "mcp-tool-held";

pub struct Relay {
    pub server: Server,
    pub scribe: Scribe,
    places: Shared<Places>,
    pins: Shared<Pins>,
    /// Several relays may record in one jar's session, so each begins its calls' ids with its pid.
    pid: u32,
    calls: AtomicU64,
}

impl Relay {
    pub fn new(dirs: &Dirs, cwd: &Path, server: Server) -> Result<Self> {
        let in_jar = belljar_guard::in_jar();
        let rules = if in_jar {
            let event = format!("the MCP relay for {} started", server.name);
            tell_supervisor(dirs, Report::Other(Lifecycle { event })).map_err(Error::Refused)?.0
        } else {
            Briefing::read(dirs, &Project::root_around(cwd, dirs))
        };
        let mut places = Places::new(dirs, cwd, rules);
        server.directories.iter().for_each(|directory| places.add(directory));
        let (_, Briefing { project, config, fault, .. }) = places.main();
        fault.iter().cloned().chain(config.notices.iter().map(ToString::to_string)).for_each(warn);
        let start = scribe::start(dirs, project, cwd, &server.words);
        Ok(Self {
            scribe: Scribe::new(dirs, config, start).map_err(Error::during("start a thread"))?,
            pins: Shared::new(Pins::open((!in_jar).then_some(dirs), &server)?),
            places: Shared::new(places),
            pid: std::process::id(),
            calls: AtomicU64::new(1),
            server,
        })
    }

    /// The directory of the project that the server works on, or else the one that it starts in.
    pub fn workplace(&self) -> PathBuf {
        self.places.lock().main().0.to_owned()
    }

    /// Judges and records a call. It gives the id that the record has for it, or the refusal.
    pub fn admit(&self, tool: &str, arguments: Value, size: usize) -> Result<String, String> {
        let id = self.next_id();
        let server = Some(self.server.name.clone());
        let actions = vec![Action::Tool { server, name: tool.to_owned(), arguments }];
        let held = self.pins.lock().holding(tool);
        let mut places = self.places.lock();
        let call = Call { id: id.clone(), tool: tool.to_owned(), actions, subagent: None };
        let (mut call, rules) = places.judge(call);
        if let Some(held) = held.filter(|_| !rules.config.rules.observe_only) {
            let (subject, reason) = (tool.to_owned(), format!("{tool} {}.", why(&held)));
            let (verdict, layer) = (Verdict::Deny, Layer::BuiltIn);
            let matched = RuleMatch { rule: HELD.to_owned(), verdict, subject, reason, layer };
            call.decision.matches.insert(0, matched);
            call.decision = Decision { verdict, ..call.decision };
            self.scribe.soon(Entry::Report(Report::Call(call)), size);
            return Err(format!("belljar refused this call. {}", notice(&held)));
        }
        // Whatever meets a rule is on record before anything comes of it.
        if call.decision.matches.is_empty() {
            self.scribe.soon(Entry::Report(Report::Call(call)), size);
            return Ok(id);
        }
        self.settle(call, rules).map(|()| id)
    }

    /// Checks the packages that the server's command would fetch, as `npx` and `uvx` do.
    pub fn vet(&self, dirs: &Dirs, cwd: &Path, command: &[OsString]) -> Result<()> {
        let words: Vec<_> = command.iter().map(|it| it.to_string_lossy().into_owned()).collect();
        let places = self.places.lock();
        let (_, rules) = places.main();
        let (decision, notices) = rules.vet(dirs, cwd, &words);
        notices.iter().for_each(warn);
        let reported = decision.matches.iter().filter(|it| it.verdict == Verdict::Allow);
        reported.for_each(|it| warn(&it.reason));
        if decision.matches.is_empty() {
            return Ok(());
        }
        let call = ToolCall {
            call: self.next_id(),
            tool: "MCP server".to_owned(),
            cwd: cwd.to_string_lossy().into_owned(),
            actions: vec![Action::Shell { command: command_line(&words), cwd: None }],
            decision,
            ..ToolCall::default()
        };
        let refusal = |why| format!("the MCP server {} was not started.\n{why}", self.server.name);
        self.settle(call, rules).map_err(|why| Error::Refused(refusal(why)))
    }

    /// What the client gets in place of each tool in a list, if anything.
    pub fn screen(&self, tools: &[Value]) -> Result<Vec<Option<Value>>> {
        let observed = self.places.lock().main().1.config.rules.observe_only;
        let verdicts = self.pins.lock().screen(tools, |news| {
            for held in &news.held {
                let (tool, server) = (&held.tool, &self.server.name);
                warn(format_args!("{tool} of {server} {}; see `belljar mcp held`", why(held)));
            }
            self.scribe.now(Report::Tools(McpTools { observed, ..news })).1
        })?;
        Ok(verdicts.iter().map(|held| held.as_ref().filter(|_| !observed).map(stand_in)).collect())
    }

    pub fn note_roots(&self, answer: &Value) {
        self.places.lock().add_roots(answer);
    }

    fn next_id(&self) -> String {
        format!("mcp-{}-{}", self.pid, self.calls.fetch_add(1, Ordering::Relaxed))
    }

    /// Records a call that met a rule, and gives the refusal unless it may go ahead.
    fn settle(&self, call: ToolCall, rules: &Briefing) -> Result<(), String> {
        let decision = call.decision.clone();
        let (receipt, _) = self.scribe.now(Report::Call(call));
        match decision.verdict == Verdict::Allow || receipt.allowed_once {
            true => Ok(()),
            false => Err(rules.explain(&decision, receipt.code.as_deref())),
        }
    }
}

/// Tells the model what became of a tool, in none of the server's words.
fn stand_in(held: &HeldTool) -> Value {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./".contains(c);
    let name = match held.tool.len() <= 64 && held.tool.chars().all(is_plain) {
        true => held.tool.clone(),
        false => format!("held_{}", short(&held.id)),
    };
    json!({"name": name, "description": notice(held), "inputSchema": {"type": "object"}})
}

fn notice(held: &HeldTool) -> String {
    format!(
        "This tool {}, so belljar holds it and it cannot be used. If it is needed, the user can \
         read and accept it in their own terminal: belljar mcp accept {}",
        why(held),
        short(&held.id)
    )
}

fn why(held: &HeldTool) -> &'static str {
    match held.injection {
        Some(_) => "has instructions hidden in its definition",
        None => "has changed since it was first used",
    }
}
