//! TLS towards the jar and towards the outside. Nothing here is made until a connection needs it.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use belljar_event::Refusal;
use belljar_policy::network::Host;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::{CertificateError, CipherSuite, ClientConfig, ServerConfig};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::Stream;
use super::verifier::Verifier;
use crate::context::Context;
use crate::stop::Stop;
use crate::{Authority, client};

pub const HTTP1: &[u8] = b"http/1.1";
pub const HTTP2: &[u8] = b"h2";
/// A contained jar can ask for any number of names.
const MAX_CERTIFICATES: usize = 256;

pub struct Tls {
    authority: Authority,
    servers: RefCell<HashMap<Host, Arc<ServerConfig>>>,
    client: OnceCell<Result<Arc<ClientConfig>, rustls::Error>>,
}

impl Tls {
    pub fn new(authority: Authority) -> Self {
        Self { authority, servers: RefCell::default(), client: OnceCell::new() }
    }

    /// What the gateway needs in order to answer as `host`.
    pub fn server(&self, host: &Host) -> io::Result<Arc<ServerConfig>> {
        let mut servers = self.servers.borrow_mut();
        if let Some(config) = servers.get(host) {
            return Ok(config.clone());
        }
        let (certificate, key) = self.authority.issue(host).map_err(io::Error::other)?;
        let mut config = ServerConfig::builder_with_provider(quickest_first())
            .with_safe_default_protocol_versions()
            .and_then(|it| it.with_no_client_auth().with_single_cert(vec![certificate], key))
            .map_err(io::Error::other)?;
        config.ignore_client_order = true;
        config.alpn_protocols = [HTTP2, HTTP1, b"http/1.0"].map(Vec::from).into();
        if servers.len() == MAX_CERTIFICATES {
            servers.clear();
        }
        Ok(servers.entry(host.clone()).or_insert(Arc::new(config)).clone())
    }
}

/// Shakes hands with `host`, whose certificate must lead to a root that the user's machine trusts.
pub async fn connect<S: Stream>(
    context: &Context,
    host: &Host,
    protocols: &[&[u8]],
    stream: S,
) -> io::Result<TlsStream<S>> {
    let config = context.tls.client.get_or_init(|| {
        let verifier = Verifier::new(context.supervisor.roots(), quickest_first());
        let verifier = Arc::new(verifier.ok_or(CertificateError::UnknownIssuer)?);
        let builder = ClientConfig::builder_with_provider(quickest_first());
        let builder = builder.with_safe_default_protocol_versions()?.dangerous();
        Ok(Arc::new(builder.with_custom_certificate_verifier(verifier).with_no_client_auth()))
    });
    let name = match host {
        Host::Name(name) => ServerName::try_from(name.to_string()).map_err(io::Error::other)?,
        Host::Address(address) => ServerName::from(*address),
    };
    let connector = TlsConnector::from(config.clone().map_err(io::Error::other)?);
    let protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
    connector.with_alpn(protocols).connect(name, stream).await
}

pub fn cause_of(error: &io::Error) -> Option<&rustls::Error> {
    error.get_ref()?.downcast_ref()
}

/// Why a handshake with the outside failed.
pub fn failure(error: &io::Error) -> Stop {
    let Some(rustls::Error::InvalidCertificate(fault)) = cause_of(error) else {
        return Stop::Failed(format!("its TLS handshake failed: {error}"));
    };
    Stop::Refused(Refusal::Certificate(match fault {
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "its certificate is not from an authority that this machine trusts. If it should be, \
             the user can name that authority's file, outside the project, in SSL_CERT_FILE"
                .to_owned()
        }
        _ => format!("its certificate is not valid: {fault}"),
    }))
}

/// Every byte is decrypted and encrypted again, so the cheapest sound cipher is preferred.
fn quickest_first() -> Arc<CryptoProvider> {
    let mut provider = client::provider();
    (provider.cipher_suites).sort_by_key(|it| it.suite() != CipherSuite::TLS13_AES_128_GCM_SHA256);
    Arc::new(provider)
}
