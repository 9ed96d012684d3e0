//! One connection from the jar: judge it, dial, relay or answer, and record it.

use std::cell::{Cell, OnceCell};
use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::Duration;

use belljar_event::{Body, Connect, Disconnect, Passage, Process, Refusal};
use belljar_policy::network::Reach;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::answer::answer;
use crate::context::{Context, Source};
use crate::inspect::{AbsoluteForm, Destination, Inspector, Opening, malformed};
use crate::protocol::{Protocol, read_opening};
use crate::relay::{Relay, Tally};
use crate::route::{Route, Trip};
use crate::stop::Stop;
use crate::{Intent, Permit, download, sinkhole, stream, terminate};

/// How long a refused client may go on writing before it reads the answer.
pub const LINGER: Duration = Duration::from_secs(5);

/// Records its end when it is dropped, so that no way out of a task can lose it.
pub struct Connection {
    pub context: Rc<Context>,
    pub number: u64,
    pub client: TcpStream,
    pub destination: Destination,
    pub process: Option<Process>,
    model_line: Cell<bool>,
    limited: Cell<bool>,
    /// As it was recorded: on a refusal, or else just before the dial.
    verdict: OnceCell<Passage>,
    /// A connection to the destination that has carried nothing yet.
    pub dialled: Cell<Option<TcpStream>>,
    pub tally: Tally,
    pub stop: OnceCell<Stop>,
}

/// What is known of the client's bytes.
struct Heard {
    /// Read, and not yet given to the inspector.
    opening: Vec<u8>,
    inspector: Inspector,
}

pub async fn serve(context: Rc<Context>, listener: Source) {
    while let Some((client, peer, local)) = context.next(&listener, accept).await {
        // Without an intent, the client dialled the listener itself and there is nowhere to go.
        let Some(intent) = context.supervisor.intent(peer, local) else {
            stream::abort(&client);
            continue;
        };
        let connection = Rc::new(Connection::new(context.clone(), client, intent));
        if let Err(connection) = context.admit(connection, |_, connection| connection.run()) {
            connection.stop.get_or_init(|| context.full().into());
            stream::abort(&connection.client);
        }
    }
}

/// Returns the connection, its client's address and its own.
fn accept(listener: &OwnedFd) -> io::Result<(TcpStream, SocketAddr, SocketAddr)> {
    let (socket, peer) = stream::accept(listener)?;
    let peer = peer.ok_or(io::ErrorKind::NotConnected)?.try_into()?;
    let client = TcpStream::from_std(socket.into())?;
    let local = client.local_addr()?;
    Ok((client, peer, local))
}

impl Connection {
    fn new(context: Rc<Context>, client: TcpStream, Intent { address, process }: Intent) -> Self {
        let host = context.names.borrow().host(address.ip());
        Self {
            number: context.number_connection(),
            context,
            client,
            destination: Destination { host, port: address.port() },
            process,
            model_line: Cell::new(false),
            limited: Cell::new(false),
            verdict: OnceCell::new(),
            dialled: Cell::new(None),
            tally: Tally::default(),
            stop: OnceCell::new(),
        }
    }

    async fn run(self: Rc<Self>) {
        let mut heard = Heard { opening: Vec::new(), inspector: Inspector::opaque() };
        let Err(stop) = self.carry(&mut heard).await else { return };
        let stop = self.stop.get_or_init(|| stop);
        self.record_verdict();
        let is_told = if self.verdict.get() == Some(&Passage::Deny { reason: Refusal::Contained }) {
            Box::pin(sinkhole::serve(&self, heard.opening)).await.is_ok()
        } else {
            !self.tally.mid_reply.get() && Box::pin(self.answer(heard, stop)).await
        };
        if !is_told {
            stream::abort(&self.client);
        }
    }

    async fn carry(self: &Rc<Self>, heard: &mut Heard) -> Result<(), Stop> {
        let Self { context, destination: Destination { host, port }, .. } = &**self;
        let permit = context.judge(host, Some(*port), self.process.as_ref()).await?;
        self.model_line.set(permit.model_line);
        self.limited.set(context.supervisor.limits(host, *port));
        let is_linked = context.downloads.links_to(host, Some(*port))
            && context.supervisor.judge(host, Some(*port), self.process.as_ref()).is_err();
        let is_brokered = context.supervisor.vault().is_some_and(|it| it.brokers(host, *port));
        if self.limited.get() || is_linked || is_brokered {
            return Box::pin(self.terminate(permit, heard)).await;
        }
        let gate = context.gate_for(permit);
        let outside = tokio::select! {
            biased;
            // Boxed, so that an open connection does not keep the room that dialling took.
            outside = Box::pin(self.open(self.trip(permit), heard)) => outside?,
            () = self.abandoned() => return Ok(()),
        };
        let tally = &self.tally;
        tally.withheld.set(0);
        if heard.opening.is_empty() {
            tokio::select! {
                biased;
                () = gate.closed() => {}
                // An error or an end stays for the relay to find.
                chunk = stream::read(&self.client) => heard.opening = chunk.unwrap_or_default(),
                _ = stream::readable(&outside) => {}
            }
        }
        if self.is_wanted(&heard.opening) {
            // A connection to a proxy is already bound to one way of asking it.
            let is_direct = self.trip(permit).proxies()?.is_none();
            self.dialled.set(is_direct.then_some(outside));
            return Box::pin(self.terminate(permit, heard)).await;
        }
        let relay = Relay { context, gate, inside: &self.client, outside: &outside, tally };
        relay.run(std::mem::take(&mut heard.opening), &mut heard.inspector).await
    }

