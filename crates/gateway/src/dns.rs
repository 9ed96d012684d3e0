//! The jar's resolver. It answers every query itself, so that a name can carry nothing out.

use std::hash::BuildHasher;
use std::net::Ipv4Addr;
use std::ops::Range;
use std::rc::Rc;

use belljar_event::{Body, Dns, Process, Refusal};
use belljar_policy::network::{Host, HostError, Name};
use simple_dns::rdata::RData;
use simple_dns::{CLASS, OPCODE, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};

use crate::context::Context;
use crate::names::Names;
use crate::{Permit, sinkhole};

const TTL_SECONDS: u32 = 60;
/// Where a header says how many questions and records follow.
const SECTION_COUNTS: Range<usize> = 4..12;
/// Past this many recorded queries, repeats may be recorded again.
const MAX_REMEMBERED: usize = 50_000;

/// What a query asked about, where that is worth recording.
#[derive(Debug, PartialEq, Hash)]
pub struct Subject {
    /// As it was asked, with its letter case.
    text: String,
    name: Result<Name, String>,
}

/// `None` for bytes that are no query.
pub fn resolve(context: &Rc<Context>, query: &[u8], process: Option<Process>) -> Option<Vec<u8>> {
    let (reply, subject) = answer(query, &mut context.names.borrow_mut())?;
    let is_new = |subject: &Subject| {
        let key = (subject, process.as_ref().map(|run| run.id), context.supervisor.contained());
        let mut recorded = context.queries.borrow_mut();
        if recorded.len() == MAX_REMEMBERED {
            recorded.clear();
        }
        let hash = recorded.hasher().hash_one(key);
        recorded.insert(hash)
    };
    if let Some(subject) = subject.filter(is_new) {
        record(context, subject, process);
    }
    Some(reply)
}

fn record(context: &Rc<Context>, Subject { text, name }: Subject, process: Option<Process>) {
    let host = match name {
        Ok(name) => Host::Name(name),
        Err(fault) => {
            return conclude(
                context,
                (text.clone(), text, process),
                Err(Refusal::Malformed(fault)),
            );
        }
    };
    let admitted =
        context.admit((host, text, process), |context, (host, text, process)| async move {
            let verdict = context.judge(&host, None, process.as_ref()).await;
            conclude(&context, (host.to_string(), text, process), verdict);
        });
    if let Err((host, text, process)) = admitted {
        let verdict = context.judge_now(&host, None, process.as_ref());
        conclude(context, (host.to_string(), text, process), verdict);
    }
}

fn conclude(
    context: &Context,
    (name, text, process): (String, String, Option<Process>),
    verdict: Result<Permit, Refusal>,
) {
    let (is_refused, verdict) = (verdict.is_err(), verdict.into());
    context.supervisor.record(Body::Dns(Dns { name, verdict, process: process.clone() }));
    if is_refused {
        sinkhole::search_name(context, &text, process.as_ref());
    }
}

/// The reply to a query, or `None` for bytes that are not one.
pub fn answer(query: &[u8], names: &mut Names) -> Option<(Vec<u8>, Option<Subject>)> {
    // Only the first question is read. Thousands of names that point at each other would hold up
    // every connection.
    let mut first_only = query.to_vec();
    let counts = first_only.get_mut(SECTION_COUNTS).filter(|counts| counts[..2] != [0, 0])?;
    counts.copy_from_slice(&[0, 1, 0, 0, 0, 0, 0, 0]);
    let query = Packet::parse(&first_only).ok()?;
    if query.has_flags(PacketFlag::RESPONSE) || query.opcode() != OPCODE::StandardQuery {
        return None;
    }
    // The first name has no earlier one to point at, only the header that was just rewritten.
    let question = query.questions.first().filter(|it| is_spelled_out(&it.qname, &first_only))?;
    let mut reply = Packet::new_reply(query.id());
    reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    reply.questions.push(question.clone());

    // Escaped, so that no byte is lost from the record and none passes for a valid one.
    let labels = question.qname.as_bytes().map(|label| label.escape_ascii().to_string());
    let text = labels.map(|label| label.replace('.', "\\.")).collect::<Vec<_>>().join(".");
    let (address, subject) = match text.parse::<Name>() {
        _ if question.qtype == QTYPE::TYPE(TYPE::PTR) && text.ends_with(".arpa") => (None, None),
        Ok(name) if Host::Name(name.clone()).is_loopback() => (Some(Ipv4Addr::LOCALHOST), None),
        Ok(name) => (Some(names.address(&name)), Some(Subject { text, name: Ok(name) })),
        Err(HostError::Empty) => (None, None),
        Err(fault) => (None, Some(Subject { text, name: Err(fault.to_string()) })),
    };
    match address {
        Some(address) if question.qtype == QTYPE::TYPE(TYPE::A) => {
            let (name, data) = (question.qname.clone(), RData::A(address.into()));
            reply.answers.push(ResourceRecord::new(name, CLASS::IN, TTL_SECONDS, data));
        }
        Some(_) => {}
        None => *reply.rcode_mut() = RCODE::NameError,
    }
    Some((reply.build_bytes_vec_compressed().ok()?, subject))
}

