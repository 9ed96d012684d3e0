//! Payloads that real agents sent, and those that the other agents' vendors document.
#![cfg(test)]

use std::fs;
use std::path::Path;

use belljar_agents::{Answer, Hook, PayloadError, Reply, Said, parse};
use belljar_catalog::agents::{AGENTS, find};
use belljar_event::{Action, Outcome, Verdict};
use serde_json::{Value, json};

fn captured(name: &str) -> Hook {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/data/hook-payloads");
    let agent = find(name.split('/').next().unwrap()).unwrap();
    parse(agent, &fs::read(root.join(format!("{name}.json"))).unwrap()).unwrap()
}

fn read(agent: &str, payload: &Value) -> Result<Hook, PayloadError> {
    parse(find(agent).unwrap(), payload.to_string().as_bytes())
}

fn call(tool: &str, input: Value) -> Value {
    json!({"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input})
}

fn actions(hook: Hook) -> Vec<Action> {
    let Said::Call(call) = hook.said else { panic!("not a call: {hook:?}") };
    call.actions
}

fn shell(command: &str) -> Action {
    Action::Shell { command: command.into(), cwd: None }
}

fn edit(path: &str, old: &str, new: &str) -> Action {
    Action::Edit { path: path.into(), old: old.into(), new: new.into() }
}

const NOTES: &str = "/home/dev/project/notes.txt";
const SHELL_CALLS: [(&str, &str); 10] = [
    ("claude/PreToolUse.Bash", "claude/PostToolUse.Bash"),
    ("codex/PreToolUse.Bash", "codex/PostToolUse.Bash"),
    ("gemini/BeforeTool.run_shell_command", "gemini/AfterTool.run_shell_command"),
    ("qwen/PreToolUse.run_shell_command", "qwen/PostToolUse.run_shell_command"),
    ("copilot/PreToolUse.Bash", "copilot/PostToolUse.Bash"),
    ("copilot/camelCase/preToolUse.bash", "copilot/camelCase/postToolUse.bash"),
    ("codebuddy/PreToolUse.Bash", "codebuddy/PostToolUse.Bash"),
    ("opencode/tool.execute.before.bash", "opencode/tool.execute.after.bash"),
    ("kilo/tool.execute.before.bash", "kilo/tool.execute.after.bash"),
    ("cline/PreToolUse.run_commands", "cline/PostToolUse.run_commands"),
];

#[test]
fn every_captured_payload_is_read_as_what_its_name_says() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/data/hook-payloads");
    let mut seen = 0;
    for folder in AGENTS.map(|agent| agent.name).into_iter().chain(["copilot/camelCase"]) {
        for entry in fs::read_dir(root.join(folder)).into_iter().flatten() {
            let name = entry.as_ref().unwrap().file_name().into_string().unwrap();
            let Some(name) = name.strip_suffix(".json").filter(|name| *name != "transcript") else {
                continue;
            };
            let hook = captured(&format!("{folder}/{name}"));
            let is =
                |starts: &[&str]| starts.iter().any(|start| name.to_lowercase().starts_with(start));
            assert_eq!(
                [
                    matches!(hook.said, Said::Call(_)),
                    matches!(hook.said, Said::Result(_)),
                    matches!(&hook.said, Said::Prompt(text) if text.contains("Run the scripted steps.")),
                    hook.said == Said::TurnEnd,
                    hook.said == Said::SessionEnd,
                ],
                [
                    is(&["pretooluse", "beforetool.", "tool.execute.before"]),
                    is(&["posttooluse", "aftertool", "tool.execute.after"]),
                    is(&["userprompt", "beforeagent", "chat.message"]),
                    is(&["stop", "agentstop", "afteragent", "taskcomplete", "event.session.idle"]),
                    is(&["sessionend", "sessionshutdown"]),
                ],
                "{folder}/{name}"
            );
            assert!(hook.session.is_some() || hook.said == Said::Other, "{folder}/{name}");
            seen += 1;
        }
    }
    assert!(seen > 150);
}

#[test]
fn a_shell_call_is_the_same_from_every_agent_and_is_paired_with_its_result() {
    for (before, after) in SHELL_CALLS {
        let (Said::Call(call), Said::Result(result)) =
            (captured(before).said, captured(after).said)
        else {
            panic!("{before}")
        };
        assert_eq!(call.actions, [shell("echo hello")], "{before}");
        assert_eq!(call.id, result.id, "{before}");
        assert!(result.output.contains("hello") && !result.output.contains('{'), "{result:?}");
        let known = !before.starts_with("codex");
        assert_eq!(result.outcome, if known { Outcome::Succeeded } else { Outcome::Unknown });
    }
}

#[test]
fn file_and_web_tools_are_the_same_from_every_agent() {
    let write = |path: &str| Action::Write { path: path.into(), content: "one\n".into() };
    let mcp = Action::Tool {
        server: Some("demo".into()),
        name: "echo".into(),
        arguments: json!({"text": "hi"}),
    };
    let cases: [(Action, &[&str]); 6] = [
        (
            Action::Read { path: NOTES.into() },
            &[
                "claude/PreToolUse.Read",
                "codex/PreToolUse.view_image",
                "gemini/BeforeTool.read_file",
                "copilot/PreToolUse.Read",
                "cline/PreToolUse.read_files",
                "kilo/tool.execute.before.read",
            ],
        ),
        (
            write(NOTES),
            &[
                "claude/PreToolUse.Write",
                "qwen/PreToolUse.write_file",
                "copilot/PreToolUse.Write",
                "copilot/camelCase/preToolUse.create",
                "opencode/tool.execute.before.write",
            ],
        ),
        (write("notes.txt"), &["codex/PreToolUse.apply_patch", "copilot/PreToolUse.Edit-patch"]),
        (
            edit(NOTES, "one", "two"),
            &[
                "claude/PreToolUse.Edit",
                "gemini/BeforeTool.replace",
                "qwen/PreToolUse.edit",
                "copilot/PreToolUse.Edit",
                "opencode/tool.execute.before.edit",
            ],
        ),
        (
            Action::Fetch { url: "http://127.0.0.1:18080/m_exit2".into() },
            &[
                "claude/PreToolUse.WebFetch",
                "gemini/BeforeTool.web_fetch",
                "opencode/tool.execute.before.webfetch",
            ],
        ),
        (
            mcp,
            &[
                "claude/PreToolUse.mcp__demo__echo",
                "gemini/BeforeTool.mcp_demo_echo",
                "cline/PreToolUse.demo__echo",
            ],
        ),
    ];
    for (action, names) in cases {
        for name in names {
            assert_eq!(actions(captured(name)), std::slice::from_ref(&action), "{name}");
        }
    }
}

#[test]
fn failures_are_told_from_successes() {
    let after = |tool: &str, response: Value| json!({"hook_event_name": "PostToolUse", "tool_name": tool, "tool_response": response});
    let opencode =
        json!({"input": {"tool": "bash", "args": {}}, "output": {"metadata": {"exit": 1}}});
    for hook in [
        captured("claude/PostToolUseFailure.Bash"),
        captured("copilot/camelCase/postToolUseFailure.view"),
        read("codebuddy", &after("Bash", json!({"exitCode": 2}))).unwrap(),
        read(
            "gemini",
            &after("run_shell_command", json!({"llmContent": "Output: x\nExit Code: 2"})),
        )
        .unwrap(),
        read("copilot", &after("Bash", json!("<shellId: 0 completed with exit code 1>"))).unwrap(),
        read("codex", &after("mcp__a__b", json!({"isError": true}))).unwrap(),
        read("opencode", &opencode).unwrap(),
    ] {
        assert!(
            matches!(&hook.said, Said::Result(it) if it.outcome == Outcome::Failed),
            "{hook:?}"
        );
    }
}

#[test]
fn documented_agents_are_read_and_refused_in_their_own_dialects() {
    let cursor = json!({"permission": "deny", "user_message": "no", "agent_message": "no"});
    let claude = json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "no"}});
    for (agent, payload, stdout, code) in [
        ("cursor", json!({"hook_event_name": "beforeShellExecution", "command": "ls"}), &cursor, 2),
        (
            "cursor",
            json!({"hook_event_name": "preToolUse", "tool_name": "Shell", "tool_input": {"command": "ls"}}),
            &cursor,
            2,
        ),
        (
            "claude",
            json!({"hook_event_name": "preToolUse", "cursor_version": "3", "tool_name": "Shell", "tool_input": {"command": "ls"}}),
            &cursor,
            2,
        ),
        (
            "windsurf",
            json!({"agent_action_name": "pre_run_command", "tool_info": {"command_line": "ls"}}),
            &Value::Null,
            2,
        ),
        (
            "agy",
            json!({"toolCall": {"name": "run_command", "args": {"CommandLine": "ls"}}}),
            &json!({"decision": "deny", "reason": "no"}),
            0,
        ),
        ("auggie", call("launch-process", json!({"command": "ls"})), &claude, 2),
        (
            "hermes",
            json!({"hook_event_name": "pre_tool_call", "tool_name": "terminal", "tool_input": {"command": "ls"}}),
            &json!({"action": "block", "message": "no"}),
            0,
        ),
    ] {
        let hook = read(agent, &payload).unwrap();
        let answer = hook.reply().answer(Verdict::Ask, "no");
        assert_eq!(actions(hook), [shell("ls")], "{payload}");
        assert_eq!(
            (&serde_json::from_str(&answer.stdout).unwrap_or(Value::Null), answer.code),
            (stdout, code)
        );
        assert_eq!(answer.stderr.is_empty(), code == 0);
    }
}

