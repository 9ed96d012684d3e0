//! The relay on standard input and output. Each direction has a thread that reads, decides and
//! writes, so a message is handed to no other on its way.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use belljar_event::SessionEnd;
use belljar_sys::Dirs;
use belljar_sys::poll::readable;
use belljar_sys::signals::Signals;
use belljar_sys::sync::Shared;
use rustix::process::{Pid, Signal, kill_process};

use crate::conversation::{Conversation, Passage};
use crate::lines::Lines;
use crate::message::{self, INTERNAL_ERROR};
use crate::outline::Outline;
use crate::relay::Relay;
use crate::server::Server;
use crate::{Error, Result, launch, warn};

const FORWARDED: [Signal; 6] =
    [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT, Signal::USR1, Signal::USR2];
/// How long the end of a server's output and its exit may be apart, and how long a client that
/// has asked nothing yet is given to ask, so that it can be told what went wrong.
const GRACE: Duration = Duration::from_secs(2);
/// How long requests that were on their way to a dead server are still answered.
const UNDER_WAY: Duration = Duration::from_millis(100);

struct Wires {
    conversation: Conversation,
    output: Shared<File>,
    /// `None` once the client has left. Closing it is how a client asks the server to end.
    to_server: Shared<Option<ChildStdin>>,
    /// Why the server will answer no more.
    gone: OnceLock<String>,
    client_has_spoken: AtomicBool,
    client_has_left: AtomicBool,
}

/// Runs until the server ends, and gives its status as a shell would. With `jar`, which holds
/// flags for `belljar run`, the server runs in a jar. Call it before any thread is started.
pub fn serve(dirs: &Dirs, cwd: &Path, command: &[OsString], jar: Option<&[String]>) -> Result<u8> {
    let signals = Signals::catch(&FORWARDED).map_err(Error::during("catch signals"))?;
    let command = launch::words(command);
    let relay = Arc::new(Relay::new(dirs, cwd, Server::of_command(&command, cwd))?);
    let child = relay.vet(dirs, cwd, &command).and_then(|()| match jar {
        // The jar that this runs in holds the server too.
        Some(flags) if !belljar_guard::in_jar() => launch::jarred(&relay, dirs, &command, flags),
        _ => launch::plain(&command),
    });
    let ended = child.and_then(|child| {
        attend(&relay, child, &signals).map_err(Error::during("attend to the server"))
    });
    let (status, reason) = match &ended {
        Ok((status, reason)) => (*status, reason.clone()),
        Err(error) => (error.status(), Some(error.to_string())),
    };
    relay.scribe.close(SessionEnd { exit_code: Some(status.into()), reason });
    ended.map(|_| status)
}

/// Answers the client's first request with the reason why there is no server. Clients show that,
/// while they hide what is written to standard error.
pub fn decline(why: &str) -> io::Result<()> {
    let (input, why) = (own(io::stdin().as_fd())?, format!("belljar: {why}"));
    let answering = watched("client", move || {
        let mut lines = Lines::new(input);
        let id = lines.next().and_then(|(bytes, _)| Outline::of(bytes).id().map(str::to_owned));
        id.map(|id| writeln!(io::stdout(), "{}", message::error(&id, INTERNAL_ERROR, &why)));
    })?;
    readable([answering.as_fd()], Some(GRACE)).map(drop)
}

/// Gives the server's status, and what went wrong if it ended unasked.
fn attend(
    relay: &Arc<Relay>,
    mut child: Child,
    signals: &Signals,
) -> io::Result<(u8, Option<String>)> {
    let pid = Pid::from_child(&child);
    let exit = belljar_sys::child::exit_of(child.id())?;
    let (to_server, from_server) =
        child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let wires = Arc::new(Wires {
        conversation: Conversation::new(relay.clone()),
        output: Shared::new(own(io::stdout().as_fd())?),
        to_server: Shared::new(Some(to_server)),
        gone: OnceLock::new(),
        client_has_spoken: AtomicBool::new(false),
        client_has_left: AtomicBool::new(false),
    });
    let (input, (asking, answering)) = (own(io::stdin().as_fd())?, (wires.clone(), wires.clone()));
    let client = watched("client", move || asking.carry_requests(input))?;
    let server = watched("server", move || answering.carry_answers(from_server))?;

    let (mut was_signalled, mut is_mute) = (false, false);
    let mut escalation = [Signal::TERM, Signal::KILL].into_iter();
    loop {
        let (sources, limit) = match is_mute {
            false => ([exit.as_fd(), signals.as_fd(), server.as_fd()], None),
            true => ([exit.as_fd(), signals.as_fd(), exit.as_fd()], Some(GRACE)),
        };
        match readable(sources, limit)? {
            [true, ..] => break,
            [_, true, _] => {
                was_signalled = true;
                signals.pending().map(|signal| kill_process(pid, signal)).transpose()?;
            }
            [.., true] => is_mute = true,
            // A server that was told to stop may take its time.
            _ if was_signalled || wires.client_has_left.load(SeqCst) => {}
            _ => drop(escalation.next().map(|signal| kill_process(pid, signal)).transpose()?),
        }
    }
    let status = child.wait()?;
    // A process that it left behind may keep its output open, and a slow client may still be reading.
    while readable([server.as_fd(), signals.as_fd()], Some(GRACE))? == [false; 2]
        && wires.output.is_locked()
    {}

    let how = match (status.signal(), escalation.len()) {
        (_, 0 | 1) => "closed its output".to_owned(),
        (Some(signal), _) => format!("was ended by signal {signal}"),
        (None, _) => format!("exited with status {}", status.code().unwrap_or_default()),
    };
    let why = wires.gone.get_or_init(|| format!("the MCP server {} {how}", relay.server.name));
    let unanswered = wires.conversation.abandon(why);
    let was_asked = was_signalled || wires.client_has_left.load(SeqCst) && status.success();
    let is_failure = !was_asked || !was_signalled && !unanswered.is_empty();
    if is_failure {
        warn(why);
    }
    // On a thread, lest a client that no longer reads keep the relay from ending.
    let telling = wires.clone();
    let told = watched("farewell", move || drop(telling.answer(&unanswered)))?;
    readable([told.as_fd()], Some(GRACE))?;
    if is_failure {
        let limit = if wires.client_has_spoken.load(SeqCst) { UNDER_WAY } else { GRACE };
        readable([client.as_fd(), signals.as_fd()], Some(limit))?;
    }
    let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1);
    Ok((code as u8, is_failure.then(|| why.clone())))
}

