//! Reading JSON whose shape varies between agents and versions.

use belljar_event::Timestamp;
use belljar_sys::files::without_bom;
use serde_json::Value;

pub trait Fields {
    /// The first of these fields that is present and not null.
    fn any(&self, keys: &[&str]) -> &Value;
    /// The first of these fields that holds some text.
    fn text(&self, keys: &[&str]) -> Option<String>;
    /// An array's items; nothing for any other value.
    fn items(&self) -> &[Value];
}

impl Fields for Value {
    fn any(&self, keys: &[&str]) -> &Value {
        keys.iter().map(|key| &self[key]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
    }

    fn text(&self, keys: &[&str]) -> Option<String> {
        let mut texts = keys.iter().filter_map(|key| self[key].as_str());
        texts.find(|text| !text.is_empty()).map(str::to_owned)
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }
}

/// Parses what JavaScript wrote. Its strings may hold half of a surrogate pair, as when output
/// was cut in the middle of an emoji; that becomes U+FFFD, as it would on its way to a program.
pub fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    let bytes = without_bom(bytes);
    serde_json::from_slice(bytes).or_else(|_| {
        let mut text = String::from_utf8_lossy(bytes).into_owned().into_bytes();
        replace_lone_surrogates(&mut text);
        serde_json::from_slice(&text)
    })
}

/// Some agents send an object as a string that holds JSON.
pub fn unwrapped(value: Value) -> Value {
    let inner = value.as_str().and_then(|text| parse(text.as_bytes()).ok());
    inner.filter(Value::is_object).unwrap_or(value)
}

/// A time as RFC 3339 text, or as milliseconds since 1970.
pub fn time(value: &Value) -> Option<Timestamp> {
    match value {
        Value::String(text) => text.parse().ok(),
        _ => Timestamp::from_millisecond(value.as_i64()?).ok(),
    }
}

/// Null, or a list or an object with nothing in it.
pub fn is_empty(value: &Value) -> bool {
    value.is_null()
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(|map| map.is_empty())
}

/// Makes each escaped half of a surrogate pair U+FFFD, which takes as many bytes.
pub fn replace_lone_surrogates(text: &mut [u8]) {
    let unit = |text: &[u8], at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while at < text.len() {
        at += match unit(text, at) {
            Some(0xd800..0xdc00) if matches!(unit(text, at + 6), Some(0xdc00..0xe000)) => 12,
            Some(0xd800..0xe000) => {
                text[at + 2..at + 6].copy_from_slice(b"fffd");
                6
            }
            _ if text[at] == b'\\' => 2,
            _ => 1,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_surrogates_are_replaced() {
        let parsed = parse(br#""\ud83d\ude00 \ud83d \\ud83d \ude00""#).unwrap();
        assert_eq!(parsed, "\u{1f600} \u{fffd} \\ud83d \u{fffd}");
    }
}
