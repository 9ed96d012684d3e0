//! The messages between one client and the server, and the requests that await an answer.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use belljar_event::{Outcome, ToolResult};
use belljar_sys::sync::Shared;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::message::{self, Fault, INTERNAL_ERROR, INVALID_PARAMS, REFUSED, batched};
use crate::outline::Outline;
use crate::relay::Relay;
use crate::scribe::Entry;
use crate::warn;

pub struct Conversation {
    relay: Arc<Relay>,
    /// By id.
    pending: Shared<HashMap<String, Pending>>,
}

/// What becomes of a message.
pub enum Passage {
    /// Its very bytes go on.
    Forward,
    /// The client gets these messages, which may be none, and the server nothing.
    Answer(Vec<String>),
}

struct Pending {
    /// As the client wrote it.
    id: String,
    /// A call's id in the record, and its tool.
    call: Option<(String, String)>,
    since: Instant,
}

impl Conversation {
    pub fn new(relay: Arc<Relay>) -> Self {
        Self { relay, pending: Shared::default() }
    }

    pub fn server(&self) -> &str {
        &self.relay.server.name
    }

    pub fn is_waiting(&self) -> bool {
        !self.pending.lock().is_empty()
    }

    /// `message` is `bytes`, parsed.
    pub fn client_sent(&self, message: Value, bytes: &[u8]) -> Passage {
        let Value::Array(batch) = message else {
            return match self.admit(message, bytes) {
                Ok(_) => Passage::Forward,
                Err(answer) => Passage::Answer(Vec::from_iter(answer)),
            };
        };
        let parts = batch.into_iter().zip(parts(bytes));
        let admitted: Vec<_> = parts.map(|(one, text)| self.admit(one, text.as_bytes())).collect();
        if admitted.iter().all(Result::is_ok) {
            return Passage::Forward;
        }
        let why = "belljar sent none of this batch, since it refused a call in it";
        let answers = admitted.into_iter().filter_map(|admitted| match admitted {
            Ok(key) => self.take(&key?).map(|pending| self.fail(pending, Outcome::Refused, why)),
            Err(answer) => answer,
        });
        let answers: Vec<_> = answers.collect();
        Passage::Answer(Vec::from_iter((!answers.is_empty()).then(|| batched(&answers))))
    }

    /// The error for a client's message that cannot be passed on.
    pub fn client_fault(fault: &Fault, outline: &Outline) -> String {
        // A reply's id is the server's, and would be taken for one of the client's own.
        let id = outline.id().filter(|_| outline.has_method || !outline.is_reply);
        let text = format!("belljar did not pass this message on: {}", fault.cause);
        message::error(id.unwrap_or("null"), fault.code, &text)
    }

    /// The error for a server whose own request, or the client's reply to it, cannot be passed on.
    pub fn for_server(fault: &Fault, outline: &Outline) -> Option<String> {
        let text = format!("belljar did not pass a message on: {}", fault.cause);
        Some(message::error(outline.id()?, fault.code, &text) + "\n")
    }

    pub fn server_sent(&self, message: Value, bytes: &[u8]) -> Passage {
        let instead = match message {
            Value::Array(batch) => {
                let parts = parts(bytes);
                let each = batch.into_iter().zip(&parts);
                let new: Vec<_> = each.map(|(one, text)| self.pass(one, text.as_bytes())).collect();
                let is_changed = new.iter().any(Option::is_some);
                let all = new.into_iter().zip(parts).map(|(new, old)| new.unwrap_or(old.into()));
                is_changed.then(|| batched(&Vec::from_iter(all)))
            }
            message => self.pass(message, bytes),
        };
        instead.map_or(Passage::Forward, |text| Passage::Answer(vec![text]))
    }

    /// The errors for the requests that a server's unreadable message may have been the answer to.
    pub fn server_fault(&self, fault: &Fault, outline: &Outline) -> Vec<String> {
        let (name, cause) = (&self.relay.server.name, &fault.cause);
        let why = format!("a message from the MCP server {name} was not passed on: {cause}");
        warn(&why);
        match outline.id() {
            _ if outline.has_method && !outline.is_reply => Vec::new(),
            Some(_) => self.abandon_one(outline, &why),
            None => self.abandon(&why),
        }
    }

    /// Answers the request that has this message's id.
    pub fn abandon_one(&self, outline: &Outline, why: &str) -> Vec<String> {
        let id = outline.id().and_then(|id| id.parse::<Value>().ok());
        let pending = id.and_then(|id| self.take(&id.to_string()));
        Vec::from_iter(pending.map(|pending| self.lose(pending, why)))
    }

    /// Answers every request that is still pending.
    pub fn abandon(&self, why: &str) -> Vec<String> {
        let mut all = Vec::from_iter(self.pending.lock().drain().map(|(_, pending)| pending));
        all.sort_by_key(|pending| pending.since);
        all.into_iter().map(|pending| self.lose(pending, why)).collect()
    }

