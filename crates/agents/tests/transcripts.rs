//! Transcripts that real agents wrote: one prompt, a command that ran, and mostly a refused one.
#![cfg(test)]

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use belljar_agents::transcript::{self, Cursor};
use belljar_agents::{Home, parse};
use belljar_catalog::agents::find;
use belljar_event::{Action, Body, Event, Timestamp};
use serde_json::json;

fn fixture(agent: &str) -> PathBuf {
    let name = if matches!(agent, "cline" | "cn") { "transcript.json" } else { "transcript.jsonl" };
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../tests/data/hook-payloads")
        .join(agent)
        .join(name)
}

fn follow(agent: &str, path: &Path, since: Timestamp, cursor: &mut Cursor) -> Vec<Event> {
    let end = json!({"hook_event_name": "SessionEnd", "session_id": "s", "transcript_path": path});
    let hook = parse(find(agent).unwrap(), end.to_string().as_bytes()).unwrap();
    let home = Home { path: "/nonexistent".into(), variables: BTreeMap::new() };
    transcript::follow(&hook, &home, since, cursor).unwrap()
}

fn kinds(events: &[Event]) -> Vec<String> {
    events.iter().map(|event| json!(event)["kind"].to_string()).collect()
}

#[test]
fn all_ten_yield_the_prompt_reasoning_tokens_and_the_calls_that_ran() {
    for (agent, model, requests) in [
        ("claude", "claude-opus-5-6", 3),
        ("codex", "gpt-6.3-astra", 3),
        ("gemini", "gemini-2.5-pro", 3),
        ("qwen", "scripted", 3),
        ("copilot", "scripted", 3),
        ("codebuddy", "scripted", 3),
        ("opencode", "scripted", 3),
        ("kilo", "scripted", 3),
        ("cline", "scripted", 2),
        ("cn", "scripted", 3),
    ] {
        let file = File::open(fixture(agent)).unwrap();
        let (mut prompts, mut thoughts, mut uses, mut ran) = (Vec::new(), 0, 0, Vec::new());
        for event in transcript::read(find(agent).unwrap(), file, Timestamp::UNIX_EPOCH).unwrap() {
            match event.body {
                Body::Prompt(prompt) if prompt.text != "[vendor text stripped]" => {
                    prompts.push(prompt.text)
                }
                Body::Reasoning(reasoning) => {
                    assert_eq!(reasoning.text, "Scripted reasoning: take the next step.");
                    thoughts += 1;
                }
                Body::ModelUse(used) => {
                    assert_eq!(
                        (used.model.as_str(), used.input_tokens, used.output_tokens),
                        (model, 100, 10)
                    );
                    // Continue keeps neither times nor reasoning.
                    assert_eq!(used.duration_ms.is_some(), agent != "cn", "{agent}");
                    uses += 1;
                }
                Body::TranscriptCall(call) => ran.extend(call.actions),
                _ => {}
            }
        }
        assert_eq!(prompts.join("|").trim_matches('"'), "Run the scripted steps.", "{agent}");
        assert_eq!(
            (uses, thoughts),
            (requests, if agent == "cn" { 0 } else { requests }),
            "{agent}"
        );
        let commands = if agent == "cn" {
            &["touch m_allow", "touch m_exit2"][..]
        } else {
            &["touch m_allow"]
        };
        let shell = |command: &&str| Action::Shell { command: (*command).into(), cwd: None };
        assert_eq!(ran, commands.iter().map(shell).collect::<Vec<_>>(), "{agent}");
    }
}

#[test]
fn a_transcript_read_in_pieces_gives_each_event_once() {
    for agent in ["claude", "codex", "gemini", "qwen", "copilot", "codebuddy"] {
        let whole = follow(agent, &fixture(agent), Timestamp::UNIX_EPOCH, &mut Cursor::default());
        assert!(
            !whole.iter().any(|event| matches!(event.body, Body::Prompt(_))),
            "the hook has those"
        );
        let mut growing = tempfile::NamedTempFile::new().unwrap();
        let (mut cursor, mut pieces) = (Cursor::default(), Vec::new());
        for piece in fs::read(fixture(agent)).unwrap().chunks(300) {
            growing.write_all(piece).unwrap();
            pieces.extend(follow(agent, growing.path(), Timestamp::UNIX_EPOCH, &mut cursor));
            cursor = serde_json::from_value(json!(cursor)).unwrap();
        }
        assert_eq!((kinds(&pieces), pieces.len()), (kinds(&whole), 7), "{agent}");
    }
}

#[test]
fn a_resumed_sessions_past_is_not_read_again() {
    let since = "2027-01-02T06:04:41.690Z".parse().unwrap();
    let events = follow("claude", &fixture("claude"), since, &mut Cursor::default());
    assert_eq!(kinds(&events), ["\"model_use\"", "\"reasoning\""]);
}

#[test]
fn a_missing_transcript_is_no_error_and_a_huge_one_is_a_gap() {
    let read = |path: &Path| follow("claude", path, Timestamp::UNIX_EPOCH, &mut Cursor::default());
    assert_eq!(read(Path::new("/nonexistent/transcript.jsonl")), []);
    let huge = tempfile::NamedTempFile::new().unwrap();
    huge.as_file().set_len(1 << 40).unwrap();
    assert_eq!(kinds(&read(huge.path())), ["\"gap\""]);
}
