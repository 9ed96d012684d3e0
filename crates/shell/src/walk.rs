//! Follows a command's structure: lists, pipes, branches, loops, functions and assignments.

use std::rc::Rc;

use crate::scope::{Jump, Scope};
use crate::shell::Shell;
use crate::syntax::{Command, Part, Redirect, Word, bare, is_name};
use crate::value::Value;
use crate::{Effect, Operation, Source};

impl Shell<'_> {
    pub fn walk(&mut self, command: &Command) {
        self.nested(|shell| match command {
            Command::Simple(words, redirects) => shell.simple(words, redirects),
            Command::Sequence(commands) => shell.sequence(commands),
            Command::Chain(steps) => shell.chain(steps),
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

    /// Each command runs whatever became of the one before, even a `cd` that failed.
    fn sequence(&mut self, commands: &[Command]) {
        for command in commands {
            if let Some(directory) = self.take_stranded()
                && !self.ways.maybe()
            {
                self.scope_mut().directory = directory;
            }
            self.walk(command);
        }
    }

    fn chain(&mut self, steps: &[Command]) {
        let mut stranded = None;
        for step in steps {
            self.walk(step);
            let is_checked = matches!(step, Command::Either(_));
            stranded = stranded.or(self.take_stranded()).filter(|_| !is_checked);
        }
        if stranded.is_some() {
            self.scope_mut().stranded = stranded;
        }
    }

    fn take_stranded(&mut self) -> Option<String> {
        self.scope.stranded.as_ref()?;
        self.scope_mut().stranded.take()
    }

    fn simple(&mut self, words: &[Word], redirects: &[Redirect]) {
        let count = words.iter().take_while(|word| assigned_name(word).is_some()).count();
        let (assignments, words) = words.split_at(count);
        let program = words.first().and_then(bare).unwrap_or_default();
        let declares = matches!(program, "export" | "declare" | "typeset" | "local" | "readonly");
        let is_local = matches!(program, "declare" | "typeset" | "local")
            && !self.functions_running.is_empty()
            && !words
                .iter()
                .filter_map(bare)
                .any(|word| word.starts_with('-') && word.contains(['g', 'p', 'f', 'F']));
        let mut arguments = Vec::new();
        for word in words {
            if let Some(name) = assigned_name(word).filter(|_| declares) {
                if is_local {
                    self.hide_variable(name);
                }
                self.assign(word, true);
                arguments.push(Value::known(format!("{name}=")));
                continue;
            }
            if let Some(name) = bare(word).filter(|it| is_local && is_name(it) && *it != program) {
                self.hide_variable(name);
                self.unset(name);
            }
            arguments.extend(self.fields(word));
        }
        self.redirected(redirects, |shell| {
            if arguments.is_empty() || assignments.is_empty() {
                assignments.iter().for_each(|word| shell.assign(word, true));
                return shell.call(&arguments);
            }
            let hidden = shell.scope.hidden_count();
            assignments.iter().filter_map(assigned_name).for_each(|it| shell.hide_variable(it));
            assignments.iter().for_each(|word| shell.assign(word, false));
            shell.call(&arguments);
            shell.restore_variables(hidden);
        });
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
                let index = left.split(['[', ']']).nth(1).and_then(|it| it.parse::<usize>().ok());
                let is_counted = values.iter().all(|it| it.is_known() && !it.pattern);
                match index.filter(|_| is_counted).and_then(|at| values.get_mut(at)) {
                    Some(element) if left.ends_with('+') => element.append(&whole.with_text(text)),
                    Some(element) => *element = whole.with_text(text),
                    None => values.push(whole.with_text(text)),
                }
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
        self.spend(self.uncalled.len());
        self.uncalled.retain(|(function, _)| *function != name.text);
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
        let hidden = self.scope.hidden_count();
        self.until_jump(Jump::Return, |shell| shell.walk(&body));
        self.restore_variables(hidden);
        self.functions_running.pop();
        self.set_all("@", outer);
    }

    fn define(&mut self, name: &str, body: &Rc<Command>) {
        self.scope_mut().functions.insert(name.to_owned(), Rc::clone(body));
        self.uncalled.push((name.to_owned(), Rc::clone(body)));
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
        let goes_on = |end: &Rc<Scope>| end.jumped == start.jumped;
        if ends.iter().any(goes_on) {
            ends.retain(goes_on);
        }
        self.go_on_from(ends);
    }

    fn go_on_from(&mut self, mut ends: Vec<Rc<Scope>>) {
        ends.dedup_by(|a, b| Rc::ptr_eq(a, b));
        if let Some(end) = self.ways.choose(ends) {
            self.scope = end;
        }
    }

    /// `break` and its like. What comes after is still followed, but leaves no state behind.
    pub fn jump(&mut self, jump: Jump) {
        if self.scope.jumped.is_none() {
            self.jumps.push((jump, Rc::clone(&self.scope)));
            self.scope_mut().jumped = Some(jump);
        }
    }

    /// Follows a loop, a round or a function, which may end at its end or at any such jump in it.
    pub fn until_jump(&mut self, jump: Jump, follow: impl FnOnce(&mut Self)) {
        let outer = self.jumps.len();
        follow(self);
        self.spend(self.jumps.len());
        let taken = self.jumps.extract_if(outer.., |(taken, _)| *taken == jump);
        let jumped: Vec<_> = taken.map(|(_, scope)| scope).collect();
        let end = self.scope.jumped.is_none().then(|| Rc::clone(&self.scope));
        self.go_on_from(end.into_iter().chain(jumped).collect());
    }

    fn for_each(&mut self, variable: &str, words: &[Word], body: &Command) {
        let mut values: Vec<Value> = words.iter().flat_map(|word| self.fields(word)).collect();
        if values.is_empty() {
            values.push(Value::unknown());
        }
        self.until_jump(Jump::Break, |shell| {
            for value in values {
                shell.set(variable, value);
                shell.until_jump(Jump::Continue, |shell| shell.walk(body));
            }
        });
    }

    /// For as long as `read` takes lines from a known input or `shift` takes arguments. Then once
    /// more, if variables have changed, with those unknown.
    fn repeat(&mut self, round: &Command) {
        let left = |shell: &Self| {
            shell.input.as_ref().map_or(0, |input| input.text.len())
                + shell.scope.variables.get("@").map_or(0, |arguments| arguments.len())
        };
        let follow = |shell: &mut Self| shell.until_jump(Jump::Continue, |it| it.walk(round));
        self.until_jump(Jump::Break, |shell| {
            loop {
                let (before, start) = (left(shell), Rc::clone(&shell.scope));
                follow(shell);
                if (1..before).contains(&left(shell)) {
                    continue;
                }
                if shell.forget_changes(&start) {
                    follow(shell);
                }
                return;
            }
        });
    }

    /// Whether there were any since `start`.
    fn forget_changes(&mut self, start: &Scope) -> bool {
        let end = Rc::clone(&self.scope);
        let mut any = false;
        for (name, values) in &end.variables {
            let is_same = |old: &Rc<[Value]>| Rc::ptr_eq(old, values) || old == values;
            if is_name(name)
                && name != "OLDPWD"
                && start.variables.get(name).is_some_and(|old| !is_same(old))
            {
                let mut all = values.to_vec();
                // A list that grows keeps what it has.
                if all.len() == 1 {
                    all = vec![all[0].obscured()];
                }
                self.set_all(name, all);
                self.scope_mut().directory.clone_from(&start.directory);
                any = true;
            }
        }
        any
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
