//! Answers the gateway's questions, and keeps the refusals that the user could lift.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};

use belljar_event::{Body, Connect, Gap, Passage, Process, Refusal, Witness};
use belljar_gateway::{Intent, LOOPBACK, Permit, Token, Vault};
use belljar_guard::grant::Grant;
use belljar_policy::network::{Host, NetworkPolicy, Reach, Request};

use crate::enclosure::PortUse;
use crate::ports::{host_socket, is_taken};
use crate::supervisor::Supervisor;
use crate::sync::Shared;

const MAX_PENDING: usize = 64;
/// Open in every jar that is not watched. No jarred server could have them.
const USUAL_PORTS: [u16; 3] = [22, 80, 443];
/// How many refusals that never reached the gateway are recorded.
const MAX_TURNED_AWAY: usize = 4096;
/// The gateway numbers its own connections from the bottom, and JSON is exact up to here.
const LAST_CONNECTION: u64 = (1 << 53) - 1;

pub(crate) struct Egress {
    pub(crate) policy: Shared<NetworkPolicy>,
    /// Where the agent's model is.
    model: Vec<(Host, u16)>,
    /// Offered only while the host listens there and the jar does not.
    named_ports: BTreeSet<u16>,
    /// What was refused before it reached the gateway.
    turned_away: Shared<HashSet<(String, u16)>>,
    pub(crate) pending: Shared<VecDeque<Pending>>,
}

/// A refusal that a grant would lift.
#[derive(Clone, Debug)]
pub(crate) struct Pending {
    pub(crate) grant: Grant,
    pub(crate) host: Host,
    pub(crate) port: u16,
    pub(crate) process: Option<Process>,
    pub(crate) count: u64,
}

impl Egress {
    pub(crate) fn new(
        policy: NetworkPolicy,
        model: Vec<(Host, u16)>,
        named_ports: BTreeSet<u16>,
    ) -> Self {
        let (turned_away, pending) = Default::default();
        Self { policy: Shared::new(policy), model, named_ports, turned_away, pending }
    }

    /// The web pages may have started, on a port that was offered, after the session did.
    fn judge(&self, host: &Host, port: Option<u16>) -> Result<Reach, Refusal> {
        if host.is_loopback() && port.is_some_and(belljar_sys::ui_port::is_reserved) {
            return Err(Refusal::Denied);
        }
        self.policy.lock().judge(host, port)
    }

    pub(crate) fn forget_granted(&self) {
        let policy = self.policy.lock();
        self.pending.lock().retain(|it| match it.grant {
            Grant::Request(ref rule) => {
                !policy.requests.contains(rule) && policy.limits(&it.host, it.port)
            }
            _ => policy.judge(&it.host, Some(it.port)).is_err(),
        });
    }

    fn note_refusal(&self, host: &str, port: u16, verdict: &Passage, process: &Option<Process>) {
        let (Ok(host), Passage::Deny { reason }) = (host.parse::<Host>(), verdict) else { return };
        let grant = match reason {
            Refusal::NotAllowed | Refusal::HostPortNotOffered => {
                Some(Grant::for_destination(host.clone(), port))
            }
            Refusal::RequestNotAllowed(rule) => rule.parse().ok().map(Grant::Request),
            _ => None,
        };
        let Some(grant) = grant else { return };
        let mut pending = self.pending.lock();
        let earlier = pending.iter().position(|it| it.grant == grant);
        let count = earlier.and_then(|index| pending.remove(index)).map_or(0, |it| it.count) + 1;
        pending.truncate(MAX_PENDING - 1);
        pending.push_front(Pending { grant, host, port, process: process.clone(), count });
    }
}

impl Supervisor {
    /// Whether a connection to this port of the jar's loopback goes to the host's.
    pub(crate) fn offers_host_port(&self, process: &Process, port: u16, used: PortUse) -> bool {
        match self.egress.judge(&Host::Address(Ipv4Addr::LOCALHOST.into()), Some(port)) {
            Ok(_) if !self.egress.named_ports.contains(&port) => true,
            Ok(_) => used != PortUse::Now && is_taken(port, host_socket),
            Err(reason) => {
                if used == PortUse::Never && is_taken(port, host_socket) {
                    // The gateway asks the tools whether it really is a registry of the user's.
                    if self.registries.as_ref().is_some_and(|it| it.mentions_host_port(port)) {
                        return true;
                    }
                    self.refuse(Some(process), Ipv4Addr::LOCALHOST.to_string(), port, reason);
                }
                false
            }
        }
    }

    /// Where connections are not redirected, gives each port that the policy names a listener.
    pub(crate) fn open_ports(&self) {
        if self.is_watched {
            return;
        }
        let policy = self.egress.policy.lock().clone();
        for port in BTreeSet::from_iter(USUAL_PORTS.into_iter().chain(policy.ports())) {
            self.jar.open_port((Ipv4Addr::UNSPECIFIED, port).into());
        }
        let is_meant =
            |port: &u16| !self.egress.named_ports.contains(port) || is_taken(*port, host_socket);
        for port in policy.host_ports.into_iter().filter(is_meant) {
            LOOPBACK.into_iter().for_each(|address| self.jar.open_port((address, port).into()));
        }
    }

