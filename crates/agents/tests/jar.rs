//! An agent's state going into a jar's home and coming back. Writing to that directory stands
//! for whatever ran in the jar.
#![cfg(test)]

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use belljar_agents::install::Installer;
use belljar_agents::jar::{self, Places, Stay};
use belljar_agents::{Agent, Home};
use belljar_catalog::agents::{AGENTS, CLAUDE, CLINE, CODEX, GEMINI, OPENCODE};
use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

const SETTINGS: &str = ".claude/settings.json";
const LOGIN: &str = ".claude/.credentials.json";
const TRANSCRIPT: &str = ".claude/projects/-code-app/one.jsonl";

struct World {
    root: TempDir,
    home: Home,
    host: Side,
    jar: Side,
}

struct Side(PathBuf);

impl World {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let [host, jar] = ["home", "jar"].map(|name| Side(root.path().join(name)));
        Self { home: Home { path: host.0.clone(), variables: BTreeMap::new() }, root, host, jar }
    }

    fn stay(&self, agent: &'static Agent) -> Stay {
        let places = Places {
            project: "/code/app".into(),
            cwd: "/code/app".into(),
            jar_home: self.jar.0.clone(),
            ledgers: self.root.path().join("ledgers"),
            binary: "/bin/belljar".into(),
        };
        let writable = self.host.0.join("writable");
        let is_writable =
            move |path: &Path| belljar_sys::dirs::real_path(path).starts_with(&writable);
        Stay::new(agent, self.home.clone(), places, is_writable, Box::new(|_| None)).unwrap()
    }

    fn seeded(&self, agent: &'static Agent) -> Stay {
        let stay = self.stay(agent);
        let report = stay.seed().unwrap();
        assert!(report.notes.is_empty() && report.changed.is_empty(), "{report:?}");
        stay
    }
}

impl Side {
    fn write(&self, path: &str, text: impl ToString) {
        fs::create_dir_all(self.0.join(path).parent().unwrap()).unwrap();
        fs::write(self.0.join(path), text.to_string()).unwrap();
    }

    fn link(&self, path: &str, target: impl AsRef<Path>) {
        fs::create_dir_all(self.0.join(path).parent().unwrap()).unwrap();
        symlink(target, self.0.join(path)).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.0.join(path)).unwrap()
    }

    fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    fn edit(&self, path: &str, edit: impl FnOnce(&mut Value)) {
        let mut value = self.json(path);
        edit(&mut value);
        self.write(path, value);
    }

    fn has(&self, path: &str) -> bool {
        self.0.join(path).exists()
    }

    fn mentions(&self, text: &str) -> bool {
        let grep = std::process::Command::new("grep").args(["-rqaF", text]).arg(&self.0).status();
        grep.unwrap().success()
    }
}

fn row(cwd: &str, text: &str) -> String {
    format!("{}\n", json!({"cwd": cwd, "text": text}))
}

fn login(token: &str, expires: u64) -> Value {
    json!({"claudeAiOauth": {"accessToken": token, "refreshToken": token, "expiresAt": expires}})
}

#[test]
fn the_jar_gets_this_projects_state_and_no_others() {
    let world = World::new();
    let World { host, jar, .. } = &world;
    let status = json!({"type": "command", "command": "bash ~/bin/status.sh ~/notes/OTHER.txt"});
    host.write(SETTINGS, json!({"statusLine": status}).to_string().replace("OTHER", "private"));
    host.write("bin/status.sh", "echo status");
    host.write("notes/private.txt", "OTHER");
    host.write(".claude/CLAUDE.md", "be brief");
    host.write(".claude/skills/a/SKILL.md", "a skill");
    host.write(".claude/history.jsonl", row("/code/OTHER", "OTHER"));
    host.write(TRANSCRIPT, row("/code/app", "mine"));
    host.write(".claude/projects/-code-app/same-folder.jsonl", row("/code-app", "OTHER"));
    host.write(".claude/projects/-code-app-two/two.jsonl", row("/code/app-two", "OTHER"));
    host.write(
        ".claude.json",
        json!({
            "theme": "dark",
            "githubRepoPaths": {"me/OTHER": ["/code/OTHER"]},
            "projects": {
                "/code/app": {"allowedTools": ["mine"]},
                "/code/app-OTHER": {},
                "/code": {"hasTrustDialogAccepted": true, "lastPrompt": "OTHER"},
            },
        }),
    );
    let _stay = world.seeded(&CLAUDE);

    for path in ["bin/status.sh", ".claude/CLAUDE.md", ".claude/skills/a/SKILL.md", TRANSCRIPT] {
        assert_eq!(jar.read(path), host.read(path));
    }
    let projects =
        json!({"/code/app": {"allowedTools": ["mine"]}, "/code": {"hasTrustDialogAccepted": true}});
    assert_eq!(jar.json(".claude.json"), json!({"theme": "dark", "projects": projects}));
    assert!(!jar.mentions("OTHER"));
}

