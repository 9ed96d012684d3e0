//! The authorities that the user's machine trusts, and the formats that hold them.

pub(crate) mod java;

use std::fs;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use memchr::memmem;

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

/// What the gateway verifies servers against. No jar could have written any of these.
#[derive(Default)]
pub(crate) struct Roots {
    pub(crate) files: Vec<PathBuf>,
    pub(crate) directories: Vec<PathBuf>,
    pub(crate) java_stores: Vec<PathBuf>,
}

impl Roots {
    /// In DER. What cannot be read is trusted by no program, and so is passed over.
    pub(crate) fn load(&self) -> Vec<Vec<u8>> {
        let listed = self.directories.iter().flat_map(fs::read_dir).flatten().flatten();
        let files = listed.map(|entry| entry.path()).chain(self.files.iter().cloned());
        let mut roots = Vec::new();
        for text in files.filter(|path| path.is_file()).flat_map(fs::read) {
            roots.extend(from_pem(&text));
        }
        for store in self.java_stores.iter().flat_map(fs::read) {
            roots.extend(java::certificates(&store).into_iter().map(Vec::from));
        }
        roots.sort_unstable();
        roots.dedup();
        roots
    }
}

/// The certificates in a file, and nothing else: it may also hold a key.
pub(crate) fn from_pem(text: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    memmem::find_iter(text, BEGIN).filter_map(|start| {
        let rest = &text[start + BEGIN.len()..];
        let mut encoded = rest[..memchr::memchr(b'-', rest)?].to_vec();
        encoded.retain(|byte| !byte.is_ascii_whitespace());
        STANDARD.decode(encoded).ok()
    })
}

pub(crate) fn to_pem(certificate: &[u8]) -> String {
    let lines: Vec<String> = certificate.chunks(48).map(|line| STANDARD.encode(line)).collect();
    format!("{BEGIN}\n{}\n{END}\n", lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_certificates_are_taken_from_a_file_however_it_was_saved() {
        let (first, second) = (vec![1; 100], vec![2; 48]);
        let key = to_pem(&[3; 32]).replace("CERTIFICATE", "PRIVATE KEY");
        let text = format!("\u{feff}{}# ours\n\n{key}{}", to_pem(&first), to_pem(&second).trim());
        let text = text.replace('\n', "\r\n");
        assert_eq!(from_pem(text.as_bytes()).collect::<Vec<_>>(), [first, second]);
    }
}
