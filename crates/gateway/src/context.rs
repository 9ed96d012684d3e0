//! What the gateway's tasks share.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use belljar_event::{Process, Refusal};
use belljar_policy::network::{Host, Reach};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::unix::AsyncFd;
use tokio::sync::{Mutex, Notify, OwnedSemaphorePermit, Semaphore, watch};
use tokio::task::{coop, spawn_blocking, spawn_local};

use crate::broker::Cookies;
use crate::dial::Lookups;
use crate::download::Downloads;
use crate::names::Names;
use crate::sinkhole::Sinkhole;
use crate::terminate::Tls;
use crate::{Authority, Permit, Proxies, Supervisor};

const MAX_CONNECTIONS: u64 = 16_384;
/// Descriptors that connections never take, so that the jar cannot starve the record.
const RESERVED_FILES: u64 = 256;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);

/// A listener.
pub type Source = AsyncFd<OwnedFd>;

pub struct Context {
    pub supervisor: Arc<dyn Supervisor>,
    pub proxies: Proxies,
    pub names: RefCell<Names>,
    /// What is on record: hashes of DNS queries, and where which run sent UDP.
    pub queries: RefCell<HashSet<u64>>,
    pub datagrams: RefCell<HashSet<(SocketAddr, Option<u64>)>>,
    pub lookups: Lookups,
    #[cfg(target_os = "linux")]
    pub pipes: crate::pipes::Pipes,
    pub cookies: Cookies,
    pub sinkhole: Sinkhole,
    pub tls: Tls,
    pub downloads: Downloads,
    capacity: usize,
    places: Arc<Semaphore>,
    connections: Cell<u64>,
    cuts: Arc<Notify>,
    discovery: Mutex<()>,
    finishing: watch::Sender<bool>,
}

/// Stands before everything that leaves the jar.
#[derive(Clone, Copy)]
pub struct Gate<'a>(Option<&'a Context>);

/// Raises the limit on open files, and returns how many connections fit under it.
pub fn claim_capacity() -> io::Result<usize> {
    let wanted = 2 * MAX_CONNECTIONS + RESERVED_FILES;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let files = maximum.unwrap_or(belljar_sys::os::MOST_FILES).min(wanted);
    if current.is_some_and(|current| current < files) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(files), maximum })?;
    }
    Ok(((files - RESERVED_FILES.min(files / 2)) / 2) as usize)
}

impl Context {
    pub fn new(
        supervisor: Arc<dyn Supervisor>,
        proxies: Proxies,
        authority: Authority,
        cuts: Arc<Notify>,
        capacity: usize,
    ) -> Self {
        Self {
            supervisor,
            proxies,
            names: RefCell::default(),
            queries: RefCell::default(),
            datagrams: RefCell::default(),
            lookups: Lookups::default(),
            #[cfg(target_os = "linux")]
            pipes: Default::default(),
            cookies: Cookies::default(),
            sinkhole: Sinkhole::default(),
            tls: Tls::new(authority),
            downloads: Downloads::default(),
            capacity,
            places: Arc::new(Semaphore::new(capacity)),
            connections: Cell::new(0),
            cuts,
            discovery: Mutex::new(()),
            finishing: watch::Sender::new(false),
        }
    }

    pub fn number_connection(&self) -> u64 {
        self.connections.update(|count| count + 1);
        self.connections.get()
    }

    /// Room for one more connection, for as long as it is held.
    pub fn place(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        self.places.clone().try_acquire_owned().map_err(|_| self.full())
    }

    pub fn full(&self) -> Refusal {
        Refusal::Malformed(format!("{} connections are already open", self.capacity))
    }