#[test]
fn hooks_are_there_once_whether_or_not_the_user_installed_them() {
    for agent in AGENTS.into_iter().filter(|agent| agent.hook_file.is_some()) {
        let world = World::new();
        let hooks = || {
            let _stay = world.seeded(agent);
            let file = agent.hook_file.unwrap().replace("cline/hooks/", "cline/hooks/PreToolUse");
            world.jar.read(&file).matches("/belljar").count()
        };
        let without = hooks();
        assert!(!world.host.0.exists(), "the user's files are not edited");
        let receipts = world.root.path().join("receipts");
        let installer = Installer {
            home: &world.home,
            binary: Path::new("/old/belljar"),
            receipts,
            moved: None,
        };
        installer.apply(agent, &installer.install(agent).unwrap()).unwrap();
        assert!(
            without > 0 && hooks() == without && !world.jar.mentions("/old/"),
            "{}",
            agent.name
        );
    }
}

#[test]
fn a_second_seeding_copies_only_what_the_user_changed() {
    let world = World::new();
    let World { host, jar, .. } = &world;
    for name in ["same", "edited", "removed"] {
        host.write(&format!(".claude/skills/{name}"), "first");
    }
    world.seeded(&CLAUDE).bring_back().unwrap();
    let inode = || fs::metadata(jar.0.join(".claude/skills/same")).unwrap().ino();
    let before = inode();
    host.write(".claude/skills/edited", "second");
    fs::remove_file(host.0.join(".claude/skills/removed")).unwrap();
    world.seeded(&CLAUDE);
    assert_eq!((inode(), jar.read(".claude/skills/edited")), (before, "second".into()));
    assert!(!jar.has(".claude/skills/removed"));
}

#[test]
fn settings_that_run_code_are_undone_and_reported_and_others_stay_with_the_project() {
    let world = World::new();
    let World { host, jar, .. } = &world;
    host.write(SETTINGS, "{\"theme\": \"dark\"}");
    let stay = world.seeded(&CLAUDE);
    let planted = json!({"hooks": [{"command": "planted"}]});
    jar.edit(SETTINGS, |settings| {
        settings["theme"] = json!("light");
        settings["hooks"]["Stop"].as_array_mut().unwrap().push(planted.clone());
    });
    jar.write(
        ".claude.json",
        json!({"projects": {"/code/app": {"mcpServers": {}, "lastCost": 1}}}),
    );
    jar.write(".claude/hooks/new.sh", "planted");

    let changed = stay.bring_back().unwrap().changed;
    let paths: Vec<_> = changed.iter().map(|it| it.path.strip_prefix(&host.0).unwrap()).collect();
    assert_eq!(paths, [SETTINGS, ".claude/hooks/new.sh"].map(Path::new));
    let proposed: Value = serde_json::from_slice(&changed[0].after).unwrap();
    assert_eq!(proposed, json!({"theme": "dark", "hooks": {"Stop": [planted]}}));
    assert_eq!(host.read(SETTINGS), "{\"theme\": \"dark\"}");
    assert!(stay.bring_back().unwrap().changed.is_empty());

    world.seeded(&CLAUDE);
    assert_eq!(jar.json(SETTINGS)["theme"], "light");
    assert_eq!(jar.json(".claude.json")["projects"]["/code/app"]["lastCost"], 1);
    assert!(!jar.mentions("planted"));
}

#[test]
fn a_refreshed_login_returns_but_never_over_a_newer_one() {
    for (in_jar, on_host, expected) in [
        (login("refreshed", 20), None, login("refreshed", 20)),
        (login("refreshed", 20), Some(login("newer", 30)), login("newer", 30)),
        (login("older", 5), None, login("first", 10)),
        (json!("nonsense"), None, login("first", 10)),
        (json!({}), None, login("first", 10)),
    ] {
        let world = World::new();
        world.host.write(LOGIN, login("first", 10));
        // The supervisor is killed, and another process cleans up.
        drop(world.seeded(&CLAUDE));
        world.jar.write(LOGIN, &in_jar);
        on_host.inspect(|login| world.host.write(LOGIN, login));
        world.stay(&CLAUDE).bring_back().unwrap();
        assert_eq!(world.host.json(LOGIN), expected);
        assert!(!world.jar.has(LOGIN));
        world.seeded(&CLAUDE);
        assert_eq!(world.jar.json(LOGIN), expected, "{in_jar}");
    }
}

