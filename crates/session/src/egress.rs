//! Answers the gateway's questions, and keeps the refusals that the user could lift.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::{fs, io};

use belljar_event::{Body, Connect, Passage, Process, Refusal, Witness};
use belljar_gateway::{Intent, Permit, Token, Vault};
use belljar_guard::grant::Grant;
use belljar_jar::Task;
use belljar_policy::network::{Host, NetworkPolicy, Reach, Request};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketType, sockopt};

use crate::supervisor::Supervisor;
use crate::sync::Shared;

const MAX_PENDING: usize = 64;
const MAX_SENDERS: usize = 1024;
/// More than the gateway's backlog, so only connections that were never made are forgotten.
const MAX_INTENTS: usize = 16 * 1024;
/// The gateway numbers its own connections from the bottom, and JSON is exact up to here.
const LAST_CONNECTION: u64 = (1 << 53) - 1;

pub(crate) struct Egress {
    pub(crate) policy: Shared<NetworkPolicy>,
    /// Where the agent's model is.
    model: Vec<(Host, u16)>,
    /// Offered only while the host listens there and the jar does not.
    named_ports: BTreeSet<u16>,
    intents: Shared<HashMap<(u16, IpAddr), Intent>>,
    senders: Shared<VecDeque<(u16, Process)>>,
    listened: Shared<HashSet<u16>>,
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
        let (intents, senders, listened, turned_away, pending) = Default::default();
        Self {
            policy: Shared::new(policy),
            model,
            named_ports,
            intents,
            senders,
            listened,
            turned_away,
            pending,
        }
    }

    /// The web pages may have started, on a port that was offered, after the session did.
    fn judge(&self, host: &Host, port: Option<u16>) -> Result<Reach, Refusal> {
        if host.is_loopback() && port.is_some_and(belljar_sys::ui_port::is_reserved) {
            return Err(Refusal::Denied);
        }
        self.policy.lock().judge(host, port)
    }

    pub(crate) fn note_intent(
        &self,
        address: SocketAddr,
        process: Process,
        connect: &mut dyn FnMut() -> Option<[SocketAddr; 2]>,
    ) {
        let mut intents = self.intents.lock();
        if intents.len() >= MAX_INTENTS {
            intents.clear();
        }
        if let Some([client, gateway]) = connect() {
            intents
                .insert((client.port(), gateway.ip()), Intent { address, process: Some(process) });
        }
    }

    pub(crate) fn note_sender(&self, source_port: u16, process: Process) {
        let mut senders = self.senders.lock();
        senders.truncate(MAX_SENDERS - 1);
        senders.push_front((source_port, process));
    }

    /// Whether this is the first time that the jar listens on `port`.
    pub(crate) fn note_listener(&self, port: u16) -> bool {
        self.listened.lock().insert(port)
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
    pub(crate) fn leads_to_host(&self, task: &Task, port: u16) -> bool {
        let verdict = self.egress.judge(&Host::Address(Ipv4Addr::LOCALHOST.into()), Some(port));
        let was_own = self.egress.listened.lock().contains(&port);
        match verdict {
            Ok(_) if !self.egress.named_ports.contains(&port) => true,
            Ok(_) => {
                is_taken(port, host_socket)
                    && !(was_own && is_taken(port, |ipv6| self.jar.tcp_socket(ipv6).ok()))
            }
            Err(reason) => {
                if !was_own && is_taken(port, host_socket) {
                    // The gateway asks the tools whether it really is a registry of the user's.
                    if self.registries.as_ref().is_some_and(|it| it.mentions_host_port(port)) {
                        return true;
                    }
                    self.refuse(task, Ipv4Addr::LOCALHOST.to_string(), port, reason);
                }
                false
            }
        }
    }

    /// Records, once, a connection that fails without reaching the gateway.
    pub(crate) fn refuse(&self, task: &Task, host: String, port: u16, reason: Refusal) {
        let connection = {
            let mut seen = self.egress.turned_away.lock();
            seen.insert((host.clone(), port)).then(|| LAST_CONNECTION - seen.len() as u64)
        };
        let Some(connection) = connection else { return };
        let process = Some(self.processes.lock().identify(task));
        let verdict = Passage::Deny { reason };
        let connect =
            Connect { connection, host, port, verdict, process, model_line: false, limited: false };
        belljar_gateway::Supervisor::record(self, Body::Connect(connect));
    }

    /// Finds a sender that never called connect by the inode of its socket.
    fn unconnected_sender(&self, source_port: u16) -> Option<Process> {
        let table = fs::read_to_string(format!("/proc/{}/net/udp", self.jar.pid())).ok()?;
        let port = format!(":{source_port:04X}");
        let inode = table.lines().find_map(|row| {
            let mut columns = row.split_ascii_whitespace();
            columns.nth(1)?.ends_with(&port).then(|| columns.nth(7))?
        })?;
        self.processes.lock().holder(Path::new(&format!("socket:[{inode}]")))
    }
}

impl belljar_gateway::Supervisor for Supervisor {
    fn intent(&self, peer: SocketAddr, local: SocketAddr) -> Option<Intent> {
        self.egress.intents.lock().remove(&(peer.port(), local.ip()))
    }

    fn udp_sender(&self, source_port: u16) -> Option<Process> {
        let noted =
            self.egress.senders.lock().iter().find(|(port, _)| *port == source_port).cloned();
        (noted.map(|(_, process)| process))
            .or_else(|| self.unconnected_sender(source_port))
            .or_else(|| self.processes.lock().latest())
    }

    fn process(&self, pid: u32) -> Option<Process> {
        Task::of(pid).map(|task| self.processes.lock().identify(&task))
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
        let is_agent = process.is_some_and(|process| process.agent && !process.inferred);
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
        self.is_contained()
    }

    fn wants_requests(
        &self,
        host: &Host,
        port: u16,
        by: Option<&Process>,
        _: Option<&str>,
    ) -> bool {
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

    fn jar_socket(&self, ipv6: bool) -> io::Result<OwnedFd> {
        self.jar.tcp_socket(ipv6).map_err(io::Error::other)
    }
}

fn host_socket(ipv6: bool) -> Option<OwnedFd> {
    let family = if ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
    net::socket_with(family, SocketType::STREAM, net::SocketFlags::CLOEXEC, None).ok()
}

/// Whether something listens on a loopback port. Trying to bind it tells without dialling it.
fn is_taken(port: u16, socket: impl Fn(bool) -> Option<OwnedFd>) -> bool {
    [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()].into_iter().any(|ip| {
        socket(ip.is_ipv6()).is_some_and(|socket| {
            let bind = |()| net::bind(&socket, &SocketAddr::new(ip, port));
            sockopt::set_socket_reuseaddr(&socket, true).and_then(bind) == Err(Errno::ADDRINUSE)
        })
    })
}
