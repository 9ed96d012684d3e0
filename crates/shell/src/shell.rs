//! The state of the imagined shell, and the effects gathered so far.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use belljar_catalog::variables::is_secret_name;

use crate::limits::{self, STEP};
use crate::syntax::{self, Command};
use crate::value::Value;
use crate::{Effect, Machine, Operation, Source, UNKNOWN};

pub(crate) struct Shell<'a> {
    pub machine: &'a dyn Machine,
    pub scope: Rc<Scope>,
    /// What the command being followed would read, if anything is piped or redirected to it.
    pub input: Option<Value>,
    pub output: Value,
    /// Files that the command itself has written, by path.
    pub written: BTreeMap<String, Value>,
    /// Links that it has made: where each is, and where it leads.
    pub links: Vec<(String, String)>,
    /// Traps and functions, which may run after the command's end. Functions carry their name.
    pub deferred: Vec<(String, Rc<Command>)>,
    pub functions_running: Vec<String>,
    pub branches: Branches,
    effects: Vec<Effect>,
    work: Cell<usize>,
    depth: usize,
}

/// What a subshell cannot change for its parent.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    pub directory: String,
    pub directory_stack: Vec<String>,
    /// Arrays and, under `@`, the positional parameters hold several values.
    pub variables: BTreeMap<String, Rc<[Value]>>,
    pub functions: BTreeMap<String, Rc<Command>>,
    /// The sources of the unknown parts of the code being followed.
    pub code_from: BTreeSet<Source>,
    /// In a container or on another host: which of its directories are which of ours.
    pub mounts: Option<Vec<(String, String)>>,
}

/// Every branch is followed, but only one can leave its variables and directory behind.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Branches {
    /// `disagree` is set once that choice has mattered.
    KeepLast {
        disagree: bool,
    },
    KeepFirst,
}

impl<'a> Shell<'a> {
    pub fn new(machine: &'a dyn Machine, directory: &str) -> Self {
        Self {
            machine,
            scope: Rc::new(Scope { directory: directory.to_owned(), ..Scope::default() }),
            input: None,
            output: Value::default(),
            written: BTreeMap::new(),
            links: Vec::new(),
            deferred: Vec::new(),
            functions_running: Vec::new(),
            branches: Branches::KeepLast { disagree: false },
            effects: Vec::new(),
            work: Cell::new(0),
            depth: 0,
        }
    }

    pub fn analyse(mut self, text: &str) -> Vec<Effect> {
        if let Some(command) = self.parse(text) {
            self.follow(&command);
            if self.branches == (Branches::KeepLast { disagree: true }) {
                self.branches = Branches::KeepFirst;
                self.follow(&command);
            }
        }
        if !self.spend(0) {
            let why = "its loops, functions or variables expand too far".to_owned();
            self.effects.push(Effect::NotUnderstood { why });
        }
        let mut seen = BTreeSet::new();
        let mut is_first =
            self.effects.iter().map(|e| seen.insert(e)).collect::<Vec<_>>().into_iter();
        self.effects.retain(|_| is_first.next() == Some(true));
        self.effects
    }

    fn follow(&mut self, command: &Command) {
        self.subshell(|shell| {
            shell.walk(command);
            shell.set_all("@", vec![Value::unknown()]);
            while let Some((_, later)) = shell.deferred.pop() {
                shell.subshell(|shell| shell.walk(&later));
            }
        });
        let output = std::mem::take(&mut self.output);
        self.show(&output);
    }

    pub fn parse(&mut self, text: &str) -> Option<Command> {
        // Only the first is sure to be needed. Later ones can be made to repeat without end.
        let words = if self.work.get() == 0 { 0 } else { text.split_ascii_whitespace().count() };
        if !self.spend(text.len() + words * STEP / 8) {
            return None;
        }
        let parsed = syntax::parse(text).map_err(|error| self.not_understood(error.to_string()));
        parsed.ok().or_else(|| syntax::lines_before_error(text))
    }

    pub fn emit(&mut self, effect: Effect) {
        let stays_there = matches!(
            effect,
            Effect::SetVariable { .. }
                | Effect::SetGitConfig { .. }
                | Effect::RunCode { .. }
                | Effect::Operate { operation: Operation::Schedule, .. }
        );
        if self.spend(STEP) && !(stays_there && self.is_elsewhere()) {
            self.effects.push(effect);
        }
    }

