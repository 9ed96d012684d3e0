//! Which HTTP requests may pass to a host that is not allowed outright.

mod code_hosts;
mod path;
mod reads;
mod rule;
#[cfg(test)]
mod tests;

use belljar_event::Refusal;
pub(super) use code_hosts::is_readable as is_code_host;
use path::Path;
pub use reads::{MAX_QUERY_BODY, downloads_from, may_be_query};
pub use rule::{RequestRule, RuleError};

use super::{Host, NetworkPolicy};

/// The method of a request that opens a WebSocket, which can carry anything.
const WEBSOCKET: &str = "WEBSOCKET";
const OVERRIDES: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];

/// What the rules look at.
#[derive(Clone, Debug)]
pub struct Request<'a> {
    pub host: &'a Host,
    pub port: u16,
    pub method: &'a str,
    /// Other methods that it asks the server to assume, from [`overrides`].
    pub overrides: Vec<String>,
    pub path: &'a str,
    pub query: Option<&'a str>,
    /// Empty unless there is exactly one.
    pub content_type: &'a str,
    pub has_body: bool,
    pub is_websocket: bool,
    /// Given only where [`may_be_query`] asks for it.
    pub body: Option<&'a [u8]>,
}

/// The methods that a request's headers and query ask the server to assume in place of its own.
pub fn overrides<'h>(
    headers: impl Iterator<Item = (&'h str, &'h [u8])>,
    query: Option<&str>,
) -> Vec<String> {
    // Servers of the CGI kind read an underscore as a dash.
    let given = headers.filter(|(name, _)| OVERRIDES.contains(&&*name.replace('_', "-")));
    let given = given.map(|(_, method)| String::from_utf8_lossy(method).into_owned());
    given.chain(path::parameters(query, "_method")).collect()
}

impl NetworkPolicy {
    /// Whether requests to a reachable destination must pass [`Self::judge_request`].
    pub fn limits(&self, host: &Host, port: u16) -> bool {
        match host.is_loopback() {
            true => !self.host_ports.contains(&port),
            false => !self.allows_outright(host, Some(port)),
        }
    }

    /// For a destination that is reachable, and that may be one of the user's package registries.
    pub fn judge_request(&self, request: &Request, is_registry: bool) -> Result<(), Refusal> {
        let Request { host, port, .. } = *request;
        if !self.limits(host, port) {
            return Ok(());
        }
        let mut path = Path::parse(request.path);
        let mut methods: Vec<String> = vec![request.method.to_owned()];
        if request.has_body && reads::is_reading(request.method) {
            methods.push("POST".to_owned());
        } else if reads::announces_push(request, &mut path) {
            methods = vec!["POST".to_owned()];
        }
        // A server may ignore the upgrade, and act on any other method.
        if request.is_websocket {
            methods.retain(|method| method != "GET");
            methods.push(WEBSOCKET.to_owned());
        }
        methods.extend(request.overrides.iter().map(|method| method.trim().to_ascii_uppercase()));

        let is_registry = is_registry || self.is_registry(host, Some(port));
        let is_readable = is_registry || self.code_hosts && is_code_host(host, Some(port));
        for method in &methods {
            let is_plain_post = method == "POST" && request.method == "POST";
            let is_read =
                reads::is_reading(method) || is_plain_post && reads::only_fetches(request, &path);
            let is_audit = is_plain_post && reads::is_audit(request, &path);
            let covers = |rule: &RequestRule| rule.covers(host, port, method, is_read, &path);
            if !(is_readable && is_read
                || is_registry && is_audit
                || self.requests.iter().any(covers))
            {
                return Err(match RequestRule::narrowest(host, port, method, &path) {
                    _ if host.is_loopback() => Refusal::HostPortNotOffered,
                    Ok(rule) => Refusal::RequestNotAllowed(rule.to_string()),
                    Err(fault) => Refusal::Malformed(fault.to_owned()),
                });
            }
        }
        Ok(())
    }
}
