//! Finding the files that name an agent's MCP servers, and planning their edits.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::servers::{Standing, Wrapper};
use super::{Change, Installer};
use crate::Agent;
use crate::settings::{self, Format, Result, shape};

/// One server in an agent's settings.
#[derive(Debug)]
pub struct McpServer {
    pub name: String,
    pub standing: Standing,
    pub file: PathBuf,
    /// A project's file is shared with people who may not have belljar, so it is not edited.
    pub of_project: bool,
}

impl Installer<'_> {
    /// The changes that put the relay before the user's stdio servers. Nothing is written.
    pub fn wrap(&self, agent: &Agent) -> Result<Vec<Change>> {
        let changes = self.edit_servers(agent, |wrapper, path, text| wrapper.wrap(path, text))?;
        Ok(super::with_originals(changes, &self.unwrap(agent)?))
    }

    pub fn unwrap(&self, agent: &Agent) -> Result<Vec<Change>> {
        let changes = self.edit_servers(agent, |wrapper, path, text| wrapper.unwrap(path, text))?;
        self.restoring(agent, changes)
    }

    /// The user's servers and then the project's.
    pub fn mcp_servers(&self, agent: &Agent, project: &Path) -> Result<Vec<McpServer>> {
        let own = self.own_files(agent);
        let shared = agent.project_settings.iter().filter(|path| path.contains("mcp"));
        let shared = files(shared.map(|path| project.join(path)));
        let mut servers = Vec::new();
        for file in own.iter().chain(shared.iter().filter(|file| !own.contains(file))) {
            let of_project = !own.contains(file);
            let found = match self.wrapper(file)?.survey(file, &read(file)?) {
                Err(_) if of_project => continue,
                found => found?.into_iter(),
            };
            let server =
                |(name, standing)| McpServer { name, standing, file: file.clone(), of_project };
            servers.extend(found.map(server));
        }
        Ok(servers)
    }

    fn edit_servers(
        &self,
        agent: &Agent,
        edit: impl Fn(&Wrapper, &Path, &str) -> Result<String>,
    ) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for path in self.own_files(agent) {
            let before = read(&path)?;
            let after = edit(&self.wrapper(&path)?, &path, &before)?;
            if after != before {
                let (before, after) = (Some(before), Some(after));
                changes.push(Change { path, before, after, executable: false, original: None });
            }
        }
        Ok(changes)
    }

    fn own_files(&self, agent: &Agent) -> Vec<PathBuf> {
        files(agent.mcp_settings.iter().map(|path| self.home.locate(agent, path)))
    }

    /// Clients start servers with few variables, so the relay is told what those have moved.
    fn wrapper(&self, file: &Path) -> Result<Wrapper<'_>> {
        let text =
            |path| Path::to_str(path).ok_or_else(|| shape(file, "belljar's own path is not UTF-8"));
        let mut arguments = vec!["mcp".to_owned()];
        if let Some(dirs) = self.moved {
            let flags = ["--config-dir", text(&dirs.config)?, "--state-dir", text(&dirs.state)?];
            arguments.extend(flags.map(str::to_owned));
        }
        arguments.push("--".to_owned());
        Ok(Wrapper { binary: text(self.binary)?, arguments })
    }
}

/// The JSON and YAML files that are at these paths or under them.
fn files(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let found = paths.flat_map(|path| WalkDir::new(path).sort_by_file_name()).flatten();
    let is_settings = |path: &PathBuf| {
        matches!(Format::of(path), Some(Format::Json | Format::Yaml)) && path.is_file()
    };
    found.map(walkdir::DirEntry::into_path).filter(is_settings).collect()
}

fn read(path: &Path) -> Result<String> {
    Ok(settings::read(path)?.unwrap_or_default())
}
