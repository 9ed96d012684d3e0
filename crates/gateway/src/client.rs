//! The HTTP client for the requests that belljar makes on its own account.

use std::sync::Arc;
use std::time::Duration;

pub use belljar_sys::net::is_offline;
use rustls::crypto::CryptoProvider;
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

/// Uses the host's trust store and proxy. It follows no redirect, and any status is a response.
pub fn agent(timeout: Duration) -> Agent {
    belljar_sys::os::prepare_resolver();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(provider()))
        .build();
    Agent::config_builder()
        .tls_config(tls)
        .timeout_global(Some(timeout))
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(concat!("belljar/", env!("CARGO_PKG_VERSION")))
        .build()
        .new_agent()
}

pub fn provider() -> CryptoProvider {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is small and quick")]
    rustls::crypto::ring::default_provider()
}
