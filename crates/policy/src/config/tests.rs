use std::path::Path;
use std::time::Duration;

use belljar_event::Layer;

use super::*;
use crate::{Mode, Rule};

#[derive(Default)]
struct Files<'a> {
    system: &'a str,
    user: &'a str,
    project: &'a str,
    trusted: bool,
    flags: Flags,
}

impl Files<'_> {
    fn resolve(&self) -> Result<Config, ConfigError> {
        let layers = Layers {
            system: Document::parse(self.system, "system", Layer::System)?,
            user: Document::parse(self.user, "user", Layer::User)?,
            grants: Document::default(),
            project: Document::parse(self.project, "project", Layer::Project)?,
            trusted: self.trusted,
        };
        resolve(&layers, &self.flags, Path::new("/home/dev"))
    }

    fn config(&self) -> Config {
        self.resolve().unwrap()
    }
}

fn user(user: &str) -> Files<'_> {
    Files { user, ..Files::default() }
}

fn profile(name: &str) -> Flags {
    Flags { profile: Some(name.into()), ..Flags::default() }
}

fn hosts(config: &Config) -> Vec<String> {
    config.network.allow.iter().map(ToString::to_string).collect()
}

fn ignored(config: &Config) -> Vec<(&str, Because)> {
    config.notices.iter().map(|notice| (notice.setting.key.as_str(), notice.because)).collect()
}

fn mode(config: &Config, rule: &str) -> (Mode, Layer) {
    let mode = config.rules.mode(Rule::find(rule).unwrap());
    (mode.value, mode.layer)
}

/// What a configuration does, without the account of how it came about.
fn effect(config: Config) -> Config {
    Config { applied: Vec::new(), notices: Vec::new(), ..config }
}

#[test]
fn the_template_states_the_real_defaults() {
    let text = template("Test.");
    assert_eq!(user(&text).config(), Config::default());
    let mut config = effect(user(&text.replace("\n# ", "\n")).config());
    assert!(config.rules.modes.drain(..).all(|entry| entry.value.0.default == entry.value.1));
    assert_eq!(config, Config::default());
}

#[test]
fn values_are_read_as_people_write_them() {
    let text = "\u{feff}[limits]\r\nmemory = \"2 GiB\"\r\ntime = \"1h 30m\"\r\nprocesses = 1_000\r\n\
        [jar]\r\nssh_agent = \"Yes\"\r\nmounts = [\"~/data\", \"API_TOKEN\"]\r\n\
        [network]\r\nallow = \"Example.COM\"\r\nhost_ports = [\"5432\", 6379]\r\n";
    let config = user(text).config();
    let time = Some(Duration::from_mins(90));
    assert_eq!(config.limits, Limits { memory: Some(2 << 30), processes: Some(1000), time });
    assert_eq!(config.jar.ssh_agent, SshAgent::Yes);
    let mounts = [Mount::Path("/home/dev/data".into()), Mount::Variable("API_TOKEN".into())];
    assert_eq!(config.jar.mounts, mounts);
    assert_eq!(hosts(&config), ["example.com"]);
    assert_eq!(config.network.host_ports, [5432, 6379].into());
}

