//! What secrets a host and a project hold, and what a jar does with each.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use belljar_catalog::agents::AGENTS;
use belljar_catalog::credentials::{Credential, home_credentials};
use belljar_event::Watched;
use belljar_policy::config::Flags;
use belljar_sys::Dirs;
use belljar_workspace::Project;

use crate::broker::Lender;
use crate::layout::{Handling, Holding, Inputs, Layout, Place};
use crate::{Result, real_dirs};

/// Decides a jar's layout as `run` would, and creates nothing.
pub fn inventory(dirs: &Dirs, cwd: &Path, flags: &Flags) -> Result<Vec<Holding>> {
    let dirs = &real_dirs(dirs);
    let project = &Project::find(cwd, dirs)?;
    let config = &belljar_guard::config::load(dirs, project.root(), flags)?;
    // No jar is given the whole home, so there is no project to look through.
    let survey = (!dirs.home.starts_with(project.root())).then(|| project.survey()).transpose()?;
    let survey = survey.as_ref();
    let inputs = Inputs {
        dirs,
        project,
        survey,
        config,
        cwd,
        program: None,
        agent: None,
        agent_keys: &[],
        ssh_agent: false,
        seed: [0; 32],
        lender: &Lender::default(),
        named_secrets: &config
            .secrets
            .recipients
            .keys()
            .map(|it| (it.clone(), String::new()))
            .collect(),
        authority: None,
    };
    let layout = Layout::decide(&inputs)?;

    let stores = home_credentials().filter(|credential| !credential.mostly_settings);
    let stores =
        stores.flat_map(|it| files_of(it, &dirs.home).into_iter().map(|path| (path, it.holds)));
    let logins = AGENTS.iter().flat_map(|agent| agent.logins).map(|path| dirs.home.join(path));
    let logins = logins
        .filter(|path| path.exists())
        .map(|path| (path, "an agent's login, which only its own jar gets"));
    let mut found = BTreeMap::new();
    for (path, holds) in stores.chain(logins) {
        let is_decoy = layout
            .watches
            .iter()
            .any(|watch| watch.path == path && watch.watched == Watched::Decoy);
        let in_jar = if is_decoy { Handling::Decoy } else { Handling::Absent };
        let name = dirs.display(&path);
        if is_decoy || !layout.copies(path.strip_prefix(&dirs.home).unwrap_or(&path)) {
            found.insert(
                (Place::Host, name.clone()),
                Holding { name, place: Place::Host, holds, in_jar },
            );
        }
    }
    found.extend(
        layout
            .inventory
            .into_iter()
            .map(|holding| ((holding.place, holding.name.clone()), holding)),
    );
    Ok(found.into_values().collect())
}

fn files_of(credential: &Credential, home: &Path) -> Vec<PathBuf> {
    let path = home.join(credential.path);
    let Ok(entries) = fs::read_dir(&path) else {
        return Vec::from_iter(path.exists().then_some(path));
    };
    let is_secret = |path: &PathBuf| {
        path.strip_prefix(home).is_ok_and(|inside| credential.covers(&inside.to_string_lossy()))
    };
    entries.flatten().map(|entry| entry.path()).filter(is_secret).collect()
}
