//! Checks what a tree runs, and its editor's extensions, against threat intel.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use belljar_catalog::programs::handles_any_file;
use belljar_event::{Body, Ecosystem, Exec, Gap, Package, PackageUse, Process, Timestamp, Verdict};
use belljar_guard::config::OwnLayers;
use belljar_guard::packages::{self, vet_command};
use belljar_intel::installed::{self, Disk};
use belljar_intel::spec::Wanted;
use belljar_intel::{Index, Outcome};
use belljar_policy::Concern;
use belljar_policy::config::Config;
use belljar_sys::Dirs;
use belljar_sys::dirs::real_path;

use super::life::Life;
use crate::ownership::may_read;

/// An extension is new for this long.
const NEW: Duration = Duration::from_secs(1800);
/// Compilers take longer command lines, and package managers do not.
const MOST_ARGUMENTS: usize = 64;

pub(super) struct Packages<'a> {
    dirs: &'a Dirs,
    config: Config,
    /// New extensions that have been recorded.
    told: HashSet<PathBuf>,
    has_failed: bool,
}

impl<'a> Packages<'a> {
    pub fn new(dirs: &'a Dirs) -> Self {
        let config = OwnLayers::read(dirs).and_then(|own| own.alone()).unwrap_or_else(|error| {
            eprintln!("the default settings are used: {error}");
            Config::default()
        });
        Self { dirs, config, told: HashSet::new(), has_failed: false }
    }

    pub fn launched(&mut self, time: Timestamp, exec: &Exec, life: &Life) {
        if life.is_flagged.get() {
            return;
        }
        // A project's own scripts go by a name that nobody need have published.
        let is_dependency =
            life.in_project(exec.cwd.as_ref()).is_none() || exec.cwd.contains("/node_modules/");
        let is_crate = exec.process.name == "build-script-build";
        let ecosystem = if is_crate { Ecosystem::Cargo } else { Ecosystem::Npm };
        let script = exec.package_script.as_ref().filter(|_| is_dependency);
        let package = script.map(|it| Package::new(ecosystem, &it.package, it.version.as_deref()));
        let package = package.or_else(|| {
            let directory = module_around(&life.tool)?;
            installed::module(&Disk::new(&directory).ok()?, &directory)
        });
        let used = package.map(|package| self.judge(time, &package, life, &exec.process));
        let used = used.filter(|used| used.flagged.is_some()).or_else(|| self.named(exec, life));
        used.into_iter().for_each(|used| report(time, used, life));
    }

    /// A process touched this path, which may be in an extension.
    pub fn touched(&mut self, time: Timestamp, path: &Path, life: &Life, process: &Process) {
        let is_extension = |it: &&Path| it.parent().is_some_and(|it| it.ends_with("extensions"));
        // The outermost, and not the hidden directory in which an editor unpacks.
        let Some(directory) = path.ancestors().filter(is_extension).last() else { return };
        let name = directory.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with('.') || !life.is_first("extension", &name) || !may_read(directory) {
            return;
        }
        let directory = real_path(directory);
        let mut places = life.homes.iter().flat_map(|home| installed::extension_directories(home));
        if !directory.is_dir() || !places.any(|place| directory.parent() == Some(&place)) {
            return;
        }
        let disk = Disk::new(&directory).ok();
        let Some(package) = disk.and_then(|disk| installed::extension(&disk, &directory)) else {
            return;
        };
        let made = fs::metadata(&directory).and_then(|it| it.created().or(it.modified()));
        let is_new = made.is_ok_and(|made| made.elapsed().unwrap_or_default() < NEW);
        let new_extension = is_new && self.told.insert(directory);
        let used = PackageUse { new_extension, ..self.judge(time, &package, life, process) };
        // Listing or searching an extension's files runs none of them.
        if used.new_extension || used.flagged.is_some() && !handles_any_file(&process.name) {
            report(time, used, life);
        }
    }

    fn judge(
        &mut self,
        time: Timestamp,
        package: &Package,
        life: &Life,
        by: &Process,
    ) -> PackageUse {
        let wanted = Wanted::from(package.clone());
        let judge = |index| packages::judge(&index, &self.config, &wanted, |_| false);
        let judgement = Index::open(self.dirs).and_then(judge).map(|(_, judgement)| judgement);
        let judgement = judgement.unwrap_or_else(|error| {
            if !std::mem::replace(&mut self.has_failed, true) {
                let reason = format!("packages could not be checked against threat intel: {error}");
                life.record(time, Body::Gap(Gap { reason, lost: None }));
            }
            Default::default()
        });
        PackageUse {
            package: package.to_string(),
            new_extension: false,
            condemned: judgement.outcome == Outcome::Block,
            flagged: (judgement.outcome != Outcome::Allow).then_some(judgement.reason),
            process: by.clone(),
        }
    }

    /// A package that the command installs or runs, as `npx` and `uvx` do.
    fn named(&self, exec: &Exec, life: &Life) -> Option<PackageUse> {
        // What a shell's text names is judged when it runs.
        if exec.args.len() > MOST_ARGUMENTS || handles_any_file(&exec.process.name) {
            return None;
        }
        let cwd = Some(Path::new(&exec.cwd)).filter(|it| may_read(it)).unwrap_or("/".as_ref());
        let tool = life.tool.file_name()?.to_string_lossy();
        let is_tool = |word: &String| Path::new(word).ends_with(&*tool);
        let rest = exec.args.iter().skip(exec.args.iter().position(is_tool).unwrap_or(0) + 1);
        let tool = tool.trim_end_matches("-cli.js").to_owned();
        let words = Vec::from_iter([tool].into_iter().chain(rest.cloned()));
        let project = Some(life.trail.borrow().project.clone()).filter(|it| may_read(it));
        let project = project.as_deref().unwrap_or(cwd);
        let matches = vet_command(self.dirs, &self.config, project, cwd, &words).matches;
        let is_listed = |rule: &str| Concern::of_rule(rule) != Some(Concern::Unchecked);
        let matched = matches.into_iter().find(|matched| is_listed(&matched.rule))?;
        Some(PackageUse {
            package: matched.subject,
            new_extension: false,
            flagged: Some(matched.reason),
            condemned: matched.verdict == Verdict::Deny,
            process: exec.process.clone(),
        })
    }
}

fn report(time: Timestamp, used: PackageUse, life: &Life) {
    life.is_flagged.set(life.is_flagged.get() || used.flagged.is_some());
    life.record(time, Body::PackageUse(used));
}

/// The npm package that a program or a script belongs to.
fn module_around(tool: &Path) -> Option<PathBuf> {
    let real = Some(tool).filter(|tool| may_read(tool)).map(real_path)?;
    let is_module = |directory: &&Path| {
        let parent = directory.parent().unwrap_or(directory);
        let is_scope = parent.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"@"));
        parent.parent().filter(|_| is_scope).unwrap_or(parent).ends_with("node_modules")
    };
    real.ancestors().find(is_module).map(Path::to_owned)
}