    /// Gives the key under which a request is now pending, or the answer to a refused one.
    fn admit(&self, mut message: Value, bytes: &[u8]) -> Result<Option<String>, Option<String>> {
        let mut params = message.get_mut("params").map(Value::take).unwrap_or_default();
        let Some(method) = message["method"].as_str() else {
            self.relay.note_roots(&message["result"]);
            return Ok(None);
        };
        let inputs = params["inputResponses"].as_object().into_iter().flatten();
        inputs.for_each(|(_, answer)| self.relay.note_roots(answer));
        let key = message.get("id").map(Value::to_string);
        let id = key.clone().map(|key| exact_id(&message["id"], bytes).unwrap_or(key));
        let error = |code, text: &str| id.as_ref().map(|id| message::error(id, code, text));
        let call = match method {
            "tools/call" => {
                let arguments = params.get_mut("arguments").map(Value::take).unwrap_or_default();
                let unnamed = || error(INVALID_PARAMS, "belljar: a call needs its tool's name");
                let tool = params["name"].as_str().ok_or_else(unnamed)?;
                let admitted = self.relay.admit(tool, arguments, bytes.len());
                let refusal = |text: String| id.as_ref().map(|id| message::failed_call(id, &text));
                Some((admitted.map_err(refusal)?, tool.to_owned()))
            }
            "resources/read" => {
                params.as_object_mut().and_then(|fields| fields.remove("_meta"));
                let admitted = self.relay.admit(method, params, bytes.len());
                Some((admitted.map_err(|text| error(REFUSED, &text))?, method.to_owned()))
            }
            "notifications/cancelled" => {
                self.take(&params["requestId"].to_string());
                None
            }
            _ => None,
        };
        if let Some((key, id)) = key.clone().zip(id) {
            self.pending.lock().insert(key, Pending { id, call, since: Instant::now() });
        }
        Ok(key)
    }

    /// Gives what the client gets instead, if anything.
    fn pass(&self, mut message: Value, bytes: &[u8]) -> Option<String> {
        let method = message["method"].as_str().map(str::to_owned);
        let pending = method.is_none().then(|| self.take(&message["id"].to_string())).flatten();
        // Whatever its id, since clients differ in how loosely they match one.
        if let Some(tools) = message["result"]["tools"].as_array() {
            let screened = self.relay.screen(tools).map_err(|error| error.to_string());
            let replaced = screened.and_then(|stand_ins| with_stand_ins(bytes, &stand_ins));
            return replaced.unwrap_or_else(|cause| {
                let text = format!("belljar cannot check this server's tools: {cause}");
                Some(message::error(&message["id"].to_string(), INTERNAL_ERROR, &text))
            });
        }
        let has_failed = message.get("error").is_some() || message["result"]["isError"] == true;
        let outcome = match message["result"]["resultType"] == "input_required" {
            true => Outcome::Attempted,
            false if has_failed => Outcome::Failed,
            false => Outcome::Succeeded,
        };
        let result = pending.and_then(|pending| pending.result(outcome)).unwrap_or_else(|| {
            let tool = method.unwrap_or_else(|| self.relay.server.name.clone());
            ToolResult { tool, ..ToolResult::default() }
        });
        let body = ["result", "error", "params"]
            .iter()
            .find_map(|key| message.get_mut(key).map(Value::take));
        self.relay.scribe.soon(Entry::Said(result, body.unwrap_or_default()), bytes.len());
        None
    }

    fn take(&self, key: &str) -> Option<Pending> {
        self.pending.lock().remove(key)
    }

    fn lose(&self, pending: Pending, why: &str) -> String {
        self.fail(pending, Outcome::Failed, &format!("belljar: {why}"))
    }

    fn fail(&self, pending: Pending, outcome: Outcome, text: &str) -> String {
        let answer = message::error(&pending.id, INTERNAL_ERROR, text);
        if let Some(result) = pending.result(outcome) {
            self.relay.scribe.soon(Entry::Said(result, text.into()), 0);
        }
        answer
    }
}

impl Pending {
    fn result(self, outcome: Outcome) -> Option<ToolResult> {
        let (call, tool) = self.call?;
        let duration_ms = self.since.elapsed().as_millis().try_into().ok();
        Some(ToolResult { call, tool, outcome, duration_ms, ..ToolResult::default() })
    }
}

/// The id's own text, where parsing may have changed it: a huge number, or half a surrogate pair.
fn exact_id(id: &Value, bytes: &[u8]) -> Option<String> {
    let is_doubtful = id.is_f64() || id.as_str().is_some_and(|text| text.contains('\u{fffd}'));
    is_doubtful.then(|| Outline::of(bytes).id().map(str::to_owned))?
}

/// The text of each message in a batch that has been parsed already.
fn parts(batch: &[u8]) -> Vec<&str> {
    let parts: Vec<&RawValue> = serde_json::from_slice(batch).unwrap_or_default();
    parts.into_iter().map(RawValue::get).collect()
}

/// A list of tools with some replaced, and every other byte as it was.
fn with_stand_ins(bytes: &[u8], stand_ins: &[Option<Value>]) -> Result<Option<String>, String> {
    #[derive(Deserialize)]
    struct Reply<'a> {
        #[serde(borrow)]
        result: List<'a>,
    }
    #[derive(Deserialize)]
    struct List<'a> {
        #[serde(borrow)]
        tools: Vec<&'a RawValue>,
    }

    if stand_ins.iter().all(Option::is_none) {
        return Ok(None);
    }
    let text = str::from_utf8(bytes).map_err(|error| error.to_string())?.trim();
    let reply: Reply = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let (mut edited, mut done) = (String::new(), 0);
    for (tool, stand_in) in reply.result.tools.iter().zip(stand_ins) {
        if let Some(stand_in) = stand_in {
            let start = tool.get().as_ptr().addr() - text.as_ptr().addr();
            edited.extend([&text[done..start], &stand_in.to_string()]);
            done = start + tool.get().len();
        }
    }
    Ok(Some(edited + &text[done..]))
}
