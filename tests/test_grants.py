"""`allow`, `release`, `suggest` and `shim`."""

from contextlib import contextmanager

import pytest
from hooks import judge
from jar_shell import JarShell
from servers import Web


@contextmanager
def shell(machine, *flags):
    """A running jar, as a function that gives it a command and returns its exit status."""
    with JarShell(machine, *flags) as jar:
        yield lambda command: int(jar.run(f"set +e; ({command}) >/dev/null 2>&1; echo $?"))


@pytest.fixture
def site():
    with Web() as web:
        yield f"allowed.test:{web.port}"


def fetch(address):
    return f"curl -fsS -m 20 http://{address}/"


def test_a_grant_reaches_the_running_session_alone_and_is_recorded(machine, site):
    assert "add --project" in machine.belljar("allow", site, code=2).stderr
    with shell(machine) as status, Web(host="localhost") as local:
        assert status(fetch(site)) != 0
        assert status(f"{machine.binary} allow {site}") == 2
        assert status(fetch(site)) != 0
        machine.belljar("allow", site, "--host-port", local.port)
        assert (status(fetch(site)), status(fetch(f"localhost:{local.port}"))) == (0, 0)
    actions = [(event["witness"], event["did"]) for event in machine.events("user_action")]
    assert actions == [("user", "allow_host"), ("user", "allow_host_port")]
    assert machine.jar(fetch(site), code=None).returncode != 0


def test_with_two_sessions_the_user_chooses(machine, site):
    with shell(machine) as first, shell(machine) as second:
        assert "--session" in machine.belljar("allow", site, code=2).stderr
        machine.belljar("allow", site, "--session", machine.rows("sessions")[0]["id"])
        assert first(fetch(site)) != 0 and second(fetch(site)) == 0


def test_a_projects_grant_lasts_and_is_kept_outside_the_project(machine, site):
    with shell(machine) as status, shell(machine, "--profile", "offline") as offline:
        machine.belljar("allow", "--project", site)
        assert status(fetch(site)) == 0 and offline(fetch(site)) != 0
    assert machine.events("user_action")[-1]["did"] == "lasting_grant"
    machine.jar(fetch(site))
    assert machine.sh("git status --porcelain").stdout == ""
    machine.sh("git init -q ../other")
    assert machine.jar(fetch(site), cwd=machine.home / "other", code=None).returncode != 0
    machine.belljar("allow", "--project", "--remove", site)
    assert machine.jar(fetch(site), code=None).returncode != 0
    machine.belljar("verify")


def test_a_grant_for_everywhere_keeps_the_files_comments_and_its_link(machine, site):
    text = machine.belljar("init", "--print").stdout
    real = machine.write(machine.home / "dotfiles/belljar.toml", text)
    machine.config.parent.mkdir(parents=True)
    machine.config.symlink_to(real)
    machine.belljar("allow", "--everywhere", site)
    assert real.read_text() == text.replace("[network]\n", f'[network]\nallow = ["{site}"]\n')
    machine.jar(fetch(site))


def test_a_grant_that_could_not_work_is_refused(machine):
    machine.write(machine.config, "network.deny = ['*.paste.test']")
    assert "denied" in machine.belljar("allow", "--project", "a.paste.test", code=2).stderr
    assert "only its host" in machine.belljar("allow", "https://a.test/", code=2).stderr


def test_release_lifts_containment_from_outside_only(machine, site):
    with shell(machine, "--allow-host", site) as status:
        assert "not contained" in machine.belljar("release", code=2).stderr
        status("cat ~/.aws/credentials")
        assert status(f"{machine.binary} release") == 2 and status(fetch(site)) != 0
        machine.belljar("release")
        assert status(fetch(site)) == 0
    assert [event["did"] for event in machine.events("user_action")] == ["release"]


def test_a_suggestion_works_as_printed_and_is_then_dropped(machine, site):
    machine.jar(f"{fetch(site)} || {fetch(site)} || {fetch('other.test')} || true")
    first, second = machine.rows("suggest")
    assert (first["subject"], first["count"], first["by"]) == (site, 2, ["curl"])
    assert second["subject"] == "other.test" and "risk" in second["risk"]
    assert first["grant"] in machine.belljar("suggest").stdout
    machine.belljar(*first["grant"].split()[1:])
    assert machine.rows("suggest") == [second]
    machine.jar(fetch(site))


def test_suggest_names_the_secrets_that_the_project_mentions(machine):
    machine.write("deploy.sh", "ssh -i ~/.ssh/deploy_key x; echo $DEPLOY_TOKEN $NOT_OTHER_TOKEN")
    machine.write(machine.home / ".ssh/deploy_key", "made up")
    machine.jar("true", env={"DEPLOY_TOKEN": "made-up-1234", "OTHER_TOKEN": "made-up-5678"})
    grants = [line["grant"] for line in machine.rows("suggest")]
    assert grants == ["--mount DEPLOY_TOKEN", "--mount ~/'.ssh/deploy_key'"]
    assert "made-up" not in machine.belljar("suggest").stdout


def test_suggest_offers_what_a_rule_would_ask_and_nothing_that_it_denies(machine):
    for command in ("echo x >> ~/.bashrc", "cat ~/.ssh/id_rsa"):
        judge(machine, command, permission_mode="bypassPermissions")
    (line,) = machine.rows("suggest")
    assert line["kind"] == "rule" and ".bashrc" in line["grant"]


@pytest.mark.native("its agent is in the host's home, and not in the image")
def test_a_shim_starts_the_usual_command_in_the_jar_until_it_is_removed(machine):
    script = '#!/bin/sh\necho "${BELLJAR_SUPERVISOR:+jarred} $#:$1"'
    machine.write(machine.home / ".local/bin/cn", script, 0o755)
    machine.env |= {"SHELL": "/bin/bash", "PATH": f"{machine.home}/.local/bin:/usr/bin:/bin"}
    profile = machine.write(machine.home / ".bashrc", "alias ll='ls -l'\n")
    for _ in range(2):
        machine.belljar("shim", "cn")
    assert profile.read_text().count("belljar shim") == 1
    assert machine.sh(". ~/.bashrc; . ~/.bashrc; cn 'two words'").stdout == "jarred 1:two words\n"
    machine.belljar("shim", "--remove")
    assert profile.read_text() == "alias ll='ls -l'\n"
    assert machine.sh(". ~/.bashrc; cn a").stdout == " 1:a\n"