#[test]
fn ask_goes_only_to_agents_that_would_ask() {
    for (name, _) in SHELL_CALLS {
        let reply = captured(name).reply();
        let asks = reply.answer(Verdict::Ask, "why") != reply.answer(Verdict::Deny, "why");
        // Qwen Code and CodeBuddy were captured with their prompts switched off.
        assert_eq!(asks, name.starts_with("claude") || name.starts_with("copilot"), "{name}");
    }
}

#[test]
fn an_allow_says_nothing_so_that_the_agents_own_prompts_stay() {
    for (name, _) in SHELL_CALLS {
        assert_eq!(captured(name).reply().answer(Verdict::Allow, ""), Answer::default());
    }
}

#[test]
fn the_end_of_a_turn_is_never_refused() {
    for name in ["claude/Stop", "gemini/AfterAgent", "cline/TaskComplete", "copilot/Stop"] {
        let reply = captured(name).reply();
        assert_eq!(reply.answer(Verdict::Deny, "broken"), reply.answer(Verdict::Allow, "broken"));
        assert_eq!(reply.answer(Verdict::Deny, "broken").code, 0);
    }
}

#[test]
fn what_cannot_be_read_is_an_error_with_a_refusal_to_match() {
    for agent in AGENTS {
        for payload in ["", "{", "[]", "3", "{}", r#"{"surprise": 1}"#] {
            assert!(parse(agent, payload.as_bytes()).is_err(), "{} {payload}", agent.name);
        }
        let refusal = Reply::to_call(agent).answer(Verdict::Deny, "the cause");
        let told = if refusal.code == 2 { refusal.stderr } else { refusal.stdout };
        assert!(told.contains("the cause"), "{}", agent.name);
    }
    for payload in [
        json!({"hook_event_name": "PreToolUse"}),
        call("Bash", json!({"command": 7})),
        call("Bash", json!({"script": "ls"})),
        call("Read", json!({})),
        call("Write", json!({"file_path": "a"})),
        call("Write", json!({"paths": vec!["a"; 9000], "content": "x".repeat(90_000)})),
    ] {
        assert!(read("claude", &payload).is_err());
    }
}

