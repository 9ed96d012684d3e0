//! Taking stock of a project: toolchains, MCP servers, manifests and git refs.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use belljar_agents::{Agent, Home};
use belljar_catalog::manifests::is_manifest;
use belljar_catalog::toolchains::VERSION_COMMANDS;
use belljar_event::{Body, Event, Inventory, Witness};
use belljar_record::Session;
use belljar_sys::child::output_within;
use belljar_sys::{Dirs, Tree};
use belljar_workspace::{Project, Refs};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::memo::Memo;

/// In the session's directory.
pub(crate) const MEMO: &str = "inventory";
const VERSION_DEADLINE: Duration = Duration::from_secs(1);
const LARGEST_MANIFEST: u64 = 32 << 20;

/// What the previous inventory found.
#[derive(Serialize, Deserialize)]
struct Stock {
    root: String,
    manifests: BTreeMap<String, String>,
    refs: BTreeMap<String, String>,
}

/// The toolchains and MCP servers that an agent has in a project.
pub fn equipment(dirs: &Dirs, project: &Project, agent: &Agent) -> Inventory {
    let uses = |files: &[&str]| files.iter().any(|file| project.root().join(file).exists());
    let used = VERSION_COMMANDS.iter().filter(|(_, _, files)| uses(files));
    let versions =
        used.filter_map(|(name, flag, _)| Some((name.to_string(), version(project, name, flag)?)));
    Inventory {
        toolchains: versions.collect(),
        mcp_servers: belljar_agents::jar::mcp_servers(agent, project.root(), &Home::from_env(dirs)),
        ..Inventory::default()
    }
}

/// For a session without snapshots: records everything at first, and later what has changed.
pub(crate) fn record(
    dirs: &Dirs,
    session: &Session,
    root: &Path,
    agent: &Agent,
) -> Result<(), belljar_record::Error> {
    // Such a project is gone, or its git data may not be read.
    let Ok(project) = Project::find(root, dirs) else { return Ok(()) };
    let mut memo = Memo::<Option<Stock>>::open(session.dir().join(MEMO))?;
    let (name, refs, manifests) =
        (root.to_string_lossy().into_owned(), project.refs(), manifests(root));
    let news = match memo.value.take().filter(|earlier| earlier.root == name) {
        None => Inventory { manifests: manifests.clone(), ..equipment(dirs, &project, agent) },
        Some(earlier) if earlier.refs == refs.0 && earlier.manifests == manifests => return Ok(()),
        Some(earlier) => {
            let (moved, commits) = Refs(earlier.refs).changes_to(&refs, &project);
            let manifests = changed(&earlier.manifests, &manifests);
            Inventory { manifests, refs: moved, commits, ..Inventory::default() }
        }
    };
    let [branch, head] = [refs.branch(), refs.commit("HEAD")].map(|it| it.map(str::to_owned));
    session
        .append(&[Event::now(Witness::Git, Body::Inventory(Inventory { branch, head, ..news }))])?;
    memo.value = Some(Stock { root: name, manifests, refs: refs.0 });
    Ok(memo.save()?)
}

/// Asked outside the project, whose files could choose what runs or start a download.
fn version(project: &Project, name: &str, flag: &str) -> Option<String> {
    let program = project.jar_writable().find_program(name).filter(|it| !project.contains(it))?;
    let mut command = Command::new(program);
    let output =
        output_within(command.arg(flag).current_dir("/").stdin(Stdio::null()), VERSION_DEADLINE);
    let output = output.ok().filter(|output| output.status.success())?;
    String::from_utf8_lossy(&output.stdout).lines().next().map(str::to_owned)
}

fn manifests(root: &Path) -> BTreeMap<String, String> {
    let Ok(tree) = Tree::open(root) else { return BTreeMap::new() };
    let entries = fs::read_dir(root).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let hashed = names.filter(|name| is_manifest(name)).filter_map(|name| {
        let contents = tree.read(name.as_ref(), LARGEST_MANIFEST).ok()?;
        Some((name, hex::encode(Sha256::digest(contents))))
    });
    hashed.collect()
}

fn changed(
    before: &BTreeMap<String, String>,
    now: &BTreeMap<String, String>,
) -> BTreeMap<String, String> {
    let names = before.keys().chain(now.keys()).filter(|name| before.get(*name) != now.get(*name));
    names.map(|name| (name.clone(), now.get(name).cloned().unwrap_or_default())).collect()
}
