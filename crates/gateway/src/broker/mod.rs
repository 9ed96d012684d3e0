//! The stage that lends secrets: real values go out in place of stand-ins, and never come back.

mod credentials;
mod echo;
mod renewal;
mod vault;

use std::cell::RefCell;
use std::collections::HashSet;
use std::hash::BuildHasher;
use std::sync::Arc;

use belljar_catalog::authentication::names_the_caller;
use belljar_catalog::variables::{SecretName, secret_name};
use belljar_event::Refusal;
use belljar_policy::network::downloads_from;
use belljar_secrets::Echoes;
use credentials::Presented;
use http::header::{COOKIE, SET_COOKIE};
use http::{HeaderMap, HeaderName, HeaderValue};
pub use renewal::Token;
pub use vault::{Loan, Usage, Vault};

use crate::Permit;
use crate::inspect::malformed;
use crate::pipeline::{Exchange, Request, Response, head};
use crate::stop::Stop;
use crate::terminate::Origin;

const MAX_COOKIES: usize = 4096;
/// In the names of headers whose tokens sign nobody in.
const NONCES: [&str; 3] = ["csrf", "xsrf", "idempotency"];

/// Hashes of the login cookies that brokered hosts have set in this session.
#[derive(Default)]
pub struct Cookies(RefCell<HashSet<u64>>);

/// One request to a host for which the vault has a secret.
struct Errand<'a> {
    exchange: &'a Exchange,
    origin: &'a Origin,
    vault: &'a Vault,
}

/// Every request of a terminated connection leaves through here.
pub(crate) async fn send(
    exchange: &Exchange,
    origin: &Origin,
    permit: Permit,
    request: Request,
) -> Result<Response, Stop> {
    let vault = exchange.context().supervisor.vault();
    match vault.filter(|vault| vault.brokers(&origin.host, origin.port)) {
        Some(vault) => Box::pin(Errand { exchange, origin, vault }.run(permit, request)).await,
        None => exchange.line.send(origin, permit, request).await,
    }
}

