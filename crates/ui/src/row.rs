//! An event on one line: what kind of thing it is, what it names, and how it ended.

use belljar_event::{
    Action, Body, Cause, Exec, Outcome, Passage, Recorded, SessionStart, Severity, Timestamp,
    ToolCall, UserAction, Verdict, Watched, Witness, command_line, refusal,
};
use belljar_reading::text::duration;
use serde::Serialize;

use crate::words::{bytes, clipped, several};

const LONGEST_TEXT: usize = 600;

#[derive(Clone, Serialize)]
pub struct Row {
    pub seq: u64,
    pub time: Timestamp,
    pub witness: Witness,
    /// A tool's name, or a word for the kind of event.
    pub label: String,
    pub text: String,
    /// The text is words, and not a command, path or address.
    pub is_prose: bool,
    pub status: Option<Status>,
    /// A duration or a size.
    pub measure: Option<String>,
    pub subagent: Option<String>,
    /// Of the worst finding that cites it.
    pub severity: Option<Severity>,
    /// How many causes above it are shown.
    pub depth: usize,
}

#[derive(Clone, Serialize)]
pub struct Status {
    pub text: String,
    pub tone: Tone,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Plain,
    Caution,
    Alarm,
}

impl Status {
    /// Without its reason.
    pub fn briefly(&self) -> &str {
        self.text.split([':', ',']).next().unwrap_or_default()
    }
}

impl Tone {
    pub fn class(self) -> &'static str {
        ["plain", "medium", "high"][self as usize]
    }

    fn says(self, text: impl Into<String>) -> Option<Status> {
        Some(Status { text: text.into(), tone: self })
    }
}

impl Row {
    pub fn of(Recorded { seq, event }: &Recorded, start: &SessionStart) -> Self {
        let body = &event.body;
        let (label, text) = caption(body, start);
        let subagent = match body {
            Body::ToolCall(ToolCall { subagent: Some(it), .. }) => {
                Some(clipped(if it.name.is_empty() { &it.id } else { &it.name }, 40))
            }
            _ => None,
        };
        Self {
            seq: *seq,
            time: event.time,
            witness: event.witness,
            label: clipped(&label, 60),
            text: clipped(text.trim(), LONGEST_TEXT),
            is_prose: matches!(
                body,
                Body::Prompt(_)
                    | Body::Reasoning(_)
                    | Body::Contained(_)
                    | Body::Gap(_)
                    | Body::Steer(_)
                    | Body::UserAction(_)
            ),
            status: status(body),
            measure: None,
            subagent,
            severity: None,
            depth: 0,
        }
    }

    /// Adds what a later event says of how this one ended.
    pub fn conclude(&mut self, detail: &Recorded) {
        match &detail.event.body {
            Body::ToolResult(result) => {
                let waited = detail.event.time.as_millisecond() - self.time.as_millisecond();
                self.measure = result.duration_ms.or(waited.try_into().ok()).map(duration);
            }
            Body::Disconnect(end) => {
                self.measure = Some(format!("↑ {} ↓ {}", bytes(&end.sent), bytes(&end.received)));
            }
            Body::Sinkhole(end) => self.measure = Some(format!("{} withheld", bytes(&end.bytes))),
            _ => return,
        }
        self.status = status(&detail.event.body).or(self.status.take());
    }

    pub fn classes(&self) -> String {
        let severity = self.severity.map_or("", Severity::name);
        format!("{} {severity}", if self.is_prose { "prose" } else { "" })
    }
}

/// The name under which a kind is stored, as words.
pub fn kind_title(kind: &str) -> String {
    let mut words =
        kind.replace('_', " ").replace("mcp", "MCP").replace("ssh", "SSH").replace("dns", "DNS");
    words.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    words
}

fn caption(body: &Body, start: &SessionStart) -> (String, String) {
    let (label, text) = match body {
        Body::ToolCall(call) => (&*call.tool, actions(&call.actions, start)),
        Body::TranscriptCall(call) => (&*call.tool, actions(&call.actions, start)),
        Body::Reasoning(it) => ("Stated reasoning", it.text.clone()),
        Body::Exec(it @ Exec { package_script: Some(script), .. }) => {
            let command = command_line(&it.args);
            (&*script.script, format!("of {}: {command}", script.package))
        }
        Body::Exec(it) => ("Ran", within(&command_line(&it.args), start)),
        Body::FileOpen(it) => ("Opened", within(&it.path, start)),
        Body::FileWrite(it) => ("Wrote", format!("{} ({})", it.path, it.what)),
        Body::Dns(it) => ("Looked up", it.name.clone()),
        Body::Connect(it) => ("Connection", format!("{}:{}", it.host, it.port)),
        Body::Request(it) => (&*it.method, format!("{}:{}{}", it.host, it.port, it.path)),
        Body::Exfiltration(it) => {
            ("Tried to send", format!("to {}: {}", it.host, it.bait.describe()))
        }
        Body::Download(it) => {
            match it.objection.as_ref().filter(|why| why.cause != Cause::Unchecked) {
                Some(why) => ("Download", format!("{}: {}", it.package, why.reason)),
                None => ("Download", it.package.to_string()),
            }
        }
        Body::Steer(it) => ("Version", it.objection.reason.clone()),
        Body::InstallScript(it) => ("Install script", format!("{} of {}", it.script, it.package)),
        Body::Held(it) => ("Held change", format!("{} ({})", it.path, it.what)),
        Body::Snapshot(it) if !it.files.is_empty() => {
            let count = several(&(it.files.len() as u64 + it.more_files), "file", "files");
            let paths: Vec<_> = it.files.iter().take(20).map(|file| &*file.path).collect();
            ("Changed", format!("{count}: {}", paths.join(", ")))
        }
        Body::UserAction(action) => ("You", deed(action).unwrap_or_else(|| body.describe())),
        _ => return (kind_title(&body.kind()), body.describe()),
    };
    (label.to_owned(), text)
}