    /// If the connection was allowed after all, the next attempt gets through.
    pub(crate) fn answer_knock(&self, host: &Host, port: u16) {
        use belljar_gateway::Supervisor;
        if self.must_discover(host, Some(port)) && self.judge(host, Some(port), None).is_err() {
            self.discover(host, Some(port));
        }
        match self.judge(host, Some(port), None) {
            Ok(_) => self.jar.open_port((Ipv4Addr::UNSPECIFIED, port).into()),
            Err(reason) => self.refuse(None, host.to_string(), port, reason),
        }
    }

    /// Records, once, a connection that fails without reaching the gateway.
    pub(crate) fn refuse(
        &self,
        process: Option<&Process>,
        host: String,
        port: u16,
        reason: Refusal,
    ) {
        let count = {
            let mut seen = self.egress.turned_away.lock();
            (seen.len() <= MAX_TURNED_AWAY && seen.insert((host.clone(), port))).then(|| seen.len())
        };
        let Some(count) = count else { return };
        let body = if count > MAX_TURNED_AWAY {
            let reason =
                format!("over {MAX_TURNED_AWAY} closed ports were tried; the rest are not listed");
            Body::Gap(Gap { reason, lost: None })
        } else {
            Body::Connect(Connect {
                connection: LAST_CONNECTION - count as u64,
                host,
                port,
                verdict: Passage::Deny { reason },
                process: process.cloned(),
                model_line: false,
                limited: false,
            })
        };
        belljar_gateway::Supervisor::record(self, body);
    }
}

impl belljar_gateway::Supervisor for Supervisor {
    fn intent(&self, peer: SocketAddr, local: SocketAddr) -> Option<Intent> {
        self.jar.intent(peer, local)
    }

    fn process(&self, pid: u32) -> Option<Process> {
        self.jar.client(pid)
    }

    fn judge(
        &self,
        host: &Host,
        port: Option<u16>,
        process: Option<&Process>,
    ) -> Result<Permit, Refusal> {
        let verdict = self.egress.judge(host, port);
        let reach = match &self.registries {
            Some(registries) => registries.widen(verdict, host, port)?,
            None => verdict?,
        };
        let is_model = |(model, model_port): &(Host, u16)| {
            (model == host || model.is_loopback() && host.is_loopback())
                && port.is_none_or(|port| port == *model_port)
        };
        // Unless its exec was seen, any process can pass for the agent.
        let is_agent =
            self.is_watched && process.is_some_and(|process| process.agent && !process.inferred);
        Ok(Permit { reach, model_line: is_agent && self.egress.model.iter().any(is_model) })
    }

    fn must_discover(&self, host: &Host, port: Option<u16>) -> bool {
        self.registries.as_ref().is_some_and(|registries| registries.must_discover(host, port))
    }

    fn discover(&self, host: &Host, port: Option<u16>) {
        if let Some(registries) = &self.registries {
            let policy = self.egress.policy.lock().clone();
            registries.discover(policy, host, port);
        }
    }

    fn limits(&self, host: &Host, port: u16) -> bool {
        self.egress.policy.lock().limits(host, port)
    }

    fn judge_request(&self, request: &Request) -> Result<(), Refusal> {
        let (host, port) = (request.host, Some(request.port));
        let is_found = (self.registries.as_ref())
            .is_some_and(|it| it.widen(Err(Refusal::NotAllowed), host, port).is_ok());
        let policy = self.egress.policy.lock();
        // What the policy does not know was reached as a registry, or by a registry's link.
        policy.judge_request(request, is_found || policy.judge(host, port).is_err())
    }

    fn vault(&self) -> Option<&Vault> {
        Some(&self.broker.vault)
    }

    fn vouches_for(&self, credential: &str, process: Option<&Process>) -> bool {
        self.broker.vouches_for(credential, process)
    }

    fn renewed(&self, kind: Token, token: &str) -> io::Result<String> {
        self.broker.renewed(kind, token)
    }

    fn roots(&self) -> Vec<Vec<u8>> {
        self.roots.load()
    }

    fn contained(&self) -> bool {
        self.jar.is_contained()
    }

    fn wants_requests(&self, host: &Host, port: u16, by: Option<&Process>) -> bool {
        self.may_carry_packages(host, port, by)
    }

    fn packages(&self) -> Option<&dyn belljar_gateway::Packages> {
        Some(self)
    }

    fn record(&self, mut body: Body) {
        match &mut body {
            Body::Connect(it) => {
                self.egress.note_refusal(&it.host, it.port, &it.verdict, &it.process)
            }
            Body::Request(it) => {
                self.egress.note_refusal(&it.host, it.port, &it.verdict, &it.process)
            }
            Body::Download(download) => self.note_download(download),
            _ => {}
        }
        self.recorder.record(Witness::Gateway, body);
    }

    fn dial_jar(&self, address: SocketAddr) -> io::Result<TcpStream> {
        self.jar.dial(address)
    }
}
