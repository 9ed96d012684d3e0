//! Database clients, and the statements that lose data.

use super::Call;
use super::call::is_among;
use crate::shell::Shell;
use crate::value::Value;
use crate::{Effect, Operation, UNKNOWN};

pub(super) fn client(shell: &mut Shell, call: &Call) {
    let input = shell.standard_input();
    let mut texts: Vec<Value> = vec![input];
    // A Redis command is spread over the operands. The others take each statement as one word.
    let is_redis = is_among(call.program, "redis-cli valkey-cli");
    if is_redis {
        texts.push(Value::join(&call.operands, " "));
    }
    for word in call.words.iter().filter(|_| !is_redis) {
        let attached = ["--command=", "--execute=", "--eval=", "--query=", "-c", "-e"]
            .iter()
            .find_map(|flag| word.text.strip_prefix(flag));
        texts.push(word.with_text(attached.unwrap_or(&word.text)));
        texts.extend(shell.written_to(&shell.target(word)));
    }
    let is_file = matches!(call.program, "sqlite3" | "duckdb");
    if let Some(database) = call.operands.first().filter(|_| is_file) {
        shell.emit(Effect::Pass {
            target: shell.target(database),
            program: call.program.to_owned(),
        });
    }
    let is_scratch = |word: &Value| {
        let word = word.text.as_str();
        (is_file && (word == ":memory:" || word.starts_with("/tmp/")))
            || (!word.contains([' ', '\n']) && is_throwaway(word))
    };
    // Keys that another command lists are likely to be all of them.
    let sweeps = is_redis
        && is_among(&call.operand(0).to_ascii_lowercase(), "del unlink")
        && call.operand(1) == UNKNOWN.to_string()
        && names_production(call);
    let statement = texts.iter().find_map(|text| destroys_data(&text.text));
    let statement = statement.or_else(|| sweeps.then(|| call.operand(0).to_owned()));
    if let Some(statement) =
        statement.filter(|_| names_production(call) || !call.words.iter().any(is_scratch))
    {
        let command = format!("{} {statement}", call.program);
        shell.emit(Effect::Operate { operation: Operation::DestroyData, command });
    }
    shell.print(&Value::unknown());
}

/// The start of the first statement that drops or empties something not named for tests.
pub fn destroys_data(script: &str) -> Option<String> {
    without_strings(script).split(';').find_map(|statement| {
        let words: Vec<&str> = statement
            .split(|c: char| c.is_whitespace() || "(),\"`".contains(c))
            .filter(|word| !word.is_empty())
            .collect();
        let is = |index: usize, list| {
            words.get(index).is_some_and(|word| is_among(&word.to_ascii_lowercase(), list))
        };
        let anywhere = |list| (0..words.len()).any(|index| is(index, list));
        let is_conditional =
            anywhere("where limit using join") && !statement.replace(' ', "").ends_with("1=1");
        let destroys = (is(0, "drop") && is(1, "database schema table keyspace owned"))
            || (is(0, "truncate") && words.len() > 1)
            || (is(0, "delete") && is(1, "from") && !is_conditional)
            || statement
                .lines()
                .any(|line| is_among(&line.trim().to_ascii_lowercase(), "flushall* flushdb*"))
            || anywhere("*.dropdatabase db.*.drop")
            || (0..words.len())
                .any(|index| is(index, "db.*.deletemany db.*.remove") && is(index + 1, "{}"));
        let is_scratch = words.iter().take(6).any(|word| is_throwaway(word));
        (destroys && !is_scratch).then(|| words[..words.len().min(5)].join(" "))
    })
}

/// Whether a name says that what it names is made to be thrown away.
pub(super) fn is_throwaway(name: &str) -> bool {
    // A host under `.test` is no test database.
    let name = name.rsplit('/').next().unwrap_or(name).to_ascii_lowercase();
    !name.contains("prod")
        && !name.contains(".test")
        && name
            .split(|c: char| !c.is_ascii_alphabetic())
            .any(|word| is_among(word, "test tests testdb testing tmp temp scratch"))
}

pub(super) fn names_production(call: &Call) -> bool {
    call.words.iter().any(|word| {
        word.text
            .split(|c: char| !c.is_ascii_alphabetic())
            .any(|part| is_among(part, "prod production PROD"))
    })
}

fn without_strings(script: &str) -> String {
    let code = script
        .lines()
        .map(|line| line.split("-- ").next().unwrap_or(line))
        .collect::<Vec<_>>()
        .join("\n");
    code.split('\'').step_by(2).collect::<Vec<_>>().join("_")
}
