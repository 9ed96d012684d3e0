//! Starting a stdio server, in a jar or as it is.

use std::env;
use std::ffi::OsString;
use std::io::Read;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use belljar_record::SessionId;
use belljar_sys::Dirs;
use belljar_sys::files::create_private_dir;

use crate::relay::Relay;
use crate::{Error, Result};

/// Cursor lets `command` hold the arguments too, and splits it if it names no file.
pub fn words(command: &[OsString]) -> Vec<OsString> {
    let line = command.first().filter(|first| !Path::new(first).exists());
    let split = line.and_then(|line| shell_words::split(line.to_str()?).ok());
    match split.filter(|words| words.len() > 1) {
        Some(words) => words.into_iter().map(Into::into).chain(command[1..].to_vec()).collect(),
        None => command.to_vec(),
    }
}

pub fn plain(command: &[OsString]) -> Result<Child> {
    spawn(Command::new(&command[0]).args(&command[1..]))
}

/// `flags` are those of `belljar run`, which is the server's supervisor.
pub fn jarred(relay: &Relay, dirs: &Dirs, command: &[OsString], flags: &[String]) -> Result<Child> {
    let mut workplace = relay.workplace();
    if dirs.home.starts_with(&workplace) {
        workplace = dirs.home.join(".local/share/belljar-mcp").join(&relay.server.key);
        create_private_dir(&workplace)?;
    }
    let mut run = Command::new(env::current_exe().map_err(Error::during("find belljar itself"))?);
    run.args(["run", "--quiet", "--print-session"]).args(flags).arg("--").args(command);
    let mut child = spawn(dirs.hand_to(&mut run).current_dir(workplace))?;
    // A byte at a time, since the server's messages follow. If the jar fails, it says why itself.
    #[expect(clippy::unbuffered_bytes)]
    let line = child.stdout.iter_mut().flat_map(|output| output.bytes()).map_while(Result::ok);
    let id: String = line.map(char::from).take_while(|c| *c != '\n').collect();
    if let Ok(id) = SessionId::try_from(id) {
        relay.scribe.join(id)?;
    }
    Ok(child)
}

fn spawn(command: &mut Command) -> Result<Child> {
    belljar_sys::signals::keep_child_statuses();
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    belljar_sys::child::tie_to_parent(piped).spawn().map_err(|cause| Error::Start {
        program: command.get_program().to_string_lossy().into_owned(),
        cause,
    })
}