impl Errand<'_> {
    async fn run(&self, permit: Permit, mut request: Request) -> Result<Response, Stop> {
        if let Some(place) = self.foreign_credential(&request) {
            return Err(Refusal::ForeignCredential(format!("{place:.100}")).into());
        }
        let logins = self.swap(&mut request)?;
        let renews = self.renew(&mut request).await?;
        echo::ask_for_readable(request.headers_mut());

        let line = &self.exchange.line;
        let mut response = line.send(self.origin, permit, request).await?;
        // First, since a new token that holds part of an old one would be spoilt as an echo.
        if renews {
            response = self.conceal_renewed(echo::inflate(response)?).await?;
        }
        let echoes = self.vault.echoes(&self.origin.host, self.origin.port);
        if !logins.is_empty() {
            response = echo::filter(response, Arc::new(Echoes::new(pairs(&logins))))?;
        }
        line.filter_websocket(|reader| echo::Reader::new(reader, echoes.clone()));
        let response = echo::filter(response, echoes)?;
        self.note_cookies(response.headers());
        Ok(response)
    }

    /// Where the request has a credential that is not the user's.
    fn foreign_credential(&self, request: &Request) -> Option<String> {
        let headers = request.headers();
        let Origin { host, port, .. } = self.origin;
        let is_alike = |value: &str| {
            let loans = self.vault.loans();
            loans.iter().any(|it| it.is_for(host, *port) && it.real.len() == value.len())
        };
        let is_foreign = |name: &HeaderName, value: &HeaderValue| {
            let value = String::from_utf8_lossy(value.as_bytes());
            let presented = Presented::parse(&value);
            // An API's own header may as well hold a token of another kind.
            let is_nonce = NONCES.iter().any(|word| name.as_str().contains(word));
            (names_the_caller(name.as_str()) || !is_nonce && is_alike(presented.token))
                && !presented.is_only(|part| self.is_own(part))
        };
        let mut presenting = headers.iter().filter(|(name, _)| authenticates(name));
        if let Some((name, _)) = presenting.find(|(name, value)| is_foreign(name, value)) {
            return Some(format!("the header {name}"));
        }
        let cookies = &self.exchange.context().cookies;
        let mut unasked = credentials::in_cookies(headers);
        unasked.retain(|(_, value)| !cookies.has(value));
        [
            (
                "query parameter",
                credentials::in_query(request.uri().query().unwrap_or(""), is_alike),
            ),
            ("cookie", unasked),
            ("subprotocol", credentials::in_subprotocols(headers)),
        ]
        .into_iter()
        .find_map(|(kind, found)| {
            let (name, _) = found.into_iter().find(|(_, value)| !self.is_own(value))?;
            Some(format!("the {kind} {name}"))
        })
    }

    fn is_own(&self, credential: &str) -> bool {
        let supervisor = &self.exchange.context().supervisor;
        self.vault.knows(credential)
            || supervisor.vouches_for(credential, self.exchange.process())
            // In looking, it may have come upon a login that was renewed elsewhere.
            || self.vault.knows(credential)
    }

    /// Returns each basic login as it was sent and as the jar gave it, since either may be echoed.
    fn swap(&self, request: &mut Request) -> Result<Vec<[String; 2]>, Stop> {
        let (method, path) = (request.method().clone(), request.uri().path().to_owned());
        let is_as_it_seems = head::overrides(request.headers(), request.uri()).is_empty()
            && !head::is_websocket(request.headers());
        let fits = |loan: &Loan| match &loan.usage {
            Usage::Headers => true,
            Usage::Renewal(_) => false,
            Usage::Registry(root) => is_as_it_seems && downloads_from(root, method.as_str(), &path),
        };
        let (mut logins, mut withheld) = (Vec::new(), Vec::new());
        for (name, value) in
            request.headers_mut().iter_mut().filter(|(name, _)| authenticates(name))
        {
            let Ok(presented) = value.to_str().map(Presented::parse) else { continue };
            let loans: Vec<_> =
                presented.parts().flat_map(|part| self.loans_behind(part)).collect();
            let is_lent = |loan: &Arc<Loan>| self.is_private() && fits(loan);
            let real = presented.swapped(|part| {
                let loan = self.loans_behind(part).into_iter().find(is_lent)?;
                self.note_use(&loan);
                Some(loan.real.clone())
            });
            let Some(real) = real else {
                match loans.iter().find(|loan| matches!(loan.usage, Usage::Registry(_))) {
                    // Without its token, a download may still be open to anyone.
                    Some(_) if method.is_safe() => withheld.push(name.clone()),
                    Some(loan) if self.is_private() => {
                        return Err(Refusal::NotLent(loan.name.clone()).into());
                    }
                    _ => {}
                }
                continue;
            };
            if presented.is_login() {
                logins.push([Presented::parse(&real).token, presented.token].map(String::from));
            }
            *value = HeaderValue::try_from(real)
                .map_err(|_| malformed(format!("the secret cannot be sent in {name}")))?;
            value.set_sensitive(true);
        }
        withheld.into_iter().for_each(|name| drop(request.headers_mut().remove(name)));
        Ok(logins)
    }

    fn loans_behind(&self, stand_in: &str) -> Vec<Arc<Loan>> {
        let mut loans = self.vault.behind(stand_in);
        loans.retain(|loan| loan.is_for(&self.origin.host, self.origin.port));
        loans
    }

    /// Whether nobody on the way can read the request.
    fn is_private(&self) -> bool {
        self.origin.secure || self.origin.host.is_loopback()
    }

    fn note_use(&self, loan: &Loan) {
        let mut names = self.exchange.secrets.borrow_mut();
        if !names.contains(&loan.name) {
            names.push(loan.name.clone());
        }
    }

    fn note_cookies(&self, headers: &HeaderMap) {
        let lines = headers.get_all(SET_COOKIE).into_iter().filter_map(|line| line.to_str().ok());
        let set = lines.filter_map(|line| credentials::login_cookie(line.split(';').next()?));
        set.for_each(|(_, value)| self.exchange.context().cookies.add(&value));
    }
}

impl Cookies {
    fn has(&self, value: &str) -> bool {
        let hashes = self.0.borrow();
        hashes.contains(&hashes.hasher().hash_one(value))
    }

    fn add(&self, value: &str) {
        let mut hashes = self.0.borrow_mut();
        if hashes.len() == MAX_COOKIES {
            hashes.clear();
        }
        let hash = hashes.hasher().hash_one(value);
        hashes.insert(hash);
    }
}

/// Any API may have a header of its own, such as `X-Figma-Token`.
fn authenticates(name: &HeaderName) -> bool {
    names_the_caller(name.as_str())
        || name != COOKIE && secret_name(name.as_str()) == Some(SecretName::Token)
}

fn pairs(logins: &[[String; 2]]) -> impl Iterator<Item = (&str, &str)> {
    logins.iter().map(|[real, stand_in]| (real.as_str(), stand_in.as_str()))
}