impl Wires {
    fn carry_requests(&self, input: File) {
        let mut lines = Lines::new(input);
        while let Some((bytes, parsed)) = lines.next() {
            let answers = match parsed.map(|it| self.conversation.client_sent(it, bytes)) {
                Ok(Passage::Forward) => match (self.send(bytes), self.gone.get()) {
                    (Ok(()), None) => Vec::new(),
                    (_, Some(why)) => self.conversation.abandon(why),
                    (Err(_), None) => self.unheard(bytes),
                },
                Ok(Passage::Answer(answers)) => answers,
                Err(broken) => {
                    if broken.1.is_reply && !broken.1.has_method {
                        Conversation::for_server(&broken.0, &broken.1)
                            .map(|it| self.send(it.as_bytes()));
                    }
                    vec![Conversation::client_fault(&broken.0, &broken.1)]
                }
            };
            let is_answered = self.answer(&answers).is_ok();
            self.client_has_spoken.store(true, SeqCst);
            if !is_answered {
                break;
            }
        }
        self.client_has_left.store(true, SeqCst);
        self.to_server.lock().take();
    }

    fn send(&self, line: &[u8]) -> io::Result<()> {
        self.to_server.lock().as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(line)
    }

    /// The server has closed its input. If it is ending, its status is the better explanation.
    fn unheard(&self, request: &[u8]) -> Vec<String> {
        for _ in 0..100 {
            if let Some(why) = self.gone.get() {
                return self.conversation.abandon(why);
            }
            thread::sleep(GRACE / 100);
        }
        self.conversation.abandon_one(&Outline::of(request), "the MCP server has closed its input")
    }

    fn carry_answers(self: &Arc<Self>, server: ChildStdout) {
        let mut lines = Lines::new(server);
        while let Some((bytes, parsed)) = lines.next() {
            let written = match parsed.map(|it| self.conversation.server_sent(it, bytes)) {
                Ok(Passage::Forward) if bytes.ends_with(b"\n") => self.write(bytes),
                Ok(Passage::Forward) => self.write(&[bytes, b"\n"].concat()),
                Ok(Passage::Answer(instead)) => self.answer(&instead),
                Err(broken) if broken.1.is_message() || bytes.is_empty() => {
                    let error = Conversation::for_server(&broken.0, &broken.1);
                    if let Some(error) = error.filter(|_| broken.1.has_method) {
                        // On a thread, since the server may read no more until this one has.
                        let wires = self.clone();
                        drop(watched("error", move || drop(wires.send(error.as_bytes()))));
                    }
                    self.answer(&self.conversation.server_fault(&broken.0, &broken.1))
                }
                // Many servers log to the wrong stream.
                Err(_) => io::stderr().write_all(bytes).or(Ok(())),
            };
            if written.is_err() {
                return;
            }
        }
    }

    fn answer(&self, messages: &[String]) -> io::Result<()> {
        messages.iter().try_for_each(|message| self.write(format!("{message}\n").as_bytes()))
    }

    fn write(&self, line: &[u8]) -> io::Result<()> {
        self.output.lock().write_all(line)
    }
}

/// The standard library's own handles buffer and lock.
fn own(stream: BorrowedFd) -> io::Result<File> {
    stream.try_clone_to_owned().map(File::from)
}

/// Starts a thread, and gives a descriptor that can be read once it has ended, however it did.
fn watched(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<PipeReader> {
    let (ended, alive) = io::pipe()?;
    // Judging a deeply nested command takes the stack that the main thread has.
    thread::Builder::new().name(name.to_owned()).stack_size(8 << 20).spawn(move || {
        let _alive = alive;
        work();
    })?;
    Ok(ended)
}
