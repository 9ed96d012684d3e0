//! How the other threads reach the gateway's.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use belljar_event::Process;
use belljar_policy::network::Host;
use rustix::net::sockopt;
use tokio::runtime::Handle;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::spawn_local;

use crate::context::{Context, Source};
use crate::{connection, datagram, dns, publish, ssh_agent};

pub(crate) type Service = Box<dyn FnOnce(Rc<Context>) + Send>;

#[derive(Clone)]
pub struct Door {
    runtime: Handle,
    services: mpsc::WeakUnboundedSender<Service>,
    cuts: Arc<Notify>,
}

impl Door {
    pub(crate) fn new(
        runtime: Handle,
        services: mpsc::WeakUnboundedSender<Service>,
        cuts: Arc<Notify>,
    ) -> Self {
        Self { runtime, services, cuts }
    }

    /// Carries the connections that the jar makes to this listener.
    pub fn listen(&self, listener: TcpListener) -> io::Result<()> {
        // Accepted sockets inherit both. Probes reveal a client that left after half-closing.
        sockopt::set_tcp_nodelay(&listener, true)?;
        sockopt::set_socket_keepalive(&listener, true)?;
        self.serve(listener, connection::serve)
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

    /// The reply to a DNS query. This and the next two wait for the gateway's thread.
    pub fn resolve(&self, query: Vec<u8>, process: Option<Process>) -> Option<Vec<u8>> {
        self.ask(move |context| dns::resolve(context, &query, process))?
    }

    pub fn note_datagram(&self, destination: SocketAddr, process: Option<Process>) {
        self.ask(move |context| datagram::note(context, destination, process));
    }

    /// What an address stands for in the jar.
    pub fn host_at(&self, address: SocketAddr) -> Option<Host> {
        self.ask(move |context| context.names.borrow().host(address.ip()))
    }

    /// Resets every open connection but the model line. New ones meet
    /// [`Supervisor::contained`](crate::Supervisor::contained).
    pub fn cut(&self) {
        self.cuts.notify_waiters();
    }

    /// `None` once the gateway has stopped.
    fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Rc<Context>) -> T + Send + 'static,
    ) -> Option<T> {
        let (answer, answered) = oneshot::channel();
        self.send(Box::new(move |context| drop(answer.send(work(&context))))).ok()?;
        answered.blocking_recv().ok()
    }

    fn serve<F: Future<Output = ()> + 'static>(
        &self,
        socket: impl Into<OwnedFd>,
        serve: impl FnOnce(Rc<Context>, Source) -> F + Send + 'static,
    ) -> io::Result<()> {
        let _runtime = self.runtime.enter();
        let socket = belljar_sys::net::register(socket.into())?;
        self.send(Box::new(move |context| drop(spawn_local(serve(context, socket)))))
    }

    fn send(&self, service: Service) -> io::Result<()> {
        let sent = self.services.upgrade().and_then(|services| services.send(service).ok());
        sent.ok_or_else(|| io::Error::other("the gateway stopped"))
    }
}