    fn is_wanted(&self, opening: &[u8]) -> bool {
        let is_plain = match Protocol::of(opening) {
            Some(Protocol::Tls) => false,
            Some(Protocol::Http) => true,
            _ => return false,
        };
        let Self { context, destination: Destination { host, port }, process, .. } = self;
        context.downloads.knows(host, *port)
            || is_plain && download::concerns(opening)
            || context.supervisor.wants_requests(host, *port, process.as_ref())
    }

    pub fn trip(&self, permit: Permit) -> Trip<'_> {
        let Self { context, destination, process, .. } = self;
        Trip { context, destination, process: process.as_ref(), permit }
    }

    async fn open(&self, trip: Trip<'_>, heard: &mut Heard) -> Result<TcpStream, Stop> {
        if trip.permit.reach != Reach::Loopback {
            heard.inspector = Inspector::new(self.destination.clone());
        }
        if !trip.proxies()?.is_none() {
            let enough = |bytes: &[u8]| Opening::of(bytes).is_some();
            read_opening(&self.client, &mut heard.opening, enough).await;
            self.tally.withheld.set(heard.opening.len() as u64);
        }
        let route = trip.route(Opening::of(&heard.opening).unwrap_or(Opening::Other)).await?;
        self.record_verdict();
        let outside = trip.connect(&route).await?;
        if let Route::Requests(proxy) = route {
            let form = AbsoluteForm { authorization: proxy.authorization() };
            heard.inspector = Inspector::for_proxy(self.destination.clone(), form);
        }
        Ok(outside)
    }

    async fn terminate(self: &Rc<Self>, permit: Permit, heard: &mut Heard) -> Result<(), Stop> {
        // Clients open connections ahead of need, so this one may be silent for long.
        let protocol = loop {
            if let Some(protocol) = Protocol::of(&heard.opening) {
                break protocol;
            }
            let chunk = tokio::select! {
                biased;
                () = self.context.gate_for(permit).closed() => return Err(Refusal::Contained.into()),
                chunk = stream::read(&self.client) => chunk.unwrap_or_default(),
            };
            if chunk.is_empty() {
                return Ok(());
            }
            heard.opening.extend(chunk);
            self.tally.withheld.set(heard.opening.len() as u64);
        };
        let opening = match protocol {
            Protocol::Tls => Opening::Other,
            Protocol::Http => Opening::Request,
            _ => return Err(malformed("only HTTP and HTTPS can pass to this port").into()),
        };
        // A host that cannot be reached is better explained in answer to a request.
        if let Err(refused @ Stop::Refused(_)) = self.trip(permit).route(opening).await {
            return Err(refused);
        }
        self.record_verdict();
        self.tally.withheld.set(0);
        // The first bytes stay, to tell the protocol in which a refusal is given.
        let first = heard.opening.clone();
        heard.opening.truncate(3);
        heard.opening.shrink_to_fit();
        terminate::serve(self, Some(permit), first).await
    }

    /// Completes if the jar ends and this client has left nothing to send.
    async fn abandoned(&self) {
        self.context.finishing().await;
        if self.tally.withheld.get() + stream::unread(&self.client) > 0 {
            pending().await
        }
    }

    /// Returns whether the client could be told.
    async fn answer(&self, Heard { mut opening, inspector }: Heard, stop: &Stop) -> bool {
        let withhold = |length: usize| self.tally.withheld.update(|bytes| bytes + length as u64);
        let mut protocol = inspector.protocol();
        if protocol.is_none() && self.tally.sent.get() == 0 {
            let before = opening.len();
            read_opening(&self.client, &mut opening, |bytes| Protocol::of(bytes).is_some()).await;
            withhold(opening.len() - before);
            protocol = Protocol::of(&opening);
        }
        drop((opening, inspector));
        let Some(bytes) = protocol.and_then(|protocol| answer(protocol, &self.destination, stop))
        else {
            return false;
        };
        // Closing with bytes unread would reset the connection under a client that is still writing.
        let tell = async {
            stream::write(&self.client, &bytes, |_| {}).await?;
            stream::half_close(&self.client);
            while let length @ 1.. = stream::read(&self.client).await?.len() {
                withhold(length);
            }
            io::Result::Ok(())
        };
        matches!(timeout(LINGER, tell).await, Ok(Ok(())))
    }

    /// Records the verdict, once: a refusal if there has been one, and otherwise `Allow`.
    fn record_verdict(&self) {
        let verdict = match self.stop.get() {
            Some(Stop::Refused(reason)) => Passage::Deny { reason: reason.clone() },
            _ => Passage::Allow,
        };
        if self.verdict.set(verdict.clone()).is_err() {
            return;
        }
        self.context.supervisor.record(Body::Connect(Connect {
            connection: self.number,
            host: self.host(),
            port: self.destination.port,
            verdict,
            process: self.process.clone(),
            model_line: self.model_line.get(),
            limited: self.limited.get(),
        }));
    }

    pub fn host(&self) -> String {
        let host = &self.destination.host;
        if host.is_loopback() { "localhost".to_owned() } else { host.to_string() }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.record_verdict();
        if self.verdict.get() != Some(&Passage::Allow) {
            return;
        }
        let (cut, error) = match self.stop.take() {
            Some(Stop::Refused(refusal)) => (Some(refusal), None),
            Some(Stop::Failed(cause)) => (None, Some(cause)),
            None => (None, None),
        };
        self.context.supervisor.record(Body::Disconnect(Disconnect {
            connection: self.number,
            host: self.host(),
            port: self.destination.port,
            sent: self.tally.sent.get(),
            received: self.tally.received.get(),
            cut,
            withheld: self.tally.withheld.get() + stream::unread(&self.client),
            error,
            process: self.process.take(),
        }));
    }
}
