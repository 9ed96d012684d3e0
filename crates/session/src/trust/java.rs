//! Java's stores of trusted certificates. Every version reads the JKS format.

use memchr::memmem;
use sha1::{Digest, Sha1};

const JKS_VERSION_2: [u8; 8] = [0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2];
const TRUSTED_ENTRY: [u8; 4] = [0, 0, 0, 2];
const CERTIFICATE_TYPE: &[u8] = b"\0\x05X.509";
/// The object identifier `x509Certificate`, which starts a certificate in PKCS #12.
const CERTIFICATE_BAG: &[u8] = b"\x06\x0a\x2a\x86\x48\x86\xf7\x0d\x01\x09\x16\x01";
const DIGEST_LENGTH: usize = 20;

/// A store that trusts `added` as well, or `None` if `store` cannot be read.
pub(crate) fn extend(store: &[u8], added: &[u8]) -> Option<Vec<u8>> {
    let mut extended = Vec::with_capacity(store.len() + 2 * added.len());
    extended.extend(JKS_VERSION_2);
    if let Some(rest) = store.strip_prefix(&JKS_VERSION_2) {
        let (count, entries) = rest.split_first_chunk()?;
        extended.extend(u32::from_be_bytes(*count).checked_add(1)?.to_be_bytes());
        extended.extend(&entries[..entries.len().checked_sub(DIGEST_LENGTH)?]);
    } else {
        let certificates = Some(certificates(store)).filter(|found| !found.is_empty())?;
        extended.extend((certificates.len() as u32 + 1).to_be_bytes());
        certificates.into_iter().for_each(|certificate| add(&mut extended, certificate));
    }
    add(&mut extended, added);
    let password: Vec<u8> = "changeit".encode_utf16().flat_map(u16::to_be_bytes).collect();
    let digest = Sha1::new().chain_update(password).chain_update("Mighty Aphrodite");
    let digest = digest.chain_update(&extended).finalize();
    extended.extend(digest);
    Some(extended)
}

/// The certificates, in DER, of a JKS store or of a PKCS #12 store without a password.
pub(crate) fn certificates(store: &[u8]) -> Vec<&[u8]> {
    let (marker, before_length, length_size) = match store.starts_with(&JKS_VERSION_2) {
        true => (CERTIFICATE_TYPE, 0, 4),
        // Two headers, with the two-byte lengths that anything the size of a certificate has.
        false => (CERTIFICATE_BAG, 6, 2),
    };
    let certificate = |start: usize| {
        let (length, rest) =
            store.get(start + marker.len() + before_length..)?.split_at_checked(length_size)?;
        rest.get(..length.iter().fold(0, |length, byte| length << 8 | usize::from(*byte)))
    };
    memmem::find_iter(store, marker).filter_map(certificate).collect()
}

fn add(store: &mut Vec<u8>, certificate: &[u8]) {
    let alias = format!("belljar-{}", store.len());
    store.extend(TRUSTED_ENTRY);
    store.extend((alias.len() as u16).to_be_bytes());
    store.extend(alias.bytes());
    // When it was added.
    store.extend(0u64.to_be_bytes());
    store.extend(CERTIFICATE_TYPE);
    store.extend((certificate.len() as u32).to_be_bytes());
    store.extend(certificate);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_of_either_format_keeps_what_it_trusted() {
        let (first, second, third) = ([1; 300], [2; 400], [3; 500]);
        let pkcs12 = [b"\x30\x82..", CERTIFICATE_BAG, b"\xa0\x82\x01\x30\x04\x82\x01\x2c", &first];
        let jks = extend(&pkcs12.concat(), &second).unwrap();
        let jks = extend(&jks, &third).unwrap();
        assert_eq!(certificates(&jks), [&first[..], &second, &third]);
        assert_eq!(jks[8..12], [0, 0, 0, 3]);
    }

    #[test]
    fn a_store_that_cannot_be_read_is_left_alone() {
        for store in [&b""[..], b"\x30\x82encrypted", &JKS_VERSION_2, CERTIFICATE_BAG] {
            assert_eq!(extend(store, b"certificate"), None);
        }
    }
}