    /// Whether the command has deleted a file by now, or moved it away.
    pub fn has_removed(&self, path: &str) -> bool {
        self.spend(self.effects.len())
            && self.effects.iter().any(|effect| {
                matches!(effect, Effect::Delete { target } | Effect::Move { target } if target.covers(path))
            })
    }

    pub fn not_understood(&mut self, why: impl Into<String>) {
        self.emit(Effect::NotUnderstood { why: why.into() });
    }

    /// Counts work against the limit. Once it is false, nothing more is worth doing.
    pub fn spend(&self, work: usize) -> bool {
        self.work.update(|done| done.saturating_add(work));
        self.work.get() <= limits::WORK
    }

    /// A copy, or nothing known once the limit has passed.
    pub fn copy(&self, value: &Value) -> Value {
        if self.spend(value.cost()) { value.clone() } else { Value::unknown() }
    }

    /// Every recursion goes through here.
    pub fn nested(&mut self, follow: impl FnOnce(&mut Self)) {
        if self.depth >= 3 * limits::NESTING {
            return self.not_understood(syntax::SyntaxError::TooDeep.to_string());
        }
        if self.spend(STEP) {
            self.depth += 1;
            follow(self);
            self.depth -= 1;
        }
    }

    pub fn subshell<T>(&mut self, follow: impl FnOnce(&mut Self) -> T) -> T {
        let outer = Rc::clone(&self.scope);
        let result = follow(self);
        self.scope = outer;
        result
    }

    /// Follows a command in a container or on another host, whose files are not ours.
    pub fn elsewhere(&mut self, mounts: Vec<(String, String)>, follow: impl FnOnce(&mut Self)) {
        let scope = Scope { directory: UNKNOWN.into(), mounts: Some(mounts), ..Scope::default() };
        let outer = std::mem::replace(&mut self.scope, Rc::new(scope));
        follow(self);
        self.scope = outer;
    }

    pub fn is_elsewhere(&self) -> bool {
        self.scope.mounts.is_some()
    }

    pub fn scope_mut(&mut self) -> &mut Scope {
        if Rc::strong_count(&self.scope) > 1 {
            let Scope { variables, functions, directory_stack, code_from, .. } = &*self.scope;
            self.spend(
                STEP / 16
                    * (variables.len() + functions.len() + directory_stack.len() + code_from.len()),
            );
        }
        Rc::make_mut(&mut self.scope)
    }

    pub fn set(&mut self, name: &str, value: Value) {
        self.set_all(name, vec![value]);
    }

    pub fn set_all(&mut self, name: &str, values: Vec<Value>) {
        self.scope_mut().variables.insert(name.to_owned(), values.into());
    }

    /// Sets a variable in a way that other programs may see.
    pub fn export(&mut self, name: &str, value: Value, lasting: bool) {
        let (text, owned) = (value.text.clone(), name.to_owned());
        self.emit(Effect::SetVariable { name: owned, value: text, lasting });
        self.set(name, value);
    }

    /// `None` if neither the command nor the environment sets it.
    pub fn variable(&self, name: &str) -> Option<Vec<Value>> {
        if let Ok(position @ 1..) = name.parse::<usize>() {
            let arguments = self.scope.variables.get("@")?;
            return arguments.get(position - 1).map(|value| vec![self.copy(value)]);
        }
        if let Some(values) = self.scope.variables.get(if name == "*" { "@" } else { name }) {
            return self.spend(values.iter().map(Value::cost).sum()).then(|| values.to_vec());
        }
        let text = match name {
            "IFS" => " \t\n".to_owned(),
            "SHELL" => self.machine.variable(name).unwrap_or_else(|| "/bin/sh".to_owned()),
            "PWD" => self.scope.directory.clone(),
            "HOME" if self.is_elsewhere() => "/~".to_owned(),
            "HOME" => self.machine.home().to_string_lossy().into_owned(),
            // A secret's value stays out of the effects.
            _ if self.is_elsewhere() || is_secret_name(name) => return None,
            _ => self.machine.variable(name)?,
        };
        Some(vec![Value::known(text)])
    }

    /// A variable's value, which is unknown if it is not known to be set.
    pub fn value_of(&self, name: &str) -> Value {
        match self.variable(name) {
            Some(values) => Value::join(&values, " "),
            None if syntax::is_name(name) => Value::from(Source::Variable(name.to_owned())),
            None => Value::unknown(),
        }
    }

    pub fn environment(&self) -> Value {
        if self.is_elsewhere() { Value::unknown() } else { Value::from(Source::Environment) }
    }
}
