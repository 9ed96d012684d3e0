//! Records the scripts that package managers run unasked, and skips those that are not listed.

use std::path::Path;

use belljar_catalog::programs::{INSTALL_SCRIPTS, is_python_build};
use belljar_event::{Ecosystem, Exec, InstallScript, Package, PackageScript, Verdict};

use crate::supervisor::Supervisor;

impl Supervisor {
    /// The event that follows an exec, if it began an install script.
    pub(crate) fn install_script(&self, exec: &Exec) -> Option<InstallScript> {
        let (package, script, is_skipped) = match &exec.package_script {
            Some(script) if exec.process.name == "build-script-build" => {
                (package_of(Ecosystem::Cargo, script), &*script.script, false)
            }
            Some(script) if INSTALL_SCRIPTS.contains(&&*script.script) => {
                let is_skipped = self.is_skipped(script, Path::new(&exec.cwd));
                (package_of(Ecosystem::Npm, script), &*script.script, is_skipped)
            }
            _ if is_python_build(exec) => (python_package(&exec.cwd), "build", false),
            _ => return None,
        };
        let verdict = if is_skipped { Verdict::Deny } else { Verdict::Allow };
        let (script, process) = (script.to_owned(), exec.process.clone());
        Some(InstallScript { package, script, verdict, process })
    }

    pub(crate) fn is_skipped(&self, script: &PackageScript, cwd: &Path) -> bool {
        let settings = &self.config.downloads;
        let is_installed = cwd.iter().any(|part| part == "node_modules");
        let is_own = cwd.starts_with(self.project.root()) && !is_installed;
        // A package can claim any name, but is installed under the one that was asked for.
        let is_listed = (cwd.ends_with(&script.package) || !is_installed)
            && settings.runs_scripts_of(&package_of(Ecosystem::Npm, script));
        settings.only_listed_scripts
            && INSTALL_SCRIPTS.contains(&&*script.script)
            && !(is_own || is_listed)
    }
}

fn package_of(ecosystem: Ecosystem, script: &PackageScript) -> Package {
    Package::new(ecosystem, &script.package, script.version.as_deref())
}

/// uv builds in `NAME/VERSION/REVISION/src`, and pip in `NAME_HASH`.
fn python_package(directory: &str) -> Package {
    let (name, version) = match directory.rsplit('/').collect::<Vec<_>>()[..] {
        ["src", _, version, name, ..] if directory.contains("/sdists-") => (name, Some(version)),
        [last, ..] => (
            last.rsplit_once('_').filter(|(_, hash)| hash.len() == 32).map_or(last, |it| it.0),
            None,
        ),
        [] => (directory, None),
    };
    Package::new(Ecosystem::Pypi, name, version)
}
