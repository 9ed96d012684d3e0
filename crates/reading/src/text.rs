//! Text that is safe to print.

use std::borrow::Cow;
use std::io::{self, Write};

use belljar_event::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

/// Spells out the characters with which recorded text could drive or deceive a terminal.
pub fn inert(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_active(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

/// Recorded text on one line of at most `width` characters, before any are spelled out.
pub fn one_line(text: &str, width: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    let mut line: Vec<char> = words.flat_map(str::chars).take(width.saturating_add(1)).collect();
    if line.len() > width {
        line.splice(width.saturating_sub(1).., ['…']);
    }
    inert(&String::from_iter(line)).into_owned()
}

/// Writes one line of JSON.
pub fn json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    json_text(out, &serde_json::to_string(value)?)
}

/// Writes a line that is JSON already. What could drive a terminal is escaped, and so reads back the same.
pub fn json_text(out: &mut impl Write, json: &str) -> io::Result<()> {
    let mut rest = json;
    while let Some((at, c)) = rest.char_indices().find(|(_, c)| is_active(*c)) {
        out.write_all(&rest.as_bytes()[..at])?;
        c.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(out, "\\u{unit:04x}"))?;
        rest = &rest[at + c.len_utf8()..];
    }
    writeln!(out, "{rest}")
}

/// Writes rows in aligned columns. The cells must be safe to print already.
pub fn table<const N: usize>(out: &mut impl Write, rows: &[[String; N]]) -> io::Result<()> {
    indented_table(out, "", rows)
}

/// A [`table`] with `indent` before each row.
pub fn indented_table<Cell: AsRef<str>>(
    out: &mut impl Write,
    indent: &str,
    rows: &[impl AsRef<[Cell]>],
) -> io::Result<()> {
    let columns = rows.first().map_or(0, |row| row.as_ref().len());
    let width =
        |column: usize| rows.iter().map(|row| row.as_ref()[column].as_ref().chars().count()).max();
    // A long path in one row must not push the others off the screen.
    let widths: Vec<_> = (0..columns).map(|column| width(column).unwrap_or(0).min(80)).collect();
    for row in rows {
        let cells = row
            .as_ref()
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{:width$}", cell.as_ref()));
        writeln!(out, "{indent}{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

/// A time on the user's clock, in a `strftime` format.
pub fn local(time: Timestamp, format: &str) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
}

/// The time between two moments: "340 ms", "12 s", "5 min", "3 h 20 min".
pub fn lasted(began: Timestamp, until: Timestamp) -> String {
    duration((until.as_millisecond() - began.as_millisecond()).max(0).unsigned_abs())
}

pub fn duration(millis: u64) -> String {
    match millis / 1000 {
        0 => format!("{millis} ms"),
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}

/// "1 event", "2 events".
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn is_active(c: char) -> bool {
    let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    // A run of tags or variation selectors can hold a whole program, and shows as nothing.
    let hides = matches!(c, '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{e0000}'..='\u{e01ef}');
    c.is_control() || reorders || hides
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_would_show_as_nothing_is_spelled_out() {
        let text = "a\u{200b}b\u{e0041}\u{e0100} \u{e9}\u{1f469}\u{200d}\u{1f4bb}";
        assert_eq!(inert(text), "a\\u{200b}b\\u{e0041}\\u{e0100} \u{e9}\u{1f469}\u{200d}\u{1f4bb}");
        let mut line = Vec::new();
        json_line(&mut line, &text).unwrap();
        assert!(line.starts_with(br#""a\u200bb\udb40\udc41"#));
        assert_eq!(serde_json::from_slice::<String>(&line).unwrap(), text);
    }
}
