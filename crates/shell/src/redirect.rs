//! Redirections: where a command's input comes from, and where its output goes.

use crate::io::socket;
use crate::shell::Shell;
use crate::syntax::Redirect;
use crate::value::Value;

impl Shell<'_> {
    pub fn redirected(&mut self, redirects: &[Redirect], follow: impl FnOnce(&mut Self)) {
        let (mut input, mut outputs) = (None, Vec::new());
        for redirect in redirects {
            let operator = redirect.operator.as_str();
            if operator == "<<<" {
                let mut text = self.string(&redirect.word);
                if !text.text.is_empty() && !text.text.ends_with('\n') {
                    text.text.push('\n');
                }
                input = Some(text);
                continue;
            }
            let name = Value::join(&self.fields(&redirect.word), " ");
            let is_descriptor = operator.ends_with('&')
                && name.text.trim_end_matches('-').bytes().all(|b| b.is_ascii_digit());
            if is_descriptor {
                if operator == ">&" && redirect.descriptor.unwrap_or(1) == 1 && name.text != "1" {
                    outputs.push((Value::known("/dev/stderr"), false));
                }
                continue;
            }
            // A socket that takes both output streams is there to be read from as well.
            let is_duplex =
                matches!(operator, ">&" | "&>") && socket(&self.target(&name)).is_some();
            if operator.starts_with('<') || is_duplex {
                input = Some(self.read(&name));
            }
            match redirect.descriptor.unwrap_or(1) {
                _ if operator == "<" => {}
                1 => outputs.push((name, matches!(operator, ">>" | "&>>" | "<>"))),
                _ => self.write(&name, &Value::unknown()),
            }
        }
        let follow = |shell: &mut Self| match input {
            Some(input) => shell.with_input(Some(input), follow),
            None => follow(shell),
        };
        if outputs.is_empty() {
            return follow(self);
        }
        let output = self.capture(follow);
        for (name, appends) in outputs {
            if appends { self.append(&name, &output) } else { self.replace(&name, &output) }
        }
    }
}
