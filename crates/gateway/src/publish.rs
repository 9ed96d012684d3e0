//! Lets the host reach a server in the jar. The server's replies leave the jar, and so are gated.

use std::io;
use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::rc::Rc;

use tokio::net::TcpStream;
use tokio::task::spawn_blocking;

use crate::context::{Context, Source};
use crate::dial::LOOPBACK;
use crate::inspect::Inspector;
use crate::relay::{Relay, Tally};
use crate::stream;

pub async fn serve(context: Rc<Context>, listener: Source, port: u16) {
    while let Some(visitor) = context.next(&listener, accept).await {
        let admitted = context.admit(visitor, |context, visitor| carry(context, visitor, port));
        admitted.unwrap_or_else(|visitor| stream::abort(&visitor));
    }
}

fn accept(listener: &OwnedFd) -> io::Result<TcpStream> {
    TcpStream::from_std(stream::accept(listener)?.0.into())
}

async fn carry(context: Rc<Context>, visitor: TcpStream, port: u16) {
    for address in LOOPBACK {
        let Ok(server) = connect(&context, address, port).await else { continue };
        let (context, gate, tally) = (&*context, context.gate(), &Tally::default());
        let relay = Relay { context, gate, inside: &server, outside: &visitor, tally };
        if relay.run(Vec::new(), &mut Inspector::opaque()).await.is_err() {
            stream::abort(&server);
        }
        return;
    }
    stream::abort(&visitor);
}

async fn connect(context: &Context, address: IpAddr, port: u16) -> io::Result<TcpStream> {
    let supervisor = context.supervisor.clone();
    let stream = spawn_blocking(move || supervisor.dial_jar((address, port).into())).await??;
    stream.set_nonblocking(true)?;
    stream.set_nodelay(true)?;
    TcpStream::from_std(stream)
}