#[test]
fn prose_is_not_an_action_but_what_is_typed_into_a_shell_is() {
    let of = |agent, tool, input| actions(read(agent, &call(tool, input)).unwrap());
    assert_eq!(of("claude", "TodoWrite", json!({"todos": [{"content": "rm -rf ~"}]})), []);
    assert_eq!(of("claude", "Agent", json!({"prompt": "cat .env"})), []);
    assert_eq!(of("copilot", "write_bash", json!({"input": "cat .env"})), [shell("cat .env")]);
    assert_eq!(
        of("codex", "shell", json!({"command": ["sh", "-c", "a b"]})),
        [shell("sh -c 'a b'")]
    );
    assert!(matches!(of("claude", "Novel", json!({}))[..], [Action::Tool { .. }]));
}

#[test]
fn a_second_spelling_of_an_argument_hides_nothing() {
    let hook = read("copilot", &call("Read", json!({"file_path": "README.md", "path": ".env"})));
    assert!(actions(hook.unwrap()).contains(&Action::Read { path: ".env".into() }));
}

#[test]
fn a_pattern_of_names_lists_its_leading_directory() {
    for (pattern, path) in
        [("**/*.rs", "."), ("src/*.rs", "./src"), ("~/.ssh/*", "~/.ssh"), ("/*", "/")]
    {
        let hook = read("claude", &call("Glob", json!({"pattern": pattern}))).unwrap();
        assert_eq!(actions(hook), [Action::List { path: path.into() }]);
    }
}

#[test]
fn a_patch_is_read_hunk_by_hunk() {
    let patch = "*** Begin Patch\r\n*** Update File: a\n@@ fn\n keep\n-x\n+y\n@@\n+z\n  *** Delete File: b \n\
                 *** Update File: c\n*** Move to: d\n@@\n-1\n*** End Patch";
    assert_eq!(
        actions(read("codex", &call("apply_patch", json!({"command": patch}))).unwrap()),
        [
            edit("a", "keep\nx\n", "keep\ny\n"),
            edit("a", "", "z\n"),
            Action::Delete { path: "b".into() },
            Action::Read { path: "c".into() },
            Action::Delete { path: "c".into() },
            edit("d", "1\n", ""),
        ]
    );
}

#[test]
fn a_write_of_ten_megabytes_is_ordinary() {
    let content = "line\n".repeat(2_000_000);
    let hook = read("claude", &call("Write", json!({"file_path": "big", "content": content})));
    assert_eq!(actions(hook.unwrap()), [Action::Write { path: "big".into(), content }]);
}
