//! The monitor's end of a writer. The writer is its user's, who can stop it or speak through it,
//! so the monitor never waits for it and takes nothing from it but a few lines to print.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use belljar_sys::channel::Channel;
use belljar_sys::child::without_terminal;
use rustix::event::{PollFd, PollFlags};

use crate::sighting::{Batch, Origin, Owner};

const MOST_BACKLOG: usize = 16 << 20;
const MOST_WORDS: usize = 64 << 10;

pub(crate) struct Courier {
    pub uid: u32,
    child: Child,
    socket: UnixStream,
    backlog: VecDeque<u8>,
    /// The unfinished line, and how much has been said in all.
    words: (Vec<u8>, usize),
    is_closing: bool,
    has_hung_up: bool,
}

impl Courier {
    pub fn start(owner: Owner, places: &[(String, String)], origin: &Origin) -> io::Result<Self> {
        let (socket, far) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        let far = OwnedFd::from(far);
        let mut command = Command::new("/proc/self/exe");
        // It gives up root by itself. Done before its exec, the user could stop it, and `spawn` too.
        let ids = [owner.uid, owner.gid].map(|id| id.to_string());
        command.arg0("belljar").args(["monitor", "--writer"]).args(ids).current_dir("/");
        command.env_clear().envs(places.iter().cloned());
        command.stdin(far.try_clone()?).stdout(far.try_clone()?).stderr(far);
        Ok(Self {
            uid: owner.uid,
            child: without_terminal(&mut command).spawn()?,
            socket,
            backlog: Channel::frame(origin)?.into(),
            words: Default::default(),
            is_closing: false,
            has_hung_up: false,
        })
    }

    /// False if the writer is too far behind to take it.
    pub fn send(&mut self, batch: &Batch) -> io::Result<bool> {
        let has_room = self.is_closing || self.backlog.len() < MOST_BACKLOG;
        if has_room {
            self.backlog.extend(Channel::frame(batch)?);
        }
        Ok(has_room)
    }

    /// The writer will finish its record and exit once it has all that was sent.
    pub fn close(&mut self) {
        self.is_closing = true;
    }

    /// Moves what can be moved in both directions.
    pub fn tend(&mut self, say: &dyn Fn(&str)) {
        while !self.backlog.is_empty() {
            match self.socket.write(self.backlog.as_slices().0) {
                Ok(sent) => drop(self.backlog.drain(..sent)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(_) => self.backlog.clear(),
            }
        }
        if self.is_closing && self.backlog.is_empty() {
            // It may have gone already.
            self.socket.shutdown(Shutdown::Write).ok();
        }
        let mut bytes = [0; 4096];
        match self.socket.read(&mut bytes) {
            Ok(length @ 1..) => self.relay(&bytes[..length], say),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            _ => self.has_hung_up = true,
        }
    }

    fn relay(&mut self, bytes: &[u8], say: &dyn Fn(&str)) {
        let (line, said) = &mut self.words;
        *said = said.saturating_add(bytes.len());
        for &byte in bytes.iter().filter(|_| *said <= MOST_WORDS) {
            if byte == b'\n' {
                let text = String::from_utf8_lossy(line);
                say(&format!("user {}: {}", self.uid, text.trim_start_matches("belljar: ")));
                line.clear();
            } else {
                line.push(byte);
            }
        }
    }

    pub fn has_hung_up(&self) -> bool {
        self.has_hung_up
    }

    pub fn has_exited(&mut self) -> bool {
        self.has_hung_up && !matches!(self.child.try_wait(), Ok(None))
    }

    pub fn interest(&self) -> Option<PollFd<'_>> {
        let out = if self.backlog.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
        (!self.has_hung_up).then(|| PollFd::new(&self.socket, PollFlags::IN | out))
    }
}
