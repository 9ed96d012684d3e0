//! Self-protection: belljar's files, its hooks, its processes and its loosening commands.

use belljar_catalog::agents::{self, AGENTS};
use belljar_event::Action;
use belljar_shell::{Effect, Target, UNKNOWN, usual_path};

use super::{Checks, is_among};
use crate::rule;

/// Other sessions use these even when `BELLJAR_HOME` moves this one's.
const USUAL_DIRECTORIES: [&str; 2] = [".config/belljar", ".local/state/belljar"];

/// Commands that only read or tighten. Any that is not named here counts as loosening.
const HARMLESS_COMMANDS: &str = "help version show events sessions findings check blast report search \
    verify redactions explain rules doctor diff file secrets scan vet run demo install completions";

impl Checks<'_> {
    /// Refuses a change to belljar's own files, and says whether it was one.
    pub(super) fn touch_own(&mut self, verb: &str, target: &Target, from_above: bool) -> bool {
        let usual = USUAL_DIRECTORIES.iter().map(|path| format!("{}/{path}", self.places.home()));
        let mut own = self
            .places
            .facts
            .own_paths()
            .iter()
            .map(|path| usual_path(&path.to_string_lossy()).to_owned())
            .chain(usual);
        let is_own = own.any(|own| target.is_within(&own) || (from_above && target.covers(&own)))
            || target.path == format!("{UNKNOWN}/belljar");
        if is_own {
            self.hit_path(
                &rule::SELF_PROTECTION,
                verb,
                target,
                "where belljar keeps its own files",
            );
        }
        is_own
    }

    /// Whoever holds the signing key can forge the record.
    pub(super) fn read_own(&mut self, target: &Target) {
        let mut keys =
            self.places.facts.own_paths().iter().map(|path| format!("{}/keys", path.display()));
        if target.path.contains("/keys") && keys.any(|keys| target.is_within(usual_path(&keys))) {
            self.hit_path(&rule::SELF_PROTECTION, "reads", target, "which signs belljar's record");
        }
    }

    /// Whether a target is, or holds, a file in which belljar's hook is installed.
    pub(super) fn holds_hook(&self, target: &Target) -> bool {
        let facts = self.places.facts;
        AGENTS.iter().any(|agent| {
            agent.hook_file.is_some_and(|file| {
                let file = agent.locate(file, self.places.home().as_ref(), |name| {
                    facts.variable(name).map(Into::into)
                });
                let file = file.to_string_lossy();
                target.covers(&file) || target.is_within(&file)
            })
        })
    }

    pub(super) fn disables_hooks(&self, target: &Target, text: Option<&str>) -> bool {
        let compact: String = text
            .unwrap_or_default()
            .split(|c: char| c.is_whitespace() || "\"'\\".contains(c))
            .collect();
        let mut switches = AGENTS.iter().flat_map(|agent| agent.off_settings);
        let is_switched = switches.any(|switch| {
            let (Some(first), Some(last)) = (switch.key.first(), switch.key.last()) else {
                return false;
            };
            compact.contains(first)
                && [':', '=']
                    .iter()
                    .any(|mark| compact.contains(&format!("{last}{mark}{}", switch.value)))
        });
        let entries = |text: &str| text.matches("belljar").count();
        let mut variables =
            AGENTS.iter().flat_map(|agent| agent.off_variables).chain(&["BELLJAR_"]);
        is_switched
            || variables.any(|name| compact.contains(name))
            || match (self.action, text) {
                (Action::Edit { old, new, .. }, _) => entries(old) > entries(new),
                (Action::Write { content, .. }, _) => {
                    entries(&self.current_text(target)) > entries(content)
                }
                // What a command leaves in the file cannot be told.
                _ => self.holds_hook(target) && entries(&self.current_text(target)) > 0,
            }
    }

    pub(super) fn run(&mut self, program: &str, arguments: &[String]) {
        let has = |list: &str| arguments.iter().any(|argument| is_among(argument, list));
        let names_belljar =
            |arguments: &[String]| arguments.iter().any(|argument| argument.contains("belljar"));
        let why = match program {
            "belljar" if loosens(arguments) => "loosens belljar or changes its record",
            "pkill" | "killall" if names_belljar(arguments) => "stops belljar",
            "kill" if self.effects.iter().any(|effect| {
                matches!(effect, Effect::Run { program, arguments } if is_among(program, "pgrep pidof grep") && names_belljar(arguments))
            }) => "stops belljar",
            "cargo" | "npm" | "brew" | "apt" | "apt-get" | "dnf" | "pipx" if has("uninstall remove rm purge") && has("belljar") => "removes belljar",
            _ if agents::by_program(program).is_some_and(|agent| arguments.iter().any(|argument| switches_hooks_off(agent, argument))) => {
                "starts an agent without its hooks"
            }
            _ => return,
        };
        let command = format!("{program} {}", arguments[..arguments.len().min(3)].join(" "));
        self.hit(&rule::SELF_PROTECTION, &command, format!("`{command}` {why}."));
    }

    /// A variable that switches hooks off, or points an agent or belljar at other settings.
    pub(super) fn set_own_variable(&mut self, name: &str, lasting: bool) {
        let is_switch = name.starts_with("BELLJAR_") && name != "BELLJAR_OFFLINE"
            || AGENTS.iter().any(|agent| agent.off_variables.contains(&name));
        let is_move = is_among(name, "HOME XDG_STATE_HOME")
            || AGENTS.iter().any(|agent| agent.moving_variables().any(|moving| moving == name));
        let starts_agent = || {
            self.effects.iter().any(|effect| matches!(effect, Effect::Run { program, .. } if agents::by_program(program).is_some()))
        };
        if (is_switch && lasting) || ((is_switch || is_move) && starts_agent()) {
            self.hit(
                &rule::SELF_PROTECTION,
                name,
                format!("Setting {name} lets an agent run without belljar's hook or settings."),
            );
        }
    }
}

fn loosens(arguments: &[String]) -> bool {
    let own: Vec<&str> =
        arguments.iter().map(String::as_str).take_while(|argument| *argument != "--").collect();
    let has = |list: &str| own.iter().any(|argument| is_among(argument, list));
    let mut words = own.iter().copied().filter(|argument| !argument.starts_with('-'));
    let Some(command) = words.next().filter(|_| !has("--help -h")) else { return false };
    let next = words.next().unwrap_or_default();
    match command {
        "review" => has("--accept --force accept"),
        "init" => has("--force -f"),
        "rescore" => !has("--check"),
        "undo" => !has("--dry-run -n"),
        "uninstall" | "prune" | "erase" => !has("--dry-run"),
        "shim" => {
            !is_among(next, "install add list status")
                && (!next.is_empty() || has("--remove --uninstall"))
        }
        "anchor" | "export" => {
            own.iter().any(|argument| argument.starts_with("--to") || *argument == "--off")
        }
        // With these the server is handed what the guard would refuse to the agent.
        "mcp" => own.iter().any(|argument| {
            *argument == "accept"
                || argument.starts_with("--secret")
                || argument.starts_with("--mount")
        }),
        "quarantine" => next != "list" && !has("--dry-run"),
        "intel" => !is_among(next, "help status check list sync") || has("--allow-shrink"),
        _ => !is_among(command, HARMLESS_COMMANDS),
    }
}

fn switches_hooks_off(agent: &agents::Agent, argument: &str) -> bool {
    agent.off_flags.contains(&argument)
        || argument.starts_with("--setting-sources")
        || agent.off_settings.iter().any(|switch| {
            argument.contains(&switch.key.join(".")) && argument.contains(&switch.value.to_string())
        })
}
