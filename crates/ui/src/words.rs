//! Numbers, times and recorded text, as the pages write them.

use belljar_event::{Timestamp, Witness};
use belljar_reading::text::local;

/// "12,345".
pub fn number(number: &u64) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// "1 event", "12,345 events".
pub fn several(count: &u64, one: &str, many: &str) -> String {
    format!("{} {}", number(count), if *count == 1 { one } else { many })
}

pub fn bytes(count: &u64) -> String {
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    match units.into_iter().find(|(size, _)| count >= size) {
        Some((size, unit)) => format!("{:.1} {unit}", *count as f64 / size as f64),
        None => format!("{count} B"),
    }
}

pub fn clock(time: &Timestamp) -> String {
    local(*time, "%T")
}

pub fn date(time: &Timestamp) -> String {
    local(*time, "%-d %b %Y, %H:%M")
}

pub fn clipped(text: &str, most_bytes: usize) -> String {
    let end = text.floor_char_boundary(most_bytes);
    format!("{}{}", &text[..end], if end < text.len() { "…" } else { "" })
}

/// The parts of a sentence, each with whether it stood between backticks.
pub fn spans(sentence: &str) -> Vec<(&str, bool)> {
    match sentence.matches('`').count().is_multiple_of(2) {
        true => sentence.split('`').zip([false, true].into_iter().cycle()).collect(),
        false => vec![(sentence, false)],
    }
}

/// How far an event from this witness can be believed.
pub fn vouched(witness: &Witness) -> &'static str {
    match witness {
        Witness::Agent => "The agent's own claim, which a hostile agent could forge.",
        Witness::Kernel => "Seen by the kernel, whatever the agent says.",
        Witness::Gateway => "Seen by the gateway, through which all of the jar's traffic passes.",
        Witness::Git => "Found by looking at the project's files and history.",
        Witness::User => "Done by you.",
    }
}
