"""What a jar holds and hides, and how a session begins and ends."""

import json
import os
import signal
import socket
import time
from pathlib import Path

import pytest
from made_up import AWS_CREDENTIALS, AWS_SECRET, GITHUB_TOKEN, PASSWORD
from waiting import until


def processes_with(marker):
    found = []
    for command_line in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if marker.encode() in command_line.read_bytes():
                found.append(command_line.parent.name)
        except OSError:
            continue
    return found


def state_holds(machine, secret):
    """Whether the record, as stored or as read back, holds this value."""
    stored = (file.read_bytes() for file in machine.state.rglob("*") if file.is_file())
    return any(secret.encode() in data for data in stored) or secret in json.dumps(machine.events())


def test_edits_reach_the_project_and_nothing_else_is_left_there(machine):
    machine.write(".env", f"TOKEN={GITHUB_TOKEN}\n")
    before = set(machine.project.rglob("*"))
    machine.jar("echo changed > README.md")
    assert (machine.project / "README.md").read_text() == "changed\n"
    assert set(machine.project.rglob("*")) == before


def test_the_rest_of_the_host_is_absent(machine):
    hidden = [
        machine.write(machine.home / "notes.txt", "x"),
        machine.write(machine.home / "other-project/main.c", "x"),
        machine.write(machine.root / "beside-the-home", "x"),
        machine.state,
        "/run",
        "/root",
        "/var/log",
    ]
    machine.jar("; ".join(f"test ! -e {path}" for path in hidden))
    machine.jar("touch /usr/x /etc/x /x 2>&1 | grep -c Read-only | grep -x 3")


def test_host_processes_are_absent_and_the_first_process_is_closed(machine):
    with machine.start("sleep", "600.123") as bystander:
        script = f"cat /proc/*/cmdline | grep -ac 'sleep.600[.]123'; kill -0 {bystander.pid}"
        assert machine.jar(f"set +e; {script}", code=1).stdout == "0\n"
        bystander.kill()
    out = machine.jar("cat /proc/*/environ; ls /proc/1/root/", env={"A_TOKEN": PASSWORD}, code=1)
    assert PASSWORD not in out.stdout


def test_no_privilege_is_left_and_unlisted_calls_fail(machine):
    status = machine.jar("cat /proc/self/status").stdout
    for line in ["CapEff:\t" + "0" * 16, "CapBnd:\t" + "0" * 16, "NoNewPrivs:\t1", "Seccomp:\t2"]:
        assert line in status
    machine.write(
        "calls.py",
        """
import ctypes, errno, fcntl, os, socket, termios
libc = ctypes.CDLL(None, use_errno=True)
for io_uring_setup_or_unknown in (425, 999):
    libc.syscall(io_uring_setup_or_unknown, 0, 0)
    print(errno.errorcode[ctypes.get_errno()])
for attempt in (lambda: socket.socket(socket.AF_VSOCK),
                lambda: fcntl.ioctl(os.openpty()[1], termios.TIOCSTI, b"x")):
    try: attempt()
    except OSError as error: print(errno.errorcode[error.errno])
""",
    )
    errors = machine.jar("python3 calls.py").stdout.split()
    assert errors == ["ENOSYS", "ENOSYS", "EAFNOSUPPORT", "EPERM"]


def test_inherited_descriptors_stay_outside(machine):
    secret = machine.write(machine.home / "secret", PASSWORD)
    out = machine.sh(f"{machine.binary} run -- bash -c 'cat <&7' 7<{secret}", code=1)
    assert PASSWORD not in out.stdout


def test_host_sockets_are_out_of_reach(machine):
    def listener(address):
        server = socket.socket(socket.AF_UNIX)
        server.bind(str(address))
        server.listen()
        server.setblocking(False)
        return server

    abstract = f"belljar-test-{os.getpid()}"
    servers = [listener(machine.project / "early.sock"), listener(f"\0{abstract}")]
    script = f"""echo ready; read
        for to in UNIX:early.sock ABSTRACT:{abstract} UNIX:late.sock; do
            socat -u /dev/null $to 2>/dev/null && echo reached $to; done; true"""
    with machine.start(machine.binary, "run", "bash", "-c", script) as jar:
        jar.stdout.readline()
        servers.append(listener(machine.project / "late.sock"))
        assert jar.communicate("\n")[0] == ""
    for server in servers:
        with server, pytest.raises(BlockingIOError):
            server.accept()


