//! JSON-RPC messages, read so strictly that no peer can take one to mean something else.

use std::cell::Cell;
use std::fmt::{self, Display};

use belljar_policy::folded;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, json};

/// The largest message, in bytes.
pub const LIMIT: usize = belljar_agents::PAYLOAD_LIMIT;
/// How many values a message may hold. Each costs far more memory than text.
const MOST_VALUES: usize = 2_000_000;

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;
/// belljar's own code, outside the range that JSON-RPC reserves.
pub const REFUSED: i64 = -31403;

/// Why a message is not passed on.
#[derive(Debug)]
pub struct Fault {
    pub code: i64,
    pub cause: String,
}

impl Fault {
    pub fn new(code: i64, cause: impl Display) -> Self {
        Self { code, cause: cause.to_string() }
    }

    pub fn too_large() -> Self {
        Self::new(INVALID_REQUEST, format!("it is larger than the limit of {} MiB", LIMIT >> 20))
    }
}

/// One message, or a batch of them.
pub fn parse(bytes: &[u8]) -> Result<Value, Fault> {
    let value = strictly(bytes).or_else(|_| {
        // JavaScript writes half a surrogate pair when it cuts a text in the middle of an emoji.
        let mut mended = bytes.to_vec();
        belljar_agents::replace_lone_surrogates(&mut mended);
        strictly(&mended)
    });
    let value = value.map_err(|error| match error.is_data() {
        true => Fault::new(INVALID_REQUEST, error),
        false => Fault::new(PARSE_ERROR, format!("it cannot be read as JSON: {error}")),
    })?;
    let checked = match &value {
        Value::Array(batch) if !batch.is_empty() => batch.iter().try_for_each(check),
        message => check(message),
    };
    checked.map(|()| value).map_err(|cause| Fault::new(INVALID_REQUEST, cause))
}

/// `id` is JSON text, as it came.
pub fn error(id: &str, code: i64, message: &str) -> String {
    let error = json!({"code": code, "message": message});
    format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#)
}

/// A failed tool call, which unlike an error reaches the model. Both eras accept this shape.
pub fn failed_call(id: &str, text: &str) -> String {
    let content = json!([{"type": "text", "text": text}]);
    let result = json!({"resultType": "complete", "content": content, "isError": true});
    format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#)
}

pub fn batched(messages: &[String]) -> String {
    format!("[{}]", messages.join(","))
}

/// Calls `visit` with each string in a value, and the key that it is under.
pub fn each_text<'a>(key: &'a str, value: &'a Value, visit: &mut impl FnMut(&'a str, &'a str)) {
    match value {
        Value::String(text) => visit(key, text),
        Value::Array(items) => items.iter().for_each(|item| each_text(key, item, visit)),
        Value::Object(fields) => fields.iter().for_each(|(key, it)| each_text(key, it, visit)),
        _ => {}
    }
}

fn check(message: &Value) -> Result<(), String> {
    spelled_exactly(message, &["jsonrpc", "id", "method", "params", "result", "error"])?;
    let has = |key| message.get(key).is_some();
    let is_reply = (has("result") || has("error")) && (has("id") || has("jsonrpc"));
    match &message["method"] {
        Value::String(_) if !has("result") && !has("error") => {}
        Value::Null if !has("method") && is_reply => {
            return spelled_exactly(&message["result"], &["tools"]);
        }
        _ => return Err("it is not a JSON-RPC request, notification or response".to_owned()),
    }
    if !matches!(message["id"], Value::Null | Value::String(_) | Value::Number(_)) {
        return Err("its id is neither a string nor a number".to_owned());
    }
    spelled_exactly(&message["params"], &["name", "arguments", "uri"])
}

/// Some decoders ignore letter case, and would read a field that the relay passed over.
fn spelled_exactly(object: &Value, names: &[&str]) -> Result<(), String> {
    let keys = object.as_object().into_iter().flat_map(Map::keys);
    for key in keys.filter(|key| key.contains(|c: char| c.is_uppercase() || !c.is_ascii())) {
        if let Some(name) = names.iter().find(|name| folded(key).eq(name.chars())) {
            return Err(format!("the key {key:?} must be spelled {name:?}"));
        }
    }
    Ok(())
}

fn strictly(bytes: &[u8]) -> serde_json::Result<Value> {
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    let value = Strict { values: &Cell::new(0) }.deserialize(&mut reader)?;
    reader.end().map(|()| value)
}

/// Builds a value, and refuses a repeated key: parsers differ on which one counts.
#[derive(Clone, Copy)]
struct Strict<'a> {
    values: &'a Cell<usize>,
}

impl<'de> DeserializeSeed<'de> for Strict<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.values.replace(self.values.get() + 1) == MOST_VALUES {
            return Err(Error::custom(format!("it holds more than {MOST_VALUES} values")));
        }
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($visit:ident $type:ty),*) => {
        $(fn $visit<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        })*
    };
}

impl<'de> Visitor<'de> for Strict<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    visit_scalars!(visit_bool bool, visit_i64 i64, visit_u64 u64, visit_f64 f64, visit_str &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = source.next_element_seed(self)? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = source.next_key()? {
            if fields.insert(key, source.next_value_seed(self)?).is_some() {
                return Err(Error::custom("an object in it has the same key twice"));
            }
        }
        Ok(fields.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_parsers_could_disagree_on_is_refused() {
        let cases: [(&[u8], i64); 10] = [
            (br#"{"method":"ping","method":"tools/call"}"#, INVALID_REQUEST),
            (br#"{"method":"m","params":{"a":{"p":1,"\u0070":2}}}"#, INVALID_REQUEST),
            (br#"{"method":"ping","Method":"tools/call"}"#, INVALID_REQUEST),
            (br#"{"method":"m","param\u017f":{}}"#, INVALID_REQUEST),
            (br#"{"method":"m","params":{"Arguments":{}}}"#, INVALID_REQUEST),
            (br#"{"method":["tools/call"]}"#, INVALID_REQUEST),
            (br#"{"id":1,"result":{"Tools":[]}}"#, INVALID_REQUEST),
            (br#"[[{"method":"m"}]]"#, INVALID_REQUEST),
            (br#"{"method":"m"}{"method":"tools/call"}"#, PARSE_ERROR),
            (b"{\"method\":\"m\xff\"}", PARSE_ERROR),
        ];
        for (bytes, code) in cases {
            assert_eq!(parse(bytes).unwrap_err().code, code, "{}", bytes.escape_ascii());
        }
    }

    #[test]
    fn half_an_emoji_is_no_fault() {
        assert_eq!(parse(br#"{"id":1,"result":"\ud83d"}"#).unwrap()["result"], "\u{fffd}");
    }
}
