//! The jar's only way out: a resolver that asks nobody, and a relay that dials what its
//! [`Supervisor`] allows. All of it runs on one thread.

mod answer;
mod authority;
mod broker;
pub mod client;
mod connection;
mod context;
mod datagram;
mod dial;
mod dns;
mod download;
mod inspect;
mod names;
mod pipeline;
#[cfg(target_os = "linux")]
mod pipes;
mod protocol;
mod proxy;
mod publish;
mod relay;
mod route;
mod sinkhole;
mod ssh_agent;
mod stream;
mod supervisor;
mod terminate;

use std::io;
use std::net::{TcpListener, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub use authority::Authority;
pub use broker::{Loan, Token, Usage, Vault};
use context::{Context, Source};
pub use download::{Packages, Registry};
pub use proxy::{PROXY_VARIABLES, Proxies};
use rustix::net::sockopt;
pub use supervisor::{Intent, Permit, Supervisor};
use tokio::runtime::{Builder, Handle};
use tokio::sync::{Notify, mpsc};
use tokio::task::{LocalSet, spawn_local};

/// How long [`Gateway::finish`] lets the last bytes of departed clients travel.
const GRACE: Duration = Duration::from_secs(2);
const MAX_PARALLEL_LOOKUPS: usize = 64;

/// Sockets of the jar's network namespace.
pub struct Sockets {
    /// Where the supervisor redirects the jar's TCP connections.
    pub connections: TcpListener,
    /// Bound to port 53 of every IPv4 address.
    pub dns: UdpSocket,
    /// A raw IPv4 socket that sees the UDP packets addressed to the outside.
    pub datagrams: OwnedFd,
}

pub struct Gateway {
    runtime: Handle,
    services: mpsc::UnboundedSender<Service>,
    cutter: Cutter,
    thread: JoinHandle<()>,
}

/// Cuts open connections, from any thread.
#[derive(Clone)]
pub struct Cutter(Arc<Notify>);

type Service = Box<dyn FnOnce(Rc<Context>) + Send>;

impl Gateway {
    /// Raises this process's limit on open files, so start the jar first.
    pub fn start(
        sockets: Sockets,
        proxies: Proxies,
        authority: Authority,
        supervisor: Arc<dyn Supervisor>,
    ) -> io::Result<Self> {
        let runtime = Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(MAX_PARALLEL_LOOKUPS)
            .build()?;
        let (handle, cuts) = (runtime.handle().clone(), Arc::new(Notify::new()));
        let (services, mut queue) = mpsc::unbounded_channel::<Service>();
        let cutter = Cutter(cuts.clone());
        let capacity = context::claim_capacity()?;
        let thread = thread::Builder::new().name("gateway".to_owned()).spawn(move || {
            let context = Rc::new(Context::new(supervisor, proxies, authority, cuts, capacity));
            runtime.block_on(async {
                let tasks = LocalSet::new();
                let serving = async {
                    while let Some(service) = queue.recv().await {
                        service(context.clone());
                    }
                };
                tasks.run_until(serving).await;
                context.finish();
                // Tasks that outlast the grace record their ends as they are dropped.
                tokio::time::timeout(GRACE, tasks).await.unwrap_or_default();
            });
            // A lookup that is still waiting for a name server must not delay the exit.
            runtime.shutdown_background();
        })?;

        let gateway = Self { runtime: handle, services, cutter, thread };
        // Accepted sockets inherit both. Probes reveal a client that left after half-closing.
        sockopt::set_tcp_nodelay(&sockets.connections, true)?;
        sockopt::set_socket_keepalive(&sockets.connections, true)?;
        belljar_sys::net::note_destinations(&sockets.dns)?;
        gateway.serve(sockets.connections, connection::serve)?;
        gateway.serve(sockets.dns, dns::serve)?;
        gateway.serve(sockets.datagrams, datagram::serve)?;
        Ok(gateway)
    }

    /// Relays the connections to a listener on the host to `port` on the jar's loopback.
    pub fn publish(&self, listener: TcpListener, port: u16) -> io::Result<()> {
        sockopt::set_tcp_nodelay(&listener, true)?;
        self.serve(listener, move |context, listener| publish::serve(context, listener, port))
    }

    /// Lets the clients of a listener in the jar list the keys of the host's agent, and sign.
    pub fn forward_ssh_agent(&self, listener: UnixListener, agent: PathBuf) -> io::Result<()> {
        self.serve(listener, move |context, listener| ssh_agent::serve(context, listener, agent))
    }

    pub fn cutter(&self) -> Cutter {
        self.cutter.clone()
    }

    /// Call once the jar's processes are killed. Passes on what they had written, and returns when
    /// the end of every connection is recorded.
    pub fn finish(self) {
        drop(self.services);
        if let Err(panic) = self.thread.join() {
            std::panic::resume_unwind(panic);
        }
    }

    fn serve<F: Future<Output = ()> + 'static>(
        &self,
        socket: impl Into<OwnedFd>,
        serve: impl FnOnce(Rc<Context>, Source) -> F + Send + 'static,
    ) -> io::Result<()> {
        let _runtime = self.runtime.enter();
        let socket = belljar_sys::net::register(socket.into())?;
        let service = move |context| drop(spawn_local(serve(context, socket)));
        self.services.send(Box::new(service)).map_err(|_| io::Error::other("the gateway stopped"))
    }
}

impl Cutter {
    /// Resets every open connection but the model line. New ones meet [`Supervisor::contained`].
    pub fn cut(&self) {
        self.0.notify_waiters();
    }
}