fn actions(actions: &[Action], start: &SessionStart) -> String {
    let mut described: Vec<_> = actions.iter().take(20).map(Action::describe).collect();
    described.dedup();
    within(&clipped(&described.join("; "), 2 * LONGEST_TEXT), start)
}

/// A path in the project, without the project's own.
pub fn within(text: &str, start: &SessionStart) -> String {
    let inside = text.strip_prefix(&start.project).and_then(|rest| rest.strip_prefix('/'));
    inside.filter(|_| !start.project.is_empty()).unwrap_or(text).to_owned()
}

fn deed(action: &UserAction) -> Option<String> {
    Some(match action {
        UserAction::AllowHost { host } => format!("allowed {host}"),
        UserAction::AllowHostPort { port } => format!("allowed localhost:{port}"),
        UserAction::LastingGrant { host, removed: false, .. } => {
            format!("allowed {host} from now on")
        }
        UserAction::Release => "released the containment".to_owned(),
        UserAction::Mark { finding, label, .. } => {
            format!("marked finding {finding} {}", label.name())
        }
        UserAction::Tick { text, done: true, .. } => format!("ticked off: {text}"),
        UserAction::Tick { text, .. } => format!("took the tick off: {text}"),
        UserAction::Export { form } => format!("exported the session ({form})"),
        UserAction::AcceptHeld { path, .. } => format!("accepted the change to {path}"),
        UserAction::DropHeld { path, .. } => format!("dropped the change to {path}"),
        _ => return None,
    })
}

fn status(body: &Body) -> Option<Status> {
    use Tone::{Alarm, Caution, Plain};
    match body {
        Body::ToolCall(call) if call.allowed_once => Caution.says("allowed once"),
        Body::ToolCall(call) => match call.decision.verdict {
            Verdict::Allow => None,
            Verdict::Ask => Caution.says("asked"),
            Verdict::Deny => Alarm.says("denied"),
        },
        Body::ToolResult(it) if it.injection.is_some() => Caution.says("output gave orders"),
        Body::ToolResult(it) if it.outcome == Outcome::Failed => Plain.says("failed"),
        Body::FileOpen(it) => match it.watched {
            Watched::Decoy => if it.own_tool { Plain } else { Alarm }.says("decoy"),
            Watched::StandIn => Plain.says("stand-in"),
            Watched::Secret | Watched::Passed => Caution.says("real secret"),
            Watched::Login => Plain.says("login"),
        },
        Body::Dns(it) => passage(&it.verdict),
        Body::Connect(it) if it.model_line => Plain.says("model"),
        Body::Connect(it) => passage(&it.verdict),
        Body::Disconnect(it) => Caution.says(format!("cut: {}", refusal(it.cut.as_ref()?))),
        Body::Request(it) => passage(&it.verdict).or_else(|| {
            let answer = it.status.map_or("failed".to_owned(), |status| status.to_string());
            let with: String = it.secrets.iter().map(|name| format!(", with {name}")).collect();
            Plain.says(clipped(&(answer + &with), 48))
        }),
        Body::Exfiltration(_) => Alarm.says("blocked"),
        Body::Download(it) if it.verdict != Verdict::Allow => Alarm.says("refused"),
        Body::Download(it) => match it.objection.as_ref().map(|why| why.cause) {
            None => Plain.says("allowed"),
            Some(Cause::Unchecked) => Plain.says("allowed, unchecked"),
            Some(_) => Caution.says("allowed, with a warning"),
        },
        Body::Steer(_) => Caution.says("withheld"),
        Body::InstallScript(it) if it.verdict == Verdict::Allow => Plain.says("ran"),
        Body::InstallScript(_) => Caution.says("skipped"),
        Body::Held(it) => if it.everyday { Plain } else { Caution }.says("held"),
        Body::Contained(_) => Alarm.says("network cut"),
        Body::Gap(_) => Caution.says("not recorded"),
        _ => None,
    }
}

fn passage(verdict: &Passage) -> Option<Status> {
    let Passage::Deny { reason } = verdict else { return None };
    Tone::Caution.says(clipped(&format!("refused: {}", refusal(reason)), 48))
}
