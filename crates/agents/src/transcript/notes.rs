//! Turns what an adapter finds in each row of a transcript into events.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use belljar_event::{
    Action, Body, Event, Gap, ModelUse, Prompt, Reasoning, Timestamp, TranscriptCall, Witness,
};
use serde_json::Value;

use super::Cursor;
use crate::adapters::Adapter;
use crate::hook::shape::{digest, plain_text};
use crate::hook::tools;
use crate::json::{self, Fields};

/// How many unanswered calls and recent rows a cursor remembers.
const MEMORY: usize = 128;

pub struct Notes<'a> {
    adapter: &'static dyn Adapter,
    since: Timestamp,
    cursor: &'a mut Cursor,
    events: Vec<Event>,
    /// Of the current row.
    time: Option<Timestamp>,
    /// When the model was last given something to answer.
    asked: Option<Timestamp>,
    /// The id of the latest use of the model, and where its event is.
    latest_use: Option<(String, usize)>,
    /// Whether the model has had the last word.
    answered: bool,
    skipped: bool,
}

impl<'a> Notes<'a> {
    pub(super) fn new(
        adapter: &'static dyn Adapter,
        since: Timestamp,
        cursor: &'a mut Cursor,
    ) -> Self {
        Self {
            adapter,
            since,
            cursor,
            events: Vec::new(),
            time: None,
            asked: None,
            latest_use: None,
            answered: false,
            skipped: false,
        }
    }

    pub fn prompt(&mut self, text: String) {
        (self.asked, self.answered) = (self.time, false);
        if !text.is_empty() {
            self.push(Body::Prompt(Prompt { text }));
        }
    }

    pub fn reasoning(&mut self, text: String) {
        if !text.trim().is_empty() {
            self.push(Body::Reasoning(Reasoning { text }));
        }
    }

    /// Where rows repeat an id, the last has the final counts.
    pub fn model_use(&mut self, id: &Value, mut used: ModelUse) {
        self.answered = true;
        let waited = self
            .time
            .zip(self.asked)
            .map(|(now, asked)| now.as_millisecond() - asked.as_millisecond());
        used.duration_ms = used.duration_ms.or(waited.and_then(|ms| ms.try_into().ok()));
        if let Some((latest, at)) = &self.latest_use
            && id == latest.as_str()
            && let Body::ModelUse(earlier) = &mut self.events[*at].body
        {
            *earlier = used;
        } else if id.as_str().is_none_or(|id| self.is_new(("use", id))) {
            self.latest_use = id.as_str().map(|id| (id.to_owned(), self.events.len()));
            self.push(Body::ModelUse(used));
        }
    }

    /// The model asked for a tool.
    pub fn call(&mut self, id: &Value, tool: &Value, input: &Value) {
        let (Some(id), Some(tool)) = (id.as_str(), tool.as_str()) else { return };
        self.answered = false;
        let input = json::unwrapped(input.clone());
        let call = if self.adapter.hooks_call_ids() { id.to_owned() } else { digest(&input) };
        let unknown = |_| vec![tools::unknown(None, tool, Value::Null)];
        let mut actions = self.adapter.actions(tool, None, input).unwrap_or_else(unknown);
        if !actions.is_empty() && self.is_new(("call", id, &call)) {
            actions.iter_mut().for_each(drop_bodies);
            remember(
                &mut self.cursor.pending,
                (id.to_owned(), TranscriptCall { call, tool: tool.to_owned(), actions }),
            );
        }
    }

    /// A call's result. Agents reject some calls before any hook, so only one that `ran` is noted.
    pub fn result(&mut self, id: &Value, ran: bool) {
        (self.asked, self.answered) = (self.time, false);
        let at = self.cursor.pending.iter().position(|(pending, _)| id == pending.as_str());
        if let Some((_, call)) = at.and_then(|at| self.cursor.pending.remove(at))
            && ran
        {
            self.push(Body::TranscriptCall(call));
        }
    }

    /// The content of a message in Anthropic's format, apart from its plain text.
    pub fn blocks(&mut self, content: &Value) {
        for block in content.items() {
            match block["type"].as_str() {
                Some("thinking") => self.reasoning(plain_text(&block["thinking"])),
                Some("tool_use") => self.call(&block["id"], &block["name"], &block["input"]),
                Some("tool_result") => {
                    let exited = block["content"]
                        .as_str()
                        .is_some_and(|text| text.starts_with("Exit code "));
                    self.result(&block["tool_use_id"], block["is_error"] != true || exited);
                }
                _ => {}
            }
        }
    }

    /// Whether this has not been noted lately.
    pub fn is_new(&mut self, what: impl Hash) -> bool {
        let mut hasher = DefaultHasher::new();
        what.hash(&mut hasher);
        let is_new = !self.cursor.recent.contains(&hasher.finish());
        if is_new {
            remember(&mut self.cursor.recent, hasher.finish());
        }
        is_new
    }

    pub(super) fn row(&mut self, row: &Value) {
        self.time = json::time(row.any(&["timestamp", "ts", "time_created"]));
        if self.time.is_some_and(|time| time < self.since) {
            self.skipped = false;
        } else {
            let adapter = self.adapter;
            adapter.transcribe(row, self);
        }
    }

    /// Rows were passed over. That is a gap unless they prove to be from an earlier session.
    pub(super) fn skipped(&mut self) {
        self.skipped = true;
    }

    pub(super) fn is_answered(&self) -> bool {
        self.answered
    }

    pub(super) fn position(&mut self) -> &mut u64 {
        &mut self.cursor.position
    }

    pub(super) fn since(&self) -> Timestamp {
        self.since
    }

    pub(super) fn finish(mut self) -> Vec<Event> {
        if self.skipped {
            let reason =
                "part of the transcript was not read: it grew too much in one turn".to_owned();
            self.events
                .insert(0, Event::now(Witness::Agent, Body::Gap(Gap { reason, lost: None })));
        }
        self.events
    }

    fn push(&mut self, body: Body) {
        self.events.push(Event {
            time: self.time.unwrap_or_else(Timestamp::now),
            witness: Witness::Agent,
            body,
        });
    }
}

/// A use of the model, from the counts that these keys name.
pub fn model_use(model: &Value, counts: &Value, [input, output, cached]: [&str; 3]) -> ModelUse {
    let count =
        |pointer: &str| counts.pointer(&format!("/{pointer}")).and_then(Value::as_u64).unwrap_or(0);
    ModelUse {
        model: model.as_str().unwrap_or("unknown").to_owned(),
        input_tokens: count(input),
        output_tokens: count(output),
        cached_tokens: count(cached),
        duration_ms: None,
    }
}

/// For agents whose count of input leaves out what was read from or written to a cache.
pub fn with_cache(used: ModelUse, written: &Value) -> ModelUse {
    let cached = used.cached_tokens.saturating_add(written.as_u64().unwrap_or(0));
    ModelUse { input_tokens: used.input_tokens.saturating_add(cached), ..used }
}

/// A message's text: a string, or the `text` of its parts.
pub fn typed_text(content: &Value) -> String {
    let parts = content.items().iter().filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).collect::<Vec<_>>().join("\n")
}

fn remember<T>(memory: &mut VecDeque<T>, item: T) {
    if memory.len() >= MEMORY {
        memory.pop_front();
    }
    memory.push_back(item);
}

fn drop_bodies(action: &mut Action) {
    match action {
        Action::Write { content, .. } => *content = String::new(),
        Action::Edit { old, new, .. } => (*old, *new) = Default::default(),
        Action::Tool { arguments, .. } => *arguments = Value::Null,
        _ => {}
    }
}
