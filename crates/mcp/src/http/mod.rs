//! The relay for Streamable HTTP: a server on loopback, before one upstream URL.

mod access;
mod events;
mod exchange;
mod upstream;

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use belljar_event::SessionEnd;
use belljar_sys::Dirs;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::signal::unix::{SignalKind, signal};

use self::access::Access;
use self::upstream::Upstream;
use crate::relay::Relay;
use crate::{Error, Result};

struct Site {
    relay: Arc<Relay>,
    access: Access,
    upstream: Upstream,
}

/// Serves until a signal ends it, and gives the status that a shell would. `ready` gets the URL
/// for the client, which holds the token. Port 0 is any that is free.
pub fn serve(
    dirs: &Dirs,
    cwd: &Path,
    (upstream, port): (&str, u16),
    ready: impl FnOnce(&str) -> io::Result<()>,
) -> Result<u8> {
    let upstream = Upstream::new(upstream)?;
    let relay = Arc::new(Relay::new(dirs, cwd, upstream.server())?);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .map_err(Error::during(&format!("listen on port {port}")))?;
    let port = listener.local_addr().map_err(Error::during("tell the port"))?.port();
    let access = Access::new(dirs, &relay.server, port)?;
    let site = Arc::new(Site { relay: relay.clone(), access, upstream });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let ended = runtime.and_then(|runtime| {
        let ended = runtime.block_on(accept(listener, site, ready));
        runtime.shutdown_background();
        ended
    });
    let status = ended.map_err(Error::during("serve"))?;
    relay.scribe.close(SessionEnd { exit_code: Some(status.into()), reason: None });
    Ok(status)
}

async fn accept(
    listener: TcpListener,
    site: Arc<Site>,
    ready: impl FnOnce(&str) -> io::Result<()>,
) -> io::Result<u8> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let kinds = [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()];
    let (mut terminate, mut interrupt, mut hangup) =
        (signal(kinds[0])?, signal(kinds[1])?, signal(kinds[2])?);
    ready(&site.access.url())?;
    let ending = loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = terminate.recv() => break kinds[0],
            _ = interrupt.recv() => break kinds[1],
            _ = hangup.recv() => break kinds[2],
        };
        let Ok(stream) = accepted.and_then(|(it, _)| it.set_nodelay(true).map(|()| it)) else {
            // Descriptors have run out, until some connection ends.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let site = site.clone();
        let service = service_fn(move |request| {
            let site = site.clone();
            async move { Ok::<_, Infallible>(exchange::answer(&site, request).await) }
        });
        let mut server = http1::Builder::new();
        tokio::spawn(
            server.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service),
        );
    };
    Ok(128 + ending.as_raw_value() as u8)
}
