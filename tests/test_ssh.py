"""Git over SSH and commit signing, through the user's agent."""

import pytest
from servers import free_port
from terminal import Terminal
from waiting import until


@pytest.fixture
def remote(machine):
    """A bare repository behind a real sshd, and an agent that holds the user's key."""
    root, port = machine.root, free_port()
    machine.sh(f"""mkdir -m 700 ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519
        ssh-keygen -qt ed25519 -N '' -f {root}/host_key; git init -q --bare {root}/remote.git
        echo "[git.test]:{port} $(cat {root}/host_key.pub)" > ~/.ssh/known_hosts
        git remote add origin work:{root}/remote.git
        git config --global gpg.format ssh; git config --global commit.gpgsign true
        git config --global user.signingkey '~/.ssh/id_ed25519.pub'""")
    alias = (
        f"Host work\n User git\n HostName git.test\n Port {port}\n IdentityFile ~/.ssh/id_ed25519\n"
    )
    machine.write(machine.home / ".ssh/config", alias + " IdentitiesOnly yes\n")
    settings = machine.write(
        root / "sshd_config",
        f"""ListenAddress git.test:{port}\nHostKey {root}/host_key\nPidFile none\nStrictModes no
        AuthorizedKeysFile {machine.home}/.ssh/id_ed25519.pub\n""",
    )
    # sshd runs commands with the account's shell, and the test user may have none.
    uid = machine.sh("id -u").stdout.strip()
    accounts = machine.write(root / "passwd", f"git:*:{uid}:{uid}::{root}:/bin/sh\n")
    serve = f"""mount --bind {accounts} /etc/passwd
        exec setpriv --inh-caps=-all --ambient-caps=-all /usr/sbin/sshd -De -f {settings}"""
    machine.env["SSH_AUTH_SOCK"] = str(root / "agent.sock")
    with (
        machine.start(
            "unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-ec", serve
        ) as sshd,
        machine.start("ssh-agent", "-Da", machine.env["SSH_AUTH_SOCK"]) as agent,
    ):
        try:
            assert "listening" in sshd.stderr.readline()
            until(lambda: machine.sh("ssh-add ~/.ssh/id_ed25519", code=None).returncode == 0)
            yield root / "remote.git"
        finally:
            sshd.terminate()
            agent.terminate()


def test_one_question_allows_pushing_and_signing(machine, remote):
    with Terminal(machine) as terminal:
        terminal.enter(f"{machine.binary} run -- true")
        terminal.expect(r"reach git.test:\d+ and sign commits(.|\n)*cannot be limited to one repo")
        terminal.enter("y")
        terminal.expect_prompt()
    machine.jar("git commit -q --allow-empty -m signed; git push -qu origin main")
    assert "BEGIN SSH SIGNATURE" in machine.sh(f"git -C {remote} cat-file commit main").stdout
    assert not machine.events("file_open")
    machine.belljar("check", "--fail-on", "medium")

    key = (machine.home / ".ssh/id_ed25519").read_text()
    assert machine.jar("cat ~/.ssh/id_ed25519").stdout != key


def test_answers_open_with_or_without_a_format_but_not_in_a_newer_one(machine, remote):
    machine.jar("true")
    [project] = (it.parent for it in machine.state.glob("projects/*/snapshots"))
    for header in ["", "format 1\n"]:
        machine.write(project / "ssh-answers", f"{header}yes signing\n")
        machine.jar("ssh-add -l")
    machine.write(project / "ssh-answers", "format 2\nyes signing\n")
    assert "another version" in machine.jar("true", code=125).stderr


def test_with_nobody_to_ask_the_agent_stays_outside_and_commits_still_work(machine, remote):
    out = machine.jar(
        'test -z "$SSH_AUTH_SOCK"; git commit -q --allow-empty -m x; ! git push origin main'
    )
    assert "not signed" in out.stderr and "--allow-host work:22" in out.stderr
