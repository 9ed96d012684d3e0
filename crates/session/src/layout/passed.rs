//! What the user let in with `--mount`, and what their path rules allow, shadow and deny.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use belljar_catalog::build_files::is_generated_directory;
use belljar_catalog::credentials::{
    DECOYS, DecoyKind, Treatment as Usual, home_credential, project_file,
};
use belljar_catalog::toolchains::ENGINE_SOCKETS;
use belljar_event::Watched;
use belljar_policy::config::{Mount, PathRule, Treatment};
use belljar_sys::dirs::real_path;
use walkdir::{DirEntry, WalkDir};

use super::{Handling, Planner};
use crate::{Error, Result};

impl Planner<'_> {
    pub(super) fn pass_what_was_named(&mut self) -> Result<()> {
        let config = self.inputs.config;
        let mut named: Vec<PathBuf> = Vec::new();
        for mount in &config.jar.mounts {
            if let Mount::Path(path) = mount {
                named.push(self.inputs.cwd.join(path).components().collect());
            }
        }
        for rule in config.paths.iter().filter(|rule| rule.treatment == Treatment::Allow) {
            named.extend(self.matches(rule));
        }
        let mut linked = Vec::new();
        for path in named {
            let real =
                self.admit(&path).map_err(|reason| Error::Mount { path: path.clone(), reason })?;
            // A jar that was given one of the project's files can put a link to any other there.
            if self.passes_jars_link(&path) {
                linked.push(real);
            } else if matches!(self.treatment(&real), None | Some(Treatment::Allow))
                && !self.passed.contains(&real)
            {
                self.passed.push(real);
            }
        }
        for real in linked {
            if self.is_masked_by_default(&real) && !self.is_settled(&real) {
                self.say_hidden(&real);
            }
        }
        for real in self.passed.clone() {
            self.add_passed(&real);
        }
        Ok(())
    }

    pub(super) fn apply_path_rules(&mut self) {
        let config = self.inputs.config;
        for rule in config.paths.iter().filter(|rule| rule.treatment != Treatment::Allow) {
            for path in self.matches(rule).iter().map(|path| real_path(path)) {
                match rule.treatment {
                    Treatment::Deny if self.is_exposed(&path) => {
                        self.hide(&path);
                        self.list(&path, "what you denied", Handling::Unreadable);
                    }
                    Treatment::Shadow => self.shadow(&path),
                    _ => {}
                }
            }
        }
    }

    /// Where a path that the user named really is, if a jar may have it.
    fn admit(&mut self, path: &Path) -> std::result::Result<PathBuf, &'static str> {
        let real =
            fs::canonicalize(path).map_err(|_| "it does not exist, or you cannot reach it")?;
        let dirs = self.inputs.dirs;
        if dirs.home.starts_with(&real) {
            return Err("it holds your whole home; name the files or directories that are needed");
        } else if real.starts_with(&dirs.state) || real.starts_with(&dirs.config) {
            return Err("belljar's own record and configuration stay out of the jar's reach");
        } else if ENGINE_SOCKETS.iter().any(|name| real.ends_with(name)) {
            return Err(
                "it gives root on the host; start services outside and offer them with --host-port",
            );
        }
        let is_direct = !path.ancestors().any(Path::is_symlink);
        let stays_inside = self.inputs.project.contains(&real);
        match self.toolchains.follow(path) {
            None if !is_direct && !stays_inside => {
                Err("it is reached through a link that a jar could have made; name its real path")
            }
            _ => Ok(real),
        }
    }

    fn add_passed(&mut self, real: &Path) {
        let Ok(status) = fs::metadata(real) else { return };
        if self.was_moved(real) {
            let shown = self.inputs.dirs.display(real);
            self.layout.notices.push(format!(
                "{shown} stays hidden, since it was a masked file at another path; \
                 if it is the file that you mean, `touch` it"
            ));
        } else if status.file_type().is_socket() {
            self.layout.sockets.push(real.to_owned());
        } else if status.is_file() {
            let holds = self.secret_kind(real).map_or("what you passed in", |(holds, _)| holds);
            // A file that cannot be examined is passed all the same, as the user asked.
            let found = self.examine(real).ok().flatten();
            self.layout
                .passed_secrets
                .extend(found.into_iter().flat_map(|it| it.secrets).map(|it| it.real));
            self.watch(real, Watched::Passed, holds, None);
            self.list(real, holds, Handling::Passed);
        } else if status.is_dir() {
            for entry in
                walk(real).filter(|entry| !entry.file_type().is_dir() && !entry.path_is_symlink())
            {
                self.add_from_directory(&entry);
            }
        }
    }

    /// A secret is passed only by its own name or by a rule, not along with its directory.
    fn add_from_directory(&mut self, entry: &DirEntry) {
        let path = entry.path();
        let kind = self.secret_kind(path);
        if self.treatment(path) == Some(Treatment::Allow) && kind.is_some() {
            return self.add_passed(path);
        } else if self.is_settled(path) || self.inputs.project.contains(path) {
            return;
        }
        let is_masked = match kind {
            _ if !entry.file_type().is_file() => return self.hide(path),
            // The home's own pass deals with these.
            Some((_, Some(Usual::Decoy(_)))) => true,
            Some((_, Some(Usual::Scrubbed))) | None => false,
            Some((holds, Some(Usual::Absent))) => {
                self.mask_credential(path, holds, Usual::Absent);
                true
            }
            Some((holds, None)) => self.stand_in(path, holds),
        };
        if is_masked {
            self.say_hidden(path);
        }
    }

    fn is_masked_by_default(&self, in_project: &Path) -> bool {
        self.inputs.survey.is_some_and(|survey| {
            survey.secrets.iter().any(|file| file.path == in_project && !file.tracked)
                || survey.sockets.iter().any(|socket| socket == in_project)
        })
    }

    fn say_hidden(&mut self, path: &Path) {
        let shown = self.inputs.dirs.display(path);
        self.layout
            .notices
            .push(format!("{shown} stays hidden; to pass it too, add --mount {shown}"));
    }

    /// What a file holds and, if it is one of the home's credentials, its default treatment.
    fn secret_kind(&self, path: &Path) -> Option<(&'static str, Option<Usual>)> {
        let in_home = path.strip_prefix(&self.inputs.dirs.home).ok();
        (in_home.and_then(|inside| home_credential(inside.to_str()?)))
            .map(|credential| (credential.holds, Some(credential.treatment)))
            .or_else(|| Some((project_file(&path.to_string_lossy())?.holds, None)))
    }

    fn shadow(&mut self, path: &Path) {
        const HOLDS: &str = "what you shadowed";
        let Some(made_up) = DECOYS.iter().find(|decoy| decoy.kind == DecoyKind::Dotenv) else {
            return;
        };
        let files: Vec<PathBuf> = match path.exists() {
            true => walk(path)
                .filter(|entry| entry.file_type().is_file())
                .map(DirEntry::into_path)
                .collect(),
            false => vec![path.to_owned()],
        };
        for file in files {
            if self.layout.watches.iter().any(|watch| watch.path == file)
                || self.treatment(&file) == Some(Treatment::Deny)
            {
                continue;
            } else if !self.inputs.project.contains(&file) {
                self.place_decoy(&file, made_up, None);
                self.list(&file, HOLDS, Handling::Decoy);
            } else if file.exists() && !self.stand_in(&file, HOLDS) {
                // A decoy's lease would break `grep -r`, so in a project it is only watched.
                let staged = self.replace(&file, self.plant(&file, made_up));
                self.watch(&file, Watched::StandIn, HOLDS, Some(staged));
                self.list(&file, HOLDS, Handling::StandIn);
            }
        }
    }

    /// The outermost paths that a rule matches.
    fn matches(&self, rule: &PathRule) -> Vec<PathBuf> {
        let (home, project) = (&self.inputs.dirs.home, self.inputs.project.root());
        let target = rule.pattern.target(home, project);
        let pattern = Path::new(&target.path);
        if !target.pattern {
            let is_wanted = pattern.exists() || rule.treatment == Treatment::Shadow;
            return Vec::from_iter(is_wanted.then(|| pattern.to_owned()));
        }
        let is_plain = |part: &&std::ffi::OsStr| !part.to_string_lossy().contains(['*', '?', '[']);
        let top: PathBuf = if pattern.starts_with(project) {
            project
                .iter()
                .chain(pattern.iter().skip(project.iter().count()).take_while(is_plain))
                .collect()
        } else {
            pattern.iter().take_while(is_plain).collect()
        };
        let depth = if target.path.contains("**") {
            usize::MAX
        } else {
            pattern.iter().count() - top.iter().count()
        };
        let mut entries = WalkDir::new(top).follow_root_links(false).max_depth(depth).into_iter();
        let mut found = Vec::new();
        while let Some(entry) = entries.next() {
            let Ok(entry) = entry else { continue };
            let is_match = rule.pattern.matches(entry.path(), home, project);
            let is_unseen =
                || !self.is_exposed(entry.path()) && !self.leads_to_exposed(entry.path());
            let is_over = is_match
                || entry.file_name() == ".git"
                || rule.treatment == Treatment::Deny && is_unseen();
            if is_over && entry.file_type().is_dir() {
                entries.skip_current_dir();
            }
            found.extend(is_match.then(|| entry.into_path()));
        }
        found
    }

    fn leads_to_exposed(&self, directory: &Path) -> bool {
        let exposed = self.toolchains.shown.iter().chain(&self.passed).map(PathBuf::as_path);
        exposed.chain([self.inputs.project.root()]).any(|path| path.starts_with(directory))
    }
}

fn walk(top: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let is_own = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().to_str().is_some_and(is_generated_directory)
    };
    WalkDir::new(top).into_iter().filter_entry(is_own).flatten()
}
