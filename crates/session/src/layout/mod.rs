//! Decides what a jar holds. Deciding changes nothing, so `belljar secrets` can ask too.

mod brokered;
mod caches;
mod environment;
mod home;
mod ignore;
mod logins;
mod passed;
mod project;
mod system;
mod toolchains;
mod trust;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use belljar_catalog::agents::Agent;
use belljar_event::{Protections, Watched};
use belljar_jar::{Access, Mount, Source};
use belljar_policy::config::{Config, Treatment};
use belljar_secrets::{Secret, Seed};
use belljar_sys::files::AtPath;
use belljar_sys::paths::{self, below_root};
use belljar_sys::{Dirs, Tree};
use belljar_workspace::{Project, Survey};
pub(crate) use environment::passed_variables;
pub(crate) use project::real_values;
use serde::{Deserialize, Serialize};
pub(crate) use system::user_name;
#[cfg(target_os = "linux")]
pub(crate) use system::with_account;
use toolchains::Toolchains;
#[cfg(target_os = "linux")]
pub(crate) use trust::BUNDLE;

use crate::broker::{Lender, is_in_reach};
use crate::trust::Roots;
use crate::{Error, Result};

/// Where the jar finds what belljar gives it: sockets, and the empty files that tools are steered to.
pub(crate) const OWN_DIRECTORY: &str = "/.belljar";
/// The same directory, on the stage.
pub(crate) const OWN_STAGE: &str = "own";
/// No file of settings or secrets is nearly this large.
pub(crate) const MAX_SECRET_FILE: u64 = 16 << 20;
/// In a project's state directory.
pub(crate) const PNPM_STORE: &str = "pnpm-store";

/// What a layout is decided from.
pub(crate) struct Inputs<'a> {
    /// With no link in any path.
    pub(crate) dirs: &'a Dirs,
    pub(crate) project: &'a Project,
    /// `None` outside any project.
    pub(crate) survey: Option<&'a Survey>,
    pub(crate) config: &'a Config,
    pub(crate) cwd: &'a Path,
    pub(crate) program: Option<&'a Path>,
    pub(crate) agent: Option<&'static Agent>,
    /// The secret variables that the agent needs in order to reach its model.
    pub(crate) agent_keys: &'a [String],
    pub(crate) ssh_agent: bool,
    pub(crate) seed: Seed,
    pub(crate) lender: &'a Lender,
    /// The stand-ins of the secrets that the user named, by variable.
    pub(crate) named_secrets: &'a BTreeMap<String, String>,
    /// The certificate of the session's authority, in DER.
    pub(crate) authority: Option<&'a [u8]>,
}

#[derive(Default)]
pub(crate) struct Layout {
    pub(crate) mounts: Vec<Mount>,
    pub(crate) environment: BTreeMap<OsString, OsString>,
    pub(crate) watches: Vec<Watch>,
    /// Mounts that hide a host file, and that the kernel drops if the host replaces that file.
    pub(crate) masks: Vec<Mount>,
    /// Real values, which the record must never hold.
    pub(crate) secrets: Vec<Secret>,
    /// Those of them that the user let in.
    pub(crate) passed_secrets: Vec<String>,
    pub(crate) inventory: Vec<Holding>,
    /// Things that the user should know before the command starts.
    pub(crate) notices: Vec<String>,
    /// Unix sockets of the host that the jar may connect to.
    pub(crate) sockets: Vec<PathBuf>,
    pub(crate) roots: Roots,
    pub(crate) staged: Vec<(PathBuf, Vec<u8>)>,
    home_files: Vec<(PathBuf, Vec<u8>)>,
    /// To be made on the host, for mounts.
    directories: Vec<PathBuf>,
    decoys: Vec<String>,
}

/// A file whose opening is recorded.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Watch {
    pub(crate) path: PathBuf,
    pub(crate) watched: Watched,
    pub(crate) holds: String,
    /// Where a made-up file is on the stage.
    pub(crate) staged: Option<PathBuf>,
    /// Its place in the catalog, if it is a decoy that some tools read in their ordinary work.
    pub(crate) decoy: Option<usize>,
}