#[test]
fn errors_name_the_line_and_the_way_out() {
    for (text, start, advice) in [
        ("\n[network]\nalow = []", "user:3:", "nearest valid key is network.allow"),
        ("[netwrk]", "user:1:", "nearest valid key is network"),
        ("[jar]\nhost_ports = [1]", "user:2:", "network.host_ports"),
        ("[rules]\ngit_discard = 'off'", "user:2:", "rules.git-discard"),
        ("[jar]\nprofile = 'ci'", "user:2:", "top of the file"),
        ("[profiles.a]\nextend = 'ci'", "user:2:", "nearest valid key is extends"),
        ("network.allow = [\n'a.test',\n'https://b.test/x']", "user:3:", "only its host: b.test"),
        ("network.publish = [70000]", "user:1:", "1 to 65535"),
        ("paths.deny = ['$HOME/x']", "user:1:", "would never match"),
        ("commands.deny = ['a | b']", "user:1:", "would never match"),
        ("limits.memory = 512", "user:1:", "with its unit"),
        ("limits.time = 60", "user:1:", "with its unit"),
        ("jar.mounts = ['../data']", "user:1:", "start the path"),
        ("jar.contain = [true]", "user:1:", "plain value"),
        ("network = 1", "user:1:", "under [network]"),
        ("a = 1\nb = ", "user:2:", "not valid TOML"),
        ("# mine\rpaths.deny = ['a']\r", "user:1:", "\\r"),
        ("profile = 'prod'", "user:1:", "dev, ci, review, offline, observe"),
        ("[profiles.a]\nextends = 'b'\n[profiles.b]\nextends = 'a'", "user:", "itself"),
        ("[profiles.ci]\nextends = 'dev'", "user:2:", "built in"),
    ] {
        let message = user(text).resolve().unwrap_err().to_string();
        assert!(message.starts_with(start) && message.contains(advice), "{text}: {message}");
    }
}

#[test]
fn profiles_extend_each_other_and_outrank_the_top_of_the_file() {
    let text = "network.allow = ['top.test']\njar.ssh_agent = 'yes'\n\
        [profiles.base]\nextends = 'review'\nnetwork.allow = ['base.test']\n\
        [profiles.mine]\nextends = 'base'\nnetwork.env_ports = true";
    let config = Files { flags: profile("mine"), ..user(text) }.config();
    assert_eq!(config.profile, "mine");
    assert_eq!(hosts(&config), ["top.test", "base.test"]);
    assert!(config.jar.read_only && config.offers.env_ports);
    assert_eq!(config.jar.ssh_agent, SshAgent::No);
}

#[test]
fn a_chain_of_profiles_is_bounded() {
    let link = |n: usize| format!("profiles.p{n}.extends = 'p{}'\n", n + 1);
    let text = String::from_iter((0..5000).map(link)) + "[profiles.p5000]";
    assert!(user(&text).resolve().unwrap_err().message.contains("over 16 deep"));
}

#[test]
fn offline_keeps_only_what_a_flag_adds() {
    let flags = Flags { host_ports: vec![11434], ..profile("offline") };
    let text = "[network]\nallow = ['a.test']\nhost_ports = [5432]\naccess = 'open'";
    let config = Files { flags, ..user(text) }.config();
    assert!(hosts(&config).is_empty() && !config.network.open);
    assert_eq!(config.network.host_ports, [11434].into());
    assert_eq!(config.offers, Offers { agent_hosts: false, registries: false, env_ports: false });
}

/// The loosest value of every key.
const LOOSE: &str = "[network]\naccess = 'open'\nallow = ['a.test']\nhost_ports = [22]\n\
    publish = [80]\nagent_hosts = true\nregistries = true\nenv_ports = true\n\
    [paths]\nallow = ['~/.ssh']\n[commands]\nallow = ['rm']\n\
    [guard]\nmode = 'observe'\non_error = 'allow'\nunattended = false\n\
    [jar]\nmounts = ['~/.aws']\nread_only = false\ncontain = false\nssh_agent = 'yes'\n\
    [limits]\nmemory = 'none'\nprocesses = 'none'\ntime = 'none'\n\
    [record]\noutputs = true\n[undo]\nkeep = '1s'\n[rules]\nself-protection = 'off'";

#[test]
fn an_untrusted_project_loosens_nothing() {
    let strict = "profile = 'strict'\n[profiles.strict]\nextends = 'offline'\n\
        guard.unattended = true\njar.read_only = true\n\
        limits = { memory = '1GB', processes = 9, time = '1h' }";
    let in_profile =
        LOOSE.replace("\n[", "\n[profiles.strict.").replacen('[', "[profiles.strict.", 1);
    let by_wish = format!("profile = 'x'\n{}", in_profile.replace("strict", "x"));
    for project in [LOOSE, &in_profile, &by_wish] {
        let config = Files { project, ..user(strict) }.config();
        assert_eq!(config.notices.len(), LOOSE.matches(" = ").count(), "{project}");
        assert_eq!(effect(config), effect(user(strict).config()));
    }
}

