//! Takes off one layer of encoding, in every way that the bytes allow.
//!
//! Nothing says where an encoded part begins, so each alphabet is decoded at every offset. A wrong
//! guess gives noise, which has no long run of any alphabet and so ends the descent.

use std::cell::Cell;
use std::io::Read;

use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};

/// The most that one search decodes, in all layers together, and that one stream inflates to.
const MOST_DECODED: usize = 512 << 20;
const MOST_INFLATED: usize = 64 << 20;
/// What starting a decompressor counts as, since a header costs its sender only a few bytes.
const INFLATION_FEE: usize = 4096;
/// Nothing shorter can hold a value.
const SHORTEST: usize = 9;

const FILLER: u8 = 0xfe;
const FOREIGN: u8 = 0xff;

/// Base64's two alphabets are read as one, and the others in either letter case.
static ALPHABETS: [Alphabet; 3] = [
    Alphabet::new(
        "base64",
        6,
        [
            b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
            b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
        ],
        b"\r\n ",
    ),
    Alphabet::new("hex", 4, [b"0123456789abcdef", b"0123456789ABCDEF"], b"\r\n :"),
    Alphabet::new(
        "base32",
        5,
        [b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", b"abcdefghijklmnopqrstuvwxyz234567"],
        b"\r\n",
    ),
];

#[derive(Default)]
pub(super) struct Budget {
    decoded: Cell<usize>,
    cut_short: Cell<bool>,
}

struct Alphabet {
    name: &'static str,
    bits: usize,
    /// By byte: its digit, or that it is skipped, or that it ends a run.
    digits: [u8; 256],
}

/// Calls `visit` with each reading of `bytes`, and the name of the encoding that it assumes.
pub(super) fn peel(bytes: &[u8], budget: &Budget, visit: &mut dyn FnMut(&'static str, &[u8])) {
    let mut offer = |encoding, inner: &[u8]| {
        if inner.len() >= SHORTEST && budget.spend(inner.len()) {
            visit(encoding, inner);
        }
    };
    for alphabet in &ALPHABETS {
        let digits = alphabet.digits_in(bytes);
        // After this many digits, they line up with bytes again.
        let offsets = 8 >> alphabet.bits.trailing_zeros();
        for offset in (0..offsets.min(digits.len())).take_while(|_| !budget.is_empty()) {
            offer(alphabet.name, &alphabet.pack(&digits[offset..]));
        }
    }
    let escaped =
        escaped_runs(bytes, |run| matches!(run, [b'%', rest @ ..] if hex(rest).is_some()));
    offer("URL-encoded", &percent_encoding::percent_decode(&escaped).collect::<Vec<_>>());
    // In a form, `+` is a space.
    if escaped.contains(&b'+') {
        let spaced: Vec<_> = escaped.iter().map(|&it| if it == b'+' { b' ' } else { it }).collect();
        offer("URL-encoded", &percent_encoding::percent_decode(&spaced).collect::<Vec<_>>());
    }
    offer("escaped", &unescape(&escaped_runs(bytes, |run| escape(run).is_some())));
    offer("chunked", &without_chunk_sizes(bytes));
    let mut at = 0;
    while let Some(skipped) = memchr::memchr3(0x1f, 0x78, b'P', &bytes[at..]) {
        let mut rest = &bytes[at + skipped..];
        at += skipped + 1;
        if let Some((encoding, inner)) = inflate(&mut rest, budget) {
            // What only looked like a header may have swallowed a real one.
            at = if inner.len() > INFLATION_FEE { bytes.len() - rest.len() } else { at };
            offer(encoding, &inner);
        }
    }
}

impl Budget {
    pub(super) fn is_spent(&self) -> bool {
        self.cut_short.get() || self.is_empty()
    }

    fn is_empty(&self) -> bool {
        self.decoded.get() > MOST_DECODED
    }

    fn spend(&self, bytes: usize) -> bool {
        self.decoded.update(|decoded| decoded + bytes);
        !self.is_empty()
    }
}

impl Alphabet {
    const fn new(name: &'static str, bits: usize, spellings: [&[u8]; 2], fillers: &[u8]) -> Self {
        let mut digits = [FOREIGN; 256];
        let mut index = 0;
        while index < 1 << bits {
            digits[spellings[0][index] as usize] = index as u8;
            digits[spellings[1][index] as usize] = index as u8;
            if index < fillers.len() {
                digits[fillers[index] as usize] = FILLER;
            }
            index += 1;
        }
        Self { name, bits, digits }
    }

    /// The digits of every run that is long enough, one after another.
    fn digits_in(&self, bytes: &[u8]) -> Vec<u8> {
        let shortest = SHORTEST * 8 / self.bits;
        let digit = |byte: &u8| self.digits[usize::from(*byte)];
        let runs = bytes.split(|byte| digit(byte) == FOREIGN).filter(|run| run.len() >= shortest);
        runs.flatten().map(digit).filter(|digit| *digit != FILLER).collect()
    }

    fn pack(&self, digits: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(digits.len() * self.bits / 8);
        let (mut pending, mut count) = (0u32, 0);
        for digit in digits {
            (pending, count) = (pending << self.bits | u32::from(*digit), count + self.bits);
            if count >= 8 {
                count -= 8;
                bytes.push((pending >> count) as u8);
            }
        }
        bytes
    }
}

/// Joins the chunks of an HTTP body. Empty if there are none.
fn without_chunk_sizes(bytes: &[u8]) -> Vec<u8> {
    let (mut joined, mut done) = (Vec::new(), 0);
    for at in memchr::memmem::find_iter(bytes, b"\r\n") {
        let size = bytes[at + 2..].iter().take(8).take_while(|it| it.is_ascii_hexdigit()).count();
        if at >= done && size > 0 && bytes[at + 2 + size..].starts_with(b"\r\n") {
            joined.extend(&bytes[done..at]);
            done = at + size + 4;
        }
    }
    if done > 0 {
        joined.extend(&bytes[done..]);
    }
    joined
}

/// The stretches of printable text in which some escape begins.
fn escaped_runs(bytes: &[u8], begins_escape: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let is_escaped = |run: &&[u8]| {
        run.len() >= SHORTEST
            && memchr::memchr2_iter(b'%', b'\\', run).any(|at| begins_escape(&run[at..]))
    };
    let runs: Vec<_> = bytes.split(|byte| !byte.is_ascii_graphic()).filter(is_escaped).collect();
    runs.join(&b'\0')
}

fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len());
    while let [first, ..] = text {
        let (byte, length) = escape(text).unwrap_or((*first, 1));
        plain.push(byte);
        text = &text[length..];
    }
    plain
}