fn is_spelled_out(name: &simple_dns::Name, query: &[u8]) -> bool {
    let mut at = SECTION_COUNTS.end;
    name.as_bytes().chain([&[][..]]).all(|label| {
        let length = query.get(at).copied().map(usize::from);
        at += 1 + label.len();
        length == Some(label.len())
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn query(name: &str, kind: u8) -> Vec<u8> {
        let mut bytes = vec![0x12, 0x34, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0];
        for label in name.split('.') {
            bytes.push(label.len() as u8);
            bytes.extend(label.bytes());
        }
        bytes.extend([0, 0, kind, 0, 1]);
        bytes
    }

    /// The reply's code, its address if it has one, and the subject.
    fn ask(name: &str, kind: u8) -> (RCODE, Option<Ipv4Addr>, Option<Subject>) {
        let (reply, subject) = answer(&query(name, kind), &mut Names::default()).unwrap();
        let reply = Packet::parse(&reply).unwrap();
        assert_eq!(reply.id(), 0x1234);
        let address = reply.answers.first().map(|record| match &record.rdata {
            RData::A(a) => a.address.into(),
            other => panic!("{other:?}"),
        });
        (reply.rcode(), address, subject)
    }

    #[test]
    fn a_valid_name_has_an_ipv4_address_and_nothing_else() {
        let subject =
            || Some(Subject { text: "A.test".into(), name: Ok("a.test".parse().unwrap()) });
        assert_eq!(ask("A.test", 1), (RCODE::NoError, Some([198, 18, 0, 1].into()), subject()));
        for kind in [16, 28, 33, 65] {
            assert_eq!(ask("A.test", kind), (RCODE::NoError, None, subject()));
        }
    }

    #[test]
    fn local_and_reverse_lookups_are_not_recorded() {
        assert_eq!(ask("app.localhost", 1), (RCODE::NoError, Some(Ipv4Addr::LOCALHOST), None));
        assert_eq!(ask("1.0.18.198.in-addr.arpa", 12), (RCODE::NameError, None, None));
    }

    #[test]
    fn an_invalid_name_does_not_exist_but_is_recorded() {
        let (code, address, subject) = ask("other\0.a.test", 1);
        assert_eq!((code, address), (RCODE::NameError, None));
        assert!(
            matches!(subject, Some(Subject { text, name: Err(_) }) if text == r"other\x00.a.test")
        );
    }

    #[test]
    fn nothing_past_the_first_question_is_read() {
        let reply = |query: &[u8]| answer(query, &mut Names::default()).unwrap().0;
        let mut crowded = [query("a.test", 1), vec![0xff; 100]].concat();
        crowded[SECTION_COUNTS].fill(0xff);
        assert_eq!(reply(&crowded), reply(&query("a.test", 1)));
    }

    #[test]
    fn a_name_that_points_into_the_header_is_no_query() {
        let pointing = [&query("a", 1)[..14], &[0xc0, 5, 0, 1, 0, 1]].concat();
        assert!(Packet::parse(&pointing).is_ok());
        assert_eq!(answer(&pointing, &mut Names::default()), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]
        #[test]
        fn a_damaged_query_gets_a_whole_reply_or_none(
            damage in prop::collection::vec((0..28usize, any::<u8>()), 1..4),
        ) {
            let mut bytes = query("abc.d.test", 1);
            for (at, byte) in damage {
                bytes[at] = byte;
            }
            if let Some((reply, _)) = answer(&bytes, &mut Names::default()) {
                prop_assert_eq!(&reply[..2], &bytes[..2]);
                prop_assert!(Packet::parse(&reply).is_ok());
            }
        }
    }
}
