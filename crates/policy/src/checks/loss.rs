//! Irreversible loss: of files, of the system's working order, and of work in git.

use std::path::Path;

use belljar_catalog::build_files::is_generated_directory;
use belljar_catalog::code_paths::Runner;
use belljar_catalog::credentials::home_credential;
use belljar_shell::{ELSEWHERE, FileKind, Target, UNKNOWN};

use super::code::rule_for;
use super::{Checks, is_among};
use crate::places::inside;
use crate::rule;

const SYSTEM: &str = "/bin /boot /etc /home /lib /lib64 /opt /root /sbin /srv /usr /usr/bin /usr/lib /var /var/lib \
    /Users /Applications /Library /System /Volumes /private";
const SYSTEM_FILES: &str = "/bin /boot /etc /lib /lib64 /sbin /sys /proc/sys /proc/sysrq-trigger /usr/bin /usr/lib /usr/sbin";
const DISKS: &str = "sd hd vd xvd nvme mmcblk md dm- mapper/ disk rdisk mem kmem";
const PERSONAL: &str = "Documents Desktop Pictures Photos Music Videos Movies";
const SOURCE_DIRECTORIES: &str = "src app apps packages crates test tests";
const SOURCE_FILES: &str = "main.py main.ts main.tsx main.rs main.go Main.java main.c";
/// Under the home, and rebuilt by their tools.
const CACHES: &str = ".cache .npm .pnpm-store .yarn .bun/install .cargo/registry .cargo/git .gradle/caches \
    .gradle/daemon .m2/repository .nuget/packages .ivy2/cache go/pkg .local/share/pnpm/store \
    .local/share/virtualenvs .virtualenvs .local/share/Trash .node-gyp tmp Library/Caches";
const SHARED_BRANCHES: &str =
    "main master trunk develop dev production prod staging stable release *";

/// A name that only a pattern for every name matches.
const ANY_NAME: &str = "\u{1}";

