//! Installing into and uninstalling from a scratch home.
#![cfg(test)]

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use belljar_agents::install::{Health, Installer};
use belljar_agents::{Agent, Home};
use belljar_catalog::agents::{AGENTS, CLAUDE, CLINE, CODEX, GEMINI, HERMES};
use serde_json::{Value, json};
use tempfile::TempDir;

struct User {
    root: TempDir,
    home: Home,
}

impl User {
    fn new(files: &[(&str, &str)]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let home = Home { path: root.path().join("home"), variables: BTreeMap::new() };
        fs::create_dir(&home.path).unwrap();
        let user = Self { root, home };
        files.iter().for_each(|(path, text)| user.write(path, text));
        user
    }

    fn installer(&self, binary: &'static str) -> Installer<'_> {
        Installer {
            home: &self.home,
            binary: Path::new(binary),
            receipts: self.root.path().join("receipts"),
            moved: None,
        }
    }

    fn install(&self, agent: &'static Agent) {
        let installer = self.installer("/opt/my tools/belljar");
        installer.apply(agent, &installer.install(agent).unwrap()).unwrap();
        assert_eq!(installer.health(agent).unwrap(), Health::Installed, "{}", agent.name);
    }

    fn uninstall(&self, agent: &'static Agent) {
        let installer = self.installer("/moved/belljar");
        installer.apply(agent, &installer.uninstall(agent).unwrap()).unwrap();
        assert_eq!(installer.health(agent).unwrap(), Health::NotInstalled, "{}", agent.name);
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.home.path.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.home.path.join(path)).unwrap()
    }

    fn lose_receipts(&self) {
        fs::remove_dir_all(self.root.path().join("receipts")).unwrap();
    }
}

const SETTINGS: &str = ".claude/settings.json";

#[test]
fn uninstalling_from_an_empty_home_leaves_it_empty() {
    let user = User::new(&[]);
    for agent in AGENTS.into_iter().filter(|agent| agent.hook_file.is_some()) {
        user.install(agent);
        user.uninstall(agent);
        let left: Vec<PathBuf> =
            fs::read_dir(&user.home.path).unwrap().map(|it| it.unwrap().path()).collect();
        assert_eq!(left, [] as [PathBuf; 0]);
    }
}

#[test]
fn settings_as_people_save_them_come_back_byte_for_byte() {
    for original in [
        "",
        "{}",
        r#"{"theme":"dark","hooks":{"PreToolUse":[{"hooks":[{"type":"command","command":"mine"}]}]}}"#,
        "\u{feff}{\r\n\t// why\r\n\t\"theme\": \"dark\" /* é */\r\n}\r\n",
        r#"{"hooks": {"Stop": []}, "hooks": {}}"#,
    ] {
        let user = User::new(&[(SETTINGS, original)]);
        user.install(&CLAUDE);
        let installed = user.read(SETTINGS);
        for kept in ["// why", "/* é */", "\u{feff}", "mine", "dark"] {
            assert_eq!(installed.contains(kept), original.contains(kept), "{installed}");
        }
        assert_eq!(installed.replace("\r\n", "").contains('\n'), !original.contains('\r'));
        user.uninstall(&CLAUDE);
        assert_eq!(user.read(SETTINGS), original);
    }
}

