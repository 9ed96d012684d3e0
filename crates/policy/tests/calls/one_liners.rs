//! About 12,600 commands that people wrote (NL2Bash, MIT), which are kept outside this repository.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs, io};

use crate::machine::Fake;

#[test]
fn nearly_all_valid_one_liners_are_understood() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../../shared/data/shell-one-liners/commands.txt");
    let Ok(text) = fs::read_to_string(&path) else {
        assert!(env::var("CI").as_deref() != Ok("true"), "{} is missing", path.display());
        // The test harness would swallow `eprintln!`.
        return writeln!(io::stderr(), "SKIPPED: {} is missing", path.display()).unwrap();
    };
    let machine = Fake::lived_in("/home/dev");
    let (mut by_rule, mut invalid) = (BTreeMap::new(), 0);
    for command in text.lines() {
        let matches = machine.judge(command).matches;
        let unclear = matches.iter().find(|matched| matched.rule == "not-understood");
        if unclear.is_some() && !bash_accepts(command) {
            invalid += 1;
        } else if let Some(matched) = unclear.or(matches.first()) {
            println!("{}\t{command}\t{}", matched.rule, matched.reason);
            *by_rule.entry(matched.rule.clone()).or_insert(0) += 1;
        }
    }
    let valid = text.lines().count() - invalid;
    println!("{valid} commands, besides {invalid} that bash rejects too. Stopped: {by_rule:?}");
    assert!(valid > 12_000);
    assert!(by_rule["not-understood"] * 100 <= valid, "{by_rule:?} of {valid}");
}

/// `-n` parses without running anything.
fn bash_accepts(command: &str) -> bool {
    let mut bash = Command::new("bash");
    bash.args(["-n", "-c", "--", command]).stdin(Stdio::null()).stderr(Stdio::null());
    bash.status().expect("bash is installed").success()
}
