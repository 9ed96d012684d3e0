//! What of an event is searched, and what is kept to show for it.

use belljar_event::{Event, Timestamp, Witness};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::NOT_AVAILABLE;

/// Fields that only tie events together, or that repeat in nearly every event or session. A search
/// for a credential's path should find who touched it, not each jar's list of decoys.
const NOISE: [&str; 12] = [
    "action",
    "allowed_hosts",
    "allowed_requests",
    "belljar",
    "call",
    "cwd",
    "decoys",
    "held",
    "home",
    "kind",
    "layer",
    "verdict",
];
/// Fields whose own field names were recorded too, and are not ours.
const FREE_FORM: [&str; 2] = ["arguments", "variables"];
const DESCRIPTION_KEPT: usize = 400;
const TEXT_KEPT: usize = 2000;

#[derive(Serialize, Deserialize)]
pub(super) struct Excerpt {
    pub seq: u64,
    pub time: Timestamp,
    pub witness: Witness,
    pub kind: String,
    pub description: String,
    /// Of the searched text.
    pub beginning: String,
}

pub(super) struct Entry {
    pub text: String,
    pub tags: String,
    pub excerpt: Excerpt,
}

impl Entry {
    pub fn new(seq: u64, event: &Event) -> Self {
        let fields = serde_json::to_value(&event.body).unwrap_or_default();
        let mut text = String::new();
        gather(&fields, false, &mut text);
        let field = |name| fields[name].as_str().unwrap_or_default();
        let tags = [
            tag("kind", field("kind")),
            tag("witness", &event.witness.name()),
            tag("verdict", field("verdict")),
        ];
        let mut description = event.body.describe();
        description.truncate(description.floor_char_boundary(DESCRIPTION_KEPT));
        let beginning = text[..text.floor_char_boundary(TEXT_KEPT)].to_owned();
        let excerpt = Excerpt {
            seq,
            time: event.time,
            witness: event.witness,
            kind: field("kind").into(),
            description,
            beginning,
        };
        Self { text: part_ideographs(text), tags: tags.join(" "), excerpt }
    }
}

/// One word, which the digit at its end keeps from being stemmed.
pub(super) fn tag(field: &str, value: &str) -> String {
    field.chars().chain(value.chars().filter(char::is_ascii_alphanumeric)).chain(['0']).collect()
}

/// Chinese and Japanese have no spaces, so each character is made a word and a query a phrase.
pub(super) fn part_ideographs(text: String) -> String {
    let is_ideograph = |c| matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}');
    if text.is_ascii() {
        return text;
    }
    let parted =
        |c| if is_ideograph(c) { [Some(' '), Some(c), Some(' ')] } else { [Some(c), None, None] };
    text.chars().flat_map(parted).flatten().collect()
}

fn gather(value: &Value, is_free_form: bool, text: &mut String) {
    match value {
        Value::String(string) if is_sha256(string) => {}
        Value::String(string) => text.extend([string.trim_end_matches(NOT_AVAILABLE), " "]),
        Value::Number(number) if is_free_form => text.extend([&number.to_string(), " "]),
        Value::Array(items) => items.iter().for_each(|item| gather(item, is_free_form, text)),
        Value::Object(fields) => {
            for (name, field) in fields {
                let name = name.as_str();
                if is_free_form {
                    text.extend([name, " "]);
                }
                if is_free_form || !NOISE.contains(&name) {
                    gather(
                        field,
                        is_free_form || name == "port" || FREE_FORM.contains(&name),
                        text,
                    );
                }
            }
        }
        _ => {}
    }
}

/// Each would cost the index more than the rest of its event.
fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
