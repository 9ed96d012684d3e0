//! What a subshell cannot change for its parent: above all, the directory and the variables.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use belljar_catalog::variables::is_secret_name;

use crate::limits::STEP;
use crate::shell::Shell;
use crate::syntax::{self, Command};
use crate::value::Value;
use crate::{Effect, Source};

pub(crate) const BLANKS: &str = " \t\n";

#[derive(Clone, Default)]
pub(crate) struct Scope {
    pub directory: String,
    pub directory_stack: Vec<String>,
    /// Where the shell still is, if the last `cd` was to a directory that is not there.
    pub stranded: Option<String>,
    /// Arrays and, under `@`, the positional parameters hold several values. An unset one has none.
    pub variables: BTreeMap<String, Rc<[Value]>>,
    /// What was there before the variables that last only for one function or command.
    hidden: Vec<Hidden>,
    /// The variables and functions that another shell would inherit.
    pub exported: BTreeSet<String>,
    /// `set -a`
    pub exports_all: bool,
    /// `shopt -s dotglob`
    pub matches_dots: bool,
    pub functions: BTreeMap<String, Rc<Command>>,
    /// Set where what is being followed would not be reached.
    pub jumped: Option<Jump>,
    /// The sources of the unknown parts of the code being followed.
    pub code_from: BTreeSet<Source>,
    /// In a container or on another host: which of its directories are which of ours.
    pub mounts: Option<Vec<(String, String)>>,
}

#[derive(Clone)]
struct Hidden {
    name: String,
    values: Option<Rc<[Value]>>,
    was_exported: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Jump {
    Break,
    Continue,
    Return,
    Exit,
}

impl Scope {
    /// For [`Shell::restore_variables`].
    pub fn hidden_count(&self) -> usize {
        self.hidden.len()
    }

    pub fn starting_in(directory: &str) -> Self {
        Self { directory: directory.to_owned(), ..Self::default() }
    }
}

impl Shell<'_> {
    pub fn scope_mut(&mut self) -> &mut Scope {
        if Rc::strong_count(&self.scope) > 1 {
            let Scope {
                variables, hidden, exported, functions, directory_stack, code_from, ..
            } = &*self.scope;
            let names = variables.len() + hidden.len() + exported.len() + functions.len();
            self.spend(STEP / 16 * (names + directory_stack.len() + code_from.len()));
        }
        Rc::make_mut(&mut self.scope)
    }

    pub fn set(&mut self, name: &str, value: Value) {
        self.set_all(name, vec![value]);
    }

    pub fn set_all(&mut self, name: &str, values: Vec<Value>) {
        self.scope_mut().variables.insert(name.to_owned(), values.into());
    }

    /// Sets a variable in a way that other programs may see. Unless `lasting`, it is for one of them.
    pub fn export(&mut self, name: &str, value: Value, lasting: bool) {
        let (text, owned) = (value.text.clone(), name.to_owned());
        self.emit(Effect::SetVariable { name: owned, value: text, lasting });
        if !lasting {
            self.scope_mut().exported.insert(name.to_owned());
        }
        // A prompt's substitutions run each time it is shown.
        if matches!(name, "PS0" | "PS1" | "PS2" | "PS4") && self.spend(value.cost()) {
            let code = value.with_text(format!(": \"{}\"", value.text));
            if syntax::parse(&code.text).is_ok() {
                self.subshell(|shell| shell.run_code(&code));
            }
        }
        self.set(name, value);
    }

    pub fn unset(&mut self, name: &str) {
        // `~` still finds the home without it.
        if name != "HOME" {
            self.set_all(name, Vec::new());
        }
    }

    /// Keeps a variable's value for [`Self::restore_variables`].
    pub fn hide_variable(&mut self, name: &str) {
        let scope = self.scope_mut();
        let (values, was_exported) =
            (scope.variables.get(name).cloned(), scope.exported.contains(name));
        scope.hidden.push(Hidden { name: name.to_owned(), values, was_exported });
    }

    /// Brings back all but the first `kept` of the hidden variables.
    pub fn restore_variables(&mut self, kept: usize) {
        while self.scope.hidden.len() > kept
            && let Some(Hidden { name, values, was_exported }) = self.scope_mut().hidden.pop()
        {
            let scope = self.scope_mut();
            if !was_exported {
                scope.exported.remove(&name);
            }
            match values {
                Some(values) => scope.variables.insert(name, values),
                None => scope.variables.remove(&name),
            };
        }
    }

    /// Drops what a shell that is started as a program does not inherit.
    pub fn keep_only_exported(&mut self) {
        let machine = self.machine;
        let Scope { variables, functions, exported, exports_all, matches_dots, .. } =
            self.scope_mut();
        *matches_dots = false;
        variables.remove("IFS");
        if !*exports_all {
            functions.retain(|name, _| exported.contains(name));
            variables.retain(|name, _| {
                exported.contains(name)
                    || matches!(name.as_str(), "0" | "HOME" | "PATH" | "OLDPWD")
                    || machine.variable(name).is_some()
            });
        }
    }

    /// Sums are not worked out, so a number that one may change is no longer known.
    pub fn calculate(&mut self, sum: &str) {
        if !["=", "++", "--"].iter().any(|assigns| sum.contains(assigns)) {
            return;
        }
        for name in sum.split(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
            let value = self.scope.variables.get(name).and_then(|values| values.first());
            if value.is_some_and(|value| value.text.is_empty() || value.text.parse::<i64>().is_ok())
            {
                self.set(name, Value::unknown());
            }
        }
    }

    /// `None` if neither the command nor the environment sets it.
    pub fn variable(&self, name: &str) -> Option<Vec<Value>> {
        if let Some(values) = self.scope.variables.get(name) {
            return self.spend(values.iter().map(Value::cost).sum()).then(|| values.to_vec());
        }
        let text = match name {
            "IFS" => BLANKS.to_owned(),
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

    /// The characters at which words are split.
    pub fn separators(&self) -> String {
        let set = self.scope.variables.get("IFS").and_then(|values| values.first());
        set.filter(|it| it.text.len() <= 16 && it.is_known()).map_or(BLANKS, |it| &it.text).into()
    }

    pub fn environment(&self) -> Value {
        if self.is_elsewhere() { Value::unknown() } else { Value::from(Source::Environment) }
    }
}
