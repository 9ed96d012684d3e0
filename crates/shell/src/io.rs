//! Files, streams and connections, as the imagined shell uses them.

use std::path::Path;

use crate::limits::{LISTING, STEP};
use crate::shell::Shell;
use crate::target::join;
use crate::value::Value;
use crate::{ELSEWHERE, Effect, FileKind, Source, Target, UNKNOWN};

impl Shell<'_> {
    pub fn target(&self, name: &Value) -> Target {
        let entry = self.entry(name);
        Target { path: translate(&entry.path, &self.made.links).unwrap_or(entry.path), ..entry }
    }

    /// As [`Self::target`], but a link that the command has made stands for itself.
    pub fn entry(&self, name: &Value) -> Target {
        // Unexpanded, this would be no file at all, but many programs expand it for themselves.
        let mut path = match name.text.strip_prefix("~/.") {
            Some(rest) => join(&self.value_of("HOME").text, &format!(".{rest}")),
            None => join(&self.scope.directory, &name.text),
        };
        if let Some(mounts) = &self.scope.mounts {
            path = translate(&path, mounts).unwrap_or_else(|| match path.starts_with('/') {
                true => format!("{ELSEWHERE}{path}"),
                false => path,
            });
        }
        if name.text.ends_with('/') || !self.made.links.iter().any(|(at, _)| *at == path) {
            path = translate(&path, &self.made.links).unwrap_or(path);
        }
        Target { path, pattern: name.pattern, recursive: false }
    }

    pub fn kind(&self, target: &Target) -> Option<FileKind> {
        if self.made.directories.contains(&target.path) {
            return Some(FileKind::Directory);
        }
        target.path.starts_with('/').then(|| self.machine.kind(Path::new(&target.path))).flatten()
    }

    pub fn first_match(&self, target: &Target) -> Option<String> {
        let may_list = target.pattern && self.spend(LISTING);
        may_list.then(|| target.matches(self.machine).into_iter().min()).flatten()
    }

    pub fn standard_input(&self) -> Value {
        self.input.as_ref().map(|input| self.copy(input)).unwrap_or_default()
    }

    /// The contents of a file, or of the standard input if it is `-`.
    pub fn read(&mut self, name: &Value) -> Value {
        match name.text.as_str() {
            _ if name.names_input() => self.standard_input(),
            "" | "/dev/null" => Value::default(),
            _ => self.read_target(self.target(name)),
        }
    }

    pub fn read_target(&mut self, target: Target) -> Value {
        if target.is_environment() {
            return self.environment();
        }
        if let Some(host) = socket(&target) {
            return self.connect(host, &Value::default(), &Value::default());
        }
        let mut contents = self.written_to(&target).unwrap_or_else(Value::unknown);
        if !target.path.starts_with("/dev/fd/") {
            self.emit(Effect::Read { target: target.clone() });
            contents.from.insert(Source::File(target));
        }
        contents
    }

    /// Notes that a program uses a file without showing it, and gives what is known of its text.
    pub fn load(&mut self, name: &Value) -> Option<Value> {
        if name.names_input() {
            return Some(self.standard_input());
        }
        let target = self.target(name);
        let contents = self.written_to(&target);
        self.emit(Effect::Load { target });
        contents
    }

    /// What this command has put in a file.
    pub fn written_to(&self, target: &Target) -> Option<Value> {
        self.made.files.get(&target.path).map(|contents| self.copy(contents))
    }

    /// As [`Self::write`], dropping what the file held.
    pub fn replace(&mut self, name: &Value, contents: &Value) {
        self.empty(&self.target(name));
        self.write(name, contents);
    }

    /// Forgets what the command has put in a file. This may be a branch that is not taken, so on
    /// another way it stays.
    pub fn empty(&mut self, target: &Target) {
        if self.made.files.contains_key(&target.path) && self.ways.maybe() {
            self.made.files.remove(&target.path);
        }
    }

    /// As [`Self::write`], after what the file holds.
    pub fn append(&mut self, name: &Value, contents: &Value) {
        let target = self.target(name);
        if !self.made.files.contains_key(&target.path) && self.kind(&target).is_some() {
            self.made.files.insert(target.path, Value::known(format!("{UNKNOWN}\n")));
        }
        self.write(name, contents);
    }

    pub fn write(&mut self, name: &Value, contents: &Value) {
        match name.text.as_str() {
            "-" | "/dev/stdout" | "/dev/fd/1" => self.print(contents),
            "/dev/stderr" | "/dev/tty" | "/dev/fd/2" => self.show(contents),
            "" | "/dev/null" => {}
            _ => self.write_target(self.target(name), contents),
        }
    }

    pub fn write_target(&mut self, target: Target, contents: &Value) {
        if !self.spend(2 * contents.cost()) {
            return;
        }
        if let Some(host) = socket(&target) {
            self.connect(host, contents, &Value::default());
            return;
        }
        self.made.files.entry(target.path.clone()).or_default().append(contents);
        if !target.path.starts_with("/dev/fd/") {
            let text = contents.is_known().then(|| contents.text.clone());
            self.emit(Effect::Write { target, text, from: contents.sources() });
        }
    }

    /// Returns the reply.
    pub fn connect(&mut self, host: String, sent: &Value, login: &Value) -> Value {
        let reply = Value::from(Source::Download(host.clone()));
        if self.spend(STEP * (sent.from.len() + login.from.len())) {
            self.emit(Effect::Connect {
                host,
                sends: sent.sources(),
                signs_in_with: login.sources(),
            });
        }
        reply
    }

    pub fn print(&mut self, value: &Value) {
        if self.spend(value.cost()) {
            self.output.append(value);
        }
    }

    pub fn print_line(&mut self, value: &Value) {
        self.print(value);
        self.output.text.push('\n');
    }

    /// Puts data in front of the model, whatever the standard output is.
    pub fn show(&mut self, value: &Value) {
        for from in value.sources() {
            self.emit(Effect::Print { from });
        }
    }

    pub fn capture(&mut self, follow: impl FnOnce(&mut Self)) -> Value {
        let outer = std::mem::take(&mut self.output);
        follow(self);
        std::mem::replace(&mut self.output, outer)
    }

    pub fn with_input(&mut self, input: Option<Value>, follow: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.input, input);
        follow(self);
        self.input = outer;
    }
}

/// The `host:port` of one of bash's own network paths.
pub(crate) fn socket(target: &Target) -> Option<String> {
    let address =
        target.path.strip_prefix("/dev/tcp/").or(target.path.strip_prefix("/dev/udp/"))?;
    Some(address.replace('/', ":"))
}

fn translate(path: &str, directories: &[(String, String)]) -> Option<String> {
    directories.iter().rev().find_map(|(from, to)| {
        let inside = Path::new(path).strip_prefix(from).ok()?;
        Some(join(to, &inside.to_string_lossy()))
    })
}
