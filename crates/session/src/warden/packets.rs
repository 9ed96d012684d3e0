//! What the jar sends that is not a connection: DNS queries, other UDP, and knocks on closed ports.

use std::collections::VecDeque;
use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};

use belljar_event::Process;
use belljar_sys::{net, poll};
use rustix::net::RecvFlags;

use super::Warden;
use crate::sync::Shared;

const MAX_QUERY: usize = 1232;
const MAX_SENDERS: usize = 1024;
/// The longest IPv4 header, and the two ports.
const HEADERS: usize = 64;

pub(super) struct Packets {
    pub(super) resolver: UdpSocket,
    pub(super) datagrams: OwnedFd,
    pub(super) knocks: Option<OwnedFd>,
}

/// Who connected each UDP socket, by its port. Newest first.
#[derive(Default)]
pub(super) struct Senders(Shared<VecDeque<(u16, Process)>>);

impl Packets {
    /// Returns once the session has stopped and nothing is left to read.
    pub(super) fn serve(self, warden: &Warden) -> io::Result<()> {
        net::note_destinations(&self.resolver)?;
        self.resolver.set_nonblocking(true)?;
        let (mut query, stop) = ([0; MAX_QUERY], warden.stop.as_fd());
        let knocks = self.knocks.as_ref().map_or(stop, AsFd::as_fd);
        loop {
            let sources = [self.resolver.as_fd(), self.datagrams.as_fd(), knocks, stop];
            let [asked, sent, knocked, _] = poll::readable(sources, None)?;
            let knocks = self.knocks.as_ref().filter(|_| knocked);
            let Some(outside) = warden.outside().filter(|_| asked || sent || knocks.is_some())
            else {
                return Ok(());
            };
            if asked && let Ok((length, exchange)) = net::receive(&self.resolver, &mut query) {
                // Asked before the reply, while the sender still has its socket.
                let process = warden.udp_sender(exchange.peer.port());
                if let Some(reply) = outside.resolve(&query[..length], process) {
                    // A client that gets no reply asks again.
                    net::reply(&self.resolver, &reply, exchange).ok();
                }
            }
            if sent && let Some([source, destination]) = ends(&self.datagrams) {
                outside.datagram(destination, warden.udp_sender(source.port()));
            }
            // The packet is the kernel's refusal, which comes from where the jar knocked.
            if let Some([destination, _]) = knocks.and_then(ends) {
                outside.knocked(destination);
            }
        }
    }
}

impl Senders {
    pub(super) fn note(&self, source_port: u16, process: Process) {
        let mut senders = self.0.lock();
        senders.truncate(MAX_SENDERS - 1);
        senders.push_front((source_port, process));
    }
}

impl Warden {
    fn udp_sender(&self, source_port: u16) -> Option<Process> {
        let noted = self.senders.0.lock().iter().find(|(port, _)| *port == source_port).cloned();
        (noted.map(|(_, process)| process))
            .or_else(|| self.owner_of("udp", source_port))
            .or_else(|| self.processes.lock().latest().filter(|_| self.is_watched))
    }
}

/// The source and the destination of the next IPv4 packet on a raw socket.
fn ends(socket: &OwnedFd) -> Option<[SocketAddr; 2]> {
    let mut packet = [0; HEADERS];
    let (length, _) = rustix::net::recv(socket, &mut packet, RecvFlags::DONTWAIT).ok()?;
    let ports = packet[..length].get(usize::from(packet[0] & 0xf) * 4..)?;
    let end = |address: usize, port: usize| {
        let address: [u8; 4] = *packet[address..].first_chunk()?;
        Some(SocketAddr::from((address, u16::from_be_bytes(*ports.get(port..)?.first_chunk()?))))
    };
    Some([end(12, 0)?, end(16, 2)?])
}
