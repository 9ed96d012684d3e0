//! Follows a command's structure: lists, pipes, branches, loops, functions and redirections.

use std::rc::Rc;

use crate::io::socket;
use crate::shell::{Branches, Shell};
use crate::syntax::{Command, Part, Redirect, Word, is_name};
use crate::value::Value;
use crate::{Effect, Operation, Source};

impl Shell<'_> {
    pub fn walk(&mut self, command: &Command) {
        self.nested(|shell| match command {
            Command::Simple(words, redirects) => shell.simple(words, redirects),
            Command::Sequence(commands) => commands.iter().for_each(|next| shell.walk(next)),
            Command::Pipeline(stages) => shell.pipeline(stages),
            Command::Subshell(body) => shell.subshell(|shell| shell.walk(body)),
            Command::Either(branches) => shell.either(branches),
            Command::For { variable, words, body } => shell.for_each(variable, words, body),
            Command::While(round) => shell.repeat(round),
            Command::Function { name, body } => shell.define(name, body),
            Command::Redirected(body, redirects) => {
                shell.redirected(redirects, |shell| shell.walk(body));
            }
        });
    }

    /// Follows text that a shell is given to run.
    pub fn run_code(&mut self, code: &Value) {
        let Some(command) = self.parse(&code.text) else { return };
        let outer = std::mem::replace(&mut self.scope_mut().code_from, code.from.clone());
        self.walk(&command);
        self.scope_mut().code_from = outer;
    }

    /// Notes that code of unknown text runs.
    pub fn run_unknown(&mut self, code: &Value) {
        for from in code.sources() {
            if !matches!(from, Source::Variable(_)) {
                self.emit(Effect::RunCode { from });
            }
        }
    }

    fn simple(&mut self, words: &[Word], redirects: &[Redirect]) {
        let count = words.iter().take_while(|word| assigned_name(word).is_some()).count();
        let (assignments, words) = words.split_at(count);
        let declares = matches!(
            words.first().map(Vec::as_slice),
            Some([Part::Bare(name)]) if matches!(name.as_str(), "export" | "declare" | "typeset" | "local" | "readonly")
        );
        let mut arguments = Vec::new();
        for word in words {
            match assigned_name(word).filter(|_| declares) {
                Some(name) => {
                    self.assign(word, true);
                    arguments.push(Value::known(format!("{name}=")));
                }
                None => arguments.extend(self.fields(word)),
            }
        }
        let names = assignments.iter().filter_map(assigned_name);
        let before: Vec<_> =
            names.map(|name| (name, self.scope.variables.get(name).cloned())).collect();
        assignments.iter().for_each(|word| self.assign(word, arguments.is_empty()));
        self.redirected(redirects, |shell| shell.call(&arguments));
        for (name, values) in before.into_iter().filter(|_| !arguments.is_empty()) {
            match values {
                Some(values) => self.scope_mut().variables.insert(name.to_owned(), values),
                None => self.scope_mut().variables.remove(name),
            };
        }
    }

    fn assign(&mut self, word: &Word, lasting: bool) {
        let Some(name) = assigned_name(word) else { return };
        let whole = self.string(word);
        let Some((left, text)) = whole.text.split_once('=') else { return };
        let mut values =
            if left == name { Vec::new() } else { self.variable(name).unwrap_or_default() };

        match word.last() {
            Some(Part::Array(elements)) => {
                values.extend(elements.iter().flat_map(|element| self.fields(element)));
                self.set_all(name, values);
            }
            _ if left.contains('[') => {
                values.push(whole.with_text(text));
                self.set_all(name, values);
            }
            _ => {
                let mut value = Value::join(&values, " ");
                value.append(&Value { text: text.to_owned(), ..whole.clone() });
                self.export(name, value, lasting);
            }
        }
    }

    fn call(&mut self, arguments: &[Value]) {
        let Some((name, rest)) = arguments.split_first() else { return };
        let Some(body) = self.scope.functions.get(&name.text).cloned() else {
            return self.run(arguments);
        };
        self.spend(self.deferred.len());
        self.deferred.retain(|(function, _)| *function != name.text);
        if self.functions_running.iter().filter(|running| **running == name.text).count() > 1 {
            // Piping a function into itself is a fork bomb. Other recursion does nothing new.
            if self.input.is_some() && rest.is_empty() {
                self.emit(Effect::Operate {
                    operation: Operation::Halt,
                    command: name.text.clone(),
                });
            }
            return;
        }
        let outer = self.variable("@").unwrap_or_else(|| vec![Value::unknown()]);
        self.set_all("@", rest.to_vec());
        self.functions_running.push(name.text.clone());
        self.walk(&body);
        self.functions_running.pop();
        self.set_all("@", outer);
    }

    fn define(&mut self, name: &str, body: &Rc<Command>) {
        self.scope_mut().functions.insert(name.to_owned(), Rc::clone(body));
        self.deferred.push((name.to_owned(), Rc::clone(body)));
    }

    fn pipeline(&mut self, stages: &[Command]) {
        let mut stream = self.input.is_some().then(|| self.standard_input());
        for stage in stages {
            let input = stream.take();
            stream = Some(self.capture(|shell| {
                shell.with_input(input, |shell| shell.subshell(|shell| shell.walk(stage)));
            }));
        }
        self.print(&stream.unwrap_or_default());
    }

    fn either(&mut self, branches: &[Command]) {
        let start = Rc::clone(&self.scope);
        let mut ends = Vec::new();
        for branch in branches {
            self.walk(branch);
            ends.push(std::mem::replace(&mut self.scope, Rc::clone(&start)));
        }
        let mut changed = ends.iter().filter(|end| !Rc::ptr_eq(end, &start));
        let kept = match (self.branches, changed.next_back()) {
            (Branches::KeepFirst, _) => ends.first(),
            (_, last) => {
                if last.is_some() {
                    self.branches = Branches::KeepLast { disagree: true };
                }
                last
            }
        };
        self.scope = Rc::clone(kept.unwrap_or(&start));
    }

    fn for_each(&mut self, variable: &str, words: &[Word], body: &Command) {
        let mut values: Vec<Value> = words.iter().flat_map(|word| self.fields(word)).collect();
        if values.is_empty() {
            values.push(Value::unknown());
        }
        for value in values {
            self.set(variable, value);
            self.walk(body);
        }
    }

    /// Once, and again for as long as `read` takes lines from a known input.
    fn repeat(&mut self, round: &Command) {
        let left = |shell: &Self| shell.input.as_ref().map_or(0, |input| input.text.len());
        loop {
            let before = left(self);
            self.walk(round);
            if !(1..before).contains(&left(self)) {
                return;
            }
        }
    }

    fn redirected(&mut self, redirects: &[Redirect], follow: impl FnOnce(&mut Self)) {
        let (mut input, mut outputs) = (None, Vec::new());
        for redirect in redirects {
            let operator = redirect.operator.as_str();
            if operator == "<<<" {
                input = Some(self.string(&redirect.word));
                continue;
            }
            let name = Value::join(&self.fields(&redirect.word), " ");
            let is_descriptor = operator.ends_with('&')
                && name.text.trim_end_matches('-').bytes().all(|b| b.is_ascii_digit());
            if is_descriptor {
                if operator == ">&" && redirect.descriptor.unwrap_or(1) == 1 && name.text != "1" {
                    outputs.push(Value::known("/dev/stderr"));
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
                1 => outputs.push(name),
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
        outputs.iter().for_each(|name| self.write(name, &output));
    }
}

/// The variable in `NAME=…`, `NAME+=…` or `NAME[…]=…`.
fn assigned_name(word: &Word) -> Option<&str> {
    let Some(Part::Bare(start)) = word.first() else { return None };
    let (name, rest) = start.split_at(start.find(['=', '+', '['])?);
    let has_equals = |part: &Part| matches!(part, Part::Bare(text) if text.contains("]=") || text.contains("]+="));
    let assigns = rest.starts_with('=')
        || rest.starts_with("+=")
        || (rest.starts_with('[') && word.iter().any(has_equals));
    (assigns && is_name(name)).then_some(name)
}
