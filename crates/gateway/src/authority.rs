//! The session's certificate authority. Its key is never written anywhere.

use std::io;
use std::time::{Duration, SystemTime};

use belljar_policy::network::Host;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose, PublicKeyData, SanType,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Some verifiers refuse a server certificate that lasts longer than 398 days.
const VALID_DAYS: u32 = 390;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> io::Result<Self> {
        let key = new_key().map_err(io::Error::other)?;
        // Verifiers look an issuer up by name, so a jar within a jar needs a different one.
        let mark = hex::encode(&key.der_bytes()[1..5]);
        let mut params = named(format!("belljar session {mark}"));
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        CertifiedIssuer::self_signed(params, key).map(Self).map_err(io::Error::other)
    }

    /// In DER.
    pub fn certificate(&self) -> &[u8] {
        self.0.der()
    }

    /// With the extensions that strict X.509 checking demands.
    pub(crate) fn issue(
        &self,
        host: &Host,
    ) -> Result<(CertificateDer<'static>, PrivateKeyDer<'static>), rcgen::Error> {
        let key = new_key()?;
        // A common name holds at most 64 characters, and verifiers read the other names anyway.
        let mut params = named(format!("{:.64}", host.to_string()));
        params.subject_alt_names = vec![match host {
            Host::Name(name) => SanType::DnsName(name.as_str().try_into()?),
            Host::Address(address) => SanType::IpAddress(*address),
        }];
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        Ok((params.signed_by(&key, &self.0)?.into(), key.into()))
    }
}

/// With the default curve, P-384, an authority costs two milliseconds of each start.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

fn named(name: String) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = (SystemTime::now() - DAY).into();
    params.not_after = params.not_before + VALID_DAYS * DAY;
    params
}