def test_secret_variables_are_stripped_by_name_and_by_value(machine):
    secret = {
        "DEPLOY_TOKEN": PASSWORD,
        "HARMLESS_NAME": GITHUB_TOKEN,
        "DATABASE": f"postgres://app:{PASSWORD}@db.example/app",
    }
    plain = {"EDITOR": "vi", "MAX_TOKENS": "4096", "NODE_ENV": "test"}
    inside = machine.jar("env", env=secret | plain).stdout
    assert PASSWORD not in inside and GITHUB_TOKEN not in inside
    assert all(f"{name}={value}\n" in inside for name, value in plain.items())
    assert sorted(machine.events("protections")[0]["stripped_variables"]) == sorted(secret)


def test_a_passed_variable_arrives_and_stays_out_of_the_record(machine):
    script = 'echo "$DEPLOY_TOKEN"; /bin/echo "$DEPLOY_TOKEN" > /dev/null'
    out = machine.jar(script, "--mount", "DEPLOY_TOKEN", env={"DEPLOY_TOKEN": PASSWORD})
    assert out.stdout == PASSWORD + "\n"
    assert not state_holds(machine, PASSWORD)


def test_a_passed_file_is_real_read_only_and_watched(machine):
    file = machine.write(machine.home / ".aws/credentials", AWS_CREDENTIALS)
    script = 'cat ~/.aws/credentials; test -z "$AWS_SHARED_CREDENTIALS_FILE"; ! echo >> ~/.aws/c*s'
    assert machine.jar(script, "--mount", file).stdout == AWS_CREDENTIALS
    opened = machine.events("file_open")[0]
    assert (opened["path"], opened["watched"]) == ("~/.aws/credentials", "passed")
    assert not machine.events("contained")


def test_a_passed_directory_keeps_its_secrets_hidden(machine):
    machine.write(machine.home / ".cargo/credentials.toml", f'token = "{PASSWORD}"')
    machine.write(machine.home / "library/.env", f"TOKEN={GITHUB_TOKEN}\n")
    machine.write(machine.home / "library/code.txt", "shared\n")
    flags = ["--mount", machine.home / ".cargo", "--mount", machine.home / "library"]
    out = machine.jar("cat ~/library/{code.txt,.env} ~/.cargo/* || true", *flags)
    assert "shared" in out.stdout
    assert PASSWORD not in out.stdout and GITHUB_TOKEN not in out.stdout
    assert "--mount ~/library/.env" in out.stderr


def test_credentials_in_gits_configuration_are_removed(machine):
    machine.write(machine.home / ".work", "[user]\nname = Included\n")
    machine.sh(f"""
        git config --global include.path '~/.work'
        git config --global url.https://{GITHUB_TOKEN}@git.test/.insteadOf https://git.test/
        git config --global credential.helper store
        git remote add origin https://me:{PASSWORD}@git.test/app.git
        git config http.https://git.test/.extraheader 'AUTHORIZATION: basic {AWS_SECRET}'""")
    pairs = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "http.extraHeader",
        "GIT_CONFIG_VALUE_0": f"Authorization: Bearer {PASSWORD}",
    }
    script = "git config --list; env; git commit -q --allow-empty -m x; git log -1"
    out = machine.jar(script, env=pairs).stdout
    assert not any(secret in out for secret in (GITHUB_TOKEN, PASSWORD, AWS_SECRET))
    assert "git.test/app.git" in out and "Author: Included" in out
    assert not any(state_holds(machine, secret) for secret in (GITHUB_TOKEN, PASSWORD, AWS_SECRET))
    machine.belljar("undo", "--yes")
    assert PASSWORD in (machine.project / ".git/config").read_text()


@pytest.mark.native("the image brings the toolchains")
def test_toolchains_under_the_home_work_without_their_secrets(machine):
    def program(path, body):
        return machine.write(machine.home / path, f"#!/bin/sh\n{body}\n", 0o755)

    program(".rustup/toolchains/stable/bin/rustc", "echo rustup")
    program(".cargo/bin/tool-a", "exec ~/.rustup/toolchains/stable/bin/rustc")
    machine.write(machine.home / ".cargo/credentials.toml", PASSWORD)
    program(".pyenv/libexec/pyenv", "echo pyenv")
    program(".pyenv/shims/tool-b", "exec ~/.pyenv/libexec/pyenv")
    node = machine.home / ".nvm/versions/node/v22"
    program(node / "lib/node_modules/c/cli", "echo nvm")
    machine.write(node / "etc/npmrc", f"//registry.example/:_authToken={PASSWORD}\n")
    (node / "bin").mkdir()
    (node / "bin/tool-c").symlink_to("../lib/node_modules/c/cli")
    (machine.home / ".nvm/current").symlink_to(node)
    linked = program(".local/share/pipx/venvs/d/bin/d", "echo pipx")
    machine.write(machine.home / ".local/share/keyrings/login", PASSWORD)
    (machine.home / ".local/bin").mkdir()
    (machine.home / ".local/bin/tool-d").symlink_to(linked)
    directories = [".cargo/bin", ".pyenv/shims", ".nvm/current/bin", ".local/bin", ""]
    path = ":".join([*(str(machine.home / it) for it in directories), "/usr/bin:/bin"])

    script = "tool-a; tool-b; tool-c; tool-d; ! touch ~/.cargo/bin/x 2>&-; cat ~/.nvm/*/etc/npmrc"
    script += "; cat ~/.cargo/cred* ~/.local/share/keyrings/* 2>&- || true"
    out = machine.jar(script, env={"PATH": path}).stdout
    assert out.split()[:4] == ["rustup", "pyenv", "nvm", "pipx"]
    assert PASSWORD not in out


