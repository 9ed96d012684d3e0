//! A lockfile, a manifest or a list of requirements. The first line is the file's name.

use std::cell::Cell;
use std::io;
use std::path::Path;

use belljar_intel::lockfiles::{Files, Format, Gathering};
use belljar_intel::spec;

#[path = "../../crates/intel/tests/samples/mod.rs"]
mod samples;

/// The first few files that are asked for all hold the same bytes.
struct Copies<'a> {
    bytes: &'a [u8],
    left: Cell<u8>,
}

impl Files for Copies<'_> {
    fn read(&self, _path: &Path) -> io::Result<Vec<u8>> {
        self.left.set(self.left.get().checked_sub(1).ok_or(io::ErrorKind::NotFound)?);
        Ok(self.bytes.to_vec())
    }

    fn directories(&self, path: &Path) -> Vec<String> {
        if path.iter().count() < 4 { vec!["a".to_owned(), "b".to_owned()] } else { Vec::new() }
    }
}

/// Returns whether the file named a package.
pub fn check(input: &[u8]) -> bool {
    let Some(end) = input.iter().position(|byte| *byte == b'\n') else { return false };
    let (name, bytes) = (String::from_utf8_lossy(&input[..end]), &input[end + 1..]);
    let files = Copies { bytes, left: Cell::new(2) };
    let mut gathering = Gathering::new(&files);
    gathering.read(Path::new("/project/file"), &name);
    gathering.settle();
    let Some(format) = Format::of(&name) else { return false };

    let contents = format.parse(bytes);
    gathering.update(&contents.wanted);
    if let Some(fault) = &contents.malformed {
        let breaks = bytes.iter().filter(|byte| matches!(byte, b'\r' | b'\n')).count();
        assert!((1..=breaks + 2).contains(&fault.line), "{fault}");
    }
    if let Ok(text) = str::from_utf8(bytes) {
        spec::parse(format.ecosystem, text);
        if !text.contains(['\r', '\u{feff}']) && name != "bun.lockb" && !text.starts_with("#!") {
            let saved_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            assert_eq!(format.parse(saved_on_windows.as_bytes()), contents);
        }
    }
    !contents.wanted.is_empty()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let samples = samples::SAMPLES.iter().map(|(name, text, _)| (*name, *text));
    samples.chain(MORE).map(|(name, text)| format!("{name}\n{text}").into_bytes()).collect()
}

/// The formats and the ways to include a file that the samples lack.
const MORE: [(&str, &str); 12] = [
    ("bun.lockb", "#!/usr/bin/env bun\nbun-lockfile-format-v0\nhttps://r.test/a/-/a-1.0.0.tgz"),
    ("pnpm-workspace.yaml", "packages: ['lib/*', '!b']\ncatalog: &c\n  a: ^1.0.0\noverrides: *c\n"),
    ("package.json", r#"{"workspaces": ["lib/**"], "devDependencies": {"a": "1 - 2 || <3"}}"#),
    ("deno.jsonc", "// a\n{\"imports\": {\"a\": \"jsr:@s/a@^1\", \"b\": \"npm:b@2.0.0/c\"}}"),
    ("Pipfile", "[packages]\na = \"==1.0\"\nb = { version = \"*\" }\n"),
    ("script.py", "# /// script\n# dependencies = [\"a==1.0\"]\n# ///\n"),
    ("requirements.txt", "-r ../b.txt\n<<<<<<< a\na==1\n=======\na==2\n>>>>>>> b\n"),
    ("Cargo.toml", "[workspace]\nmembers = [\"a*\"]\n[workspace.dependencies]\na = \"~1.2\"\n"),
    ("dotnet-tools.json", r#"{"tools": {"a": {"version": "1.0.0"}}}"#),
    ("packages.config", r#"<packages><package id="A" version="1.0" /></packages>"#),
    ("a.sln", r#"Project("{0}") = "A", "a\A.csproj", "{1}""#),
    ("pom.xml", "<project><modules><module>a</module></modules></project>"),
];
