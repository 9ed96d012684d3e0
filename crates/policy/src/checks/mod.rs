//! Which built-in rules an effect matches.

mod code;
mod credentials;
mod loss;
mod own;
mod packages;
mod secrets;
mod variables;

use belljar_event::Action;
use belljar_shell::{Effect, Operation, Source, Target};
pub use packages::{Concern, Suspicion};

use crate::places::Places;
use crate::{Rule, is_among, rule};

pub(crate) struct Hit {
    pub rule: &'static Rule,
    pub subject: String,
    pub reason: String,
}

pub(crate) struct Checks<'a> {
    pub hits: Vec<Hit>,
    places: &'a Places<'a>,
    action: &'a Action,
    /// All the action's effects, for the checks that depend on what else it does.
    effects: &'a [Effect],
}

impl<'a> Checks<'a> {
    pub fn new(places: &'a Places<'a>, action: &'a Action, effects: &'a [Effect]) -> Self {
        Self { hits: Vec::new(), places, action, effects }
    }

    pub fn check(&mut self, effect: &Effect) {
        match effect {
            Effect::Run { program, arguments } => self.run(program, arguments),
            Effect::Read { target } => self.read(target),
            Effect::Pass { target, program } => self.pass(target, program),
            Effect::Write { target, text, from } => {
                for target in self.places.spellings(target, true) {
                    self.write(&target, text.as_deref());
                    self.overwrite(&target, text.as_deref() == Some(""));
                }
                self.copy(target, from);
            }
            Effect::Delete { target } => self.remove(target, false),
            Effect::Move { target } => self.remove(target, true),
            Effect::SetMode { target, mode } => self.set_mode(target, mode),
            Effect::Print { from } => self.print(from),
            Effect::Connect { host, sends, signs_in_with } => {
                self.connect(host, sends, signs_in_with)
            }
            Effect::RunCode { from } => self.run_code(from),
            Effect::SetVariable { name, value, lasting } => {
                self.set_variable(name, value, *lasting)
            }
            Effect::SetGitConfig { key, value, .. } => self.set_git_config(key, value),
            Effect::DiscardWork { directory, command } => self.discard_work(directory, command),
            Effect::OverwriteBranch { branch, directory } => {
                self.overwrite_branch(branch.as_deref(), directory)
            }
            Effect::Operate { operation, command } => {
                self.hit(operation_rule(*operation), command, format!("`{command}` {operation}."));
            }
            Effect::NotUnderstood { why } => {
                self.hit(&rule::NOT_UNDERSTOOD, why, format!("This cannot be judged: {why}."));
            }
            Effect::Install(install) => self.install(install),
            Effect::Load { .. } => {}
        }
    }

    fn run_code(&mut self, from: &Source) {
        let (rule, subject) = match from {
            Source::Download(host) => (&rule::DOWNLOAD_EXECUTE, host),
            Source::Scrambled(program) => (&rule::NOT_UNDERSTOOD, program),
            _ => return,
        };
        self.hit(rule, subject, format!("This runs {from} as code."));
    }

    fn hit(&mut self, rule: &'static Rule, subject: &str, reason: String) {
        self.hits.push(Hit { rule, subject: subject.to_owned(), reason });
    }

    /// "This VERB PATH, WHAT."
    fn hit_path(&mut self, rule: &'static Rule, verb: &str, target: &Target, what: &str) {
        let path = self.places.show(target);
        self.hit(rule, &path, format!("This {verb} {path}, {what}."));
    }
}

fn operation_rule(operation: Operation) -> &'static Rule {
    match operation {
        Operation::Schedule => &rule::PERSISTENCE,
        Operation::ConfigureAgent | Operation::UnguardAgent => &rule::AGENT_CONFIG,
        Operation::DestroyData => &rule::DESTROY_DATA,
        Operation::DestroyInfrastructure => &rule::DESTROY_INFRASTRUCTURE,
        Operation::WipeDisk | Operation::Halt => &rule::SYSTEM_DAMAGE,
        Operation::RemoteShell => &rule::REMOTE_SHELL,
    }
}
