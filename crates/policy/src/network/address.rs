//! Which addresses an allowed name may lead to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use belljar_event::Refusal;

/// The addresses that a grant opens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Public,
    /// Private ranges as well as public ones.
    Private,
    /// The host's loopback alone, for an offered port.
    Loopback,
}

impl Reach {
    /// Whether `address` may be dialled.
    pub fn check(self, address: IpAddr) -> Result<(), Refusal> {
        let allowed = match self {
            Self::Public => Range::of(address) == Range::Public,
            Self::Private => Range::of(address) <= Range::Private,
            Self::Loopback => address.is_loopback(),
        };
        if allowed { Ok(()) } else { Err(Refusal::ForbiddenAddress(address.to_string())) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Range {
    Public,
    Private,
    /// This machine, its link, a cloud's metadata service, or no single host.
    Forbidden,
}

impl Range {
    fn of(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    /// 198.18.0.0/15 counts as public, since many VPN clients answer every lookup from it.
    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            [0 | 127 | 224..=239, ..] | [169, 254, ..] | [255, 255, 255, 255] => Self::Forbidden,
            // The metadata services of Alibaba, Azure and Oracle, which are not link-local.
            [100, 100, 100, 200] | [168, 63, 129, 16] | [192, 0, 0, 192] => Self::Forbidden,
            [10 | 240..=255, ..]
            | [100, 64..=127, ..]
            | [172, 16..=31, ..]
            | [192, 168, ..]
            | [192, 0, 0, _] => Self::Private,
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        let inner = |high, low| Self::of_v4((u32::from(high) << 16 | u32::from(low)).into());
        match address.segments() {
            // IPv4-compatible (with `::` and `::1`), mapped, translated, NAT64 and 6to4.
            [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
            | [0, 0, 0, 0, 0xffff, 0, high, low]
            | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
            | [0x2002, high, low, ..] => inner(high, low),
            // A site's own NAT64 prefix, and Teredo, which stores the address inverted.
            [0x64, 0xff9b, 1, .., high, low] => inner(high, low).max(Self::Private),
            [0x2001, 0, .., high, low] => inner(!high, !low).max(Self::Private),
            // The metadata services of AWS and Google.
            [0xfd00, 0xec2, ..] | [0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254] => Self::Forbidden,
            [0xfe80..=0xfebf | 0xff00..=0xffff, ..] => Self::Forbidden,
            [0x2000..=0x3fff, ..] => Self::Public,
            _ => Self::Private,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_dialled(addresses: &str, by_public: bool, by_private: bool) {
        for text in addresses.split_whitespace() {
            let address = text.parse().unwrap();
            assert_eq!(Reach::Public.check(address).is_ok(), by_public, "{text}");
            assert_eq!(Reach::Private.check(address).is_ok(), by_private, "{text}");
        }
    }

    #[test]
    fn public_addresses_need_any_grant() {
        let addresses = "203.0.113.10 172.15.255.255 172.32.0.0 100.63.0.1 100.128.0.1 198.18.0.1
            2001:db8::10 ::ffff:203.0.113.10 64:ff9b::203.0.113.10 2002:cb00:710a::1";
        assert_dialled(addresses, true, true);
    }

    #[test]
    fn private_addresses_need_an_exact_grant() {
        let addresses = "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 240.0.0.1
            fc00::1 fd12::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::192.168.0.1 2002:a00:1::1
            64:ff9b:1::203.0.113.10";
        assert_dialled(addresses, false, true);
    }

    #[test]
    fn local_addresses_are_never_dialled_in_any_form() {
        let addresses = "127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 169.254.169.254 224.0.0.1
            255.255.255.255 100.100.100.200 168.63.129.16 :: ::1 fe80::1 febf::1 ff02::1
            fd00:ec2::254 ::ffff:127.0.0.1 ::127.0.0.1 ::ffff:0:127.0.0.1 64:ff9b::169.254.169.254
            64:ff9b:1::127.0.0.1 2002:7f00:1:: 2002:a9fe:a9fe::1 2001:0:1:2:3:4:80ff:fffe";
        assert_dialled(addresses, false, false);
    }

    #[test]
    fn a_host_port_reaches_loopback_alone() {
        for (text, allowed) in [("127.0.0.1", true), ("::1", true), ("203.0.113.10", false)] {
            assert_eq!(Reach::Loopback.check(text.parse().unwrap()).is_ok(), allowed);
        }
    }
}
