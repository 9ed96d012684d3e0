//! Whether the host monitor is running.

use belljar_event::command_line;

use super::{Check, Status};

pub(super) fn check() -> Check {
    let running = Vec::from_iter(belljar_monitor::monitors().iter().map(|it| command_line(it)));
    let (status, detail, fix) = if running.is_empty() {
        let fix = "It is optional: `sudo belljar monitor` records what runs outside the jar.";
        (Status::Note, "not running".to_owned(), Some(fix.to_owned()))
    } else {
        (Status::Ok, format!("running as `{}`", running.join("`, `")), None)
    };
    Check { area: "Host monitor", subject: "eBPF".to_owned(), status, detail, fix }
}
