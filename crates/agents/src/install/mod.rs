//! Putting belljar's hooks and its MCP relay into the user's agents, and taking them out again.

mod health;
pub(crate) mod plan;
mod receipt;
mod servers;
mod spans;
mod wrap;
pub(crate) mod yaml;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use belljar_sys::Dirs;
use belljar_sys::dirs::real_path;
use belljar_sys::files::{self, AtPath, create_private_dir};

pub use health::{Health, SwitchedOff};
pub use servers::Standing;
pub use wrap::McpServer;

use crate::settings::{self, Result};
use crate::{Agent, Home};
use plan::{Direction, Plan};
use receipt::Receipt;

pub struct Installer<'a> {
    pub home: &'a Home,
    /// The belljar that the hooks will run.
    pub binary: &'a Path,
    /// Where the files' earlier contents are kept, so that they can be restored exactly.
    pub receipts: PathBuf,
    /// belljar's directories, if variables have moved them from the usual places.
    pub moved: Option<&'a Dirs>,
}

/// What is to become of one file. `None` is no file.
#[derive(Debug)]
pub struct Change {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
    pub(crate) executable: bool,
    /// What uninstalling will restore, when this change installs.
    original: Option<Option<String>>,
}

impl Installer<'_> {
    /// The changes that hook the agent: none if it is hooked already. Nothing is written.
    pub fn install(&self, agent: &'static Agent) -> Result<Vec<Change>> {
        let removals = self.uninstall(agent)?;
        Ok(with_originals(self.plan(agent, Direction::Add)?, &removals))
    }

    /// The changes that unhook the agent. Nothing is written.
    pub fn uninstall(&self, agent: &'static Agent) -> Result<Vec<Change>> {
        self.restoring(agent, self.plan(agent, Direction::Remove)?)
    }

    /// Has removals bring back the original bytes of each file that nothing else has changed.
    fn restoring(&self, agent: &Agent, mut changes: Vec<Change>) -> Result<Vec<Change>> {
        for change in &mut changes {
            if let Some(receipt) = Receipt::load(&self.receipts_of(agent), &change.path)?
                && receipt.is_for(change.before.as_deref())
            {
                change.after = receipt.original;
            }
        }
        Ok(changes)
    }

    /// Writes each file in one step. A link stays a link, and the file that it leads to changes.
    pub fn apply(&self, agent: &Agent, changes: &[Change]) -> Result<()> {
        let mut created = Vec::new();
        for change in changes {
            let path = real_path(&change.path);
            let earlier = Receipt::load(&self.receipts_of(agent), &change.path)?;
            created.extend(earlier.into_iter().flat_map(|receipt| receipt.created));
            if let Some(original) = &change.original {
                let missing = path.ancestors().skip(1).take_while(|dir| !dir.exists());
                created.extend(missing.map(Path::to_owned));
                let receipt =
                    Receipt::new(original.clone(), change.after.as_deref(), created.clone());
                receipt.save(&self.receipts_of(agent), &change.path)?;
            }
            match &change.after {
                Some(text) => write(&path, text, change.executable)?,
                None => fs::remove_file(&path).at("remove", &path)?,
            }
        }
        created.sort();
        for directory in created.iter().rev() {
            // This fails, as it should, for a directory that holds anything.
            fs::remove_dir(directory).ok();
        }
        Ok(())
    }

    /// Notes that the user has installed, though there may have been nothing to change yet.
    pub fn remember(&self, agent: &Agent) -> Result<()> {
        Ok(create_private_dir(&self.receipts_of(agent))?)
    }

    /// Drops the receipts, once the user has uninstalled.
    pub fn forget(&self, agent: &Agent) -> Result<()> {
        Ok(files::remove_tree(&self.receipts_of(agent))?)
    }

    /// Whether the user installed the hooks and has not uninstalled them.
    pub fn was_installed(&self, agent: &Agent) -> bool {
        self.receipts_of(agent).exists()
    }

    fn receipts_of(&self, agent: &Agent) -> PathBuf {
        self.receipts.join(agent.name)
    }

    fn plan(&self, agent: &'static Agent, direction: Direction) -> Result<Vec<Change>> {
        let mut changes = Plan::make(agent, self.home, self.binary, direction, &settings::read)?;
        changes.retain(|change| change.before != change.after);
        Ok(changes)
    }
}

/// Notes on each addition what its file would be without belljar.
fn with_originals(mut additions: Vec<Change>, removals: &[Change]) -> Vec<Change> {
    for change in &mut additions {
        let removal = removals.iter().find(|removal| removal.path == change.path);
        change.original = Some(removal.map_or(&change.before, |removal| &removal.after).clone());
    }
    additions
}

fn write(path: &Path, text: &str, executable: bool) -> Result<()> {
    files::write_private(path, text.as_bytes())?;
    if executable {
        fs::set_permissions(path, Permissions::from_mode(0o700)).at("make executable", path)?;
    }
    Ok(())
}
