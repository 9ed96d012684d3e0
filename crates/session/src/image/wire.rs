//! What a supervisor and a warden in a container say to each other.

use std::ffi::OsString;
use std::io;
use std::net::SocketAddr;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use belljar_container::mirror::{Change, Mirror, Scope};
use belljar_event::{Body, Ecosystem, PackageScript, Process};
use belljar_jar::terminal::Size;
use belljar_sys::channel::Channel;
use rustix::process::Signal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::console::{GROUP_SIGNALS, PROCESS_SIGNALS};
use crate::downloads::caches::Era;
use crate::enclosure::{Blueprint, PortUse, Whom};
use crate::sync::Shared;

/// The first thing that a warden says. Both ends must be the same release.
pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What one stream of the tunnel carries.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Label {
    Orders,
    /// Two lines for [`Word`]s, since the answer to a packet may itself wait for an order.
    Words,
    Packets,
    Notices,
    Input,
    Output,
    Errors,
    Terminal,
    Connection {
        address: SocketAddr,
        process: Option<Process>,
    },
    /// To one of belljar's own sockets.
    Own {
        name: String,
        process: Option<Process>,
    },
    Dialled(u64),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Brief {
    pub(crate) blueprint: Blueprint,
    /// The host's directory of which the warden has a partial copy.
    pub(crate) state: PathBuf,
    pub(crate) eras: Vec<(Ecosystem, Era)>,
    pub(crate) own_sockets: Vec<String>,
    /// Variables that only happened to be set on the host, and so yield to the image's.
    pub(crate) inherited: Vec<OsString>,
    pub(crate) user_name: String,
    pub(crate) boot: Option<String>,
    /// The session's certificate authority.
    pub(crate) authority: Vec<u8>,
}

/// Each stands for the method of `Enclosure` with its name, and is answered with its result.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Order {
    /// A [`Brief`] follows.
    Build,
    /// Changes follow.
    Take,
    /// Changes come back.
    Give(Scope),
    Seal,
    Start,
    Finish,
    /// By its place in [`signals`], since systems number them differently.
    Signal(usize, Whom),
    Resize(Size),
    Release,
    CallBegan(String, Option<String>),
    CallEnded(String),
    Running(Process),
    Tell(Process, String),
    Dial(SocketAddr, u64),
    OpenPort(SocketAddr),
}

/// The same for `Outside`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Word {
    /// These two have no answer.
    Witnessed(Box<Body>),
    Failed(String),
    /// Answered once all before it is heard.
    Flush,
    Contained(bool),
    StandIn(PathBuf),
    /// Answered with the [`Era`] that the caches must bear.
    ManagerStarts(Ecosystem),
    SkipsScript(PackageScript, OsString),
    LeadsToHost(Process, u16, PortUse),
    RefusesSocket(Process, OsString),
    Resolve(Vec<u8>, Option<Process>),
    Datagram(SocketAddr, Option<Process>),
    Knocked(SocketAddr),
}

pub(crate) fn signals() -> Vec<Signal> {
    [&[Signal::KILL, Signal::STOP][..], &GROUP_SIGNALS, &PROCESS_SIGNALS].concat()
}

/// An error, in the words of the side that met it.
pub(crate) type Outcome<T> = Result<T, String>;

/// One end of a conversation, which threads take turns at.
pub(crate) struct Line(Shared<Channel>);

impl Line {
    /// Returns the far end too.
    pub(crate) fn new() -> io::Result<(Self, UnixStream)> {
        UnixStream::pair().map(|(near, far)| (Self(Shared::new(near.into())), far))
    }

    pub(crate) fn ask<T: DeserializeOwned>(&self, message: &impl Serialize) -> io::Result<T> {
        self.converse(|channel| say(channel, message).and_then(|()| hear(channel)))
    }

    pub(crate) fn converse<T>(&self, talk: impl FnOnce(&Channel) -> T) -> T {
        talk(&self.0.lock())
    }
}

/// As JSON, the one format that events are written for.
pub(crate) fn say(channel: &Channel, message: &impl Serialize) -> io::Result<()> {
    channel.send(&serde_json::to_string(message)?, &[])
}

pub(crate) fn hear<T: DeserializeOwned>(channel: &Channel) -> io::Result<T> {
    Ok(serde_json::from_str(&channel.receive::<String>()?.0)?)
}

/// Returns why any change could not be read here, or made there.
pub(crate) fn send_changes(
    channel: &Channel,
    mirror: &mut Mirror,
    scope: &Scope,
) -> io::Result<Vec<String>> {
    let problems = mirror.changes(scope, |change| channel.send(&Some(change), &[]))?;
    channel.send(&None::<Change>, &[])?;
    say(channel, &problems)?;
    hear(channel)
}

/// Returns the same.
pub(crate) fn take_changes(channel: &Channel, mirror: &mut Mirror) -> io::Result<Vec<String>> {
    let mut problems = Vec::new();
    while let (Some(change), _) = channel.receive::<Option<Change>>()? {
        let path = change.path().display().to_string();
        problems.extend(mirror.apply(change).err().map(|error| format!("{path}: {error}")));
    }
    problems.extend(hear::<Vec<String>>(channel)?);
    say(channel, &problems).map(|()| problems)
}
