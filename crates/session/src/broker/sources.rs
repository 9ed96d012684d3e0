//! Fetches the values of the secrets that the user named, using nothing that a jar could have written.

use std::env;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use belljar_policy::config::Source;
use belljar_sys::dirs::real_path;
use belljar_workspace::{JarWritable, Project};

/// No header that a server accepts is longer.
const LONGEST: usize = 16 * 1024;

/// The error completes "cannot broker VARIABLE: ".
pub(super) fn value(
    variable: &str,
    source: Option<&Source>,
    home: &Path,
    project: &Project,
) -> Result<String, String> {
    let bytes = match source {
        Some(Source::File(path)) => from_file(&expand(path, home), project)?,
        Some(Source::Command(words)) => from_command(words, home, project)?,
        None => env::var_os(variable).map(|value| value.into_encoded_bytes()).ok_or(format!(
            "no such variable is set\nExport it, or say where its value is with --secret-file \
             {variable}=PATH or --secret-command '{variable}=COMMAND'."
        ))?,
    };
    let text = belljar_sys::files::decode(&bytes);
    match text.trim() {
        _ if bytes.len() > LONGEST => Err("its value is longer than 16 KiB".into()),
        "" => Err("its value is empty".into()),
        value if value.contains(['\n', '\r']) => {
            Err("its value has several lines, and must be the secret alone".into())
        }
        value if value.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER) => {
            Err("its value is not plain text in UTF-8".into())
        }
        value => Ok(value.to_owned()),
    }
}

pub(crate) fn expand(path: &str, home: &Path) -> PathBuf {
    path.strip_prefix("~/").map_or(path.into(), |inside| home.join(inside))
}

fn from_file(path: &Path, project: &Project) -> Result<Vec<u8>, String> {
    let shown = path.display();
    if is_in_reach(path, project) {
        return Err(format!("a jar can read or replace {shown}\nKeep it outside any project."));
    }
    File::open(path).and_then(read).map_err(|cause| format!("cannot read {shown}: {cause}"))
}

/// It keeps the terminal, since a password manager may have a question for the user.
fn from_command(words: &[String], home: &Path, project: &Project) -> Result<Vec<u8>, String> {
    let writable: &JarWritable = project.jar_writable();
    let words: Vec<PathBuf> = words.iter().map(|word| expand(word, home)).collect();
    let name = words[0].display();
    let program = match words[0].components().count() {
        1 => writable
            .find_program(&name.to_string())
            .ok_or(format!("found no {name} on PATH, outside the places that a jar can write"))?,
        _ => words[0].clone(),
    };
    let named =
        words.iter().skip(1).flat_map(|word| word.to_str()).flat_map(|it| it.split([' ', '=']));
    let named = named.map(|word| expand(word, home)).filter(|path| path.is_absolute());
    if let Some(path) = named.chain([program.clone()]).find(|path| is_in_reach(path, project)) {
        return Err(format!(
            "a jar could have written {}\nKeep it outside any project, and give its whole path.",
            path.display()
        ));
    }
    let mut command = Command::new(&program);
    command.args(&words[1..]).current_dir("/").stdin(Stdio::null()).stdout(Stdio::piped());
    command.env_clear().envs(crate::registries::untainted_variables(writable));
    let mut run = || {
        let mut child = command.spawn()?;
        let printed = child.stdout.take().map(read).transpose()?.unwrap_or_default();
        io::Result::Ok((child.wait()?, printed))
    };
    match run().map_err(|cause| format!("cannot run {name}: {cause}"))? {
        (status, printed) if status.success() || printed.len() > LONGEST => Ok(printed),
        (status, _) => Err(format!("{name} failed ({status})")),
    }
}

/// Whether a jar can write where `path` leads, or chose the way there.
pub(crate) fn is_in_reach(path: &Path, project: &Project) -> bool {
    project.jar_writable().contains(path) || project.contains(&real_path(path))
}

fn read(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(LONGEST as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}