/// The byte that an escape of JSON or of a programming language stands for, and its length.
fn escape(text: &[u8]) -> Option<(u8, usize)> {
    match text.strip_prefix(b"\\")? {
        [b'n', ..] => Some((b'\n', 2)),
        [b'r', ..] => Some((b'\r', 2)),
        [same @ (b'\\' | b'/' | b'"'), ..] => Some((*same, 2)),
        [b'x', rest @ ..] => Some((hex(rest)?, 4)),
        [b'u', b'0', b'0', rest @ ..] => Some((hex(rest)?, 6)),
        _ => None,
    }
}

fn hex(text: &[u8]) -> Option<u8> {
    let [high, low] = text.first_chunk()?.map(|digit| char::from(digit).to_digit(16));
    Some((high? << 4 | low?) as u8)
}

/// What the stream at the start of `bytes` holds, as far as it is whole. Moves `bytes` past it.
fn inflate(bytes: &mut &[u8], budget: &Budget) -> Option<(&'static str, Vec<u8>)> {
    const ZIP_HEADER: usize = 30;
    let start = *bytes;
    let pay = || budget.spend(INFLATION_FEE);
    let (encoding, reader): (_, Box<dyn Read>) = match start {
        [0x1f, 0x8b, 8, ..] if pay() => ("gzip", Box::new(GzDecoder::new(bytes))),
        [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] if pay() => {
            ("zlib", Box::new(ZlibDecoder::new(bytes)))
        }
        [b'P', b'K', 3, 4, _, _, _, _, 8, 0, ..] if pay() => {
            let length =
                |at| Some(usize::from(u16::from_le_bytes(*start.get(at..)?.first_chunk()?)));
            *bytes = start.get(ZIP_HEADER + length(26)? + length(28)?..)?;
            ("zip", Box::new(DeflateDecoder::new(bytes)))
        }
        _ => return None,
    };
    let mut inner = Vec::new();
    reader.take(MOST_INFLATED as u64).read_to_end(&mut inner).ok();
    budget.cut_short.update(|was| was || inner.len() == MOST_INFLATED);
    Some((encoding, inner))
}
