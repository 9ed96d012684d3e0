//! Putting `belljar mcp --` before the commands of an agent's MCP servers, and taking it away.

use std::ops::Range;
use std::path::Path;

use serde_json::Value;

use super::spans::{Kind, Node};
use crate::settings::{Result, shape, without_bom};

/// The keys that lead to the servers: most agents', OpenClaw's, and Continue's older ones.
const PLACES: [&[&str]; 3] =
    [&["mcpServers"], &["mcp", "servers"], &["experimental", "modelContextProtocolServers"]];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Wrapped,
    /// It runs a belljar that is elsewhere.
    Outdated,
    Bare,
    /// It is reached by URL, and may sign in through the client.
    Remote,
    /// Its command or arguments are shared with other entries, or are not a text and a list.
    Unusual,
}

/// What goes before a server's command.
pub struct Wrapper<'a> {
    pub binary: &'a str,
    /// From `mcp` to `--`.
    pub arguments: Vec<String>,
}

type Edit = (Range<usize>, String);

struct Entry<'a> {
    name: String,
    node: &'a Node,
    text: &'a str,
}

impl Wrapper<'_> {
    /// Each server in a file, by name.
    pub fn survey(&self, path: &Path, text: &str) -> Result<Vec<(String, Standing)>> {
        each(path, text, |entry| (entry.name.clone(), entry.standing(self)))
    }

    pub fn wrap(&self, path: &Path, text: &str) -> Result<String> {
        self.edit(path, text, |entry| match entry.standing(self) {
            Standing::Bare => entry.wrap(self),
            Standing::Outdated => Some(vec![(entry.command()?.span.clone(), quoted(self.binary))]),
            _ => None,
        })
    }

    pub fn unwrap(&self, path: &Path, text: &str) -> Result<String> {
        // A broken file that belljar is not in is no reason for uninstalling to fail.
        match text.contains("belljar") || text.contains(self.binary) {
            true => self.edit(path, text, |entry| entry.unwrap(self)),
            false => Ok(text.to_owned()),
        }
    }

    /// The result is read again, and discarded unless each server still runs what it did.
    fn edit(
        &self,
        path: &Path,
        text: &str,
        edits: impl Fn(&Entry) -> Option<Vec<Edit>>,
    ) -> Result<String> {
        let mut edits: Vec<_> = each(path, text, edits)?.into_iter().flatten().flatten().collect();
        edits.sort_by_key(|(span, _)| (span.start, span.end));
        let (mut edited, offset) = (text.to_owned(), text.len() - without_bom(text).len());
        for (span, new) in edits.into_iter().rev() {
            edited.replace_range(span.start + offset..span.end + offset, &new);
        }
        let commands = |text| each(path, text, |entry| entry.own_words(self));
        match commands(&edited) {
            Ok(after) if after == commands(text)? => Ok(edited),
            _ => Err(shape(path, "belljar cannot edit its MCP servers as they are laid out")),
        }
    }
}

fn each<T>(path: &Path, text: &str, visit: impl Fn(&Entry) -> T) -> Result<Vec<T>> {
    let text = without_bom(text);
    let Some(root) = Node::parse(path, text)? else { return Ok(Vec::new()) };
    let mut found = Vec::new();
    for keys in PLACES {
        match keys.iter().try_fold(&root, |node, key| node.get(key)).map(|node| &node.kind) {
            Some(Kind::Map(map)) => found.extend(map.iter().map(|(name, it)| (name.text(), it))),
            Some(Kind::List(list)) => found.extend(list.iter().map(|node| {
                let name = ["name", "uses"].iter().find_map(|key| node.get(key)?.text());
                (name, node.get("transport").filter(|it| !it.entries().is_empty()).unwrap_or(node))
            })),
            _ => {}
        }
    }
    // In Continue's folder of servers, a file may be one server.
    if path.components().any(|part| part.as_os_str() == "mcpServers") {
        let is_server = root.get("command").or(root.get("url")).is_some();
        found.extend(is_server.then(|| (path.file_stem().and_then(|it| it.to_str()), &root)));
    }
    let entries = found.into_iter().enumerate().map(|(index, (name, node))| {
        let name = name.map_or_else(|| format!("server {}", index + 1), str::to_owned);
        visit(&Entry { name, node, text })
    });
    Ok(entries.collect())
}

