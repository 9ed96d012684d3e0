//! Stands where Docker's daemon would, so that its clients say why there is none.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixListener;
use std::time::Duration;

pub(crate) const SOCKET: &str = "docker.sock";
const MESSAGE: &str = "belljar: Docker is root on the host, so the jar has none. Ask the user to \
    start the services outside. Ports that .env or a compose file names are then reachable on \
    localhost, and any other after `belljar allow PORT`.";
const PATIENCE: Duration = Duration::from_millis(20);

pub(crate) fn explain(listener: &UnixListener) {
    let answer = || -> io::Result<()> {
        let (mut client, _) = listener.accept()?;
        client.set_read_timeout(Some(PATIENCE))?;
        let mut request = [0; 16 * 1024];
        let length = client.read(&mut request)?;
        // Clients take a failed ping for a stopped daemon, and do not show its text.
        let is_ping = request[..length]
            .split(|byte| *byte == b' ')
            .nth(1)
            .is_some_and(|path| path.ends_with(b"/_ping"));
        let (status, body) = if is_ping { ("200 OK", "") } else { ("403 Forbidden", MESSAGE) };
        let head = format!(
            "Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close",
            body.len()
        );
        client.write_all(format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}").as_bytes())
    };
    // A client that has left needs no explanation.
    answer().ok();
}
