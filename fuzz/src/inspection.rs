//! What the gateway lets through of a client's bytes.

use std::mem::discriminant;

use belljar_gateway::parsers::{Destination, Inspector};

pub struct Inspected {
    pub passed: Vec<u8>,
    pub is_refused: bool,
}

pub fn destination(port: u16) -> Destination {
    Destination { host: "a.test".parse().unwrap(), port }
}

/// Inspects a stream in one read, and in reads whose sizes follow from `cuts`. The two must agree.
pub fn inspect(new: impl Fn() -> Inspector, stream: &[u8], cuts: u8) -> Inspected {
    let in_reads = |sizes: [usize; 2]| {
        let (mut inspector, mut passed) = (new(), Vec::new());
        let mut reads = stream.chunks(sizes[0] + sizes[1]).flat_map(|two| two.chunks(sizes[0]));
        let refusal = reads.find_map(|read| {
            let checked = inspector.check(read.to_vec());
            passed.extend(checked.bytes);
            checked.refusal
        });
        (passed, refusal)
    };
    let (whole, refusal) = in_reads([stream.len().max(1), 0]);
    // What is held is parsed again at each read, so a long stream gets longer reads.
    let size = usize::from(cuts >> 3).pow(2).max(1 + stream.len() / 128);
    let (passed, cut_refusal) = in_reads([size, usize::from(cuts & 7)]);
    assert_eq!(
        refusal.as_ref().map(discriminant),
        cut_refusal.as_ref().map(discriminant),
        "{refusal:?} in one read, {cut_refusal:?} in several"
    );
    // Half of a first line is passed on before it shows itself to be a request.
    let early = passed.strip_prefix(&whole[..]).expect("other bytes pass in several reads");
    assert!(!early.contains(&b'\n'), "{} passes only in several reads", early.escape_ascii());
    Inspected { passed, is_refused: refusal.is_some() }
}
