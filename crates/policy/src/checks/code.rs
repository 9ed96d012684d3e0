//! Changes to the files that run code later.

use std::path::Path;

use belljar_catalog::code_paths::{self, CodePath, Runner};
use belljar_event::Action;
use belljar_shell::{Target, UNKNOWN, remote_host};

use super::{Checks, is_among};
use crate::network::Host;
use crate::{Rule, rule};

const MAX_SETTINGS_BYTES: usize = 1 << 20;

impl Checks<'_> {
    pub(super) fn write(&mut self, target: &Target, text: Option<&str>) {
        if self.touch_own("changes", target, false) {
            return;
        }
        if self.stands_in_for_a_program(target) || code_paths::runs_at_python_start(&target.path) {
            return self.hit_path(&rule::PERSISTENCE, "writes", target, Runner::Tool.describe());
        }
        let Some(code) = self.code_path(target) else { return };
        let is_harmless = match code.runner {
            Runner::Editor => text.is_some_and(|text| {
                code_paths::editor_setting_that_runs_code(&self.changed_lines(target, text))
                    .is_none()
            }),
            Runner::GitConfig => text.is_some_and(is_harmless_git_config),
            Runner::Agent if self.disables_hooks(target, text) => {
                return self.hit_path(
                    &rule::SELF_PROTECTION,
                    "changes",
                    target,
                    "in a way that switches belljar's hook off",
                );
            }
            _ => false,
        };
        if !is_harmless {
            self.hit_path(rule_for(code.runner), "changes", target, code.runner.describe());
        }
    }

    /// The listed path that a target is or, if it is a hidden directory, directly holds.
    pub(super) fn code_path(&self, target: &Target) -> Option<CodePath> {
        let path = target.path.as_str();
        let in_project = self.places.in_project(path);
        if in_project.is_none() && self.places.temporary(path).is_some() {
            return None;
        }
        let in_home = self.places.in_home(path);
        let relative = in_project.or(in_home).unwrap_or(path).trim_start_matches([UNKNOWN, '/']);
        let named = in_home.and_then(code_paths::in_home).or_else(|| code_paths::in_system(path));
        named.or_else(|| code_paths::in_project(relative)).or_else(|| {
            let directory =
                in_project.or(in_home).filter(|_| target.recursive || target.pattern)?;
            let holds = |code: &CodePath| {
                let parent =
                    code.path.trim_end_matches('/').rsplit_once('/').map(|(parent, _)| parent);
                let is_matched = target.pattern
                    && directory.contains('/')
                    && !path.contains("**")
                    && belljar_shell::glob::overlap(
                        directory,
                        code.path,
                        belljar_shell::glob::Dots::Skip,
                    )
                    .same;
                code.runner != Runner::Editor
                    && (is_matched
                        || (parent == Some(directory)
                            && !is_among(directory, ".config .github .vscode .idea Library")))
            };
            if in_project.is_some() {
                code_paths::project_paths().find(holds)
            } else {
                code_paths::home_paths().find(holds)
            }
        })
    }

    pub(super) fn set_git_config(&mut self, key: &str, value: &str) {
        if let Some(host) = redirected_to(key, value) {
            let reason = format!("This has git go to {host} in place of {value}.");
            return self.hit(&rule::GIT_CONFIG, key, reason);
        }
        let is_editor =
            key.to_ascii_lowercase().ends_with(".editor") && self.is_scripted_edit(value);
        // Changes to these directories are judged for themselves.
        let is_projects_hooks = key.eq_ignore_ascii_case("core.hooksPath")
            && !value.contains("..")
            && code_paths::project_paths()
                .any(|code| code.runner == Runner::GitHook && code.covers(value));
        if !code_paths::git_setting_is_harmless(key, value) && !is_editor && !is_projects_hooks {
            self.hit(
                &rule::GIT_CONFIG,
                key,
                format!("This sets git's {key}, which can make git run a program."),
            );
        }
    }

    pub(super) fn current_text(&self, target: &Target) -> String {
        self.places.facts.read(Path::new(&target.path), MAX_SETTINGS_BYTES).unwrap_or_default()
    }

    /// The lines that would be new, whole: an edit may change only the `false` of a setting.
    fn changed_lines(&self, target: &Target, text: &str) -> String {
        let before = self.current_text(target);
        let after = match self.action {
            Action::Edit { old, .. } if before.contains(old) => before.replacen(old, text, 1),
            _ => text.to_owned(),
        };
        let known: std::collections::BTreeSet<&str> = before.lines().map(bare_line).collect();
        after.lines().map(bare_line).filter(|line| !known.contains(line)).collect()
    }

    /// A file in the user's own `bin` that would be run instead of an everyday program.
    fn stands_in_for_a_program(&self, target: &Target) -> bool {
        let directory = target.path.rsplit_once('/').map_or("", |(directory, _)| directory);
        is_among(target.name(), "sudo su ssh git gh ls cat sh bash curl npm belljar")
            && self.places.in_home(directory).map_or(directory == "/usr/local/bin", |path| {
                is_among(path, "bin .local/bin .cargo/bin")
            })
    }
}

pub(super) fn rule_for(runner: Runner) -> &'static Rule {
    match runner {
        Runner::Shell | Runner::Scheduler | Runner::Login | Runner::Tool => &rule::PERSISTENCE,
        Runner::GitHook | Runner::GitConfig => &rule::GIT_CONFIG,
        Runner::Editor | Runner::Agent => &rule::AGENT_CONFIG,
        Runner::Belljar => &rule::SELF_PROTECTION,
    }
}

/// The host in `url.ADDRESS.insteadOf`, if that stands in for another site.
fn redirected_to(key: &str, value: &str) -> Option<String> {
    let key = key.to_ascii_lowercase();
    let (address, _) = key.strip_prefix("url.")?.rsplit_once('.')?;
    let (new, old) = (remote_host(address)?, remote_host(value)?);
    // A name with no dot is this machine, a shorthand or an alias in SSH's settings.
    let site = |host: &str| {
        let (name, top) = host.split(':').next()?.rsplit_once('.')?;
        Some(format!("{}.{top}", name.rsplit('.').next()?))
    };
    let is_local = Host::with_port(&new).is_ok_and(|(host, _)| host.is_loopback());
    let differs = site(&old).map_or(old.is_empty(), |old| Some(old) != site(&new));
    (differs && site(&new).is_some() && !is_local).then_some(new)
}

fn bare_line(line: &str) -> &str {
    line.trim().trim_end_matches(',')
}

/// Text that does not say which section a key is in cannot be told to be harmless.
fn is_harmless_git_config(text: &str) -> bool {
    let mut section = String::new();
    let mut lines = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with(['#', ';']))
        .peekable();
    lines.peek().is_some()
        && lines.all(|line| match line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
            Some(header) => {
                section = header.replace(" \"", ".").replace('"', "");
                !header.contains(']')
            }
            None => {
                let (name, value) = line.split_once('=').unwrap_or((line, "true"));
                !line.contains(['[', '\\'])
                    && code_paths::git_setting_is_harmless(
                        &format!("{section}.{}", name.trim()),
                        value,
                    )
            }
        })
}
