//! What a grant would let a jar do, in one sentence for whoever decides on it.

use belljar_catalog::hosts::{CODE_HOSTS, DROP_HOSTS, is_among, is_storage};

use super::Host;

const SSH: u16 = 22;
const HTTP: u16 = 80;

pub fn risk(host: &Host, port: u16) -> &'static str {
    let name = match host {
        _ if host.is_loopback() => {
            return "Medium risk: the jar can do whatever that service lets any local program do.";
        }
        Host::Address(_) => return "High risk: a bare address, which honest tools seldom use.",
        Host::Name(name) => name.as_str(),
    };
    let is_among = |domains| is_among(name, domains);
    if is_among(DROP_HOSTS) {
        "High risk: anyone can collect data there without an account."
    } else if is_storage(name) {
        "High risk: shared storage, so the jar can upload to anyone's bucket."
    } else if port == SSH {
        "Medium risk: SSH cannot be limited to one repository or command."
    } else if is_among(CODE_HOSTS) {
        "Medium risk: the jar can push the project to any account there."
    } else if port == HTTP {
        "Medium risk: the jar can send it the project, unencrypted."
    } else {
        "Low risk if you trust its owner: the jar can send it the project."
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_risk_follows_the_domain_and_not_its_look_alikes() {
        for (host, port, start) in [
            ("s3.storage.example", 443, "High"),
            ("abc.ngrok.io", 443, "High"),
            ("notngrok.io", 443, "Low"),
            ("b.s3.amazonaws.com", 443, "High"),
            ("203.0.113.9", 443, "High"),
            ("github.com", 443, "Medium"),
            ("127.0.0.1", 5432, "Medium"),
        ] {
            assert!(risk(&host.parse().unwrap(), port).starts_with(start), "{host}");
        }
    }
}
