//! Measures redaction in both directions: `accuracy [DIRECTORY…]`.
//!
//! Lists what is redacted in the source code under the directories, then counts how many generated
//! secrets are removed whole.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, io};

use belljar_catalog::tokens::TOKEN_FORMATS;
use belljar_secrets::{Redaction, Redactor, stand_in_value};

const EXTENSIONS: &[&str] = &["rs", "c", "h", "js", "ts", "py", "md", "toml", "yml", "yaml", "sh"];

/// Larger files are bundles and tables, which nobody writes or edits.
const LARGEST_FILE: u64 = 256 << 10;

const TRIALS: u8 = 100;

fn main() -> io::Result<()> {
    let redactor = Redactor::new([0; 32]);
    for directory in env::args_os().skip(1) {
        ordinary_code(&redactor, Path::new(&directory))?;
    }
    generated_secrets(&redactor);
    Ok(())
}

fn ordinary_code(redactor: &Redactor, directory: &Path) -> io::Result<()> {
    let (mut bytes, mut lines, mut changed, mut time) = (0, 0, 0, Duration::ZERO);
    for path in source_files(directory)? {
        let text = String::from_utf8_lossy(&fs::read(&path)?).into_owned();
        let start = Instant::now();
        let redacted = redactor.redact(&text);
        time += start.elapsed();
        bytes += text.len();
        lines += text.lines().count();
        for line in redacted.lines().filter(|line| line.contains("[redacted:")) {
            changed += 1;
            let start = line.find("[redacted:").unwrap_or(0).saturating_sub(60);
            eprintln!("{}: {:.120}", path.display(), &line[line.floor_char_boundary(start)..]);
        }
    }
    let megabytes = bytes as f64 / 1e6;
    let speed = megabytes / time.as_secs_f64();
    println!("{}: {changed} of {lines} lines changed", directory.display());
    println!("  {megabytes:.0} MB at {speed:.0} MB/s");
    Ok(())
}

fn source_files(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let (path, metadata) = (entry.path(), entry.metadata()?);
        let is_source =
            path.extension().is_some_and(|e| EXTENSIONS.iter().any(|known| e == *known));
        if metadata.is_dir() {
            files.extend(source_files(&path)?);
        } else if metadata.is_file() && is_source && metadata.len() <= LARGEST_FILE {
            files.push(path);
        }
    }
    Ok(files)
}

fn generated_secrets(redactor: &Redactor) {
    let tokens: Vec<_> = TOKEN_FORMATS
        .iter()
        .map(|format| {
            (
                format.prefix,
                format.shortest.max(if format.prefix.starts_with('A') { 0 } else { 32 }),
            )
        })
        .collect();
    let anywhere = ["§", "see §.", "{\"a\":\"§\"}", "https://a.example/?q=§&b=1", "x = '§'"];
    report(redactor, "tokens of a known form", &anywhere, |trial| {
        let token = |(prefix, length): &(&str, usize)| {
            let alphabet = if prefix.starts_with('A') { &ALPHANUMERIC[..36] } else { ALPHANUMERIC };
            format!("{prefix}{}", random(alphabet, *length, trial))
        };
        tokens.iter().map(token).collect()
    });
    let named = [
        "API_KEY=§",
        "export STRIPE_KEY=\"§\"",
        "  client_secret: §\n",
        "{\"accessToken\": \"§\"}",
        "client = Client(api_key='§')",
        "curl -H 'Authorization: Bearer §'",
        "deploy --token §",
        "aws_secret_access_key = §\n",
    ];
    report(redactor, "named keys of no known form", &named, |trial| {
        let uuid = stand_in_value("3f786850-e387-550f-dab8-36ed7e6dc881", &[trial; 32]);
        let base64 = format!("{ALPHANUMERIC}+/");
        vec![
            uuid,
            random("0123456789abcdef", 32, trial),
            random(ALPHANUMERIC, 24, trial),
            random(&base64, 40, trial),
        ]
    });
    let announced = [
        "DB_PASSWORD='§'",
        "db:\n  password: §\n",
        "connect(password=\"§\")",
        "mysql -u app -p§ app",
        "sshpass -p '§' ssh host",
        "tool --password §",
        "postgres://app:§@db.example/app",
    ];
    report(redactor, "passwords", &announced, |trial| {
        let symbols = format!("{ALPHANUMERIC}!@#%^*_-+");
        vec![
            random(&ALPHANUMERIC[36..], 8, trial),
            random(ALPHANUMERIC, 10, trial),
            random(&symbols, 14, trial),
        ]
    });
}

const ALPHANUMERIC: &str = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

fn report(
    redactor: &Redactor,
    title: &str,
    contexts: &[&str],
    secrets: impl Fn(u8) -> Vec<String>,
) {
    let (mut removed, mut total) = (0, 0);
    for secret in (0..TRIALS).flat_map(secrets) {
        for context in contexts {
            let text = context.replace('§', &secret);
            let redacted = redactor.redact(&text);
            let is_left = Redaction::find_all(&redacted)
                .next()
                .is_none_or(|marker| redacted.replace(&marker.to_string(), "§") != *context);
            total += 1;
            if is_left {
                eprintln!("missed: {redacted:?}");
            } else {
                removed += 1;
            }
        }
    }
    println!("{title}: {removed} of {total} removed");
}

fn random(alphabet: &str, length: usize, trial: u8) -> String {
    let mut bytes = vec![0; length];
    blake3::Hasher::new()
        .update(&[trial])
        .update(alphabet.as_bytes())
        .finalize_xof()
        .fill(&mut bytes);
    bytes
        .iter()
        .map(|byte| char::from(alphabet.as_bytes()[usize::from(*byte) % alphabet.len()]))
        .collect()
}
