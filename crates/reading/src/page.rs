//! A document that can be written for a terminal or as Markdown. Its text may be recorded text.

use std::io::{self, Write};

use crate::text::inert;

#[derive(Default)]
pub struct Page(Vec<Block>);

enum Block {
    Heading(String),
    Lines(Vec<String>),
    /// Each item's first line, and the lines under it.
    List {
        items: Vec<Vec<String>>,
        numbered: bool,
    },
    /// The first row is the header.
    Table(Vec<Vec<String>>),
}

impl Page {
    pub fn heading(&mut self, text: impl Into<String>) -> &mut Self {
        self.0.push(Block::Heading(text.into()));
        self
    }

    pub fn lines(&mut self, lines: impl IntoIterator<Item = String>) -> &mut Self {
        self.0.push(Block::Lines(lines.into_iter().collect()));
        self
    }

    pub fn line(&mut self, line: impl Into<String>) -> &mut Self {
        self.lines([line.into()])
    }

    pub fn list(
        &mut self,
        items: impl IntoIterator<Item = Vec<String>>,
        numbered: bool,
    ) -> &mut Self {
        self.0.push(Block::List { items: items.into_iter().collect(), numbered });
        self
    }

    pub fn table<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> &mut Self {
        let rows = [header.map(str::to_owned)].into_iter().chain(rows);
        self.0.push(Block::Table(rows.map(Vec::from).collect()));
        self
    }

    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let mut indent = "";
        for (index, block) in self.0.iter().enumerate() {
            match block {
                Block::Heading(text) => {
                    writeln!(out, "{}{}", if index == 0 { "" } else { "\n" }, inert(text))?;
                    indent = "  ";
                }
                Block::Lines(lines) => {
                    lines.iter().try_for_each(|line| writeln!(out, "{indent}{}", inert(line)))?
                }
                Block::List { items, numbered } => {
                    write_list(out, items, *numbered, indent, |line| inert(line).into_owned())?
                }
                Block::Table(rows) => {
                    let rows: Vec<Vec<_>> = rows
                        .iter()
                        .map(|row| row.iter().map(|cell| inert(cell)).collect())
                        .collect();
                    crate::text::indented_table(out, indent, &rows)?;
                }
            }
        }
        Ok(())
    }

    pub fn write_markdown(&self, out: &mut impl Write) -> io::Result<()> {
        for (index, block) in self.0.iter().enumerate() {
            match block {
                Block::Heading(text) => {
                    writeln!(out, "{} {}", if index == 0 { "#" } else { "##" }, markdown(text))?
                }
                Block::Lines(lines) => {
                    let lines: Vec<_> = lines.iter().map(|line| markdown(line)).collect();
                    writeln!(out, "{}", lines.join("  \n"))?;
                }
                Block::List { items, numbered } => {
                    write_list(out, items, *numbered, "", |line| markdown(line) + "  ")?
                }
                Block::Table(rows) => {
                    for (index, row) in rows.iter().enumerate() {
                        let cells: Vec<_> = row.iter().map(|cell| markdown(cell)).collect();
                        writeln!(out, "| {} |", cells.join(" | "))?;
                        if index == 0 {
                            writeln!(out, "|{}", "---|".repeat(row.len()))?;
                        }
                    }
                }
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

fn write_list(
    out: &mut impl Write,
    items: &[Vec<String>],
    numbered: bool,
    indent: &str,
    safe: fn(&str) -> String,
) -> io::Result<()> {
    for (number, item) in (1..).zip(items) {
        let bullet = if numbered { format!("{number}. ") } else { "- ".to_owned() };
        for (index, line) in item.iter().enumerate() {
            let lead = if index == 0 { &bullet } else { "" };
            writeln!(out, "{indent}{lead:width$}{}", safe(line), width = bullet.len())?;
        }
    }
    Ok(())
}

/// Text that renders as itself: no markup, link, image or mention. Only code spans are kept, since
/// nothing inside one is markup.
fn markdown(text: &str) -> String {
    let text = inert(text);
    let has_spans =
        text.matches('`').count().is_multiple_of(2) && !text.contains("``") && !text.contains('|');
    let mut escaped = String::with_capacity(text.len());
    let mut in_span = false;
    for (at, c) in text.char_indices() {
        let before = &text[..at];
        let is_markup = match c {
            '`' if has_spans => {
                in_span = !in_span;
                false
            }
            _ if in_span => false,
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '#' | '@' | '$' => {
                true
            }
            '-' | '+' | '=' => before.trim().is_empty(),
            ':' => text[at..].starts_with("://"),
            '.' | ')' => {
                before.ends_with("www") || before.bytes().all(|byte| byte.is_ascii_digit())
            }
            _ => false,
        };
        escaped.extend(is_markup.then_some('\\'));
        escaped.push(c);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recorded_text_is_not_markup() {
        assert_eq!(markdown("![a](https://b) <img> a|b"), r"!\[a\](https\://b) \<img\> a\|b");
        assert_eq!(markdown("run `rm *` or *not*\n# x"), r"run `rm *` or \*not\*\\n\# x");
        assert_eq!(markdown("`<b>"), r"\`\<b\>");
        assert_eq!(markdown("``` <b> `"), r"\`\`\` \<b\> \`");
    }
}
