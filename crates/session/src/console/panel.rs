//! The hotkey's screen, on which the user grants what was refused. It is read from the real
//! terminal, and the jar's output waits meanwhile, so the jar can neither press nor fake a key.

use std::fmt::Write;
use std::io;
use std::os::fd::BorrowedFd;

use belljar_guard::grant::Grant;
use belljar_jar::terminal::Size;
use belljar_policy::network::risk;
use rustix::termios::{self, QueueSelector};

use super::{read_keys, show};
use crate::control::Command;
use crate::egress::Pending;
use crate::supervisor::Supervisor;

pub const HOTKEY: &str = "Ctrl-]";
/// As a plain terminal, the kitty protocol and xterm's modifyOtherKeys send it.
const ENCODINGS: [&[u8]; 3] = [b"\x1d", b"\x1b[93;5u", b"\x1b[27;5;93~"];
const MAX_ROWS: usize = 9;
/// Plain keys, and the screen that keeps no history.
const ENTER: &[u8] = b"\x18\x1b[?1049h\x1b[>0u";
/// Plain text in ASCII on a clear screen, whatever modes the jar had set.
const CLEAR: &str = "\x1b[m\x1b(B\x0f\x1b[H\x1b[2J";

/// A key press arrives by itself; the same byte inside pasted text is passed on.
pub(super) fn is_hotkey(keys: &[u8]) -> bool {
    ENCODINGS.contains(&keys)
}

pub(super) fn run(
    supervisor: &Supervisor,
    jar: BorrowedFd,
    on_alternate_screen: bool,
) -> io::Result<()> {
    show(ENTER)?;
    termios::tcflush(rustix::stdio::stdin(), QueueSelector::IFlush)?;
    let mut outcome = String::new();
    loop {
        // The numbers keep their meaning until a key is pressed, whatever is refused meanwhile.
        let pending: Vec<Pending> =
            supervisor.egress.pending.lock().iter().take(MAX_ROWS).cloned().collect();
        let contained = supervisor.jar.is_contained();
        show(screen(&pending, contained, &outcome).replace('\n', "\r\n").as_bytes())?;
        let (command, done) = match next_key().as_deref() {
            Some([digit @ b'1'..=b'9']) => match pending.get(usize::from(digit - b'1')) {
                Some(it) => ((&it.grant).into(), format!("Allowed {}.", name(it))),
                None => continue,
            },
            Some(b"r") if contained => (Command::Release, "Containment is lifted.".to_owned()),
            Some(keys) if is_hotkey(keys) => {
                rustix::io::write(jar, ENCODINGS[0]).ok();
                break;
            }
            _ => break,
        };
        outcome = supervisor.obey(command).map_or_else(|error| error, |()| done);
    }
    show(if on_alternate_screen { b"\x1b[<u\x1b[H\x1b[2J" } else { b"\x1b[<u\x1b[?1049l" })?;
    redraw(supervisor)
}

/// Passes over escape sequences, with which a terminal answers the jar's earlier queries.
fn next_key() -> Option<Vec<u8>> {
    std::iter::from_fn(read_keys).find(|keys| keys.len() == 1 || is_hotkey(keys))
}

fn screen(pending: &[Pending], contained: bool, outcome: &str) -> String {
    let mut text = format!("{CLEAR}belljar\n\n");
    if contained {
        text += "The session is contained: something opened a decoy. `belljar show` says what.\n  r  lift containment\n\n";
    }
    text += if pending.is_empty() {
        "Nothing is waiting to be allowed.\n"
    } else {
        "Refused. Press a number to allow it for this session:\n"
    };
    for (index, it) in pending.iter().enumerate() {
        let program = it.process.as_ref().map_or("unknown", |process| &process.name).escape_debug();
        let times = if it.count == 1 { "once".to_owned() } else { format!("{} times", it.count) };
        let risk = match &it.grant {
            Grant::Request(rule) => rule.risk(),
            _ => risk(&it.host, it.port),
        };
        writeln!(text, "  {}  {}, {times}, by {program}\n     {risk}", index + 1, name(it)).ok();
    }
    format!("{text}\n{outcome}\nAny other key goes back. {HOTKEY} again sends it to the command.\n")
}

fn name(pending: &Pending) -> String {
    match &pending.grant {
        Grant::HostPort(port) => format!("port {port} of the host"),
        grant => grant.to_string(),
    }
}

/// A change of size is the one request to redraw that every full-screen program heeds.
fn redraw(supervisor: &Supervisor) -> io::Result<()> {
    supervisor.jar.resize(Size::of_user()?.narrower())?;
    std::thread::sleep(std::time::Duration::from_millis(50));
    super::copy_size(supervisor)
}
