//! Ends a client's TLS and HTTP at the gateway, so that the pipeline sees each request.

mod http1;
mod http2;
mod sockets;
mod tls;
mod upstream;
mod verifier;

use std::cell::{Cell, OnceCell, RefCell};
use std::future::pending;
use std::rc::{Rc, Weak};
use std::time::Duration;

use belljar_event::Refusal;
use belljar_policy::network::Host;
use http1::Switched;
use sockets::Inside;
pub use sockets::hand_over;
pub use tls::Tls;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, Interest};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::LazyConfigAcceptor;
pub use upstream::{Origin, Upstream};

use crate::connection::{Connection, LINGER};
use crate::context::Gate;
use crate::inspect::HTTP2_PREFACE;
use crate::protocol::Protocol;
use crate::stop::Stop;
use crate::{Permit, stream};

/// The most that hyper holds of one direction of an HTTP/1 connection or an HTTP/2 stream.
const BUFFER: usize = 256 * 1024;
/// Far above the limit on a head, so that the pipeline is the one to refuse it and say why.
const MAX_HEADER_LIST: u32 = 256 * 1024;
/// How often, once the jar has ended, a line looks whether its last bytes have been sent.
const LAST_REQUESTS: Duration = Duration::from_millis(100);

pub trait Stream: AsyncRead + AsyncWrite + Unpin + 'static {}
impl<T: AsyncRead + AsyncWrite + Unpin + 'static> Stream for T {}

/// A terminated connection: what its requests share.
pub struct Line {
    pub connection: Rc<Connection>,
    /// `None` if the session was already contained, so that nothing is ever forwarded.
    pub permit: Option<Permit>,
    /// Where the client believes that it is connected. Known once the handshake is over.
    origin: OnceCell<Origin>,
    pub upstream: Upstream,
    /// Why the client's bytes were refused, until the client has been told.
    pub untold: Cell<Option<Refusal>>,
    /// The server's side of a WebSocket, until the client's is ready.
    switched: Cell<Option<Switched>>,
    /// Read from the client since anything was last sent.
    unsent: Cell<u64>,
    cut: tokio::sync::SetOnce<()>,
    tasks: Tasks,
}

/// Runs a line's background work, which ends when the line is no longer served.
#[derive(Clone)]
struct Tasks(Weak<RefCell<JoinSet<()>>>);

/// `opening` is what was already read from the client, and is TLS or HTTP.
pub async fn serve(
    connection: &Rc<Connection>,
    permit: Option<Permit>,
    opening: Vec<u8>,
) -> Result<(), Stop> {
    let tasks = Rc::new(RefCell::new(JoinSet::new()));
    let line = Rc::new(Line {
        connection: connection.clone(),
        permit,
        origin: OnceCell::new(),
        upstream: Upstream::default(),
        untold: Cell::new(None),
        switched: Cell::new(None),
        unsent: Cell::new(opening.len() as u64),
        cut: Default::default(),
        tasks: Tasks(Rc::downgrade(&tasks)),
    });
    // Nothing in the clear may follow, whatever happens.
    connection.tally.mid_reply.set(true);
    let _open = Open(&line);
    let contained = async {
        match line.gate() {
            Some(gate) => gate.closed().await,
            None => pending().await,
        }
    };
    let ended = async {
        connection.context.finishing().await;
        // The sinkhole reads to the end of what was written, and so needs no time limit here.
        while permit.is_none() || line.unsent.get() + stream::unread(&connection.client) > 0 {
            tokio::time::sleep(LAST_REQUESTS).await;
        }
    };
    tokio::select! {
        biased;
        _ = line.cut.wait() => Err(Refusal::Contained.into()),
        () = contained => {
            line.cut.set(()).unwrap_or_default();
            Err(Refusal::Contained.into())
        }
        served = speak(&line, opening) => match line.is_cut() {
            true => Err(Refusal::Contained.into()),
            false => served,
        },
        _ = connection.client.ready(Interest::ERROR), if permit.is_some() => Ok(()),
        () = ended => Ok(()),
    }
}

/// Lets go of the sockets that refer back to their line.
struct Open<'a>(&'a Line);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.0.switched.take();
        self.0.upstream.close();
    }
}

