//! The state of the imagined shell, and the effects gathered so far.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::limits::{self, STEP};
use crate::scope::{Jump, Scope};
use crate::syntax::{self, Command};
use crate::value::Value;
use crate::ways::Ways;
use crate::{Effect, Machine, Operation, UNKNOWN};

pub(crate) struct Shell<'a> {
    pub machine: &'a dyn Machine,
    pub scope: Rc<Scope>,
    /// What the command being followed would read, if anything is piped or redirected to it.
    pub input: Option<Value>,
    pub output: Value,
    pub made: Made,
    pub traps: Vec<Rc<Command>>,
    /// Functions that nothing has called yet, but that a later command may.
    pub uncalled: Vec<(String, Rc<Command>)>,
    pub functions_running: Vec<String>,
    /// The state at each `break`, `continue` and `return` whose loop or function has yet to end.
    pub jumps: Vec<(Jump, Rc<Scope>)>,
    pub ways: Ways,
    /// Those on the present way.
    effects: Vec<Effect>,
    work: Cell<usize>,
    depth: usize,
}

/// What the command itself has put on the disk, by path.
#[derive(Default)]
pub(crate) struct Made {
    pub files: BTreeMap<String, Value>,
    pub directories: BTreeSet<String>,
    /// Where each is, and where it leads.
    pub links: Vec<(String, String)>,
}

impl<'a> Shell<'a> {
    pub fn new(machine: &'a dyn Machine, directory: &str) -> Self {
        Self {
            machine,
            scope: Rc::new(Scope::starting_in(directory)),
            input: None,
            output: Value::default(),
            made: Made::default(),
            traps: Vec::new(),
            uncalled: Vec::new(),
            functions_running: Vec::new(),
            jumps: Vec::new(),
            ways: Ways::default(),
            effects: Vec::new(),
            work: Cell::new(0),
            depth: 0,
        }
    }

    pub fn analyse(mut self, text: &str) -> Vec<Effect> {
        let command = self.parse(text);
        let mut effects = std::mem::take(&mut self.effects);
        while let Some(command) = &command {
            self.follow(command);
            effects.append(&mut self.effects);
            let is_spent = self.ways.followed > 0 && self.work.get() > limits::WORK_ON_WAYS;
            if is_spent || !self.ways.advance() {
                break;
            }
        }
        if !self.spend(0) {
            let why = "its loops, functions or variables expand too far".to_owned();
            effects.push(Effect::NotUnderstood { why });
        }
        let mut seen = BTreeSet::new();
        let mut is_first = effects.iter().map(|e| seen.insert(e)).collect::<Vec<_>>().into_iter();
        effects.retain(|_| is_first.next() == Some(true));
        effects
    }

    fn follow(&mut self, command: &Command) {
        self.made = Made::default();
        self.subshell(|shell| {
            shell.walk(command);
            shell.set_all("@", vec![Value::unknown()]);
            shell.spring_traps(0);
            while let Some((_, body)) = shell.uncalled.pop() {
                shell.subshell(|shell| shell.walk(&body));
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

    /// The programs started so far with their arguments, the present one included.
    pub fn programs_run(&self) -> impl Iterator<Item = (&str, &[String])> {
        self.spend(self.effects.len());
        self.effects.iter().filter_map(|effect| match effect {
            Effect::Run { program, arguments } => Some((program.as_str(), arguments.as_slice())),
            _ => None,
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
        let (outer, traps, jumps) = (Rc::clone(&self.scope), self.traps.len(), self.jumps.len());
        let result = follow(self);
        self.spring_traps(traps);
        self.jumps.truncate(jumps);
        self.scope = outer;
        result
    }

    /// Follows all but the first `kept` traps, as their shell ends.
    fn spring_traps(&mut self, kept: usize) {
        while self.traps.len() > kept
            && let Some(trap) = self.traps.pop()
        {
            let end = Rc::clone(&self.scope);
            self.walk(&trap);
            self.scope = end;
        }
    }

    /// Follows a command in a container or on another host, whose files are not ours.
    pub fn elsewhere(&mut self, mounts: Vec<(String, String)>, follow: impl FnOnce(&mut Self)) {
        let mut scope = Scope::starting_in(&UNKNOWN.to_string());
        scope.mounts = Some(mounts);
        self.subshell(|shell| {
            shell.scope = Rc::new(scope);
            follow(shell);
        });
    }

    pub fn is_elsewhere(&self) -> bool {
        self.scope.mounts.is_some()
    }
}
