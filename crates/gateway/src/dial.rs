//! Looks hosts up and connects to them, from the host's network.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use belljar_event::Refusal;
use belljar_policy::network::{Host, Name, Reach};
use rustix::net::sockopt;
use tokio::net::TcpStream;
use tokio::sync::SetOnce;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};

use crate::context::Gate;
use crate::stop::Stop;

pub const LOOPBACK: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// How long an address is tried alone before the next joins in (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);
const KEEP_ANSWER: Duration = Duration::from_secs(10);
const KEEP_FAILURE: Duration = Duration::from_secs(1);
const MAX_KEPT: usize = 1024;
/// The client's own keep-alive probes end at the gateway, so it sends its own.
const PROBE_AFTER: Duration = Duration::from_secs(45);

/// Recent lookups and those under way, which connections to the same name share.
#[derive(Default)]
pub struct Lookups(RefCell<HashMap<Name, Arc<SetOnce<Lookup>>>>);

struct Lookup {
    addresses: Result<Vec<IpAddr>, String>,
    expires: Instant,
}

impl Lookups {
    pub async fn addresses(&self, host: &Host) -> Result<Vec<IpAddr>, Stop> {
        match host {
            Host::Address(address) => Ok(vec![*address]),
            Host::Name(name) => {
                self.start(name).wait().await.addresses.clone().map_err(Stop::Failed)
            }
        }
    }

    fn start(&self, name: &Name) -> Arc<SetOnce<Lookup>> {
        let mut lookups = self.0.borrow_mut();
        if let Some(lookup) = lookups.get(name)
            && lookup.get().is_none_or(|done| done.expires > Instant::now())
        {
            return lookup.clone();
        }
        if lookups.len() == MAX_KEPT {
            lookups.clear();
        }
        let lookup = Arc::new(SetOnce::new());
        lookups.insert(name.clone(), lookup.clone());
        let (name, result) = (name.clone(), lookup.clone());
        spawn_blocking(move || {
            let addresses = belljar_sys::net::resolve(name.as_str()).map_err(|e| e.to_string());
            let expires =
                Instant::now() + if addresses.is_ok() { KEEP_ANSWER } else { KEEP_FAILURE };
            result.set(Lookup { addresses, expires })
        });
        lookup
    }
}

/// The addresses that a grant opens. It is a refusal if there were only others.
pub fn within(reach: Reach, addresses: &[IpAddr]) -> Result<Vec<IpAddr>, Refusal> {
    let open: Vec<_> = addresses.iter().copied().filter(|ip| reach.check(*ip).is_ok()).collect();
    match addresses.first() {
        Some(first) if open.is_empty() => reach.check(*first).map(|()| open),
        _ => Ok(open),
    }
}

/// Connects to whichever address answers first.
pub async fn connect(gate: Gate<'_>, addresses: &[IpAddr], port: u16) -> Result<TcpStream, Stop> {
    let failed = |error: io::Error| Stop::Failed(error.to_string());
    if let [only] = addresses {
        gate.check()?;
        return attempt((*only, port).into()).await.map_err(failed);
    }
    let mut waiting = alternate_families(addresses).into_iter();
    let mut attempts = JoinSet::new();
    let mut failure = None;
    loop {
        if let Some(address) = waiting.next() {
            gate.check()?;
            attempts.spawn_local(attempt((address, port).into()));
        }
        let finished = tokio::select! {
            biased;
            finished = attempts.join_next() => finished,
            () = async { sleep(HEAD_START).await }, if waiting.len() > 0 => continue,
        };
        match finished.map(|joined| joined?) {
            Some(Ok(stream)) => return Ok(stream),
            // That a whole family has no route says the least about the host.
            Some(Err(error)) if failure.is_some() && has_no_route(&error) => {}
            Some(Err(error)) => failure = Some(error),
            None => return Err(failure.map_or(Stop::Failed("it has no address".into()), failed)),
        }
    }
}

async fn attempt(address: SocketAddr) -> io::Result<TcpStream> {
    let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await??;
    stream.set_nodelay(true)?;
    sockopt::set_tcp_keepidle(&stream, PROBE_AFTER)?;
    sockopt::set_socket_keepalive(&stream, true)?;
    Ok(stream)
}

fn has_no_route(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NetworkUnreachable | io::ErrorKind::AddrNotAvailable)
}

/// Keeps the resolver's order within each family, and its choice of the first.
fn alternate_families(addresses: &[IpAddr]) -> Vec<IpAddr> {
    let (first, second): (Vec<IpAddr>, Vec<IpAddr>) =
        addresses.iter().partition(|address| address.is_ipv4() == addresses[0].is_ipv4());
    let turns = (0..addresses.len()).flat_map(|turn| [first.get(turn), second.get(turn)]);
    turns.flatten().copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addresses(text: &str) -> Vec<IpAddr> {
        text.split(' ').map(|address| address.parse().unwrap()).collect()
    }

    #[test]
    fn each_resolved_address_is_checked() {
        let mixed = addresses("127.0.0.1 203.0.113.1 10.0.0.1");
        assert_eq!(within(Reach::Public, &mixed), Ok(addresses("203.0.113.1")));
        let refusal = Refusal::ForbiddenAddress("10.0.0.1".to_owned());
        assert_eq!(within(Reach::Public, &addresses("10.0.0.1 ::1")), Err(refusal));
    }

    #[test]
    fn the_second_attempt_is_in_the_other_family() {
        let resolved = addresses("2001:db8::1 2001:db8::2 2001:db8::3 203.0.113.1");
        let tried = addresses("2001:db8::1 203.0.113.1 2001:db8::2 2001:db8::3");
        assert_eq!(alternate_families(&resolved), tried);
    }
}
