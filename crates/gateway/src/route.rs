//! The way to an allowed destination: straight to its addresses, or through the user's proxy.

use std::net::IpAddr;
use std::time::Duration;

use belljar_event::{Process, Refusal};
use belljar_policy::network::Reach;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::context::Context;
use crate::inspect::{Destination, Opening};
use crate::proxy::{Choice, Proxy};
use crate::stop::Stop;
use crate::{Permit, dial};

/// Behind a proxy the local resolver may never answer, so it is given only this long.
const LOCAL_LOOKUP: Duration = Duration::from_millis(250);

/// A destination that has been judged, and for whom.
#[derive(Clone, Copy)]
pub struct Trip<'a> {
    pub context: &'a Context,
    pub destination: &'a Destination,
    pub process: Option<&'a Process>,
    pub permit: Permit,
}

pub enum Route {
    Direct(Vec<IpAddr>),
    Tunnel(Proxy),
    /// The proxy is sent the requests themselves.
    Requests(Proxy),
}

impl Trip<'_> {
    pub fn proxies(self) -> Result<Choice, Stop> {
        match self.permit.reach {
            Reach::Loopback => Ok(Choice::default()),
            _ => self.context.proxies.choose(self.destination),
        }
    }

    pub async fn route(self, opening: Opening) -> Result<Route, Stop> {
        if self.permit.reach == Reach::Loopback {
            return Ok(Route::Direct(dial::LOOPBACK.to_vec()));
        }
        let Choice { for_http, for_others } = self.proxies()?;
        let proxied = match opening {
            Opening::Request => for_http.map(Route::Requests),
            Opening::Upgrade => for_http.or(for_others).map(Route::Tunnel),
            // A client on the web's port that is slow to speak must not slip past the proxy.
            Opening::Other if self.destination.port == 80 => {
                for_others.or(for_http).map(Route::Tunnel)
            }
            Opening::Other => for_others.map(Route::Tunnel),
        };
        self.context.gate_for(self.permit).check()?;
        let lookup = self.context.lookups.addresses(&self.destination.host);
        let Some(route) = proxied else {
            return Ok(Route::Direct(self.within(lookup.await?).await?));
        };
        // The proxy picks the address, but a name that is known here to lead inward is refused.
        if let Ok(Ok(addresses)) = timeout(LOCAL_LOOKUP, lookup).await {
            self.within(addresses).await?;
        }
        Ok(route)
    }

    pub async fn connect(self, route: &Route) -> Result<TcpStream, Stop> {
        let gate = self.context.gate_for(self.permit);
        match route {
            Route::Direct(addresses) => dial::connect(gate, addresses, self.destination.port).await,
            Route::Tunnel(proxy) | Route::Requests(proxy) => {
                gate.check()?;
                let mut stream = proxy.connect(self.context, gate).await?;
                if matches!(route, Route::Tunnel(_)) {
                    gate.check()?;
                    proxy.tunnel(&mut stream, self.destination).await?;
                }
                Ok(stream)
            }
        }
    }

    /// A host that a wildcard covers may turn out to be a registry, which may be private.
    async fn within(self, addresses: Vec<IpAddr>) -> Result<Vec<IpAddr>, Refusal> {
        let Self { context, destination: Destination { host, port }, process, permit } = self;
        match dial::within(permit.reach, &addresses) {
            Err(_) if permit.reach == Reach::Public => {
                context.discover(host, Some(*port)).await;
                let permit = context.judge_now(host, Some(*port), process)?;
                dial::within(permit.reach, &addresses)
            }
            outcome => outcome,
        }
    }
}
