//! Records UDP other than DNS. None of it has a route out of the jar.

use std::net::SocketAddr;

use belljar_event::{Body, Datagram, Gap, Process};

use crate::context::Context;

/// Each pair of destination and process is recorded once, up to this many.
const MAX_RECORDED: usize = 4096;

pub fn note(context: &Context, destination: SocketAddr, process: Option<Process>) {
    let mut recorded = context.datagrams.borrow_mut();
    if recorded.len() > MAX_RECORDED
        || !recorded.insert((destination, process.as_ref().map(|run| run.id)))
    {
        return;
    }
    context.supervisor.record(if recorded.len() > MAX_RECORDED {
        let reason = format!("UDP went to over {MAX_RECORDED} places; the rest are not listed");
        Body::Gap(Gap { reason, lost: None })
    } else {
        let host = context.names.borrow().host(destination.ip()).to_string();
        Body::Datagram(Datagram { host, port: destination.port(), process })
    });
}
