//! Events in a few plain words. The words hold recorded text, which the caller must make safe.

use serde::Serialize;
use serde_json::Value;

use crate::{Action, Body, MemoryAccess, Passage, Process, Refusal, Verdict, Witness};

impl Body {
    /// The name under which it is stored.
    pub fn kind(&self) -> String {
        serde_json::to_value(self).map(|body| plain(&body["kind"])).unwrap_or_default()
    }

    /// What happened, without the kind of event, its time or its witness.
    pub fn describe(&self) -> String {
        match self {
            Self::SessionStart(start) => {
                let what = match &start.agent {
                    Some(agent) if start.command.is_empty() => agent.clone(),
                    _ => command_line(&start.command),
                };
                let how = if start.jarred { "in the jar" } else { "outside the jar" };
                format!("{what} in {}, {how}", start.cwd)
            }
            Self::Protections(protections) => {
                let missing = protections.missing.keys().map(|name| format!("NOT {name}"));
                protections.held.iter().cloned().chain(missing).collect::<Vec<_>>().join(", ")
            }
            Self::Contained(contained) => contained.reason.clone(),
            Self::Gap(gap) => gap.reason.clone(),
            Self::SessionEnd(end) => match (end.exit_code, &end.reason) {
                (Some(code), Some(reason)) => format!("exit {code}: {reason}"),
                (Some(code), None) => format!("exit {code}"),
                (None, reason) => reason.clone().unwrap_or_default(),
            },
            Self::Exec(exec) => {
                let parent = exec.parents.first().cloned();
                format!("{}{}", command_line(&exec.args), by(&parent))
            }
            Self::Listen(listen) => format!("port {}{}", listen.port, by(&listen.process)),
            Self::FileOpen(open) => {
                let times =
                    if open.count > 1 { format!(", {} times", open.count) } else { "".into() };
                format!("{} ({}){times}{}", open.path, word(open.watched), by(&open.process))
            }
            Self::Followed(it) => {
                format!("{} (pid {}): {}", it.process.name, it.process.pid, it.reason)
            }
            Self::FileWrite(it) => {
                format!("{} ({}){}", it.path, it.what, by(&Some(it.process.clone())))
            }
            Self::PackageUse(it) => {
                let new = if it.new_extension { " (a new extension)" } else { "" };
                let flag = it.flagged.as_ref().map_or(String::new(), |why| format!(": {why}"));
                format!("{}{new}{}{flag}", it.package, by(&Some(it.process.clone())))
            }
            Self::Dns(dns) => format!("{} {}{}", dns.name, passage(&dns.verdict), by(&dns.process)),
            Self::Connect(it) => {
                format!("{}:{} {}{}", it.host, it.port, passage(&it.verdict), by(&it.process))
            }
            Self::Disconnect(it) => {
                let why = it.cut.as_ref().map(|cut| format!(", cut: {}", refusal(cut)));
                let why = why.or(it.error.as_ref().map(|error| format!(", {error}")));
                let (sent, received, why) = (it.sent, it.received, why.unwrap_or_default());
                format!("{}:{} sent {sent} B, received {received} B{why}", it.host, it.port)
            }
            Self::Request(it) => {
                let end = match (it.status, &it.error) {
                    (Some(status), _) => format!("answered {status}"),
                    (None, Some(error)) => format!("failed: {error}"),
                    (None, None) => passage(&it.verdict),
                };
                let with: String = it.secrets.iter().map(|name| format!(", with {name}")).collect();
                let (method, path, by) = (&it.method, &it.path, by(&it.process));
                format!("{method} {}:{}{path} {end}{with}{by}", it.host, it.port)
            }
            Self::Datagram(it) => {
                format!("UDP to {}:{} dropped{}", it.host, it.port, by(&it.process))
            }
            Self::Sinkhole(it) => {
                let part = if it.partly_searched { " and only partly searched" } else { "" };
                let sender = by(&it.process);
                format!("{}:{} {} B withheld{part}{sender}", it.host, it.port, it.bytes)
            }
            Self::Exfiltration(it) => {
                let to = match it.port {
                    Some(port) => format!("to {}:{port}", it.host),
                    None => format!("in the name {}", it.host),
                };
                let layers: String = it.encodings.iter().map(|it| format!(", {it}")).collect();
                format!("{} {to}{layers}{}", it.bait.describe(), by(&it.process))
            }
            Self::Download(it) => match (&it.objection, it.verdict) {
                (None, _) => format!("{} from {}{}", it.package, it.url, by(&it.process)),
                (Some(why), Verdict::Allow) => {
                    format!("{} from {}{}; {}", it.package, it.url, by(&it.process), why.reason)
                }
                (Some(why), _) => format!("refused: {}{}", why.reason, by(&it.process)),
            },
            Self::Steer(it) => format!("withheld: {}", it.objection.reason),
            Self::InstallScript(it) => {
                let what = if it.verdict == Verdict::Allow { "ran" } else { "skipped" };
                format!("{} of {} {what}", it.script, it.package)
            }
            Self::Prompt(prompt) => prompt.text.clone(),
            Self::MemoryAccess(MemoryAccess { process, target }) => {
                format!("{} (pid {}){}", target.name, target.pid, by(&Some(process.clone())))
            }
            Self::SshAgent(it) => {
                format!("{} {}{}", word(it.request), passage(&it.verdict), by(&it.process))
            }
            Self::ToolCall(call) => {
                let rule = call.decision.matches.first().map_or("", |matched| &matched.rule);
                let verdict = match call.decision.verdict {
                    Verdict::Allow => String::new(),
                    Verdict::Ask => format!("[asked: {rule}] "),
                    Verdict::Deny => format!("[denied: {rule}] "),
                };
                verdict + &tool_use(&call.tool, &call.actions)
            }
            Self::TranscriptCall(call) => tool_use(&call.tool, &call.actions),
            Self::ToolResult(result) => format!("{} {}", result.tool, word(result.outcome)),
            Self::McpTools(it) => {
                let held = it.held.iter().map(|held| format!("held {}", held.tool));
                let news: Vec<_> =
                    held.chain(it.pinned.iter().map(|tool| format!("pinned {tool}"))).collect();
                format!("{}: {}", it.server, news.join(", "))
            }
            Self::Lifecycle(lifecycle) => lifecycle.event.clone(),
            Self::Reasoning(reasoning) => reasoning.text.clone(),
            Self::ModelUse(it) => {
                format!("{}: {} tokens in, {} out", it.model, it.input_tokens, it.output_tokens)
            }
            Self::Snapshot(snapshot) => {
                let files =
                    snapshot.files.iter().map(|it| format!("{} {}", word(it.change), it.path));
                let refs = snapshot.refs.iter().map(|it| format!("moved {}", it.name));
                let moment = format!("at {}", word(snapshot.moment));
                [moment].into_iter().chain(refs).chain(files).collect::<Vec<_>>().join(", ")
            }
            Self::Held(held) => format!("{} {} ({})", word(held.change), held.path, held.what),
            other => fields(other),
        }
    }
}