    /// Runs `task`, or hands back `subject` if the gateway is at its capacity.
    pub fn admit<T, F: Future<Output = ()> + 'static>(
        self: &Rc<Self>,
        subject: T,
        task: impl FnOnce(Rc<Self>, T) -> F,
    ) -> Result<(), T> {
        let Ok(place) = self.place() else { return Err(subject) };
        // Boxed, because a future that is moved into another takes its size twice.
        let task = Box::pin(task(self.clone(), subject));
        spawn_local(async move {
            task.await;
            drop(place);
        });
        Ok(())
    }

    /// The supervisor's verdict, once it has looked for any grant that is missing.
    pub async fn judge(
        &self,
        host: &Host,
        port: Option<u16>,
        process: Option<&Process>,
    ) -> Result<Permit, Refusal> {
        match self.judge_now(host, port, process) {
            Err(
                Refusal::NotAllowed | Refusal::ForbiddenAddress(_) | Refusal::HostPortNotOffered,
            ) => {
                Box::pin(self.discover(host, port)).await;
                self.judge_now(host, port, process)
            }
            verdict => verdict,
        }
    }

    /// The verdict on what is known so far, with containment applied.
    pub fn judge_now(
        &self,
        host: &Host,
        port: Option<u16>,
        process: Option<&Process>,
    ) -> Result<Permit, Refusal> {
        let verdict = match self.supervisor.judge(host, port, process) {
            // The download stage then passes only the addresses that were linked.
            Err(Refusal::NotAllowed) if self.downloads.links_to(host, port) => {
                Ok(Permit { reach: Reach::Public, model_line: false })
            }
            verdict => verdict,
        };
        verdict.as_ref().map_or(self.gate(), |permit| self.gate_for(*permit)).check()?;
        verdict
    }

    pub async fn discover(&self, host: &Host, port: Option<u16>) {
        let needed = || self.supervisor.must_discover(host, port);
        if !needed() {
            return;
        }
        let discovery = async {
            let _turn = self.discovery.lock().await;
            if needed() {
                let (supervisor, host) = (self.supervisor.clone(), host.clone());
                // After a panic, which is printed, the host is judged on what is known.
                spawn_blocking(move || supervisor.discover(&host, port)).await.unwrap_or_default();
            }
        };
        tokio::select! {
            biased;
            () = self.finishing() => {}
            () = discovery => {}
        }
    }

    pub fn gate(&self) -> Gate<'_> {
        Gate(Some(self))
    }

    pub fn gate_for(&self, permit: Permit) -> Gate<'_> {
        Gate((!permit.model_line).then_some(self))
    }

    pub fn finish(&self) {
        self.finishing.send_replace(true);
    }

    /// Completes once the jar has ended.
    pub async fn finishing(&self) {
        // The sender is `self`'s, so the wait cannot fail.
        drop(self.finishing.subscribe().wait_for(|finishing| *finishing).await);
    }

    /// The next thing to arrive on a socket, or `None` once the jar has ended and nothing is left.
    pub async fn next<T>(
        &self,
        socket: &Source,
        mut take: impl FnMut(&OwnedFd) -> io::Result<T>,
    ) -> Option<T> {
        loop {
            coop::consume_budget().await;
            let last_try = tokio::select! {
                biased;
                ready = socket.readable() => Some(ready.ok()?),
                () = self.finishing() => None,
            };
            match (take(socket.get_ref()), last_try) {
                (Ok(taken), _) => return Some(taken),
                (Err(_), None) => return None,
                (Err(error), Some(mut ready)) if error.kind() == io::ErrorKind::WouldBlock => {
                    ready.clear_ready();
                }
                // Out of descriptors or memory. The socket stays ready, so retrying would spin.
                (Err(_), Some(_)) => tokio::time::sleep(PAUSE_AFTER_ERROR).await,
            }
        }
    }
}

impl Gate<'_> {
    pub fn check(self) -> Result<(), Refusal> {
        match self.0 {
            Some(context) if context.supervisor.contained() => Err(Refusal::Contained),
            _ => Ok(()),
        }
    }

    /// Completes once the session is contained.
    pub async fn closed(self) {
        let Some(context) = self.0 else { return pending().await };
        let cut = context.cuts.notified();
        if self.check().is_ok() {
            cut.await;
        }
    }
}
