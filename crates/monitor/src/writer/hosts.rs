//! The names that a tree looked up, by which its connections are then known.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use simple_dns::rdata::RData;
use simple_dns::{Packet, PacketFlag};

const MOST_ADDRESSES: usize = 16_384;

#[derive(Default)]
pub(super) struct Hosts(HashMap<IpAddr, String>);

impl Hosts {
    /// Returns the name that a question asks for, and learns from an answer.
    pub fn read(&mut self, datagram: &[u8]) -> Option<String> {
        let packet = Packet::parse(datagram).ok()?;
        let name = packet.questions.first()?.qname.to_string().to_ascii_lowercase();
        if !packet.has_flags(PacketFlag::RESPONSE) {
            return Some(name);
        }
        if self.0.len() >= MOST_ADDRESSES {
            self.0.clear();
        }
        let addresses = packet.answers.iter().filter_map(|answer| match &answer.rdata {
            RData::A(it) => Some(IpAddr::from(Ipv4Addr::from(it.address))),
            RData::AAAA(it) => Some(IpAddr::from(Ipv6Addr::from(it.address))),
            _ => None,
        });
        self.0.extend(addresses.map(|address| (address, name.clone())));
        None
    }

    pub fn name(&self, address: IpAddr) -> String {
        match self.0.get(&address) {
            _ if address.is_loopback() => "localhost".to_owned(),
            Some(name) => name.clone(),
            None => address.to_string(),
        }
    }
}