async fn speak(line: &Rc<Line>, opening: Vec<u8>) -> Result<(), Stop> {
    let Connection { client, destination, .. } = &*line.connection;
    let secure = Protocol::of(&opening) == Some(Protocol::Tls);
    let in_the_clear = opening.starts_with(HTTP2_PREFACE);
    let inside = Inside { line: line.clone(), opening: opening.into() };
    let (stream, host, http2) = match secure {
        true => accept(line, inside).await?,
        false => (Box::new(inside) as Box<dyn Stream>, destination.host.clone(), in_the_clear),
    };
    line.origin.get_or_init(|| Origin { secure, host, port: destination.port });
    if http2 {
        http2::serve(line, stream).await;
    } else if line.permit.is_none() {
        return crate::sinkhole::hear(&line.connection, stream).await;
    } else {
        http1::serve(line, stream, secure).await?;
    }
    // Closing with bytes unread would reset the connection under a client that is still writing.
    let drain = async { while stream::read(client).await.is_ok_and(|it| !it.is_empty()) {} };
    timeout(LINGER, drain).await.unwrap_or_default();
    Ok(())
}

/// Returns the decrypted stream, the host that the client named, and whether it chose HTTP/2.
async fn accept(line: &Line, inside: Inside) -> Result<(Box<dyn Stream>, Host, bool), Stop> {
    let Connection { context, destination, .. } = &*line.connection;
    let failed = |error: std::io::Error| match tls::cause_of(&error) {
        Some(rustls::Error::AlertReceived(alert)) => Stop::Refused(Refusal::Certificate(format!(
            "it did not accept the session's certificate ({alert:?})"
        ))),
        _ => Stop::Failed(format!("the program's TLS handshake with belljar failed: {error}")),
    };
    let start = LazyConfigAcceptor::new(Default::default(), inside).await.map_err(failed)?;
    let named = start.client_hello().server_name().map(str::to_owned);
    if let Some(name) = named.as_ref().filter(|_| line.permit.is_some())
        && let Err(refusal) = destination.agrees(name.as_bytes())
    {
        // The hello is still unanswered, so an alert can be sent.
        line.connection.tally.mid_reply.set(false);
        return Err(refusal.into());
    }
    let host = named.and_then(|name| name.parse().ok()).unwrap_or(destination.host.clone());
    let config = context.tls.server(&host).map_err(failed)?;
    let mut stream = start.into_stream(config).await.map_err(failed)?;
    stream.get_mut().1.set_buffer_limit(Some(BUFFER));
    let http2 = stream.get_ref().1.alpn_protocol() == Some(tls::HTTP2);
    Ok((Box::new(stream), host, http2))
}

impl Line {
    pub fn origin(&self) -> &Origin {
        self.origin.get().expect("requests follow the handshake")
    }

    /// Whether anything may leave now. Once the answer is no, the line is cut.
    pub fn may_send(&self) -> bool {
        if self.gate().is_some_and(|gate| gate.check().is_err()) && self.cut.set(()).is_ok() {
            self.connection.tally.withheld.set(self.unsent.get());
        }
        self.permit.is_some() && !self.is_cut()
    }

    /// If the server has just accepted a WebSocket, has what it sends there pass through `filter`.
    pub fn filter_websocket<R: AsyncRead + Unpin + 'static>(
        &self,
        filter: impl FnOnce(Box<dyn AsyncRead + Unpin>) -> R,
    ) {
        let Some(Switched { stream, early }) = self.switched.take() else { return };
        let (reader, writer) = tokio::io::split(stream);
        let reader = filter(Box::new(std::io::Cursor::new(early).chain(reader)));
        let stream = Box::new(tokio::io::join(reader, writer));
        self.switched.set(Some(Switched { stream, early: Default::default() }));
    }

    /// Notes the first thing to go wrong, for the record of the connection's end.
    pub fn fail(&self, stop: &Stop) {
        self.connection.stop.get_or_init(|| stop.clone());
    }

    fn gate(&self) -> Option<Gate<'_>> {
        self.permit.map(|permit| self.connection.context.gate_for(permit))
    }

    fn is_cut(&self) -> bool {
        self.cut.initialized()
    }
}

impl<F: Future + 'static> hyper::rt::Executor<F> for Tasks {
    fn execute(&self, work: F) {
        let Some(tasks) = self.0.upgrade() else { return };
        let mut tasks = tasks.borrow_mut();
        while tasks.try_join_next().is_some() {}
        tasks.spawn_local(async { drop(work.await) });
    }
}