/// A secret that the host or the project holds, without its value.
#[derive(Clone, Debug, Serialize)]
pub struct Holding {
    pub name: String,
    pub place: Place,
    pub holds: &'static str,
    pub in_jar: Handling,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Project,
    Host,
    Environment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Handling {
    Absent,
    Unreadable,
    Decoy,
    StandIn,
    /// A copy without its secrets.
    Scrubbed,
    /// A stand-in, for which the gateway sends the real value.
    Brokered,
    /// Real, because git tracks it.
    Tracked,
    /// Real, because the user or their agent needs it.
    Passed,
}

struct Planner<'a> {
    inputs: &'a Inputs<'a>,
    toolchains: Toolchains<'a>,
    /// The host's files, with no link followed.
    host: Tree,
    /// The project's directories.
    places: Vec<PathBuf>,
    /// What the user passed in, with no link in any path.
    passed: Vec<PathBuf>,
    layout: Layout,
}

impl Layout {
    pub(crate) fn decide(inputs: &Inputs) -> Result<Self> {
        let Dirs { home, config, state } = inputs.dirs;
        if home.parent().is_none() {
            return Err(Error::HomeIsRoot);
        }
        let private = [home.clone(), config.clone(), state.clone()];
        let mut planner = Planner {
            inputs,
            toolchains: Toolchains::new(inputs.project.jar_writable(), &private),
            host: Tree::open(Path::new("/")).at("open", "/")?,
            places: inputs.survey.map(|_| inputs.project.places()).unwrap_or_default(),
            passed: Vec::new(),
            layout: Self::default(),
        };
        match planner.is_in_image() {
            true => planner.toolchains.forget_system(),
            false => planner.find_toolchains(),
        }
        planner.pass_what_was_named()?;
        planner.add_environment()?;
        planner.add_home();
        planner.add_separate_logins();
        planner.add_package_caches();
        planner.add_system();
        planner.add_trust();
        planner.add_project();
        planner.apply_path_rules();
        planner.conceal_brokered();
        planner.ignore_masked_files();
        planner.name_what_is_missing();
        Ok(planner.finish())
    }

    /// Writes the files of the host that the mounts refer to.
    pub(crate) fn write_files(&self, home: &Path) -> Result<()> {
        self.directories
            .iter()
            .try_for_each(|path| belljar_sys::files::create_private_dir(path))?;
        let tree = Tree::open(home).at("open", home)?;
        for (path, content) in &self.home_files {
            if tree.read(path, MAX_SECRET_FILE).ok().as_ref() != Some(content) {
                let written =
                    tree.make_way(path, false).and_then(|_| tree.replace(path, content, 0o600));
                written.at("write", home.join(path))?;
            }
        }
        Ok(())
    }

    /// Whether the jar's home gets a copy of this file of settings.
    pub(crate) fn copies(&self, in_home: &Path) -> bool {
        self.home_files.iter().any(|(path, _)| path == in_home)
    }

    /// Parents first, and otherwise in the order in which they were added.
    pub(crate) fn ordered_mounts(&self) -> Vec<Mount> {
        let mut mounts: Vec<Mount> = self.mounts.iter().chain(&self.masks).cloned().collect();
        Mount::parents_first(&mut mounts);
        mounts
    }

    /// The part of the record's `protections` that concerns secrets.
    pub(crate) fn protections(&self) -> Protections {
        let names = |variables: bool, handling: Handling| -> Vec<String> {
            let is_wanted = |it: &&Holding| {
                it.in_jar == handling && (it.place == Place::Environment) == variables
            };
            self.inventory.iter().filter(is_wanted).map(|it| it.name.clone()).collect()
        };
        Protections {
            stripped_variables: names(true, Handling::Absent),
            passed_variables: names(true, Handling::Passed),
            passed_files: names(false, Handling::Passed),
            stand_ins: names(false, Handling::StandIn),
            decoys: self.decoys.clone(),
            ..Protections::default()
        }
    }

    /// Puts a file on the stage, and returns its path there.
    fn stage(&mut self, content: impl Into<Vec<u8>>) -> PathBuf {
        let path = PathBuf::from(self.staged.len().to_string());
        self.staged.push((path.clone(), content.into()));
        path
    }
}

/// Where a project's jars keep their home.
pub(crate) fn home_of(project: &Project) -> PathBuf {
    project.state_dir().join("home")
}

/// `Path::starts_with` for normalised paths. Comparing bytes saves half a millisecond of start-up.
fn is_within(path: &Path, directory: &Path) -> bool {
    let rest = path.as_os_str().as_bytes().strip_prefix(directory.as_os_str().as_bytes());
    matches!(rest, Some([] | [b'/', ..]))
}

