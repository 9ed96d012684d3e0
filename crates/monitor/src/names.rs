//! The catalog's lists as a Bloom filter of file names, which `probes/names.h` consults.
//!
//! It may let through a name that is on no list, and never holds back one that is.

use belljar_catalog::agents::AGENTS;
use belljar_catalog::code_paths;
use belljar_catalog::credentials::{NAME_ENDS, NAME_STARTS, SYSTEM_CREDENTIALS, home_credentials};
use belljar_catalog::programs::EDITORS;
use belljar_catalog::toolchains::SCRIPT_RUNTIMES;

use crate::programs::Programs;

const PROGRAM: u8 = 1;
const RUNTIME: u8 = 2;
const PACKAGE: u8 = 4;
/// The next bit after each of these two is for all that a directory holds.
const OPENED: u8 = 8;
const WRITTEN: u8 = 32;
const GOLDEN: u32 = 0x9e37_79b1;

/// Another process's memory, editors' extensions, and directories that hold a project's keys.
const ALSO_OPENED: &[&str] = &["mem", "extensions/", ".docker/config.json"];
/// What Python and CI services run, and the log by which a hook shows its session.
const ALSO_WRITTEN: &[&str] = &[
    "sitecustomize.py",
    "usercustomize.py",
    ".github/workflows/",
    ".gitlab-ci.yml",
    "events.jsonl",
];

pub(crate) struct Names(pub Vec<u8>);

impl Names {
    pub fn new(programs: &Programs) -> Self {
        let mut names = Self(vec![0; 1 << 16]);
        programs.listed.iter().for_each(|name| names.add(hash(name), PROGRAM));
        if programs.known {
            let commands = AGENTS.iter().flat_map(|agent| agent.programs).chain(EDITORS);
            commands.for_each(|name| names.add(hash(name), PROGRAM));
            for package in AGENTS.iter().filter_map(|agent| agent.package) {
                names.add(key(&format!("node_modules/{package}")), PACKAGE);
            }
        }
        SCRIPT_RUNTIMES.iter().for_each(|name| names.add(hash(name), RUNTIME));

        let stores = home_credentials().chain(SYSTEM_CREDENTIALS).map(|stored| stored.path);
        let logins = AGENTS.iter().flat_map(|agent| agent.logins).chain(ALSO_OPENED).copied();
        stores.chain(logins).for_each(|path| names.add_path(path, OPENED));
        let code = code_paths::home_paths().chain(code_paths::project_paths());
        let code = code.chain(code_paths::system_paths()).map(|code| code.path);
        code.chain(ALSO_WRITTEN.iter().copied()).for_each(|path| names.add_path(path, WRITTEN));

        let folded = |key: u32, byte: u8| key << 8 | u32::from(byte | 0x20);
        NAME_STARTS.iter().for_each(|it| names.add(it.bytes().rev().fold(0, folded), OPENED));
        NAME_ENDS.iter().for_each(|it| names.add(it.bytes().fold(0, folded), OPENED));
        names.add(".pth".bytes().fold(0, folded), WRITTEN);
        names
    }

    fn add_path(&mut self, path: &str, kind: u8) {
        self.add(key(path), if path.ends_with('/') { kind << 1 } else { kind });
    }

    fn add(&mut self, key: u32, kind: u8) {
        let key = (key ^ key >> 15).wrapping_mul(GOLDEN);
        let key = key ^ key >> 15;
        self.0[key as usize & 0xffff] |= kind;
        self.0[key as usize >> 16] |= kind;
    }
}

/// Of a path's last two names.
fn key(path: &str) -> u32 {
    let mut names = path.trim_matches('/').rsplit('/').map(hash);
    let (name, parent) = (names.next().unwrap_or_default(), names.next().unwrap_or_default());
    name ^ parent.wrapping_mul(GOLDEN)
}

/// FNV-1a.
fn hash(name: &str) -> u32 {
    name.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