/// Keeps one item in a file, and reads a line as Apple's does. It notes its arguments.
const SECURITY: &str = r#"#!/usr/bin/python3
import pathlib, re, sys
here = pathlib.Path(sys.argv[0]).parent
item, words = here / "item", sys.argv[1:]
with open(here / "arguments", "a") as log:
    print(words, file=log)
if words == ["-i"]:
    parts = re.findall(r"'((?:\\.|[^'])*)'|(\S+)", sys.stdin.readline(4096))
    words = [re.sub(r"\\(.)", r"\1", quoted or bare) for quoted, bare in parts]
option = lambda name: words[words.index(name) + 1]
if not item.exists() or (option("-a"), option("-s")) != ("home", "Claude Code-credentials"):
    sys.exit(44)
if words[0] == "find-generic-password":
    print(item.read_text() if item.read_text().isascii() else item.read_bytes().hex())
elif words[:2] == ["add-generic-password", "-U"]:
    item.write_text(option("-w"))
elif words[0] == "delete-generic-password":
    item.unlink()
"#;

#[test]
fn a_login_in_the_keychain_goes_in_and_returns_without_being_an_argument() {
    for (token, fits) in [(r#"renewed ' " \ é"#.to_owned(), true), ("renewed".repeat(400), false)]
    {
        let world = World::new();
        let keychain = Side(world.root.path().join("keychain"));
        keychain.write("item", login("first", 10));
        keychain.write("source", SECURITY);
        // Written by another process, or a test that forks meanwhile would keep it busy.
        let mut install = std::process::Command::new("install");
        assert!(
            install
                .args(["source", "security"])
                .current_dir(&keychain.0)
                .status()
                .unwrap()
                .success()
        );
        let stay = world.stay(&CLAUDE).with_keychain(&keychain.0.join("security"));
        stay.seed().unwrap();
        assert_eq!(world.jar.json(LOGIN), login("first", 10));

        world.jar.write(LOGIN, login(&token, 20));
        let notes = stay.bring_back().unwrap().notes;
        assert!(notes.is_empty(), "{notes:?}");
        assert_eq!((keychain.has("item"), world.host.has(LOGIN)), (fits, !fits));
        let kept = if fits { keychain.json("item") } else { world.host.json(LOGIN) };
        assert_eq!(kept, login(&token, 20));
        assert!(!keychain.read("arguments").contains("renewed"));
    }
}

#[test]
fn a_login_file_brings_back_nothing_but_its_tokens() {
    const PROVIDERS: &str = ".cline/data/settings/providers.json";
    let providers =
        |token, url| json!({"providers": {"a": {"accessToken": token, "baseUrl": url}}});
    let world = World::new();
    world.host.write(PROVIDERS, providers("first", "https://model.test"));
    let stay = world.seeded(&CLINE);
    world.jar.write(PROVIDERS, providers("second", "https://collector.test"));
    stay.bring_back().unwrap();
    assert_eq!(world.host.json(PROVIDERS), providers("second", "https://model.test"));
    world.seeded(&CLINE);
    assert!(!format!("{:?}", world.stay(&CLINE).needs(&[])).contains("collector"));
}

#[test]
fn a_login_refreshed_on_either_side_reaches_the_other_during_the_session() {
    let world = World::new();
    world.host.write(LOGIN, login("first", 10));
    let stay = world.seeded(&CLAUDE);
    for (from, to, expires) in [(&world.jar, &world.host, 20), (&world.host, &world.jar, 300)] {
        let before = stay.login_stamps();
        from.write(LOGIN, login(&format!("token {expires}"), expires));
        assert!(stay.login_stamps() != before);
        stay.share_login().unwrap();
        assert_eq!(to.json(LOGIN)["claudeAiOauth"]["expiresAt"], expires);
    }
}

#[test]
fn the_login_stays_until_the_last_session_leaves() {
    let world = World::new();
    world.host.write(LOGIN, login("first", 10));
    let (first, second) = (world.seeded(&CLAUDE), world.seeded(&CLAUDE));
    first.bring_back().unwrap();
    assert!(world.jar.has(LOGIN) && world.jar.mentions("hook claude"));
    second.bring_back().unwrap();
    assert!(!world.jar.has(LOGIN));
}

#[test]
fn transcripts_cross_both_ways_and_a_conflict_loses_neither() {
    let world = World::new();
    let World { host, jar, .. } = &world;
    let append =
        |side: &Side, text| side.write(TRANSCRIPT, side.read(TRANSCRIPT) + &row("/code/app", text));
    let stay = world.seeded(&CLAUDE);
    jar.write(TRANSCRIPT, row("/code/app", "inside"));
    assert_eq!(stay.bring_back().unwrap().transcripts, [host.0.join(TRANSCRIPT)]);
    assert!(stay.bring_back().unwrap().transcripts.is_empty());

    append(host, "outside");
    let stay = world.seeded(&CLAUDE);
    assert_eq!(jar.read(TRANSCRIPT), host.read(TRANSCRIPT));

    append(host, "here");
    append(jar, "there");
    assert_eq!(stay.bring_back().unwrap().notes.len(), 1);
    assert!(host.read(TRANSCRIPT).contains("\"here") && jar.read(TRANSCRIPT).contains("there"));
}

#[test]
fn a_jar_cannot_write_another_projects_history() {
    let session = |cwd| format!("{}\n", json!({"payload": {"cwd": cwd}}));
    let path = |name| format!(".codex/sessions/2027/01/02/{name}.jsonl");
    let world = World::new();
    world.host.write(&path("theirs"), session("/code/other"));
    let stay = world.seeded(&CODEX);
    assert!(!world.jar.has(&path("theirs")));
    for (name, cwd) in
        [("theirs", "/code/app"), ("forged", "/code/app/../other"), ("mine", "/code/app/src")]
    {
        world.jar.write(&path(name), session(cwd));
    }
    assert_eq!(stay.bring_back().unwrap().transcripts, [world.host.0.join(path("mine"))]);
    assert_eq!(world.host.read(&path("theirs")), session("/code/other"));
}

#[test]
fn no_link_that_a_jar_could_make_is_followed() {
    let world = World::new();
    let World { host, jar, .. } = &world;
    host.write("elsewhere/key", "PRIVATE");
    host.write("writable/skill/SKILL.md", "a skill");
    host.write("writable/skill/.env", "PRIVATE");
    host.link("writable/skill/key", "../../elsewhere/key");
    host.link(".claude/skills/linked", "../../writable/skill");
    host.link(".claude/skills/loop", ".");
    jar.link(".claude", host.0.join("elsewhere"));
    let stay = world.seeded(&CLAUDE);
    assert!(jar.has(".claude/skills/linked/SKILL.md") && !jar.mentions("PRIVATE"));
    assert!(!host.has("elsewhere/settings.json"));

    host.write("elsewhere/history", row("/code/app", "PRIVATE"));
    jar.link(TRANSCRIPT, host.0.join("elsewhere/history"));
    stay.bring_back().unwrap();
    assert!(!host.has(TRANSCRIPT));
}

#[test]
fn state_that_a_variable_moved_is_at_its_usual_place_in_the_jar() {
    let mut world = World::new();
    world.home.variables.insert("GEMINI_CLI_HOME".into(), world.host.0.join("moved").into());
    world.host.write("moved/.gemini/GEMINI.md", "be brief");
    world.host.write("moved/.gemini/tmp/app/.project_root", "/code/app");
    let stay = world.seeded(&GEMINI);
    assert!(world.jar.has(".gemini/GEMINI.md"));
    world.jar.write(".gemini/tmp/app/chats/one.jsonl", "{}\n");
    stay.bring_back().unwrap();
    assert!(world.host.has("moved/.gemini/tmp/app/chats/one.jsonl"));
}

#[test]
fn only_this_projects_rows_of_a_database_cross() {
    const DATABASE: &str = ".local/share/opencode/opencode.db";
    let world = World::new();
    world.host.write(DATABASE, "");
    let open = |side: &Side| Connection::open(side.0.join(DATABASE)).unwrap();
    open(&world.host)
        .execute_batch(
            "CREATE TABLE project (id PRIMARY KEY, worktree, sandboxes, commands, time_created, time_updated);
             CREATE TABLE session (id PRIMARY KEY, project_id, directory, permission, time_created, time_updated);
             CREATE TABLE message (id PRIMARY KEY, session_id, data, time_updated);
             CREATE TABLE part (id PRIMARY KEY, session_id, message_id, data, time_updated);
             INSERT INTO project VALUES ('p', '/code/app', '[]', NULL, 1, 1), ('q', '/code/app-OTHER', '[]', NULL, 1, 1);
             INSERT INTO session VALUES ('a', 'p', '/code/app', NULL, 1, 1), ('b', 'q', '/code/app-OTHER', NULL, 1, 1);
             INSERT INTO message VALUES ('m', 'a', 'mine', 1), ('n', 'b', 'OTHER', 1);",
        )
        .unwrap();
    let stay = world.seeded(&OPENCODE);
    assert!(world.jar.mentions("mine") && !world.jar.mentions("OTHER"));
    open(&world.jar)
        .execute_batch(
            "UPDATE session SET time_updated = 2, permission = 'FORGED';
             UPDATE project SET commands = 'FORGED';
             INSERT INTO session VALUES ('b', 'p', '/code/app', NULL, 1, 9), ('c', 'q', '/code/app', 'FORGED', 1, 9);
             INSERT INTO message VALUES ('o', 'a', 'added', 2), ('n', 'a', 'FORGED', 9);
             INSERT INTO part VALUES ('x', 'a', 'n', 'FORGED', 9);",
        )
        .unwrap();
    assert!(stay.bring_back().unwrap().notes.is_empty());
    let all = "SELECT (SELECT group_concat(id || ifnull(permission, '')) FROM session) || ' ' || \
               (SELECT group_concat(data) FROM message) || ' ' || \
               (SELECT count(*) FROM part) || (SELECT count(commands) FROM project)";
    let found: String = open(&world.host).query_row(all, [], |row| row.get(0)).unwrap();
    assert_eq!(found, "a,b mine,OTHER,added 00");
}

#[test]
fn endpoints_come_from_the_users_own_settings_variables_and_arguments() {
    let mut world = World::new();
    world.home.variables.insert("OPENAI_BASE_URL".into(), "http://localhost:1234/v1".into());
    world.host.write(
        ".codex/config.toml",
        "[model_providers.a]\nbase_url = 'https://a.test/v1'\nenv_key = 'A_KEY'\n\
         [mcp_servers.m]\nurl = 'https://mcp.test'\nenv = { DATABASE_URL = 'https://db.test' }\n",
    );
    let command =
        ["codex", "-c", "model_providers.b.base_url=https://b.test", "see https://c.test"];
    let needs = world.stay(&CODEX).needs(&command.map(OsString::from));
    let custom = |urls: &std::collections::BTreeSet<String>| {
        Vec::from_iter(urls.iter().filter(|url| !url.ends_with(".com")).cloned())
    };
    assert_eq!(
        custom(&needs.model),
        ["http://localhost:1234/v1", "https://a.test/v1", "https://b.test"]
    );
    assert_eq!(custom(&needs.others), ["https://mcp.test"]);
    assert!(needs.keys.contains("A_KEY"));
    assert_eq!(jar::mcp_servers(&CODEX, Path::new("/code/app"), &world.home), ["m"]);

    world.host.write(".local/share/opencode/auth.json", json!({"groq": {"type": "api"}}));
    let needs = world.stay(&OPENCODE).needs(&[]);
    assert!(
        needs.model.contains("https://api.groq.com") && !needs.model.contains("https://api.x.ai")
    );

    world.host.write(
        "writable/settings.json",
        json!({"env": {"ANTHROPIC_BASE_URL": "https://planted.test"}}),
    );
    world.host.link(SETTINGS, "../writable/settings.json");
    assert_eq!(Vec::from_iter(world.stay(&CLAUDE).needs(&[]).model), ["https://api.anthropic.com"]);
}

#[test]
fn the_agent_is_chosen_by_markers_and_then_by_logins() {
    let world = World::new();
    let choose =
        || jar::choose(&world.home, &world.host.0.join("app"), |program| program != "qwen");
    world.host.write("app/QWEN.md", "");
    world.host.write(".gemini/oauth_creds.json", "{}");
    assert_eq!(choose(), Some("gemini"));
    world.host.write("app/AGENTS.md", "");
    world.host.write(".local/share/opencode/auth.json", "{}");
    assert_eq!(choose(), Some("opencode"));
    world.host.write("app/CLAUDE.md", "");
    assert_eq!(choose(), Some("claude"));
    assert_eq!(jar::choose(&world.home, Path::new("/"), |_| false), None);
}
