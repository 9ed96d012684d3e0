//! Claude Code's login in the macOS Keychain, reached as Claude Code reaches it: through `security`,
//! which the item therefore trusts. No secret is ever an argument, since others could list those.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use belljar_catalog::agents::CLAUDE;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Agent, Home};

/// Under the home. It changes whenever one of its items does.
pub const DATABASE: &str = "Library/Keychains/login.keychain-db";
const PROGRAM: &str = "/usr/bin/security";
const NOT_FOUND: i32 = 44;
/// `security -i` would take the rest of a longer line for another command.
const LONGEST_LINE: usize = 4095;

pub struct Keychain {
    program: PathBuf,
    service: String,
    account: String,
    /// The file that has the same contents elsewhere.
    pub file: &'static str,
}

impl Keychain {
    pub fn usual(agent: &Agent, home: &Home) -> Option<Self> {
        cfg!(target_os = "macos").then(|| Self::of(agent, home, PROGRAM.as_ref()))?
    }

    pub fn of(agent: &Agent, home: &Home, program: &Path) -> Option<Self> {
        let file = agent.logins.first().filter(|_| agent.name == CLAUDE.name)?;
        let mut service = "Claude Code-credentials".to_owned();
        if let Some(directory) = home.variable("CLAUDE_CONFIG_DIR") {
            service = format!("{service}-{}", hex::encode(&Sha256::digest(directory)[..4]));
        }
        let account = home.variable("USER").or_else(|| home.path.file_name()?.to_str())?;
        Some(Self { program: program.to_owned(), service, account: account.to_owned(), file })
    }

    pub fn name(&self) -> String {
        format!("the Keychain item {:?}", self.service)
    }

    pub fn read(&self) -> io::Result<Option<String>> {
        let output = self.on_item("find-generic-password").arg("-w").output()?;
        if output.status.code() == Some(NOT_FOUND) {
            return Ok(None);
        }
        let printed = succeeded(output)?;
        // What is not plain ASCII is printed in hexadecimal.
        let bytes = hex::decode(printed.trim_ascii()).unwrap_or(printed.trim_ascii().into());
        String::from_utf8(bytes).map(Some).map_err(io::Error::other)
    }

    /// Returns false, and changes nothing, if the login is too long to pass.
    pub fn write(&self, login: &[u8]) -> io::Result<bool> {
        let login = serde_json::from_slice::<Value>(login)?.to_string();
        let [account, service, secret] = [&self.account, &self.service, &login]
            .map(|word| word.replace('\\', "\\\\").replace('\'', "\\'"));
        let line = format!("add-generic-password -U -a '{account}' -s '{service}' -w '{secret}'\n");
        if line.len() > LONGEST_LINE {
            return Ok(false);
        }
        let mut command = Command::new(&self.program);
        command.arg("-i").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = command.spawn()?;
        let sent = child.stdin.take().map(|mut input| input.write_all(line.as_bytes()));
        child.wait().and(sent.transpose())?;
        match self.read()? {
            Some(stored) if stored == login => Ok(true),
            _ => {
                Err(io::Error::other("the Keychain did not take it; log in again outside the jar"))
            }
        }
    }

    pub fn remove(&self) -> io::Result<()> {
        succeeded(self.on_item("delete-generic-password").output()?).map(drop)
    }

    fn on_item(&self, verb: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args([verb, "-a", &self.account, "-s", &self.service]).stdin(Stdio::null());
        command
    }
}

fn succeeded(output: Output) -> io::Result<Vec<u8>> {
    let advice = "if it is locked, run `security unlock-keychain`";
    let failure = || io::Error::other(format!("`security` ended with {}; {advice}", output.status));
    if output.status.success() { Ok(output.stdout) } else { Err(failure()) }
}
