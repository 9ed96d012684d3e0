//! Records UDP other than DNS. None of it has a route out of the jar.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::rc::Rc;

use belljar_event::{Body, Datagram, Gap};

use crate::context::{Context, Source};

/// Each pair of destination and process is recorded once, up to this many.
const MAX_RECORDED: usize = 4096;
/// The longest IPv4 header, and the two ports.
const HEADERS: usize = 64;

pub async fn serve(context: Rc<Context>, socket: Source) {
    let mut packet = [0; HEADERS];
    let mut recorded = HashSet::new();
    while let Some(length) =
        context.next(&socket, |socket| Ok(rustix::io::read(socket, &mut packet)?)).await
    {
        let Some((source_port, destination)) = ends(&packet[..length]) else { continue };
        let process = context.supervisor.udp_sender(source_port);
        if !recorded.insert((destination, process.as_ref().map(|run| run.id))) {
            continue;
        }
        if recorded.len() > MAX_RECORDED {
            let reason = format!("UDP went to over {MAX_RECORDED} places; the rest are not listed");
            return context.supervisor.record(Body::Gap(Gap { reason, lost: None }));
        }
        let host = context.names.borrow().host(destination.ip()).to_string();
        let port = destination.port();
        context.supervisor.record(Body::Datagram(Datagram { host, port, process }));
    }
}

/// The source port and the destination of an IPv4 UDP packet.
fn ends(packet: &[u8]) -> Option<(u16, SocketAddr)> {
    let address: [u8; 4] = *packet.get(16..)?.first_chunk()?;
    let udp = packet.get(usize::from(packet[0] & 0xf) * 4..)?;
    let port = |at| Some(u16::from_be_bytes(*udp.get(at..)?.first_chunk()?));
    Some((port(0)?, (address, port(2)?).into()))
}
