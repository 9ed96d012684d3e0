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
mod door;
mod download;
mod inspect;
mod names;
#[doc(hidden)]
pub mod parsers;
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
mod stop;
mod stream;
mod supervisor;
mod terminate;

use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub use authority::Authority;
pub use broker::{Loan, Token, Usage, Vault};
use context::Context;
pub use context::claim_capacity;
pub use dial::LOOPBACK;
pub use door::Door;
use door::Service;
pub use download::{Packages, Registry};
pub use proxy::{PROXY_VARIABLES, Proxies};
pub use supervisor::{Intent, Permit, Supervisor};
use tokio::runtime::Builder;
use tokio::sync::{Notify, mpsc};
use tokio::task::LocalSet;

/// How long [`Gateway::finish`] lets the last bytes of departed clients travel.
const GRACE: Duration = Duration::from_secs(2);
const MAX_PARALLEL_LOOKUPS: usize = 64;

pub struct Gateway {
    door: Door,
    /// The gateway runs for as long as this is held.
    services: mpsc::UnboundedSender<Service>,
    thread: JoinHandle<()>,
}

impl Gateway {
    /// Raises this process's limit on open files, so start the jar first.
    pub fn start(
        proxies: Proxies,
        authority: Authority,
        supervisor: Arc<dyn Supervisor>,
    ) -> io::Result<Self> {
        let runtime = Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(MAX_PARALLEL_LOOKUPS)
            .build()?;
        let cuts = Arc::new(Notify::new());
        let (services, mut queue) = mpsc::unbounded_channel::<Service>();
        let door = Door::new(runtime.handle().clone(), services.downgrade(), cuts.clone());
        let capacity = claim_capacity()?;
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

        Ok(Self { door, services, thread })
    }

    pub fn door(&self) -> &Door {
        &self.door
    }

    /// Call once the jar's processes are killed. Passes on what they had written, and returns when
    /// the end of every connection is recorded.
    pub fn finish(self) {
        drop(self.services);
        if let Err(panic) = self.thread.join() {
            std::panic::resume_unwind(panic);
        }
    }
}