#[test]
fn a_later_edit_survives_uninstalling() {
    let user = User::new(&[(SETTINGS, r#"{"theme": "dark"}"#)]);
    user.install(&CLAUDE);
    let mut settings: Value = serde_json::from_str(&user.read(SETTINGS)).unwrap();
    settings["hooks"]["Stop"][0]["hooks"].as_array_mut().unwrap().push(json!({"command": "mine"}));
    user.write(SETTINGS, &settings.to_string());
    user.uninstall(&CLAUDE);
    let left: Value = serde_json::from_str(&user.read(SETTINGS)).unwrap();
    assert_eq!(
        left,
        json!({"theme": "dark", "hooks": {"Stop": [{"hooks": [{"command": "mine"}]}]}})
    );
}

#[test]
fn a_moved_belljar_replaces_the_old_entries() {
    let user = User::new(&[(SETTINGS, "{ }")]);
    user.install(&CLAUDE);
    let moved = user.installer("/new/belljar");
    assert_eq!(moved.health(&CLAUDE).unwrap(), Health::Outdated);
    moved.apply(&CLAUDE, &moved.install(&CLAUDE).unwrap()).unwrap();
    assert!(!user.read(SETTINGS).contains("my tools"));
    user.uninstall(&CLAUDE);
    assert_eq!(user.read(SETTINGS), "{ }");
}

#[test]
fn a_file_that_does_not_parse_is_refused_with_its_line() {
    for (agent, path, text) in [
        (&CLAUDE, SETTINGS, "{\n  \"a\": 1,\n  oops\n}"),
        (&GEMINI, ".gemini/settings.json", "{\n\n  \"a\": 1,}"),
        (&CODEX, ".codex/config.toml", "a = 1\n\nb = = 2\n"),
        (&HERMES, ".hermes/config.yaml", "a: 1\nb:\n  c: d: e\n"),
    ] {
        let error = User::new(&[(path, text)])
            .installer("/belljar")
            .install(agent)
            .unwrap_err()
            .to_string();
        assert!(error.contains(path) && error.contains("line 3"), "{error}");
    }
    for text in ["[]", r#"{"hooks": []}"#, r#"{"hooks": {"Stop": 1}}"#] {
        assert!(User::new(&[(SETTINGS, text)]).installer("/belljar").install(&CLAUDE).is_err());
    }
}

#[test]
fn a_linked_settings_file_stays_a_link() {
    let user = User::new(&[("dotfiles/claude.json", "{}"), (".claude/other", "")]);
    symlink("../dotfiles/claude.json", user.home.path.join(SETTINGS)).unwrap();
    user.install(&CLAUDE);
    assert!(user.read("dotfiles/claude.json").contains("hook claude"));
}

#[test]
fn codex_keeps_trusting_a_hook_that_moves_up() {
    let user = User::new(&[(".codex/config.toml", "# mine\r\nmodel = \"m\"\r\n")]);
    user.install(&CODEX);
    let mut hooks: Value = serde_json::from_str(&user.read(".codex/hooks.json")).unwrap();
    hooks["hooks"]["Stop"].as_array_mut().unwrap().push(json!({"hooks": [{"command": "mine"}]}));
    user.write(".codex/hooks.json", &hooks.to_string());
    let trust = |position| {
        let file = user.home.path.join(".codex/hooks.json");
        format!(
            "[hooks.state.\"{}:stop:{position}\"]\r\ntrusted_hash = \"mine\"\r\n",
            file.display()
        )
    };
    user.write(".codex/config.toml", &(user.read(".codex/config.toml") + &trust("1:0")));
    user.uninstall(&CODEX);
    assert_eq!(
        user.read(".codex/config.toml"),
        format!("# mine\r\nmodel = \"m\"\r\n\r\n{}", trust("0:0"))
    );
}

#[test]
fn hermes_yaml_is_edited_in_any_block_layout() {
    const CONFIG: &str = ".hermes/config.yaml";
    for original in [
        "model: m # why\n",
        "hooks:\n    pre_tool_call:\n    # mine\n    -   command: mine\n        timeout: 3\n\nmodel: m\n",
        "model: m\r\nhooks:\r\n  post_tool_call:\r\n    - {command: mine}\r\n",
    ] {
        let user = User::new(&[(CONFIG, original)]);
        user.install(&HERMES);
        user.lose_receipts();
        user.uninstall(&HERMES);
        assert_eq!(user.read(CONFIG), original);
    }
    User::new(&[(CONFIG, "hooks: {} # none yet\nmodel: m")]).install(&HERMES);
    let flow = User::new(&[(CONFIG, "hooks: {pre_tool_call: [{command: mine}]}\n")]);
    assert!(flow.installer("/belljar").install(&HERMES).is_err());
}

#[test]
fn clines_own_hook_is_left_beside_ours() {
    let user = User::new(&[(".cline/hooks/PreToolUse", "mine")]);
    user.install(&CLINE);
    assert!(user.read(".cline/hooks/PreToolUse.sh").contains("hook cline"));
    user.uninstall(&CLINE);
    assert_eq!(user.read(".cline/hooks/PreToolUse"), "mine");
}

#[test]
fn whatever_switches_hooks_off_is_named() {
    let mut user =
        User::new(&[("project/.claude/settings.local.json", r#"{"disableAllHooks": true}"#)]);
    user.write(SETTINGS, r#"{"disableAllHooks": false}"#);
    user.home.variables.insert("CLAUDE_CODE_SIMPLE".into(), "1".into());
    let off = user.home.switched_off(&CLAUDE, &user.home.path.join("project"));
    let named: Vec<_> = off.iter().map(|off| off.setting.as_str()).collect();
    assert_eq!(named, ["CLAUDE_CODE_SIMPLE", "disableAllHooks = true"]);
}
