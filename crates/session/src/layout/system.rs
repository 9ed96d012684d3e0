//! System directories and toolchains, without the secrets that lie in them.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use belljar_catalog::credentials::{SYSTEM_CREDENTIALS, Treatment};
use belljar_catalog::toolchains::{INDIRECT_TOOLCHAINS, TOOLCHAIN_VARIABLES};
use belljar_jar::{Access, HOSTNAME, Mount, Source};
use belljar_secrets::scrub_config;
use belljar_sys::dirs::real_path;
use belljar_sys::own_user;
use walkdir::WalkDir;

use super::{Handling, Planner};

/// Root can read whatever is here, so for root all that others cannot read is hidden.
const SETTINGS_DIRECTORIES: [&str; 2] = ["/etc", "/usr/local/etc"];

impl Planner<'_> {
    pub(super) fn find_toolchains(&mut self) {
        let variables = TOOLCHAIN_VARIABLES.iter().filter_map(env::var_os).map(PathBuf::from);
        let indirect = INDIRECT_TOOLCHAINS.iter().map(|path| self.inputs.dirs.home.join(path));
        for path in variables.chain(indirect) {
            self.toolchains.add_whole(&path);
        }
        for directory in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
            self.toolchains.add_directory(&directory);
        }
        if let Some(program) = self.inputs.program {
            self.toolchains.add_program(program);
        }
        // Hooks run this very binary, even if it was built in a project that a jar has had.
        if let Ok(own) = env::current_exe().and_then(fs::canonicalize)
            && !self.is_exposed(&own)
        {
            self.layout.mounts.push(Mount::show(own, Access::ReadOnly));
        }
    }

    pub(super) fn add_system(&mut self) {
        let hosts =
            format!("127.0.0.1 localhost {HOSTNAME}\n::1 localhost ip6-localhost ip6-loopback\n");
        self.replace(Path::new("/etc/hosts"), hosts);
        self.replace(Path::new("/etc/resolv.conf"), "nameserver 127.0.0.1\n");
        if self.is_in_image() {
            return;
        }
        self.add_account();
        for path in std::mem::take(&mut self.toolchains.hidden) {
            if !self.is_settled(&path) {
                self.hide(&path);
            }
        }
        for credential in SYSTEM_CREDENTIALS {
            let path = Path::new(credential.path);
            if rustix::fs::access(path, rustix::fs::Access::READ_OK).is_ok() {
                self.mask_credential(&real_path(path), credential.holds, credential.treatment);
            }
        }
        if rustix::process::geteuid().is_root() {
            self.hide_what_only_root_reads();
        }
        self.scrub_toolchain_settings();
    }

    /// Keeps a catalogued credential out of whichever mount would show it.
    pub(super) fn mask_credential(
        &mut self,
        path: &Path,
        holds: &'static str,
        treatment: Treatment,
    ) {
        if self.is_settled(path) || !self.is_exposed(path) {
            return;
        }
        if treatment == Treatment::Scrubbed {
            self.scrub_in_place(path, holds);
        } else {
            self.hide(path);
            self.list(path, holds, Handling::Unreadable);
        }
    }

    /// Covers a file of settings with a copy that has no secrets, if it has any.
    pub(super) fn scrub_in_place(&mut self, path: &Path, holds: &'static str) {
        let Ok(content) = self.read(path) else { return self.hide(path) };
        let scrubbed = scrub_config(&path.to_string_lossy(), &belljar_sys::files::decode(&content));
        if !scrubbed.removed.is_empty() {
            self.replace(path, scrubbed.content);
            self.layout.secrets.extend(scrubbed.removed);
            self.list(path, holds, Handling::Scrubbed);
        }
    }

    fn add_account(&mut self) {
        let accounts = fs::read_to_string("/etc/passwd").unwrap_or_default();
        let Some(accounts) =
            with_account(&accounts, own_user(), &self.inputs.dirs.home, &user_name())
        else {
            return;
        };
        let staged = self.layout.stage(accounts);
        self.layout
            .mounts
            .push(Mount::cover("/etc/passwd", Source::Stage(staged.into(), Access::ReadOnly)));
    }

    fn hide_what_only_root_reads(&mut self) {
        for directory in SETTINGS_DIRECTORIES {
            let mut entries = WalkDir::new(directory).follow_root_links(false).into_iter();
            while let Some(entry) = entries.next() {
                let Some(entry) = entry.ok().filter(|entry| !entry.path_is_symlink()) else {
                    continue;
                };
                let is_public = entry.metadata().is_ok_and(|status| status.mode() & 0o004 != 0);
                let is_masked =
                    || self.layout.masks.iter().any(|mask| mask.target() == entry.path());
                if is_public
                    || self.is_settled(entry.path())
                    || self.inputs.project.root().starts_with(entry.path())
                {
                    continue;
                }
                if !is_masked() {
                    self.hide(entry.path());
                }
                if entry.file_type().is_dir() {
                    entries.skip_current_dir();
                }
            }
        }
    }

    /// `npm config --global` and `git config --system` write beside the program.
    fn scrub_toolchain_settings(&mut self) {
        let directories: Vec<PathBuf> =
            env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        let prefixes = directories.iter().filter_map(|directory| directory.parent());
        // The catalog has the system's own.
        let prefixes = prefixes.filter(|it| !["/", "/usr"].map(Path::new).contains(it));
        for path in
            prefixes.flat_map(|prefix| ["etc/npmrc", "etc/gitconfig"].map(|name| prefix.join(name)))
        {
            let is_new =
                |real: &PathBuf| self.layout.masks.iter().all(|mask| mask.target() != real);
            let is_there = path.exists() && !self.passes_jars_link(&path);
            if let Some(real) = is_there.then(|| real_path(&path)).filter(is_new) {
                self.mask_credential(&real, "a toolchain's settings", Treatment::Scrubbed);
            }
        }
    }
}

/// ssh and others take the home from the account, which may be in a directory service or, for an
/// image, nowhere. `None` if it is right as it is.
pub(crate) fn with_account(
    accounts: &str,
    (uid, gid): (u32, u32),
    home: &Path,
    name: &str,
) -> Option<String> {
    let is_ours = |line: &&str| line.split(':').nth(2) == Some(&uid.to_string());
    let own = accounts.lines().find(is_ours).unwrap_or_default();
    if own.split(':').nth(5).map(Path::new) == Some(home) {
        return None;
    }
    let name = own.split(':').next().filter(|name| !name.is_empty()).unwrap_or(name);
    let shell = if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" };
    let ours = format!("{name}:x:{uid}:{gid}::{}:{shell}\n", home.display());
    let others = accounts.lines().filter(|line| !is_ours(line)).map(|line| format!("{line}\n"));
    Some(ours + &others.collect::<String>())
}

pub(crate) fn user_name() -> String {
    env::var("USER").unwrap_or_else(|_| "user".to_owned())
}