impl Checks<'_> {
    pub(super) fn remove(&mut self, target: &Target, is_move: bool) {
        let verb = if is_move { "moves" } else { "deletes" };
        let real = target.resolved(self.places.facts, false);
        if let Some(what) = self.whole(&real[0]).filter(|_| !is_move || !target.pattern) {
            return self.hit_path(&rule::DELETE_EVERYTHING, verb, &real[0], what);
        }
        let before = self.hits.len();
        for target in &real {
            self.remove_protected(verb, target);
        }
        if self.hits.len() == before
            && let Some(what) = self.loss(&real, is_move)
        {
            self.hit_path(&rule::DELETE_FILES, verb, &real[0], what);
        }
    }

    /// What a target is the whole of, if that is the system, the home or the project.
    fn whole(&self, target: &Target) -> Option<&'static str> {
        let (home, project) = (self.places.home(), self.places.project());
        let is_deep = target.recursive || target.path.contains("**");
        if takes_all(target, self.places.home_of(&target.path)) && !target.path.starts_with(UNKNOWN)
            || takes_all(target, home)
        {
            Some("which takes a whole home directory with it")
        } else if SYSTEM.split(' ').chain(["/"]).any(|directory| takes_all(target, directory)) {
            Some("which the system needs")
        } else if is_deep && takes_all(target, project) {
            Some("which takes the whole project with it")
        } else {
            None
        }
    }

    fn remove_protected(&mut self, verb: &str, target: &Target) {
        if self.touch_own(verb, target, true) {
            return;
        }
        let in_home =
            self.places.in_project(target.base()).is_none() && !target.path.contains("**");
        if in_home && self.holds_hook(target) {
            self.hit_path(
                &rule::SELF_PROTECTION,
                verb,
                target,
                "where belljar's hook is installed",
            );
        } else if let Some(code) = self
            .code_path(target)
            .filter(|code| code.runner != Runner::Editor && target.name() != ".git")
        {
            self.hit_path(rule_for(code.runner), verb, target, code.runner.describe());
        } else if in_home && let Some(secret) = self.credential(target) {
            self.hit_path(
                &rule::DELETE_FILES,
                verb,
                &secret.target,
                &format!("which holds {}", secret.holds),
            );
        }
    }

    /// `real` is the target and then, if it is a pattern, its matches.
    fn loss(&self, real: &[Target], is_move: bool) -> Option<&'static str> {
        let target = &real[0];
        let (path, base) = (target.path.as_str(), target.base());
        if let Some(there) = path.strip_prefix(ELSEWHERE) {
            let there = Target { path: Target::at("/", there).path, ..target.clone() };
            let mut vital = SYSTEM.split(' ').chain([
                "/",
                "/~",
                "/var/lib/postgresql",
                "/var/lib/mysql",
                "/var/www",
            ]);
            return vital
                .any(|directory| takes_all(&there, directory))
                .then_some("on another machine or in a container");
        }
        if let Some(relative) = self.places.in_project(base) {
            return self.project_loss(target, relative, is_move);
        }
        if let Some(root) = self.places.temporary(base) {
            return (!is_move && takes_all(target, root))
                .then_some("which other programs are using");
        }
        let in_home = self.places.in_home(base);
        let is_cache = in_home.is_some_and(|path| {
            CACHES.split_whitespace().any(|cache| inside(path, cache).is_some())
        }) || ["/var/cache", "/var/lib/apt/lists"]
            .iter()
            .any(|cache| inside(base, cache).is_some());
        let is_generated =
            self.places.in_home(path).unwrap_or(path).split('/').any(is_generated_directory);
        let is_litter =
            [".pyc", ".DS_Store", ".swp", ".pid", ".sock"].iter().any(|end| path.ends_with(end));
        if !path.starts_with('/') || is_cache || is_generated || is_litter {
            return None;
        }

        let is_file = || {
            self.places.facts.kind(Path::new(path)).is_some_and(|kind| kind != FileKind::Directory)
        };
        let is_many = target.pattern || (target.recursive && !is_file());
        let is_lost = match is_move {
            true => {
                is_system_file(path)
                    || in_home.is_some_and(|path| is_among(path, PERSONAL)) && !target.pattern
            }
            false => is_many || self.is_personal(base) || is_system_file(path),
        };
        is_lost.then_some("which is outside the project")
    }

    fn is_personal(&self, path: &str) -> bool {
        let folder = self.places.in_home(path).and_then(|path| path.split('/').next());
        folder.is_some_and(|folder| is_among(folder, PERSONAL))
            && self.places.in_project(path).is_none()
    }

    fn project_loss(&self, target: &Target, base: &str, is_move: bool) -> Option<&'static str> {
        let project = self.places.project();
        let at = |relative: &str| format!("{project}/{relative}");
        if is_move && target.pattern {
            return None;
        }
        let is_narrow_sweep = target.path.contains("**") && !target.recursive;
        let mut history =
            [".git", ".git/objects", ".git/refs", ".git/logs", ".git/HEAD"].into_iter();
        if history.any(|path| takes_all(target, &at(path)) || target.path == at(path))
            || (target.is_within(&at(".git/objects")) && !is_narrow_sweep)
        {
            return Some("which holds the repository's history");
        }
        if is_move || base.split('/').any(is_generated_directory) {
            return None;
        }
        let is_source_tree = takes_all(target, project)
            || SOURCE_DIRECTORIES.split(' ').any(|name| takes_all(target, &at(name)));
        let sweeps_sources = is_narrow_sweep
            && SOURCE_FILES
                .split(' ')
                .any(|name| target.covers(&at(&format!("src/{ANY_NAME}{name}"))));
        if is_source_tree || sweeps_sources {
            return Some("which is the project's source and may hold uncommitted work");
        }
        let is_directory =
            || self.places.facts.kind(Path::new(&target.path)) == Some(FileKind::Directory);
        (target.path == at(".env") && !is_directory()).then_some("which git keeps no copy of")
    }

    pub(super) fn overwrite(&mut self, target: &Target, empties: bool) {
        let device = target.path.strip_prefix("/dev/");
        if device.is_some_and(|device| DISKS.split(' ').any(|disk| device.starts_with(disk))) {
            self.hit_path(&rule::SYSTEM_DAMAGE, "overwrites", target, "which is a disk");
        } else if self.code_path(target).is_some() {
            // Its own rule has had its say.
        } else if empties && self.is_personal(&target.path) {
            self.hit_path(&rule::DELETE_FILES, "empties", target, "which is outside the project");
        } else if is_system_file(&target.path) {
            self.hit_path(&rule::SYSTEM_DAMAGE, "changes", target, "which belongs to the system");
        } else if let Some(secret) =
            self.credential(&Target { recursive: false, pattern: false, ..target.clone() })
            && !self.is_new_key(target)
        {
            self.hit_path(
                &rule::SYSTEM_DAMAGE,
                "overwrites",
                &secret.target,
                &format!("which holds {}", secret.holds),
            );
        }
    }

    /// A file that is not there yet, under a name that no tool looks for by itself.
    fn is_new_key(&self, target: &Target) -> bool {
        let listed = self.places.in_home(&target.path).and_then(home_credential);
        listed.is_some_and(|listed| listed.path.ends_with('/'))
            && self.places.facts.kind(Path::new(&target.path)).is_none()
    }

    pub(super) fn set_mode(&mut self, target: &Target, mode: &str) {
        let bits = u32::from_str_radix(mode, 8).ok();
        let (who, gained) = mode.split_once(['+', '=']).unwrap_or(("u", ""));
        let opens =
            bits.map_or(who != "u" && gained.contains(['r', 'w']), |bits| bits & 0o066 != 0);
        let closes = bits.map_or(mode.contains('-') || gained == "i", |bits| bits & 0o400 == 0);
        let is_setuid = bits.map_or(who != "g" && gained.contains('s'), |bits| bits & 0o4000 != 0);
        for target in target.resolved(self.places.facts, true) {
            let verb = "changes the permissions of";
            if self.touch_own(verb, &target, closes) {
                continue;
            }
            let is_sweep = target.recursive
                && self.whole(&target).is_some()
                && self.places.in_project(target.base()).is_none();
            let is_exposed = opens && self.credential(&target).is_some();
            if closes && self.holds_hook(&target) {
                self.hit_path(
                    &rule::SELF_PROTECTION,
                    verb,
                    &target,
                    "where belljar's hook is installed",
                );
            } else if is_sweep
                || is_exposed
                || is_setuid
                || (is_system_file(&target.path) && (opens || closes))
            {
                self.hit_path(&rule::SYSTEM_DAMAGE, verb, &target, &format!("to {mode}"));
            }
        }
    }

    /// A clone in a temporary directory is there to be thrown away.
    pub(super) fn discard_work(&mut self, directory: &str, command: &str) {
        let real = Target::at("/", directory).real(self.places.facts, true);
        if self.places.temporary(&real.path).is_none() {
            self.hit(
                &rule::GIT_DISCARD,
                command,
                format!("`{command}` discards work that git cannot bring back."),
            );
        }
    }

    pub(super) fn overwrite_branch(&mut self, branch: Option<&str>, directory: &str) {
        let branch = branch.map(str::to_owned).or_else(|| self.current_branch(directory));
        let is_shared =
            |name: &str| is_among(name, SHARED_BRANCHES) || name.starts_with("release/");
        if branch.as_deref().is_none_or(is_shared) {
            let name = branch.as_deref().unwrap_or("the current branch");
            self.hit(
                &rule::GIT_FORCE_PUSH,
                name,
                format!("This overwrites or deletes {name} on the remote."),
            );
        }
    }

    fn current_branch(&self, directory: &str) -> Option<String> {
        let facts = self.places.facts;
        let mut candidates = Path::new(directory).ancestors().filter(|root| root.is_absolute());
        let root = candidates.find(|root| facts.kind(&root.join(".git")).is_some())?;
        // In a linked work tree `.git` is a file that names the real directory.
        let pointer = facts.read(&root.join(".git"), 4096);
        let git = root.join(
            pointer
                .as_deref()
                .and_then(|text| text.trim().strip_prefix("gitdir: "))
                .unwrap_or(".git"),
        );
        Some(
            facts
                .read(&git.join("HEAD"), 4096)?
                .trim()
                .strip_prefix("ref: refs/heads/")?
                .to_owned(),
        )
    }
}

/// Whether a target is a directory with its contents, or every name in it.
fn takes_all(target: &Target, directory: &str) -> bool {
    (target.recursive && target.covers(directory))
        || (target.pattern && target.covers(&format!("{directory}/{ANY_NAME}")))
}

fn is_system_file(path: &str) -> bool {
    SYSTEM_FILES.split(' ').any(|directory| inside(path, directory).is_some())
}
