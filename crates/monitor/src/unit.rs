//! The systemd unit.

use std::{env, path};

use crate::ownership::is_roots;
use crate::{Error, Result, Scope};

const UNIT: &str = include_str!("../belljar-monitor.service");
const COMMAND: &str = "/usr/local/bin/belljar monitor";

/// A unit that runs this binary with this scope.
pub fn unit(scope: &Scope) -> Result<String> {
    scope.resolve()?;
    let binary = env::current_exe()?;
    if !is_roots(&binary) {
        return Err(Error::Replaceable(binary));
    }
    let mut words = vec![binary.display().to_string(), "monitor".to_owned()];
    words.extend(scope.known.then(|| "--known".to_owned()));
    words.extend(scope.programs.iter().map(|name| format!("--program={name}")));
    words.extend(scope.users.iter().map(|user| format!("--user={user}")));
    for cgroup in &scope.cgroups {
        words.push(format!("--cgroup={}", path::absolute(cgroup)?.display()));
    }
    Ok(UNIT.replace(COMMAND, &Vec::from_iter(words.iter().map(|word| quoted(word))).join(" ")))
}

/// As systemd.service(5) reads a command line.
fn quoted(word: &str) -> String {
    let escaped = word.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    let escaped = escaped.replace('%', "%%").replace('$', "$$");
    if word.contains([' ', '\t', '\'', '"']) { format!("\"{escaped}\"") } else { escaped }
}