impl Action {
    pub fn describe(&self) -> String {
        match self {
            Self::Shell { command, .. } => command.clone(),
            Self::Read { path }
            | Self::Write { path, .. }
            | Self::Edit { path, .. }
            | Self::Delete { path }
            | Self::List { path } => path.clone(),
            Self::Search { path, pattern, .. } => format!("{pattern} in {path}"),
            Self::Fetch { url } => url.clone(),
            Self::Tool { arguments, .. } => arguments.to_string(),
        }
    }
}

impl Witness {
    /// The name under which it is stored.
    pub fn name(self) -> String {
        word(self)
    }
}

/// Arguments as they would be typed.
pub fn command_line(arguments: &[String]) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "%+,-./:=@_".contains(c);
    let quote = |argument: &String| match !argument.is_empty() && argument.chars().all(is_plain) {
        true => argument.clone(),
        false => format!("'{}'", argument.replace('\'', r"'\''")),
    };
    arguments.iter().map(quote).collect::<Vec<_>>().join(" ")
}

fn tool_use(tool: &str, actions: &[Action]) -> String {
    format!("{tool}: {}", actions.iter().map(Action::describe).collect::<Vec<_>>().join("; "))
}

fn by(process: &Option<Process>) -> String {
    process.as_ref().map_or_else(String::new, |process| {
        let doubt = if process.inferred { "probably " } else { "" };
        format!(", {doubt}by {} (pid {})", process.name, process.pid)
    })
}

fn passage(verdict: &Passage) -> String {
    match verdict {
        Passage::Allow => "allowed".to_owned(),
        Passage::Deny { reason: Refusal::RequestNotAllowed(_) } => {
            "refused: no rule allows it".to_owned()
        }
        Passage::Deny { reason: Refusal::Certificate(fault) } => format!("refused: {fault}"),
        Passage::Deny { reason } => format!("refused: {}", refusal(reason)),
    }
}

pub fn refusal(reason: &Refusal) -> String {
    match serde_json::to_value(reason).unwrap_or_default() {
        Value::Object(detail) => detail
            .iter()
            .map(|(why, what)| format!("{} {}", why.replace('_', " "), plain(what)))
            .collect(),
        why => plain(&why).replace('_', " "),
    }
}

/// A variant's stored name, with spaces between its words.
fn word(variant: impl Serialize) -> String {
    serde_json::to_value(variant).map(|name| plain(&name).replace('_', " ")).unwrap_or_default()
}

/// For the kinds whose fields speak for themselves.
fn fields(body: &Body) -> String {
    let Ok(Value::Object(fields)) = serde_json::to_value(body) else { return String::new() };
    let fields = fields.iter().filter(|(name, value)| *name != "kind" && !value.is_null());
    fields.map(|(name, value)| format!("{name}={}", plain(value))).collect::<Vec<_>>().join(" ")
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