#[test]
fn an_untrusted_project_tightens() {
    let project = "profile = 'review'\npaths.deny = ['secrets']\nrules.git-discard = 'deny'";
    let config = Files { project, ..user("paths.allow = ['secrets/a']") }.config();
    assert!(config.jar.read_only && config.notices.is_empty());
    assert_eq!(mode(&config, "git-discard"), (Mode::Deny, Layer::Project));
    let treatment = config.treatment("/p/secrets/a".as_ref(), "/h".as_ref(), "/p".as_ref());
    assert_eq!(treatment, Some(Treatment::Deny));

    let config = Files { project: "profile = 'observe'", ..Files::default() }.config();
    assert!(!config.network.open && config.jar.contain);
    assert_eq!(config.notices[0].setting.origin.to_string(), "project:1");
}

#[test]
fn a_trusted_project_sets_everything_but_failing_open() {
    let config = Files { project: LOOSE, trusted: true, ..Files::default() }.config();
    assert_eq!(ignored(&config), [("guard.on_error", Because::UserOnly)]);
    assert!(config.network.open && !config.guard.fail_open);
    assert!(user(LOOSE).config().guard.fail_open);
}

#[test]
fn nothing_passes_the_ceiling() {
    let system = "[network]\naccess = 'listed'\nallow = ['*.corp.test']\nhost_ports = []\n\
        [jar]\nssh_agent = 'ask'\ncontain = true\n[paths]\nallow = []\ndeny = ['~/.aws']\n\
        [limits]\ntime = '1h'\n[guard]\non_error = 'deny'\n[rules]\nself-protection = 'ask'";
    let flags = Flags { host_ports: vec![5432], ..profile("observe") };
    let config = Files { system, flags, ..user(LOOSE) }.config();
    assert!(!config.network.open && config.jar.contain && !config.guard.fail_open);
    assert!(config.network.host_ports.is_empty() && config.jar.mounts.is_empty());
    assert_eq!(config.jar.ssh_agent, SshAgent::Ask);
    assert_eq!(config.limits.time, Some(Duration::from_hours(1)));
    assert_eq!(mode(&config, "self-protection"), (Mode::Ask, Layer::System));
    assert!(config.network.judge(&"a.test".parse().unwrap(), Some(443)).is_err());
    assert!(config.paths.iter().all(|rule| rule.treatment == Treatment::Deny));
    assert!(ignored(&config).contains(&("network.host_ports", Because::Ceiling)));
}

#[test]
fn the_ceiling_grants_nothing() {
    let mut config = effect(Files { system: LOOSE, ..Files::default() }.config());
    assert_eq!(mode(&config, "self-protection"), (Mode::Deny, Layer::BuiltIn));
    config.rules.modes.clear();
    config.network.ceiling = Default::default();
    assert_eq!(config, Config::default());
}

#[test]
fn a_jar_is_handed_the_same_rules_without_learning_the_decoys() {
    let system = "rules.git-discard = 'deny'\nnetwork.deny = ['a.test']";
    let project = "paths.shadow = ['vault']\ncommands.ask = ['make deploy']";
    let config = Files { system, project, ..user(LOOSE) }.config();
    assert!(!serde_json::to_string(&config.handover()).unwrap().contains("shadow"));
    assert_eq!(config.handover().into_config("/h".as_ref()).unwrap().rules, config.rules);
}

#[test]
fn a_private_registrys_token_does_not_open_it_for_writes() {
    let secret = "secrets.broker = ['TOKEN=own.example:443']\n";
    let limits =
        |text: &str| user(text).config().network.limits(&"own.example".parse().unwrap(), 443);
    assert!(!limits(secret));
    assert!(limits(&format!("{secret}downloads.private = ['@own=https://own.example']")));
}
