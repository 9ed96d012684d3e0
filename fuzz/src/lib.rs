//! Fuzz targets. Each module has `seeds`, the inputs to start from, and `check`, which panics if
//! an input breaks one of the parser's promises, and otherwise says whether it got through.
#![allow(clippy::unwrap_used, reason = "a panic is how a target reports a find")]

pub mod dns;
pub mod feed;
pub mod hello;
pub mod hook;
pub mod http;
mod inspection;
pub mod lockfile;
pub mod log;
#[path = "../../crates/policy/tests/calls/machine.rs"]
pub mod machine;
pub mod shell;

use std::fs;
use std::path::{Path, PathBuf};

/// Makes a module the target of this binary. The seeds are written to `$FUZZ_SEEDS` first.
#[macro_export]
macro_rules! target {
    ($module:ident) => {
        libfuzzer_sys::fuzz_target!(
            init: $crate::write_seeds($crate::$module::seeds),
            |input: &[u8]| { $crate::$module::check(input); }
        );
    };
}

pub fn write_seeds(seeds: fn() -> Vec<Vec<u8>>) {
    if let Some(directory) = std::env::var_os("FUZZ_SEEDS") {
        for (number, seed) in seeds().iter().enumerate() {
            fs::write(Path::new(&directory).join(number.to_string()), seed).unwrap();
        }
    }
}

/// The files at or under a path, with their contents. A relative path is in this repository.
fn files(path: impl AsRef<Path>) -> impl Iterator<Item = (PathBuf, Vec<u8>)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path);
    let entries = walkdir::WalkDir::new(root).sort_by_file_name().into_iter().map(Result::unwrap);
    entries
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| (entry.path().to_owned(), fs::read(entry.path()).unwrap()))
}

/// The element that a byte of the input picks.
fn pick<T>(choices: &[T], byte: u8) -> &T {
    &choices[usize::from(byte) % choices.len()]
}

/// The strings that stand alone on a line of some tests, as in a table of cases.
fn literals(path: &str) -> Vec<String> {
    let literal = |line: &[u8]| serde_json::from_slice(line.strip_suffix(b",")?).ok();
    let of_file = |text: Vec<u8>| Vec::from_iter(text.split(|b| *b == b'\n').filter_map(literal));
    files(path).flat_map(|(_, text)| of_file(text)).collect()
}

#[cfg(test)]
mod tests {
    /// Seeds that a parser turns away at the door would leave the fuzzer nothing to explore.
    macro_rules! most_seeds_get_through {
        ($($target:ident)*) => {$(
            #[test]
            fn $target() {
                let seeds = crate::$target::seeds();
                let sample = seeds.iter().step_by(seeds.len().div_ceil(64));
                let through = sample.clone().filter(|seed| crate::$target::check(seed)).count();
                assert!(through * 3 > sample.count(), "only {through} got through");
            }
        )*};
    }

    most_seeds_get_through!(dns feed hello hook http lockfile log shell);
}
