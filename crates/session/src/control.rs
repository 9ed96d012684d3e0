//! The user's commands to a running session. The socket is in the session's own directory, which
//! no jar can see.

use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use belljar_event::{Body, UserAction, Witness};
use belljar_guard::grant::Grant;
use belljar_policy::config::SYSTEM_FILE;
use belljar_record::Session;
use belljar_sys::Tree;
use belljar_sys::channel::Channel;
use belljar_sys::files::if_exists;
use serde::{Deserialize, Serialize};

use crate::supervisor::Supervisor;

const SOCKET: &str = "control";
const DEADLINE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    AllowHost(String),
    AllowHostPort(u16),
    /// A grant that concerns packages, as it is typed.
    AllowPackages(String),
    Release,
    AllowRequest(String),
}

impl From<&Grant> for Command {
    fn from(grant: &Grant) -> Self {
        match grant {
            Grant::Host(pattern) => Self::AllowHost(pattern.to_string()),
            Grant::HostPort(port) => Self::AllowHostPort(*port),
            Grant::Request(rule) => Self::AllowRequest(rule.to_string()),
            other => Self::AllowPackages(other.to_string()),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    #[error("session {0} is not running in a jar")]
    NotRunning(String),
    #[error("{0}")]
    Refused(String),
    #[error("cannot reach the session: {0}\nIf it is suspended, continue it with `fg` first.")]
    Unreachable(#[from] io::Error),
}

/// Returns once the session has carried out and recorded the command.
pub fn send(session: &Session, command: &Command) -> Result<(), ControlError> {
    let stream = at_socket(session, UnixStream::connect).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => {
            ControlError::NotRunning(session.id().to_string())
        }
        _ => error.into(),
    })?;
    stream.set_read_timeout(Some(DEADLINE * 3))?;
    let channel = Channel::from(stream);
    channel.send(command, &[])?;
    channel.receive::<Result<(), String>>()?.0.map_err(ControlError::Refused)
}

pub(crate) fn listen(session: &Session) -> io::Result<UnixListener> {
    at_socket(session, UnixListener::bind)
}

pub(crate) fn remove_socket(session: &Session) -> io::Result<()> {
    if_exists(std::fs::remove_file(session.dir().join(SOCKET))).map(drop)
}

pub(crate) fn serve(supervisor: &Supervisor, listener: &UnixListener) {
    let answer = || -> io::Result<()> {
        let (stream, _) = listener.accept()?;
        stream.set_read_timeout(Some(DEADLINE))?;
        let channel = Channel::from(stream);
        channel.send(&supervisor.obey(channel.receive()?.0), &[])
    };
    // The client sees the closed connection, and says so.
    answer().ok();
}

impl Supervisor {
    /// The one path for the command line and the hotkey alike.
    pub(crate) fn obey(&self, command: Command) -> Result<(), String> {
        let action = match command {
            Command::AllowHost(text) => self.grant(Grant::Host(parsed(&text)?))?,
            Command::AllowHostPort(port) => self.grant(Grant::HostPort(port))?,
            Command::AllowRequest(text) => self.grant(Grant::Request(parsed(&text)?))?,
            Command::AllowPackages(text) => self.grant(parsed(&text)?)?,
            Command::Release if self.jar.release() => UserAction::Release,
            Command::Release => return Err("the session is not contained".to_owned()),
        };
        self.egress.forget_granted();
        self.open_ports();
        self.recorder.record(Witness::User, Body::UserAction(action));
        self.recorder.flush().map_err(|error| error.to_string())
    }

    fn grant(&self, grant: Grant) -> Result<UserAction, String> {
        let mut policy = self.egress.policy.lock();
        if grant.is_forbidden(&policy) || self.is_in_closed_list(&grant) {
            return Err(format!("{grant} is denied by your configuration or by {SYSTEM_FILE}"));
        }
        let text = grant.to_string();
        Ok(match grant {
            Grant::Host(pattern) => {
                policy.allow.push(pattern);
                UserAction::AllowHost { host: text }
            }
            Grant::HostPort(port) => {
                belljar_sys::ui_port::check(port).map_err(|error| error.to_string())?;
                policy.host_ports.insert(port);
                UserAction::AllowHostPort { port }
            }
            Grant::Request(rule) => {
                policy.requests.push(rule);
                UserAction::AllowRequest { rule: text }
            }
            Grant::Young(packages) => {
                self.downloads.settings.lock().allow_young.push(packages);
                UserAction::AllowYoung { packages: text }
            }
            Grant::Private(scope) => {
                policy.registries.push(scope.registry.clone());
                self.downloads.settings.lock().private.push(scope);
                UserAction::TrustRegistry { scope: text }
            }
            Grant::Secret(_) => return Err("a secret is brokered only from the start".to_owned()),
        })
    }

    /// Once the system's file has one of the lists of packages, nothing may be added to it.
    fn is_in_closed_list(&self, grant: &Grant) -> bool {
        let key = match grant {
            Grant::Young(_) => "allow_young",
            Grant::Private(_) => "private",
            _ => return false,
        };
        self.config.downloads.closed_lists.contains(&key) && !grant.is_in(&self.config)
    }
}

fn parsed<T: FromStr<Err: ToString>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: T::Err| error.to_string())
}

/// A socket's path may have only about 100 bytes, so it is named through its open directory.
fn at_socket<T>(session: &Session, open: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let directory = Tree::open(&session.dir())?;
    belljar_sys::os::by_path(directory, SOCKET.as_ref(), |path| open(path.to_owned()))
}
