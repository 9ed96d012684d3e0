//! A datagram sent to the jar's resolver.

use std::net::Ipv4Addr;

use belljar_gateway::parsers::{Names, answer};
use belljar_policy::network::Host;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Name, Packet, PacketFlag, QTYPE, Question, ResourceRecord, TYPE};

/// Every client takes a reply of this size.
const LARGEST_REPLY: usize = 512;

/// Returns whether the query was answered.
pub fn check(query: &[u8]) -> bool {
    let mut names = Names::default();
    let Some((bytes, subject)) = answer(query, &mut names) else { return false };
    assert!(bytes.len() <= LARGEST_REPLY);
    assert_eq!(bytes[..2], query[..2], "the reply has another id");
    assert_eq!(answer(query, &mut names).unwrap().0, bytes, "a second reply differs");
    assert!(answer(&bytes, &mut names).is_none(), "a reply is answered");

    let reply = Packet::parse(&bytes).unwrap();
    let asked = &reply.questions[0];
    if let Ok(query) = Packet::parse(query) {
        assert_eq!(
            (&query.questions[0].qname, query.questions[0].qtype),
            (&asked.qname, asked.qtype)
        );
    }
    for record in &reply.answers {
        let RData::A(address) = &record.rdata else { panic!("{record:?}") };
        let address = Ipv4Addr::from(address.address);
        if !address.is_loopback() {
            assert!(subject.is_some(), "a name has an address, and is not recorded");
            let Host::Name(name) = names.host(address.into()) else { panic!("{address}") };
            let labels = asked.qname.as_bytes().map(<[u8]>::to_ascii_lowercase);
            assert!(labels.eq(name.as_str().split('.').map(str::as_bytes)), "{name}");
        }
    }
    true
}

pub fn seeds() -> Vec<Vec<u8>> {
    let longest = vec!["a".repeat(62); 4].join(".");
    let mut seeds = Vec::new();
    for name in ["A.test", "app.localhost", "1.0.18.198.in-addr.arpa", "_a._tcp.b.test", &longest] {
        let name = Name::new_unchecked(name);
        for kind in [TYPE::A, TYPE::AAAA, TYPE::PTR] {
            let mut query = Packet::new_query(1);
            query.set_flags(PacketFlag::RECURSION_DESIRED);
            let (kind, class) = (QTYPE::TYPE(kind), CLASS::IN.into());
            query.questions.push(Question::new(name.clone(), kind, class, false));
            seeds.push(query.build_bytes_vec().unwrap());
            let alias = RData::CNAME(name.clone().into());
            query.additional_records.push(ResourceRecord::new(name.clone(), CLASS::IN, 0, alias));
            seeds.push(query.build_bytes_vec_compressed().unwrap());
        }
    }
    seeds
}
