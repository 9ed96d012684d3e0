//! One connection from the jar: judge it, dial, relay or answer, and record it.

use std::cell::{Cell, OnceCell};
use std::future::pending;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::Duration;

use belljar_event::{Body, Connect, Disconnect, Passage, Process, Refusal};
use belljar_policy::network::Reach;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::answer::answer;
use crate::context::{Context, Gate, Source};
use crate::inspect::{AbsoluteForm, Destination, Inspector, Opening};
use crate::protocol::{Protocol, read_opening};
use crate::proxy::{Choice, Proxy};
use crate::relay::{Relay, Stop, Tally};
use crate::{Intent, dial, stream};

/// How long a refused client may go on writing before it reads the answer.
const LINGER: Duration = Duration::from_secs(5);
/// Behind a proxy the local resolver may never answer, so it is given only this long.
const LOCAL_LOOKUP: Duration = Duration::from_millis(250);

/// Records its end when it is dropped, so that no way out of a task can lose it.
struct Connection {
    context: Rc<Context>,
    number: u64,
    client: TcpStream,
    destination: Destination,
    process: Option<Process>,
    model_line: Cell<bool>,
    /// As it was recorded: on a refusal, or else just before the dial.
    verdict: OnceCell<Passage>,
    tally: Tally,
    stop: OnceCell<Stop>,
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
        let connection = Connection::new(context.clone(), client, intent);
        if let Err(connection) = context.admit(connection, |_, connection| connection.run()) {
            let fault = format!("{} connections are already open", context.capacity);
            connection.stop.get_or_init(|| Refusal::Malformed(fault).into());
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
            verdict: OnceCell::new(),
            tally: Tally::default(),
            stop: OnceCell::new(),
        }
    }

    async fn run(self) {
        let mut heard = Heard { opening: Vec::new(), inspector: Inspector::opaque() };
        let Err(stop) = self.carry(&mut heard).await else { return };
        let stop = self.stop.get_or_init(|| stop);
        self.record_verdict();
        if self.tally.mid_reply.get() || !Box::pin(self.answer(heard, stop)).await {
            stream::abort(&self.client);
        }
    }

    async fn carry(&self, heard: &mut Heard) -> Result<(), Stop> {
        let Self { context, destination: Destination { host, port }, .. } = self;
        let permit = context.judge(host, Some(*port), self.process.as_ref()).await?;
        self.model_line.set(permit.model_line);
        let gate = context.gate_for(permit);
        let outside = tokio::select! {
            biased;
            // Boxed, so that an open connection does not keep the room that dialling took.
            outside = Box::pin(self.open(permit.reach, gate, heard)) => outside?,
            () = self.abandoned() => return Ok(()),
        };
        let tally = &self.tally;
        tally.withheld.set(0);
        let relay = Relay { context, gate, inside: &self.client, outside: &outside, tally };
        relay.run(std::mem::take(&mut heard.opening), &mut heard.inspector).await
    }

    async fn open(
        &self,
        reach: Reach,
        gate: Gate<'_>,
        heard: &mut Heard,
    ) -> Result<TcpStream, Stop> {
        let Destination { host, port } = &self.destination;
        let addresses = if reach == Reach::Loopback {
            dial::LOOPBACK.to_vec()
        } else {
            heard.inspector = Inspector::new(self.destination.clone());
            if let Some((proxy, opening)) = self.choose_proxy(heard).await? {
                return self.open_through(&proxy, opening, reach, gate, heard).await;
            }
            gate.check()?;
            self.within(reach, self.context.lookups.addresses(host).await?).await?
        };
        self.record_verdict();
        dial::connect(gate, &addresses, *port).await
    }

    /// A host that a wildcard covers may turn out to be a registry, which may be private.
    async fn within(&self, reach: Reach, addresses: Vec<IpAddr>) -> Result<Vec<IpAddr>, Refusal> {
        let Self { context, destination: Destination { host, port }, process, .. } = self;
        match dial::within(reach, &addresses) {
            Err(_) if reach == Reach::Public => {
                context.discover(host, Some(*port)).await;
                let permit = context.judge_now(host, Some(*port), process.as_ref())?;
                dial::within(permit.reach, &addresses)
            }
            outcome => outcome,
        }
    }

    async fn choose_proxy(&self, heard: &mut Heard) -> Result<Option<(Proxy, Opening)>, Stop> {
        let Choice { for_http, for_others } = self.context.proxies.choose(&self.destination)?;
        if for_http.is_none() && for_others.is_none() {
            return Ok(None);
        }
        read_opening(&self.client, &mut heard.opening, |bytes| Opening::of(bytes).is_some()).await;
        self.tally.withheld.set(heard.opening.len() as u64);
        let opening = Opening::of(&heard.opening).unwrap_or(Opening::Other);
        let proxy = match opening {
            Opening::Request => for_http,
            Opening::Upgrade => for_http.or(for_others),
            // A client on the web's port that is slow to speak must not slip past the proxy.
            Opening::Other if self.destination.port == 80 => for_others.or(for_http),
            Opening::Other => for_others,
        };
        Ok(proxy.map(|proxy| (proxy, opening)))
    }

    async fn open_through(
        &self,
        proxy: &Proxy,
        opening: Opening,
        reach: Reach,
        gate: Gate<'_>,
        heard: &mut Heard,
    ) -> Result<TcpStream, Stop> {
        gate.check()?;
        // The proxy picks the address, but a name that is known here to lead inward is refused.
        let lookup = self.context.lookups.addresses(&self.destination.host);
        if let Ok(Ok(addresses)) = timeout(LOCAL_LOOKUP, lookup).await {
            self.within(reach, addresses).await?;
        }
        self.record_verdict();
        gate.check()?;
        let mut outside = proxy.connect(&self.context, gate).await?;
        if opening == Opening::Request {
            let form = AbsoluteForm { authorization: proxy.authorization() };
            heard.inspector = Inspector::for_proxy(self.destination.clone(), form);
        } else {
            gate.check()?;
            proxy.tunnel(&mut outside, &self.destination).await?;
        }
        Ok(outside)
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
        }));
    }

    fn host(&self) -> String {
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
