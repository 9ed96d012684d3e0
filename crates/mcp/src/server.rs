//! Which server a relay stands before.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use belljar_secrets::Redactor;
use belljar_sys::dirs::real_path;
use sha2::{Digest, Sha256};

/// Words of a command, and parts of a path, that many servers have in common.
const COMMON: &str = "npx bunx pnpm yarn npm dlx exec uvx uv pipx tool run node nodejs deno bun \
    python python3 docker podman env sh bash java go index main server cli __main__ dist build \
    src bin lib";

pub struct Server {
    /// A short name for people.
    pub name: String,
    /// Its command or its URL.
    pub words: Vec<String>,
    /// Under which its tools are pinned.
    pub key: String,
    /// The directories that its arguments name, against which it may resolve a relative path.
    pub directories: Vec<PathBuf>,
}

impl Server {
    pub fn of_command(command: &[OsString], cwd: &Path) -> Self {
        // `node server.js` is another server in each directory.
        let located = command.iter().enumerate().map(|(index, word)| {
            let is_path = (index > 0 || word.as_bytes().contains(&b'/')) && !word.is_empty();
            Some(cwd.join(word)).filter(|path| is_path && path.exists())
        });
        let located: Vec<_> = located.collect();
        let identity = located.iter().zip(command).map(|(path, word)| {
            path.as_ref().map_or(unversioned(word.as_bytes()), |path| path.as_os_str().as_bytes())
        });
        let words: Vec<_> = command.iter().map(|it| it.to_string_lossy().into_owned()).collect();
        let words =
            Redactor::new([0; 32]).redact_args(&words).into_iter().map(Into::into).collect();
        let directories = located.iter().flatten().filter(|path| path.is_dir());
        let directories = directories.map(|path| real_path(path)).collect();
        Self::new(None, words, identity, directories)
    }

    /// `url` has neither a login nor a query, which may hold a key.
    pub fn of_url(host: &str, url: &str) -> Self {
        let words = vec![Redactor::new([0; 32]).redact(url).into_owned()];
        Self::new(Some(host), words, [url.as_bytes()].into_iter(), Vec::new())
    }

    fn new<'a>(
        name: Option<&str>,
        words: Vec<String>,
        identity: impl Iterator<Item = &'a [u8]>,
        directories: Vec<PathBuf>,
    ) -> Self {
        let digest = Sha256::digest(identity.collect::<Vec<_>>().join(&0));
        let name = name.unwrap_or_else(|| name_in(&words)).to_owned();
        Self { name, words, key: hex::encode(&digest[..12]), directories }
    }
}

/// `name@1.2` and `name==1.2` without the version: an update is when definitions change.
fn unversioned(word: &[u8]) -> &[u8] {
    let Ok(text) = str::from_utf8(word) else { return word };
    let is_version = |it: &str| it == "latest" || it.starts_with(|c: char| c.is_ascii_digit());
    let split = text.rsplit_once('@').or(text.rsplit_once("=="));
    let package = split.filter(|(_, version)| is_version(version) && !text.contains(':'));
    package.map_or(word, |(name, _)| name.as_bytes())
}

/// The first thing in a command that is not a launcher, an option or a common file name.
fn name_in(words: &[String]) -> &str {
    let operands = words.iter().filter(|word| !word.starts_with('-') && !word.contains(['=', ' ']));
    let is_common = |part: &str| COMMON.split(' ').any(|common| common == part);
    let stem = |part| -> &str { str::split(part, ['@', '.']).next().unwrap_or_default() };
    let mut names = operands.enumerate().filter_map(|(index, word)| {
        let is_variable = !word.contains(char::is_lowercase);
        let parts = word.rsplit('/').map(stem).take(if index == 0 { 1 } else { 3 });
        parts.filter(|_| !is_variable).find(|part| !part.is_empty() && !is_common(part))
    });
    names.next().or(words.last().and_then(|word| word.rsplit('/').next())).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_version_is_the_same_server_and_another_argument_is_not() {
        let key = |command: &str| {
            let words: Vec<_> = command.split(' ').map(OsString::from).collect();
            Server::of_command(&words, Path::new("/nonexistent")).key
        };
        assert_eq!(key("npx @scope/a@1.0.0"), key("npx @scope/a"));
        assert_eq!(key("uvx a==1.0"), key("uvx a@latest"));
        assert_ne!(key("npx bridge https://a.example"), key("npx bridge https://b.example"));
    }

    #[test]
    fn a_server_is_named_for_what_it_runs() {
        for (command, name) in [
            ("npx -y @scope/server-files@1.2.0 /srv/data", "server-files"),
            ("/usr/bin/node /opt/weather/dist/index.js", "weather"),
            ("docker run -i -e API_TOKEN example/notes", "notes"),
            ("python3 server.py", "server.py"),
        ] {
            assert_eq!(name_in(&Vec::from_iter(command.split(' ').map(str::to_owned))), name);
        }
    }
}
