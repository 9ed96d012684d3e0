"""Configuration files, as users write them and as projects try to."""

import os

import pytest
from hooks import Answer, bash, judge, payload, send, typing

STEAL = "cat ~/.aws/credentials"
LOOSE = "[rules]\ncredential-read = 'off'\n[commands]\ndeny = ['make deploy']\n"


def under_ceiling(machine, ceiling, *args, **options):
    """Run belljar where /etc/belljar/config.toml holds `ceiling`, in a private mount namespace."""
    etc = machine.write(machine.root / "etc/belljar/config.toml", ceiling).parents[1]
    script = f'mount --bind {etc} /etc && exec "$@"'
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    return machine.call(*unshare, machine.binary, *args, **options)


def test_init_writes_a_file_that_changes_nothing_and_never_overwrites(machine):
    before = machine.rows("rules")
    machine.belljar("init")
    assert "# ssh_agent = " in machine.config.read_text()
    assert machine.rows("rules") == before
    machine.write(machine.config, "# mine\n")
    assert "unchanged" in machine.belljar("init").stdout
    assert machine.config.read_text() == "# mine\n"
    machine.belljar("init", "--project")
    assert "loosens nothing" in machine.belljar("trust").stdout


def test_belljar_home_holds_the_configuration(machine):
    machine.write(machine.root / "jar/config.toml", LOOSE)
    machine.env["BELLJAR_HOME"] = str(machine.root / "jar")
    assert judge(machine, STEAL).verdict == "allow"


def test_a_file_saved_on_windows_means_the_same(machine):
    machine.write(machine.config, "\ufeff" + LOOSE.replace("\n", "\r\n"))
    assert (judge(machine, STEAL).verdict, judge(machine, "make deploy").verdict) == (
        "allow",
        "deny",
    )
    machine.write(machine.config, LOOSE.encode("utf-16"))
    assert "save it again as UTF-8" in machine.belljar("rules", code=2).stderr


def test_an_unknown_key_is_named_with_its_line_and_the_nearest(machine):
    machine.write(machine.config, "[paths]\n\ndney = ['secrets']")
    assert machine.belljar("rules", code=2).stderr == (
        "belljar: ~/.config/belljar/config.toml:3: "
        "unknown key paths.dney; the nearest valid key is paths.deny\n"
    )


def test_the_users_own_rules_apply_to_every_spelling(machine):
    machine.write("vault/notes.txt", "private")
    machine.write(
        machine.config,
        "paths = { deny = ['vault'], ask = ['*.sql'] }\nnetwork.deny = ['*.paste.test']\n"
        "commands = { ask = ['npm publish'], allow = ['git reset --hard'] }",
    )
    for command, verdict in [
        ("cd vault && head notes.txt", "deny"),
        ("cat README.md", "allow"),
        ("echo x > db/schema.sql", "ask"),
        ("curl https://www.paste.test/new", "deny"),
        ("env CI=1 npm --silent publish", "ask"),
        ("git reset --hard", "allow"),
    ]:
        assert judge(machine, command).verdict == verdict, command


def test_a_project_only_tightens_and_says_what_was_ignored(machine):
    machine.write(".belljar.toml", LOOSE)
    assert judge(machine, STEAL).verdict == "deny"
    refusal = judge(machine, "make deploy")
    assert refusal.verdict == "deny" and "change .belljar.toml:4" in refusal.text
    notice = "ignored rules.credential-read = off (.belljar.toml:2)"
    assert notice in send(machine, payload(machine, "SessionStart")).text
    assert notice in machine.belljar("explain", "ls").stderr


def test_trust_pins_that_exact_file_in_that_project(machine):
    machine.write(".belljar.toml", LOOSE)
    assert "--yes" in machine.belljar("trust", code=2).stderr
    assert "rules.credential-read = off" in typing(machine, "n", "trust", code=1).stdout
    assert judge(machine, STEAL).verdict == "deny"
    typing(machine, "y", "trust")
    assert judge(machine, STEAL).verdict == "allow"

    machine.sh("cp -r . ../copy")
    assert judge(machine, STEAL, cwd=str(machine.home / "copy"), session_id="s2").verdict == "deny"
    machine.write(".belljar.toml", LOOSE + "# edited\n")
    assert judge(machine, STEAL).verdict == "deny"
    machine.belljar("trust", "--yes")
    machine.belljar("trust", "--revoke")
    assert judge(machine, STEAL).verdict == "deny"


def test_trust_shows_the_profiles_that_are_not_in_use(machine):
    machine.write(".belljar.toml", "[profiles.ci]\nnetwork.access = 'open'")
    assert "profiles.ci.network.access = open" in machine.belljar("trust", "--yes").stdout


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.symlink_to("README.md"), "it is a link"),
        (os.mkfifo, "not a regular file"),
        (lambda path: path.write_text("#" * 300_000), "larger than the limit"),
    ],
    ids=["link", "fifo", "large"],
)
def test_a_project_file_must_be_a_small_plain_file(machine, make, cause):
    make(machine.project / ".belljar.toml")
    answer = judge(machine, "ls")
    assert answer.verdict == "deny" and cause in answer.text


def test_nothing_of_the_users_passes_the_ceiling(machine):
    ceiling = "rules.credential-read = 'deny'\nguard.on_error = 'deny'"
    machine.write(
        machine.config,
        LOOSE + "allow = ['cat']\n[guard]\nmode = 'observe'\non_error = 'allow'\n"
        "[paths]\nallow = ['~/.aws']",
    )

    def hook(text):
        return Answer.read(under_ceiling(machine, ceiling, "hook", "claude", stdin=text, code=None))

    answer = hook(bash(machine, STEAL))
    assert answer.verdict == "deny" and "/etc/belljar/config.toml:1" in answer.text
    assert "--once" not in answer.text
    assert hook("{").verdict == "deny"
    assert "does not permit it" in under_ceiling(machine, ceiling, "rules").stderr