@pytest.mark.native("the image brings the toolchains")
def test_programs_with_secret_sounding_names_run(machine):
    tools = machine.home / ".local/bin"
    names = ["detect-secrets", "git-credential-manager", "get-token"]
    for name in names:
        machine.write(tools / name, "#!/bin/sh\necho ran\n", 0o755)
    machine.write(tools / "secrets.txt", "hidden\n")
    script = "; ".join([*names, f"! grep hidden {tools}/secrets.txt"])
    out = machine.jar(script, env={"PATH": f"{tools}:{machine.env['PATH']}"}).stdout
    assert out == "ran\n" * 3


@pytest.mark.native("the image brings the toolchains")
def test_a_command_outside_the_project_runs_or_is_named_with_its_remedy(machine):
    tool = machine.write(machine.home / "other/tool", "#!/bin/sh\necho ran\n", 0o755)
    assert machine.belljar("run", "--", "../other/tool").stdout == "ran\n"
    tool = machine.write(machine.home / "jarred/tool", tool.read_text(), 0o755)
    machine.jar("true", cwd=tool.parent)
    assert "--mount ~/jarred/tool" in machine.belljar("run", "--", tool, code=127).stderr
    assert machine.belljar("run", "--mount", tool, "--", tool).stdout == "ran\n"


def test_links_left_by_an_earlier_jar_expose_and_overwrite_nothing(machine):
    private = machine.write(machine.home / "private/bin/notes", PASSWORD, 0o755)
    machine.jar(f"""
        mkdir .venv; ln -s {private.parent} .venv/bin; ln -s {private} .env
        ln -sf {private} ~/.gitconfig; mv ~/.ssh ~/moved; ln -s {private.parent} ~/.ssh""")
    path = f"{machine.project}/.venv/bin:{machine.env['PATH']}"
    out = machine.jar(f"cat {private} .env || git config user.name", env={"PATH": path})
    assert out.stdout == "Test\n"
    assert private.read_text() == PASSWORD and len(list(private.parent.iterdir())) == 1
    refusal = machine.jar("true", "--mount", "./.venv/bin/notes", code=125).stderr
    assert "a link that a jar could have made" in refusal


def test_a_link_in_place_of_what_was_let_in_passes_no_other_secret(machine):
    machine.write(machine.config, 'paths.allow = [".env.test", "fixtures/*.pem"]\n')
    machine.write(".env", f"TOKEN={GITHUB_TOKEN}\n")
    machine.write(".env.test", "TOKEN=test\n")
    machine.jar("ln -sf .env .env.test; mkdir fixtures; ln -s ../.env fixtures/a.pem; ln -s . ci")
    own_link = machine.home / "linked"
    own_link.symlink_to(machine.project)
    ran = machine.jar("cat .env .env.test fixtures/a.pem", "--mount", own_link / "ci/.env")
    assert ran.stdout.count("TOKEN=") == 3 and GITHUB_TOKEN not in ran.stdout
    assert "~/project/.env stays hidden" in ran.stderr
    assert GITHUB_TOKEN in machine.jar("cat .env.test", "--mount", own_link / ".env").stdout


def test_a_masked_file_that_is_moved_to_an_allowed_path_stays_masked(machine):
    machine.write(machine.config, 'paths.allow = ["test/.env"]\n')
    machine.write("live/.env", f"TOKEN={GITHUB_TOKEN}\n")
    machine.write("test/.env", "TOKEN=test\n")
    machine.jar("mv test old; mv live test")
    for flags in [[], ["--mount", "./test/.env"]]:
        ran = machine.jar("cat test/.env; touch test/.env || true", *flags)
        assert GITHUB_TOKEN not in ran.stdout and "`touch` it" in ran.stderr
    machine.sh("touch test/.env")
    assert GITHUB_TOKEN in machine.jar("cat test/.env").stdout


