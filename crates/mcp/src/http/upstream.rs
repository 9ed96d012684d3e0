//! The connection to the real server. Unlike the gateway's client, it hangs up as soon as its own
//! client does, which is how a request is cancelled.

use std::error::Error as _;
use std::time::Duration;

use belljar_policy::network::Host;
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::{Request, Response, Uri};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioExecutor;

use crate::server::Server;
use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// A server that has vanished must not leave a stream hanging.
const PROBE_AFTER: Duration = Duration::from_secs(45);
/// Node closes an idle connection after five seconds, and a request must not cross that.
const IDLE: Duration = Duration::from_secs(4);

pub struct Upstream {
    url: Uri,
    route: Route,
}

enum Route {
    Direct(Client<HttpsConnector<HttpConnector>, Full<Bytes>>),
    Proxied(Client<HttpsConnector<Tunnel<HttpConnector>>, Full<Bytes>>),
}

impl Upstream {
    pub fn new(url: &str) -> Result<Self> {
        let is_usable = |url: &Uri| {
            matches!(url.scheme_str(), Some("http" | "https"))
                && url.authority().is_some_and(|it| !it.as_str().contains('@'))
        };
        let advice = "--upstream needs an http or https URL, with no login in it";
        let url = url.parse().ok().filter(is_usable).ok_or(Error::Refused(advice.to_owned()))?;

        belljar_sys::os::prepare_resolver();
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(PROBE_AFTER));
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let tls = HttpsConnectorBuilder::new()
            .with_provider_and_platform_verifier(belljar_gateway::client::provider())
            .map_err(Error::during("set up TLS"))?
            .https_or_http()
            .enable_http1();
        let mut client = Client::builder(TokioExecutor::new());
        client.pool_idle_timeout(IDLE);
        let host = Host::with_port(url.host().unwrap_or_default());
        let is_local = host.is_ok_and(|(host, _)| host.is_loopback());
        let route = match Matcher::from_env().intercept(&url).filter(|_| !is_local) {
            None => Route::Direct(client.build(tls.wrap_connector(tcp))),
            Some(proxy) => {
                let mut tunnel = Tunnel::new(proxy.uri().clone(), tcp);
                if let Some(login) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(login.clone());
                }
                Route::Proxied(client.build(tls.wrap_connector(tunnel)))
            }
        };
        Ok(Self { url, route })
    }

    pub fn server(&self) -> Server {
        let url = self.url.to_string();
        Server::of_url(self.url.host().unwrap_or_default(), url.split('?').next().unwrap_or(&url))
    }

    pub async fn send(
        &self,
        mut request: Request<Full<Bytes>>,
    ) -> Result<Response<Incoming>, String> {
        *request.uri_mut() = self.url.clone();
        let sent = match &self.route {
            Route::Direct(client) => client.request(request),
            Route::Proxied(client) => client.request(request),
        };
        sent.await.map_err(|error| {
            let causes = std::iter::successors(error.source(), |cause| (*cause).source());
            causes.last().map_or_else(|| error.to_string(), ToString::to_string)
        })
    }
}
