//! Variables that make other programs run chosen code.

use belljar_catalog::variables::{Hijack, hijacking_variable};
use belljar_shell::{Effect, UNKNOWN, analyse, url_host};

use super::{Checks, is_among};
use crate::network::Host;
use crate::rule;

impl Checks<'_> {
    pub(super) fn set_variable(&mut self, name: &str, value: &str, lasting: bool) {
        self.set_own_variable(name, lasting);
        let Some(hijack) = hijacking_variable(name) else { return };
        if !hijack.is_harmless(value) && !self.is_everyday(name, hijack, value) {
            self.hit(
                &rule::VARIABLE_HIJACK,
                name,
                format!("This sets {name}, which {}.", hijack.effect()),
            );
        }
    }

    /// Values that the catalog cannot vouch for, but that are plain once the project is known.
    fn is_everyday(&self, name: &str, hijack: Hijack, value: &str) -> bool {
        let is_foreign = |path: &str| self.places.temporary(path).is_some();
        match hijack {
            Hijack::Command if name.ends_with("EDITOR") => self.is_scripted_edit(value),
            // Test runners use this one for a browser's name.
            Hijack::Command => name == "BROWSER" && value.chars().all(char::is_alphanumeric),
            // Sanitisers and allocators.
            Hijack::Preload => {
                name == "LD_PRELOAD"
                    && value.split([' ', ':']).all(|library| {
                        !library.contains("..")
                            && (library.starts_with("/usr/lib") || library.starts_with("/lib"))
                    })
            }
            // A package or a file of the project, as in `--import tsx`.
            Hijack::Options(_) if is_among(name, "NODE_OPTIONS BUN_OPTIONS RUBYOPT") => {
                let mut words = value
                    .split([' ', '=', '"', '\''])
                    .map(|word| word.trim_start_matches("-r").trim_start_matches("-I"));
                words.all(|word| {
                    !word.contains([':', '~', UNKNOWN])
                        && !word.contains("..")
                        && (!word.starts_with('/') || self.places.in_project(word).is_some())
                })
            }
            Hijack::Config => name == "ENV" && !value.contains('/') && !value.ends_with("sh"),
            Hijack::SearchPath => {
                let inherited = self.places.facts.variable(name).unwrap_or_default();
                let mut added = value
                    .split(':')
                    .filter(|entry| !inherited.split(':').any(|known| known == *entry));
                !added.any(|entry| {
                    is_foreign(entry)
                        && !["env", "node_modules", "target/", "site-packages"]
                            .iter()
                            .any(|made| entry.contains(made))
                })
            }
            Hijack::Registry => url_host(value).is_some_and(|host| {
                Host::with_port(&host).is_ok_and(|(host, _)| host.is_loopback())
            }),
            _ => false,
        }
    }

    /// An "editor" such as `sed -i s/pick/fixup/`, with which git is driven from a script.
    pub(super) fn is_scripted_edit(&self, command: &str) -> bool {
        let facts = self.places.facts;
        !command.contains(UNKNOWN)
            && analyse(command, self.places.project(), facts).iter().all(|effect| match effect {
                Effect::Run { program, .. } => {
                    is_among(program, "sed cp cat echo printf true :")
                        && command.starts_with(program.as_str())
                }
                Effect::Read { target } => self.secret(target).is_none(),
                Effect::Print { .. } => true,
                _ => false,
            })
    }
}