impl Planner<'_> {
    /// The image then takes the place of the host's system and toolchains.
    fn is_in_image(&self) -> bool {
        self.inputs.config.jar.image.is_some()
    }

    /// Whether the jar would see the host's file at `path`, were nothing put over it.
    fn is_exposed(&self, path: &Path) -> bool {
        let home = &self.inputs.dirs.home;
        // The jar's own home hides the host's even inside a system directory.
        let in_home = is_within(path, home);
        let shows = |dir: &PathBuf| is_within(path, dir) && (!in_home || is_within(dir, home));
        self.places.iter().chain(&self.passed).any(|place| is_within(path, place))
            || self.toolchains.shown.iter().any(shows)
    }

    fn treatment(&self, path: &Path) -> Option<Treatment> {
        self.inputs.config.treatment(path, &self.inputs.dirs.home, self.inputs.project.root())
    }

    /// Whether the user named this very file to let it in, or wrote a rule that decides its fate.
    fn is_settled(&self, path: &Path) -> bool {
        match self.treatment(path) {
            None | Some(Treatment::Allow) if self.was_moved(path) => false,
            rule => rule.is_some() || self.passed.iter().any(|passed| passed == path),
        }
    }

    /// A jar can rename the directory around a masked file, and so bring it to a path that is let in.
    fn was_moved(&self, path: &Path) -> bool {
        self.inputs.survey.is_some_and(|survey| survey.moved.iter().any(|moved| moved == path))
    }

    /// Whether a link that a jar could have made is on the way.
    fn passes_jars_link(&self, path: &Path) -> bool {
        let is_jars = |link: &Path| is_in_reach(link.parent().unwrap_or(link), self.inputs.project);
        paths::resolve(path, |place, text| text.is_none() || !is_jars(place)).is_none()
    }

    fn read(&self, path: &Path) -> std::io::Result<Vec<u8>> {
        self.host.read(below_root(path), MAX_SECRET_FILE)
    }

    fn hide(&mut self, path: &Path) {
        self.layout.masks.push(Mount::cover(path, Source::Nothing));
    }

    /// Shows `content` in place of the host's file, and returns its path on the stage.
    fn replace(&mut self, path: &Path, content: impl Into<Vec<u8>>) -> PathBuf {
        let staged = self.layout.stage(content);
        self.layout
            .masks
            .push(Mount::cover(path, Source::Stage(staged.clone().into(), Access::ReadOnly)));
        staged
    }

    fn watch(
        &mut self,
        path: &Path,
        watched: Watched,
        holds: &'static str,
        staged: Option<PathBuf>,
    ) {
        self.layout.watches.push(Watch {
            path: path.to_owned(),
            watched,
            holds: holds.to_owned(),
            staged,
            decoy: None,
        });
    }

    fn list(&mut self, path: &Path, holds: &'static str, in_jar: Handling) {
        let (place, name) = match path.strip_prefix(self.inputs.project.root()) {
            Ok(inside) => (Place::Project, inside.display().to_string()),
            Err(_) => (Place::Host, self.inputs.dirs.display(path)),
        };
        self.layout.inventory.push(Holding { name, place, holds, in_jar });
    }

    /// The command, or the file behind a linked `.env`, may be on the host and not in the jar.
    fn name_what_is_missing(&mut self) {
        let links = self.inputs.survey.iter().flat_map(|survey| &survey.secret_links);
        for path in links.map(PathBuf::as_path).chain(self.inputs.program) {
            let Ok(real) = path.canonicalize() else { continue };
            let is_placed = || self.layout.mounts.iter().any(|mount| mount.target() == real);
            if real.is_file() && !self.is_exposed(&real) && !is_placed() {
                let [path, real] = [path, &real].map(|path| self.inputs.dirs.display(path));
                let notice = format!("{path} is not in the jar; to pass it, add --mount {real}");
                self.layout.notices.push(notice);
            }
        }
    }

    fn finish(mut self) -> Layout {
        let Dirs { config, state, .. } = self.inputs.dirs;
        for own in [config, state] {
            if self.is_exposed(own) {
                self.hide(own);
            }
        }
        let links = std::mem::take(&mut self.toolchains.links);
        let links = links.into_iter().filter(|(path, _)| !self.is_exposed(path));
        let mut mounts: Vec<Mount> =
            links.map(|(path, text)| Mount::place(path, Source::Link(text.into()))).collect();
        let shown = self.toolchains.shown.iter().chain(&self.passed);
        mounts.extend(
            shown
                .filter(|path| !self.inputs.project.contains(path))
                .map(|path| Mount::show(path, Access::ReadOnly)),
        );
        self.layout.mounts.splice(0..0, mounts);
        self.layout
    }
}
