//! Answers the gateway's questions about packages.

pub(crate) mod caches;
mod scripts;
pub(crate) mod trust;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use belljar_event::{
    Cause, Download, Ecosystem, Objection, Package, Process, Verdict, command_line,
};
use belljar_gateway::{Packages, Registry};
use belljar_guard::packages::Locked;
use belljar_intel::{Index, Known, Outcome};
use belljar_policy::downloads::DownloadSettings;
use belljar_policy::network::{Host, Url};
use belljar_sys::Tree;
use caches::Cached;

use crate::supervisor::Supervisor;
use crate::sync::Shared;

const MANIFESTS: [&str; 5] =
    ["package.json", "Cargo.toml", "requirements.txt", "pyproject.toml", "go.mod"];
const MAX_MANIFEST: u64 = 1 << 20;

pub(crate) struct Downloads {
    /// The user can add to them while the session runs.
    pub(crate) settings: Shared<DownloadSettings>,
    locked: OnceLock<Locked>,
    cached: Shared<Cached>,
    /// What the index has said of its own state, and whether that is on record yet.
    notices: Shared<BTreeMap<&'static str, bool>>,
}

impl Downloads {
    pub(crate) fn new(settings: DownloadSettings) -> Self {
        let (locked, cached, notices) = Default::default();
        Self { settings: Shared::new(settings), locked, cached, notices }
    }
}

impl Supervisor {
    /// Whether a connection may carry packages, so that its requests must be read.
    pub(crate) fn may_carry_packages(&self, host: &Host, port: u16, by: Option<&Process>) -> bool {
        by.is_some_and(|process| self.manager(process).is_some())
            || self.downloads.settings.lock().private.iter().any(|it| it.registry.is_at(host, port))
            || !self.registries_at(host, port).is_empty()
    }

    /// Call before it is recorded. It carries anything that the index has to say.
    pub(crate) fn note_download(&self, download: &mut Download) {
        if download.verdict != Verdict::Allow || download.private {
            return;
        }
        self.note_cached(&download.package);
        let mut notices = self.downloads.notices.lock();
        let untold = notices.iter_mut().find(|(_, told)| !**told);
        if let (None, Some((notice, told))) = (&download.objection, untold) {
            download.objection =
                Some(Objection { cause: Cause::Unchecked, reason: notice.to_string() });
            *told = true;
        }
    }

    fn is_locked(&self, package: &Package) -> bool {
        let load = || Locked::load(&self.dirs, self.project.root());
        self.downloads.locked.get_or_init(load).has(package)
    }

    /// Opened anew each time, so that a sync or a ruling takes effect at once.
    fn known(&self, package: &Package) -> Result<Known, belljar_intel::Error> {
        let index = Index::open(&self.dirs)?;
        let known = index.lookup(package.ecosystem, &package.name)?;
        if let Some(notice) = index.notice() {
            self.downloads.notices.lock().entry(notice).or_default();
        }
        Ok(known)
    }

    /// The gateway has nobody to ask, so a verdict that would ask refuses.
    fn objection(&self, package: &Package, known: &Known) -> Option<(Verdict, Objection)> {
        let is_locked = || self.is_locked(package);
        let judgement =
            belljar_policy::packages::judge(package, known, &self.config.intel, is_locked);
        let verdict = match judgement.outcome {
            Outcome::Allow => return None,
            Outcome::Warn => Verdict::Allow,
            Outcome::Ask | Outcome::Block => Verdict::Deny,
        };
        Some((verdict, Objection { cause: Cause::Malware, reason: judgement.reason }))
    }
}

impl Packages for Supervisor {
    fn min_age(&self) -> Option<Duration> {
        self.config.downloads.min_age
    }

    fn follows_links(&self) -> bool {
        self.config.offers.registries
    }

    fn manager(&self, process: &Process) -> Option<Ecosystem> {
        self.jar.running(process)?.manager
    }

    fn registries_at(&self, host: &Host, port: u16) -> Vec<Registry> {
        self.registries.as_ref().map(|it| it.at(host, port)).unwrap_or_default()
    }

    fn is_private(&self, package: &Package, source: &Url) -> bool {
        self.downloads.settings.lock().private.iter().any(|scope| scope.covers(package, source))
    }

    fn is_listed(&self, package: &Package) -> bool {
        self.known(package).map_or(true, |known| known != Known::default())
    }

    fn judge(&self, versions: &[Package], private: bool) -> Vec<Option<(Verdict, Objection)>> {
        let Some(first) = versions.first() else { return Vec::new() };
        let mut known = self.known(first);
        if let (true, Ok(known)) = (private, &mut known) {
            known.claims.clear();
        }
        let judge = |package| match &known {
            Ok(known) => self.objection(package, known),
            Err(error) => {
                let reason = format!("{package} cannot be checked: {error}");
                Some((Verdict::Deny, Objection { cause: Cause::Unchecked, reason }))
            }
        };
        versions.iter().map(judge).collect()
    }

    fn is_chosen(&self, package: &Package) -> bool {
        let is_allowed =
            self.downloads.settings.lock().allow_young.iter().any(|it| it.matches(package));
        is_allowed || self.is_locked(package)
    }

    fn wishes(&self, process: &Process) -> String {
        let Some(run) = self.jar.running(process) else { return String::new() };
        let (mut text, cwd) = (run.command_line, PathBuf::from(run.cwd));
        let directory = cwd.strip_prefix(self.project.root()).unwrap_or(Path::new(""));
        let Ok(project) = Tree::open(self.project.root()) else { return text };
        for manifest in MANIFESTS {
            let bytes = project.read(&directory.join(manifest), MAX_MANIFEST).unwrap_or_default();
            text.extend(["\n", &String::from_utf8_lossy(&bytes)]);
        }
        text
    }

    fn remedy(&self, package: &Package, objection: &Objection) -> String {
        let package = command_line(&[package.to_string()]);
        match objection.cause {
            Cause::Young => {
                format!("The user can allow it with `belljar allow --project {package}`")
            }
            Cause::Malware => {
                format!(
                    "Tell the user, who can override it with `belljar intel add {package} --benign --reason WHY`"
                )
            }
            Cause::Unchecked => "Tell the user".to_owned(),
        }
    }

    fn tell(&self, process: &Process, line: &str) {
        self.jar.tell(process, line);
    }

    fn scratch(&self) -> PathBuf {
        self.recorder.session.dir()
    }
}
