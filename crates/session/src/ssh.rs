//! Lends the jar the user's ssh-agent, after one question. The keys themselves stay outside.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use belljar_policy::config::SshAgent;
use belljar_policy::network::HostPattern;
use belljar_sys::{Dirs, Tree};
use belljar_workspace::Project;

use crate::git_text::{git_settings, has_git_setting};
use crate::layout::MAX_SECRET_FILE;
use crate::{Person, Result, notes};

pub(crate) const SOCKET: &str = "ssh-agent.sock";
/// Lines of `yes SUBJECT` or `no SUBJECT`, where the subject is `HOST:PORT` or this word.
const ANSWERS: &str = "ssh-answers";
const SIGNING: &str = "signing";
/// These name sockets and helpers of the host.
const DROPPED_KEYWORDS: [&str; 6] = [
    "controlmaster",
    "controlpath",
    "controlpersist",
    "identityagent",
    "include",
    "pkcs11provider",
];

pub(crate) struct Forwarding {
    pub(crate) agent: PathBuf,
    /// The remotes that the user was asked about, and allowed.
    pub(crate) hosts: Vec<HostPattern>,
}

/// A jar can add remotes, so the user is asked again about any that is new.
pub(crate) fn decide(
    setting: SshAgent,
    dirs: &Dirs,
    project: &Project,
    person: &dyn Person,
) -> Result<Option<Forwarding>> {
    let agent = env::var_os("SSH_AUTH_SOCK").map(PathBuf::from);
    let Some(agent) =
        agent.filter(|agent| setting != SshAgent::No && !project.jar_writable().contains(agent))
    else {
        return Ok(None);
    };
    let file = project.state_dir().join(ANSWERS);
    let mut answers = notes::read(&file)?;
    let mut new = uses(dirs, project);
    new.retain(|subject| {
        !answers.lines().any(|line| line.split_once(' ').is_some_and(|(_, known)| known == subject))
    });
    if let Some(allowed) =
        (!new.is_empty()).then(|| person.confirm(&question(&new, &dirs.display(&file)))).flatten()
    {
        answers.extend(
            new.iter().map(|subject| format!("{} {subject}\n", if allowed { "yes" } else { "no" })),
        );
        notes::write(&file, &answers)?;
    }
    let allowed: Vec<&str> = answers.lines().filter_map(|line| line.strip_prefix("yes ")).collect();
    let hosts = allowed
        .iter()
        .filter(|subject| **subject != SIGNING)
        .filter_map(|host| host.parse().ok())
        .collect();
    Ok((setting == SshAgent::Yes || !allowed.is_empty()).then_some(Forwarding { agent, hosts }))
}

/// The user's ssh settings, with each key named by its public half so that the agent is used.
pub(crate) fn settings_for_jar(text: &str) -> String {
    let adapt = |line: &str| {
        let (keyword, value) = keyword_and_value(line);
        match keyword.as_str() {
            keyword if DROPPED_KEYWORDS.contains(&keyword) => None,
            "identityfile" if value != "none" && !value.ends_with(".pub") => {
                Some(format!("IdentityFile \"{value}.pub\"\n"))
            }
            _ => Some(format!("{line}\n")),
        }
    };
    text.trim_start_matches('\u{feff}').lines().filter_map(adapt).collect()
}

/// The names in `~/.ssh` that hold no secret.
pub(crate) fn public_files(directory: &Path) -> Vec<OsString> {
    let names =
        fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let is_public =
        |name: &str| name.ends_with(".pub") || ["known_hosts", "allowed_signers"].contains(&name);
    names.filter(|name| name.to_str().is_some_and(is_public)).collect()
}

fn question(subjects: &BTreeSet<String>, file: &str) -> String {
    let purposes = subjects
        .iter()
        .map(|it| if it == SIGNING { "sign commits".to_owned() } else { format!("reach {it}") });
    format!(
        "Let the jar use your ssh-agent to {}?\nYour keys stay outside, but SSH cannot be limited \
         to one repository: the jar can do there whatever you can.\nThe answer is kept in {file}.",
        purposes.collect::<Vec<_>>().join(" and ")
    )
}

/// What this project would use SSH for.
fn uses(dirs: &Dirs, project: &Project) -> BTreeSet<String> {
    let Some(git) = project.git() else { return BTreeSet::new() };
    let own =
        Tree::open(&git.common).and_then(|tree| tree.read(Path::new("config"), MAX_SECRET_FILE));
    let own = String::from_utf8_lossy(&own.unwrap_or_default()).into_owned();
    let read = |path| fs::read_to_string(dirs.home.join(path)).unwrap_or_default();
    let ssh_settings = read(".ssh/config");
    let urls = git_settings(&own)
        .filter(|(key, _)| ["url", "pushurl"].iter().any(|it| key.eq_ignore_ascii_case(it)));
    let mut uses: BTreeSet<String> =
        urls.filter_map(|(_, url)| remote(url, &ssh_settings)).collect();
    if [own, read(".gitconfig"), read(".config/git/config")]
        .iter()
        .any(|text| has_git_setting(text, "format", &["ssh"]))
    {
        uses.insert(SIGNING.to_owned());
    }
    uses
}

/// The `HOST:PORT` that an SSH remote leads to, through the user's aliases.
fn remote(url: &str, ssh_settings: &str) -> Option<String> {
    let authority = match url.split_once("://") {
        Some(("ssh" | "git+ssh", rest)) => rest.split('/').next()?,
        Some(_) => return None,
        None => url.split_once(':').filter(|(host, _)| !host.contains('/'))?.0,
    };
    let address = authority.rsplit('@').next()?;
    let (alias, port) =
        address.split_once(':').map_or((address, None), |(host, port)| (host, Some(port)));
    let setting = |wanted: &str| {
        let mut applies = false;
        ssh_settings.lines().map(keyword_and_value).find_map(|(keyword, value)| {
            if keyword == "host" || keyword == "match" {
                applies = value.split_whitespace().any(|name| name == alias);
            }
            (applies && keyword == wanted).then_some(value)
        })
    };
    let host = format!(
        "{}:{}",
        setting("hostname").unwrap_or(alias),
        port.or(setting("port")).unwrap_or("22")
    );
    host.parse::<HostPattern>()
        .ok()
        .filter(|_| !host.contains('*'))
        .map(|pattern| pattern.to_string())
}

fn keyword_and_value(line: &str) -> (String, &str) {
    let (keyword, value) = line.trim().split_once([' ', '\t', '=']).unwrap_or_default();
    (keyword.to_ascii_lowercase(), value.trim_start_matches([' ', '\t', '=']).trim_matches('"'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remotes_are_followed_through_aliases() {
        let settings =
            "Host work\r\n  HostName git.example\r\n  Port = 2222\r\nHost other\n  Port 1\n";
        for (url, host) in [
            ("git@code.example:team/app.git", Some("code.example:22")),
            ("ssh://git@code.example:29418/app", Some("code.example:29418")),
            ("work:app.git", Some("git.example:2222")),
            ("git@*.example:app", None),
            ("https://code.example/app", None),
            ("../beside:it", None),
        ] {
            assert_eq!(remote(url, settings).as_deref(), host, "{url}");
        }
    }

    #[test]
    fn keys_are_named_by_their_public_halves() {
        let adapted = settings_for_jar("Host a\n identityfile ~/.ssh/work\n ControlPath /run/x\n");
        assert_eq!(adapted, "Host a\nIdentityFile \"~/.ssh/work.pub\"\n");
    }
}