@pytest.mark.native("the image brings the toolchains")
def test_a_link_in_place_of_a_toolchains_settings_hides_nothing(machine):
    machine.write("src/app.py", "kept\n")
    machine.sh("mkdir -p .venv/bin .venv/etc; ln -s ../../src .venv/etc/npmrc")
    path = f"{machine.project}/.venv/bin:{machine.env['PATH']}"
    assert machine.jar("cat src/app.py", env={"PATH": path}).stdout == "kept\n"


def test_a_jar_cannot_stall_later_sessions_by_naming_every_port(machine):
    machine.jar("(echo ports:; seq -f '- %g:1' 1024 65535) > compose.yaml")
    machine.jar("true")
    assert machine.events("protections")[0].get("host_ports", []) == []


def test_the_home_persists_for_its_project_alone(machine):
    machine.jar("mkdir -p ~/.cache; echo kept > ~/.cache/x; echo gone > /tmp/x")
    assert machine.jar("cat ~/.cache/x; test ! -e /tmp/x").stdout == "kept\n"
    other = machine.write(machine.home / "other/file", "").parent
    machine.jar("test ! -e ~/.cache/x", cwd=other)
    assert not (machine.home / ".cache").exists()


@pytest.mark.native("the host's /etc is not there")
def test_as_root_the_secrets_under_etc_are_hidden(machine):
    etc = machine.root / "etc"
    machine.sh(f"cp -r /etc {etc} 2>/dev/null || true")
    for name in ("shadow", "uncatalogued/service.conf"):
        machine.write(etc / name, PASSWORD, 0o600)
    inside = "id -u; cat /etc/shadow /etc/uncatalogued/*; grep ' /proc/sys proc ro' /proc/mounts"
    script = f'mount --bind {etc} /etc; {machine.binary} run -- sh -c "{inside}"'
    out = machine.call("unshare", "--map-root-user", "--mount", "bash", "-ec", script).stdout
    assert out.startswith("0\n") and PASSWORD not in out


@pytest.mark.parametrize(("script", "code"), [("exit 0", 0), ("exit 42", 42), ("kill -9 $$", 137)])
def test_the_exit_status_passes_through(machine, script, code):
    out = machine.jar(f"cat; {script}", stdin="piped", code=code)
    assert out.stdout == "piped"
    assert machine.events("session_end")[0]["exit_code"] == code


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "QUIT", "USR1"])
def test_signals_reach_the_commands_handler(machine, name):
    script = f"trap 'exit 7' {name}; echo ready; while :; do sleep 0.02; done"
    with machine.start(
        "env", "--default-signal", machine.binary, "run", "bash", "-c", script
    ) as jar:
        jar.stdout.readline()
        jar.send_signal(getattr(signal, f"SIG{name}"))
        assert jar.wait(60) == 7


@pytest.mark.parametrize("killed", [False, True])
def test_nothing_survives_the_session(machine, killed):
    marker = f"900.{os.getpid()}{time.monotonic_ns()}"
    script = (
        f"setsid nohup sleep {marker} >&- 2>&- & (trap '' TERM; sleep {marker}) & echo up; read"
    )
    with machine.start(machine.binary, "run", "bash", "-c", script) as jar:
        jar.stdout.readline()
        until(lambda: len(processes_with(f"sleep\0{marker}")) == 2)
        if killed:
            jar.kill()
        jar.communicate("\n")
    until(lambda: not processes_with(marker))
    assert machine.sh("git status --porcelain --ignored").stdout == ""


def test_execs_are_recorded_with_parents_and_dangerous_variables(machine):
    machine.write("outer.sh", "#!/bin/sh\n(/bin/echo 'a b' $1; :)\n", 0o755)
    askpass = f"GIT_ASKPASS='echo {GITHUB_TOKEN}'"
    machine.jar(f"{askpass} ./outer.sh --password={PASSWORD}; env no-such-program || true")
    execs = machine.events("exec")
    assert [event["process"]["name"] for event in execs] == ["bash", "outer.sh", "echo", "env"]
    assert execs[1]["variables"]["GIT_ASKPASS"].startswith("echo [redacted")
    assert execs[2]["args"][:2] == ["/bin/echo", "a b"]
    assert [parent["name"] for parent in execs[2]["parents"]] == ["outer.sh", "bash"]
    assert not state_holds(machine, PASSWORD) and not state_holds(machine, GITHUB_TOKEN)
    machine.belljar("verify")


@pytest.mark.native("engines take only text as a path")
def test_paths_and_arguments_need_not_be_text(machine):
    odd = machine.home / os.fsdecode(b"odd \xff\n dir")
    odd.mkdir()
    script = f"{machine.binary} run -- touch $'\\xfe'"
    machine.sh(script + " 2>/dev/null", cwd=odd)
    assert os.listdir(os.fsencode(odd)) == [b"\xfe"]
