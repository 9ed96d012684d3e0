//! Whom to answer for a message that is broken, or too large to keep.

use serde_json::Value;

const LONGEST_FIELD: usize = 1024;

/// Follows the outermost object's fields as the bytes go by.
#[derive(Default)]
pub struct Outline {
    id: Option<String>,
    pub has_method: bool,
    /// It has a result or an error.
    pub is_reply: bool,
    has_version: bool,
    depth: usize,
    in_string: bool,
    escaped: bool,
    key: Vec<u8>,
    /// The start of the key or the value that is being read.
    field: Vec<u8>,
}

impl Outline {
    pub fn of(bytes: &[u8]) -> Self {
        let mut outline = Self::default();
        outline.feed(bytes);
        outline
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b':' | b',' | b'}' if self.depth == 1 => {
                    self.end_field(byte);
                    continue;
                }
                b'{' | b'[' => {
                    self.depth += 1;
                    continue;
                }
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if self.depth == 1 && self.field.len() < LONGEST_FIELD {
                self.field.push(byte);
            }
        }
    }

    /// As JSON text.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// Whether it was meant as a message, and is not a line of some log.
    pub fn is_message(&self) -> bool {
        self.has_version || self.is_reply && self.id.is_some()
    }

    fn end_field(&mut self, mark: u8) {
        let field = self.field.trim_ascii();
        if mark == b':' {
            self.has_method |= field == br#""method""#;
            self.has_version |= field == br#""jsonrpc""#;
            self.is_reply |= field == br#""result""# || field == br#""error""#;
            self.key = field.to_vec();
        } else if std::mem::take(&mut self.key) == br#""id""#
            && let Ok(Value::String(_) | Value::Number(_)) = serde_json::from_slice(field)
        {
            self.id = String::from_utf8(field.to_vec()).ok();
        }
        self.field.clear();
        self.depth -= usize::from(mark == b'}');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_outermost_id_counts() {
        for (text, id) in [
            (r#"{"result":{"id":1,"a":"\"}, \"id\":3"}, "id" : "x,y" }"#, Some(r#""x,y""#)),
            (r#"{"id":12345678901234567890123,"params":{"cut"#, Some("12345678901234567890123")),
            (r#"{"id":{"a":1}}"#, None),
            ("listening on stdio", None),
        ] {
            assert_eq!(Outline::of(text.as_bytes()).id(), id);
        }
    }
}