impl Entry<'_> {
    fn command(&self) -> Option<&Node> {
        self.node.get("command").filter(|command| command.text().is_some_and(|it| !it.is_empty()))
    }

    fn arguments(&self) -> Option<&[Node]> {
        match self.node.get("args").map(|args| &args.kind) {
            None => Some(&[]),
            Some(Kind::List(items)) => Some(items),
            Some(_) => None,
        }
    }

    /// Where among the arguments the server's own command is, if the entry is wrapped.
    fn wrapped_at(&self, wrapper: &Wrapper) -> Option<usize> {
        let (program, arguments) = (self.command()?.text()?, self.arguments()?);
        let is_ours = super::plan::is_belljar(program, wrapper.binary)
            && arguments.first()?.text() == Some("mcp");
        let at = arguments.iter().position(|word| word.text() == Some("--"))? + 1;
        (is_ours && at < arguments.len()).then_some(at)
    }

    /// The server's command and arguments, whether or not it is wrapped.
    fn own_words(&self, wrapper: &Wrapper) -> Option<Vec<Option<String>>> {
        let words = [self.command()?].into_iter().chain(self.arguments()?);
        let own = words.skip(self.wrapped_at(wrapper).map_or(0, |at| at + 1));
        Some(own.map(|word| word.text().map(str::to_owned)).collect())
    }

    fn standing(&self, wrapper: &Wrapper) -> Standing {
        let first = self.arguments().and_then(<[Node]>::first);
        let parts = [Some(self.node), self.command(), self.node.get("args"), first];
        let is_shared =
            parts.iter().flatten().any(|it| it.is_shared) || self.node.get("<<").is_some();
        match (self.command().and_then(Node::text), self.wrapped_at(wrapper)) {
            // A bare name is the user's own doing, and is found on PATH wherever belljar moves.
            (Some(program), Some(_)) if program == wrapper.binary || !program.contains('/') => {
                Standing::Wrapped
            }
            (_, Some(_)) => Standing::Outdated,
            (Some(_), None) if !is_shared && self.arguments().is_some() => Standing::Bare,
            (None, _) if let Some(url) = self.node.get("url").or(self.node.get("serverUrl")) => {
                match url.text().is_some_and(is_a_relay_s) {
                    true => Standing::Wrapped,
                    false => Standing::Remote,
                }
            }
            _ => Standing::Unusual,
        }
    }

    fn wrap(&self, wrapper: &Wrapper) -> Option<Vec<Edit>> {
        let (command, args) = (self.command()?, self.node.get("args"));
        // Unquoted YAML that is fine on a line of its own may mean something else in brackets.
        let written = &self.text[command.span.clone()];
        let fits =
            written.starts_with(['"', '\'']) || !written.contains([',', '[', ']', '{', '}', '\n']);
        let own = if fits { written.to_owned() } else { quoted(command.text()?) };
        let words: Vec<_> = wrapper.arguments.iter().map(|it| quoted(it)).chain([own]).collect();
        let (at, new) = match (args, self.arguments()?.first()) {
            (Some(args), Some(first)) => {
                let lead = self.line_before(first.span.start);
                let is_own_line = lead.trim().is_empty() || args.is_block;
                let comma = if args.is_block { "" } else { "," };
                let between = match is_own_line {
                    true => format!("{comma}{}{lead}", self.line_ending()),
                    false => ", ".to_owned(),
                };
                (first.span.start, words.join(&between) + &between)
            }
            // The spaces tell it from a list that belljar added, which unwrapping removes.
            (Some(args), None) => (args.span.start + 1, format!(" {} ", words.join(", "))),
            (None, _) => {
                let (at, opening) = self.new_arguments()?;
                (at, format!("{opening}{}]", words.join(", ")))
            }
        };
        Some(vec![(command.span.clone(), quoted(wrapper.binary)), (at..at, new)])
    }

    fn unwrap(&self, wrapper: &Wrapper) -> Option<Vec<Edit>> {
        let (at, arguments) = (self.wrapped_at(wrapper)?, self.arguments()?);
        let ((key, args), own) = (self.node.entry("args")?, &arguments[at]);
        let (start, (added_at, opening)) = (arguments[0].span.start, self.new_arguments()?);
        let after = self.text[own.span.end..].trim_start();
        let removal = match arguments.get(at + 1) {
            Some(next) => (start..next.span.start, ""),
            None if args.is_block => (key.span.end..own.span.end, ": []"),
            None if self.text.get(added_at..start) == Some(&opening) && after.starts_with(']') => {
                (added_at..self.text.len() - after.len() + 1, "")
            }
            None if after.starts_with(',') => (start..self.text.len() - after.len() + 1, ""),
            None => {
                let start = start - usize::from(self.text[..start].ends_with(' '));
                (start..own.span.end + usize::from(self.text[own.span.end..].starts_with(' ')), "")
            }
        };
        let command = (self.command()?.span.clone(), self.text[own.span.clone()].to_owned());
        Some(vec![command, (removal.0, removal.1.to_owned())])
    }

    /// Where `args` goes in an entry that has none, and its text up to the first argument.
    fn new_arguments(&self) -> Option<(usize, String)> {
        let (key, command) = self.node.entry("command")?;
        let end = command.span.end;
        if !self.node.is_block {
            return Some((end, r#", "args": ["#.to_owned()));
        }
        let indent = self.line_before(key.span.start).len();
        let rest = self.text[end..].find(['\r', '\n']).unwrap_or(self.text.len() - end);
        Some((end + rest, format!("{}{:indent$}args: [", self.line_ending(), "")))
    }

    fn line_before(&self, at: usize) -> &str {
        self.text[..at].rsplit('\n').next().unwrap_or_default()
    }

    fn line_ending(&self) -> &str {
        if self.text.contains("\r\n") { "\r\n" } else { "\n" }
    }
}

/// Whether a URL is one that `belljar mcp --upstream` printed.
fn is_a_relay_s(url: &str) -> bool {
    url.starts_with("http://127.0.0.1:") && url.contains("/mcp?token=")
}

/// In double quotes, which YAML reads as JSON does.
fn quoted(word: &str) -> String {
    Value::from(word).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapper() -> Wrapper<'static> {
        Wrapper { binary: "/bin/belljar", arguments: vec!["mcp".into(), "--".into()] }
    }

    #[test]
    fn unwrapping_undoes_wrapping_even_without_a_receipt() {
        for (name, text) in [
            (
                "a.json",
                "\u{feff}{\"mcpServers\": {\r\n// é\r\n\"a\": {\"args\": [\r\n\t\"-y\" /* b */\r\n],\r\n\"command\": \"npx\"}}}",
            ),
            ("a.json", r#"{"mcpServers":{"a":{"command":"a"},"b":{"command":"b", "args": []}}}"#),
            ("a.json", "{mcp: {servers: {a: {command: 'npx', args: ['x',],},},},}"),
            ("mcpServers/a.json", r#"{"command": "npx", "args": ["x"]}"#),
            (
                "a.yaml",
                "# é\r\nmcpServers:\r\n- name: a\r\n  command: npx # b\r\n  args:\r\n  - -y\r\n  - x\r\n",
            ),
            (
                "a.yaml",
                "mcpServers:\n  - command: a # b\n    name: a\n  - {command: b}\n  - command: 'c'",
            ),
            (
                "a.yaml",
                "mcpServers:\n  - name: a\n    args: [x, \"y\"]\n    command: uvx\n  - command: b\n    args: []\n",
            ),
        ] {
            let (wrapper, path) = (wrapper(), Path::new(name));
            let wrapped = wrapper.wrap(path, text).unwrap();
            let servers = wrapper.survey(path, &wrapped).unwrap();
            assert!(!servers.is_empty(), "{wrapped}");
            assert!(servers.iter().all(|(_, it)| *it == Standing::Wrapped), "{wrapped}");
            assert_eq!(wrapper.wrap(path, &wrapped).unwrap(), wrapped);
            assert_eq!(wrapper.unwrap(path, &wrapped).unwrap(), text);
        }
    }

    #[test]
    fn what_cannot_be_wrapped_safely_is_named_and_left() {
        let text = "mcpServers:\n- &a {name: a, command: a}\n- {<<: *a, name: b, args: [x]}\n\
            - uses: hub/c\n- {name: d, url: 'https://d.example'}\n\
            - command: e\n  args:\n  - &e x\n";
        let (wrapper, path) = (wrapper(), Path::new("a.yaml"));
        assert_eq!(wrapper.wrap(path, text).unwrap(), text);
        let standings = wrapper.survey(path, text).unwrap().into_iter().map(|(_, it)| it);
        use Standing::{Remote, Unusual};
        assert_eq!(Vec::from_iter(standings), [Unusual, Unusual, Unusual, Remote, Unusual]);
    }
}
