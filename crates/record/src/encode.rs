//! From an event to what is stored: secrets out, and bodies set apart as blobs.

use std::borrow::Cow;
use std::fmt::Write;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};

use belljar_event::{Body, Event, Gap, Timestamp, Witness};
use belljar_secrets::Redactor;
use belljar_sys::sync::unpoisoned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::blobs::{BLOBS_FIELD, Blob, is_contents};
use crate::chain::{Hash, Head, write_fields};
use crate::{Error, Result, Store};

/// Any text longer than this is a blob, and the log keeps its beginning.
const LONG: usize = 4096;
const BEGINNING: usize = 256;
/// Fields whose single word picks a variant, and so must survive a password that equals it.
const TAGS: [&str; 7] = ["action", "did", "layer", "outcome", "reason", "verdict", "watched"];
/// What lies deeper is stored as text, since JSON parsers refuse deep nesting.
const DEEPEST: usize = 48;

/// An event that lacks only its place in the chain.
pub(crate) struct Encoded {
    pub fields: Vec<u8>,
    /// Their positions count from the start of `bodies` until those are stored.
    pub blobs: Vec<Blob>,
    pub bodies: Vec<u8>,
}

#[derive(Serialize)]
struct Header {
    time: Timestamp,
    witness: Witness,
    kind: Option<Value>,
}

impl Store {
    /// The SHA-256 that `text` would have as a blob: of what is left once it is redacted.
    pub fn fingerprint(&self, text: &str) -> Result<Hash> {
        Ok(Hash::of(&[unpoisoned(self.redactor()?.read()).redact(text).as_bytes()]))
    }

    pub(crate) fn encode(&self, events: &[Event]) -> Result<Vec<Encoded>> {
        let redactor = unpoisoned(self.redactor()?.read());
        let encode = |event| match catch_unwind(AssertUnwindSafe(|| redacted(event, &redactor))) {
            Ok(Some(fields)) => Encoded::new(event, fields),
            _ => Encoded::new(event, self.only_a_hash(event)?),
        };
        events.iter().map(encode).collect()
    }

    fn only_a_hash(&self, event: &Event) -> Result<Map<String, Value>> {
        let hash = Hash::of(&[&self.redaction_key()?, format!("{:?}", event.body).as_bytes()]);
        let reason = format!("an event could not be redacted; its keyed hash is {hash}");
        let gap = serde_json::to_value(Body::Gap(Gap { reason, lost: Some(1) }));
        gap.and_then(serde_json::from_value).map_err(Error::Encode)
    }
}

impl Encoded {
    fn new(event: &Event, mut fields: Map<String, Value>) -> Result<Self> {
        let mut encoded =
            Self { fields: Vec::with_capacity(512), blobs: Vec::new(), bodies: Vec::new() };
        let header =
            Header { time: event.time, witness: event.witness, kind: fields.remove("kind") };
        let mut fields = Value::Object(fields);
        encoded.set_apart(&mut fields, &mut String::new());
        write_fields(&mut encoded.fields, &header)?;
        write_fields(&mut encoded.fields, &fields)?;
        Ok(encoded)
    }

    pub fn write_line(&self, head: &mut Head, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        head.begin_line(out);
        out.extend(&self.fields);
        if !self.blobs.is_empty() {
            out.extend(BLOBS_FIELD);
            serde_json::to_writer(&mut *out, &self.blobs).map_err(Error::Encode)?;
        }
        head.end_line(out, start);
        Ok(())
    }

    /// `pointer` is the JSON Pointer to `value`.
    fn set_apart(&mut self, value: &mut Value, pointer: &mut String) {
        let length = pointer.len();
        match value {
            Value::String(text) => {
                let is_body = is_contents(pointer);
                if text.len() > if is_body { 0 } else { LONG } {
                    let (at, size) = (self.bodies.len() as u64, text.len() as u64);
                    let sha256 = Hash::of(&[text.as_bytes()]);
                    self.blobs.push(Blob { field: pointer.clone(), sha256, at, size });
                    self.bodies.extend(text.as_bytes());
                    text.truncate(if is_body { 0 } else { text.floor_char_boundary(BEGINNING) });
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    // Writing to a string cannot fail.
                    let _ = write!(pointer, "/{index}");
                    self.set_apart(item, pointer);
                    pointer.truncate(length);
                }
            }
            Value::Object(fields) => {
                for (name, field) in fields {
                    pointer.push('/');
                    match name.contains(['~', '/']) {
                        true => pointer.push_str(&name.replace('~', "~0").replace('/', "~1")),
                        false => pointer.push_str(name),
                    }
                    self.set_apart(field, pointer);
                    pointer.truncate(length);
                }
            }
            _ => {}
        }
    }
}

/// The event's own fields. `None` if redaction left something that is no longer an event.
fn redacted(event: &Event, redactor: &Redactor) -> Option<Map<String, Value>> {
    let Value::Object(mut fields) = serde_json::to_value(&event.body).ok()? else { return None };
    let mut pass = Pass { redactor, changed: false };
    for (name, field) in fields.iter_mut().filter(|(name, _)| *name != "kind") {
        pass.value(name, field, 0);
    }
    (!pass.changed || Body::deserialize(&fields).is_ok()).then_some(fields)
}

/// Goes through every string of an event, whatever its kind, so that no new field is forgotten.
struct Pass<'a> {
    redactor: &'a Redactor,
    changed: bool,
}

impl Pass<'_> {
    fn value(&mut self, name: &str, value: &mut Value, depth: usize) {
        match value {
            Value::String(text) if TAGS.contains(&name) && is_word(text) => {}
            Value::String(text) => {
                if let Some(clean) = self.change(self.redactor.redact_named(name, text)) {
                    *text = clean;
                }
            }
            Value::Array(items) => {
                self.arguments(items);
                items.iter_mut().for_each(|item| self.value(name, item, depth + 1));
            }
            Value::Object(fields) => self.object(fields, depth),
            _ => {}
        }
        if depth == DEEPEST && (value.is_array() || value.is_object()) {
            *value = value.to_string().into();
        }
    }

    fn arguments(&mut self, items: &mut [Value]) {
        let arguments: Vec<_> = items.iter().map_while(Value::as_str).collect();
        if arguments.len() > 1 {
            let clean = self.redactor.redact_args(&arguments).into_iter().map(|it| self.change(it));
            let clean: Vec<_> = clean.collect();
            for (item, clean) in items.iter_mut().zip(clean) {
                *item = clean.map_or_else(|| item.take(), Value::String);
            }
        }
    }

    fn object(&mut self, fields: &mut Map<String, Value>, depth: usize) {
        // As in {"name": "API_TOKEN", "value": …}, which is how many tools list variables.
        let label = fields.get("value").and_then(|_| fields.get("name").or(fields.get("key")));
        let label = label.and_then(Value::as_str).map(str::to_owned);
        let mut has_secret_name = false;
        for (name, field) in fields.iter_mut() {
            has_secret_name |= self.change(self.redactor.redact(name)).is_some();
            self.value(
                label.as_deref().filter(|_| name == "value").unwrap_or(name),
                field,
                depth + 1,
            );
        }
        if has_secret_name {
            let rename = |(name, field): (String, _)| (self.redactor.redact(&name).into(), field);
            *fields = mem::take(fields).into_iter().map(rename).collect();
        }
    }

    fn change(&mut self, text: Cow<str>) -> Option<String> {
        let Cow::Owned(text) = text else { return None };
        self.changed = true;
        Some(text)
    }
}

fn is_word(text: &str) -> bool {
    text.len() <= 24 && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
}
