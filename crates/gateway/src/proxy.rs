//! The host's own upstream proxy.

use std::env;
use std::io;

use belljar_policy::network::Host;
use http::{HeaderValue, Uri};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::context::{Context, Gate};
use crate::dial::{self, CONNECT_TIMEOUT};
use crate::inspect::Destination;
use crate::stop::Stop;

/// The gateway applies these on the jar's behalf, so the jar must not see them.
pub const PROXY_VARIABLES: [&str; 8] = [
    "http_proxy",
    "HTTP_PROXY",
    "https_proxy",
    "HTTPS_PROXY",
    "all_proxy",
    "ALL_PROXY",
    "no_proxy",
    "NO_PROXY",
];

const MAX_REPLY: usize = 16 * 1024;

pub struct Proxies {
    /// `None` if no proxy is set. An invalid one fails connections, not the session.
    matcher: Option<Result<Matcher, String>>,
    /// The entries of `no_proxy`. The matcher ignores those that have a port.
    exempt: Vec<String>,
}

/// The proxies for one destination.
#[derive(Default)]
pub struct Choice {
    pub for_http: Option<Proxy>,
    pub for_others: Option<Proxy>,
}

pub struct Proxy(Intercept);

impl Proxies {
    pub fn from_env() -> Self {
        Self::from_variables(|name| env::var(name).ok())
    }

    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        let value = |name: &str| {
            let spellings = [variable(name), variable(&name.to_uppercase())].into_iter().flatten();
            spellings.map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
        };
        let exempt: Vec<String> = (value("no_proxy").unwrap_or_default().to_lowercase())
            .split([',', ' '])
            .map(|entry| entry.strip_prefix("*.").unwrap_or(entry).to_owned())
            .collect();
        let [http, https] = ["http_proxy", "https_proxy"]
            .map(|name| value(name).or_else(|| value("all_proxy")).unwrap_or_default());
        let matcher = (!http.is_empty() || !https.is_empty()).then(|| {
            let matcher = Matcher::builder().http(http).https(https).no(exempt.join(","));
            let fault = "http_proxy, https_proxy or all_proxy is not a URL";
            matcher.build_strict().map_err(|_| fault.to_owned())
        });
        Self { matcher, exempt }
    }

    pub(crate) fn choose(&self, Destination { host, port }: &Destination) -> Result<Choice, Stop> {
        let Some(matcher) = &self.matcher else { return Ok(Choice::default()) };
        let matcher = matcher.as_ref().map_err(|fault| Stop::Failed(fault.clone()))?;
        let authority = format!("{host}:{port}");
        let proxy = |scheme| {
            let uri: Uri = format!("{scheme}://{authority}").parse().ok()?;
            matcher.intercept(&uri).filter(|_| !self.exempt.contains(&authority)).map(Proxy)
        };
        Ok(Choice { for_http: proxy("http"), for_others: proxy("https") })
    }
}

impl Choice {
    pub fn is_none(&self) -> bool {
        self.for_http.is_none() && self.for_others.is_none()
    }
}

impl Proxy {
    /// The value of `Proxy-Authorization`.
    pub fn password(&self) -> Option<&HeaderValue> {
        self.0.basic_auth()
    }

    /// The `Proxy-Authorization` line, or nothing.
    pub fn authorization(&self) -> String {
        let value = self.password().and_then(|value| value.to_str().ok());
        value.map(|value| format!("Proxy-Authorization: {value}\r\n")).unwrap_or_default()
    }

    /// The user chose the proxy, so it may be at any address.
    pub async fn connect(&self, context: &Context, gate: Gate<'_>) -> Result<TcpStream, Stop> {
        let uri = self.0.uri();
        if let Some(scheme) = uri.scheme_str().filter(|scheme| *scheme != "http") {
            return Err(self.failure(format!("belljar can use http:// proxies, not {scheme}://")));
        }
        let host = uri.host().unwrap_or_default().parse::<Host>().map_err(|e| self.failure(e))?;
        let connect = async {
            let addresses = context.lookups.addresses(&host).await?;
            dial::connect(gate, &addresses, uri.port_u16().unwrap_or(80)).await
        };
        connect.await.map_err(|stop| match stop {
            Stop::Failed(cause) => self.failure(cause),
            refused => refused,
        })
    }

    /// Turns a connection to the proxy into one to the destination.
    pub async fn tunnel(&self, stream: &mut TcpStream, to: &Destination) -> Result<(), Stop> {
        let authority = format!("{}:{}", to.host, to.port);
        let authorization = self.authorization();
        let request =
            format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{authorization}\r\n");
        let exchange = async {
            stream.write_all(request.as_bytes()).await?;
            timeout(CONNECT_TIMEOUT, read_head(stream)).await?
        };
        let head = exchange.await.map_err(|error| self.failure(error))?;
        let mut headers = vec![httparse::EMPTY_HEADER; 100];
        let mut reply = httparse::Response::new(&mut headers);
        reply.parse(&head).map_err(|fault| self.failure(format!("its reply: {fault}")))?;
        match (reply.code.unwrap_or_default(), reply.reason.unwrap_or_default()) {
            (200..300, _) => Ok(()),
            (code, reason) => Err(self.failure(format!("it answered {code} {reason:.100}"))),
        }
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Stop {
        // A password with a bare `@` leaves its end before the host.
        let uri = self.0.uri();
        let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
        Stop::Failed(format!("your proxy {}{port}: {cause}", uri.host().unwrap_or_default()))
    }
}

/// Reads no further than the blank line, since the destination's first bytes may follow it.
async fn read_head(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        if head.len() == MAX_REPLY {
            return Err(io::Error::other("its reply is too long"));
        }
        head.push(stream.read_u8().await?);
    }
    Ok(head)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The hosts of the proxies for plain HTTP and for the rest.
    fn chosen(variables: &[(&str, &str)], host: &str, port: u16) -> [Option<String>; 2] {
        let proxies = Proxies::from_variables(|name| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned())
        });
        let choice = proxies.choose(&Destination { host: host.parse().unwrap(), port }).unwrap();
        [choice.for_http, choice.for_others].map(|proxy| Some(proxy?.0.uri().host()?.to_owned()))
    }

    #[test]
    fn a_specific_variable_outranks_the_general_one() {
        let variables =
            [("ALL_PROXY", "all:1"), ("https_proxy", ""), ("HTTPS_PROXY", "http://s:1/")];
        assert_eq!(chosen(&variables, "a.test", 80), [Some("all".into()), Some("s".into())]);
        assert_eq!(chosen(&[], "a.test", 80), [None, None]);
    }

    #[test]
    fn no_proxy_takes_its_usual_spellings() {
        let exempt = "A.test, .b.test,*.c.test d.test:8080,10.0.0.0/8";
        let variables = [("all_proxy", "proxy:1"), ("no_proxy", exempt)];
        for host in ["a.test", "x.a.test", "x.b.test", "x.c.test", "d.test", "10.1.1.1"] {
            assert_eq!(chosen(&variables, host, 8080), [None, None], "{host}");
        }
        for host in ["xa.test", "d.test", "203.0.113.1"] {
            assert!(chosen(&variables, host, 443)[1].is_some(), "{host}");
        }
    }
}
