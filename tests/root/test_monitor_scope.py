"""Whom the host monitor follows, whose record it writes, and what it says when it cannot."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import hooks
import pytest
from drive import drive
from monitoring import monitor
from waiting import until


def commands(user, *session):
    events = user.rows("events", *session)
    return [" ".join(it["args"]) for it in events if it["kind"] == "exec"]


def whole_record(user):
    return json.dumps([user.rows("events", it["id"]) for it in user.rows("sessions")])


def test_an_agent_is_followed_and_nothing_else(users):
    user, other = users("first"), users("second")
    user.write(user.home / ".aws/credentials", "made up")
    claude = user.program("claude", "(sleep 0.1; /bin/echo orphan > done) &\n/bin/echo child")
    with monitor(user) as running:
        assert f"monitor --user {user.uid}" in user.belljar("doctor", code=None).stdout
        user.sh("/bin/echo bystander; cat ~/.aws/credentials")
        other.call(other.program("claude", "/bin/echo stranger"))
        user.call(claude, "-p", "hello", env={"SOME_PASSWORD": "unrecorded"})
    assert commands(user) == [f"{claude} -p hello", *commands(user)[1:]]
    assert {"/bin/echo child", "/bin/echo orphan"} <= set(commands(user))
    assert not any(word in whole_record(user) for word in ["bystander", ".aws", "unrecorded"])
    assert not other.state.exists()
    assert {it["witness"] for it in user.events() if it["kind"] != "session_start"} == {"kernel"}
    [finding] = user.findings()
    assert finding["rule"] == "outside-jar" and "Claude Code" in finding["summary"]
    assert "Claude Code runs outside a jar" in running.said()
    assert "0 events were lost" in running.said()
    assert "under the host monitor" in user.belljar("show").stdout
    user.belljar("verify")
    user.belljar("check")


@pytest.mark.parametrize("is_running", [False, True])
@pytest.mark.parametrize("script", ["node_modules/@google/gemini-cli/bundle/main.js", "bin/gemini"])
def test_an_agent_that_is_a_script_under_node(user, script, is_running):
    source = "console.log('up'); fs.readSync(0, Buffer.alloc(1)); child.execSync('/bin/echo work')"
    imports = "const fs = require('fs'), child = require('child_process');"
    argv = ["node", "--no-warnings", user.write(user.home / script, imports + source)]
    early = user.start(*argv) if is_running else None
    assert not early or early.stdout.readline() == "up\n"
    with monitor(user):
        user.call("node", user.write("plain.js", "console.log('bystander')"))
        (early or user.start(*argv)).communicate("\n")
    assert user.events("followed")[0]["agent"] == "gemini"
    assert "/bin/echo work" in commands(user) and "plain.js" not in whole_record(user)


def test_an_agent_in_an_editor_s_terminal_has_its_own_session(user):
    codex = user.program("codex", "/bin/echo agent")
    with monitor(user):
        user.call(user.program("code", f"/bin/echo editor; {codex}; true"))
    sessions = [commands(user, it["id"]) for it in user.rows("sessions")]
    assert sorted([it for it in session if "echo" in it] for session in sessions) == [
        ["/bin/echo agent"],
        ["/bin/echo editor"],
    ]


def test_a_listed_program_replaces_the_known_ones(user):
    with monitor(user, "--program", "home-made"):
        user.call(user.program("claude", "/bin/echo known"))
        user.call(user.program("home-made", "/bin/echo listed"))
    assert "listed" in whole_record(user) and "echo known" not in whole_record(user)


def test_a_pid_with_the_children_that_it_has_already(user):
    with user.start("bash", "-c", "bash -c 'echo up; read; /bin/echo later; true'; true") as shell:
        assert shell.stdout.readline() == "up\n"
        with monitor(user, "--pid", shell.pid):
            user.sh("/bin/echo bystander")
            shell.communicate("\n")
    assert commands(user)[-1] == "/bin/echo later" and "bystander" not in whole_record(user)


def test_a_cgroup_with_a_container_in_it(user):
    mounts = subprocess.check_output(["findmnt", "-nt", "cgroup2", "-o", "TARGET"], text=True)
    cgroup = Path(mounts.split()[0]) / f"belljar-test-{user.uid}"
    (cgroup / "inner").mkdir(parents=True)
    os.chown(cgroup, user.uid, user.uid)
    key = user.write("key", "made up")
    container = ["bwrap", "--unshare-all", "--ro-bind", "/usr", "/usr", "--setenv", "HOME", "/app"]
    container += ["--ro-bind", key, "/app/.ssh/id_rsa", "--proc", "/proc"]
    for name in ["bin", "lib", "lib64"]:
        container += ["--symlink", f"usr/{name}", f"/{name}"]
    try:
        with monitor(user, "--cgroup", cgroup):
            with user.start(
                "sh", "-c", 'read go; exec "$@"', "sh", *container, "cat", "/app/.ssh/id_rsa"
            ) as it:
                (cgroup / "inner/cgroup.procs").write_text(str(it.pid))
                assert it.communicate("\n") == ("made up", "")
            user.sh("/bin/echo bystander")
    finally:
        until(lambda: not (cgroup / "inner/cgroup.procs").read_text())
        (cgroup / "inner").rmdir()
        cgroup.rmdir()
    assert [it["path"] for it in user.events("file_open")] == ["~/.ssh/id_rsa"]
    assert "bystander" not in whole_record(user)


@pytest.mark.parametrize("how", ["directly", "from an editor", "through a shim"])
def test_a_jarred_agent_is_not_recorded_twice(user, how):
    user.write(user.home / ".aws/credentials", "made up")
    user.write("bin/claude", "#!/bin/sh\n/bin/echo jarred\n", 0o755)
    env = {"PATH": f"{user.state}/shims:{user.project}/bin:{user.env['PATH']}"}
    run = f"{user.binary} run -- bin/claude"
    if how == "through a shim":
        user.write(user.state / "shims/claude", f"#!/bin/sh\nexec {run}\n", 0o755)
        run = "claude"
    with monitor(user):
        user.call(user.program("code" if how == "from an editor" else "start", run), env=env)
    assert whole_record(user).count('["/bin/echo", "jarred"]') == 1
    assert len(user.rows("sessions")) == (2 if how == "from an editor" else 1)
    assert "outside a jar" not in whole_record(user) and "file_open" not in whole_record(user)


def test_each_user_has_their_own_record(users):
    pair = [users("first"), users("second")]
    with monitor(pair[0], "--user", f"u{pair[1].uid}"):
        for user in pair:
            user.call(user.program("claude", f"/bin/echo {user.uid}"))
    for user, other in [pair, reversed(pair)]:
        assert {path.lstat().st_uid for path in user.state.rglob("*")} == {user.uid}
        assert f"/bin/echo {user.uid}" in commands(user)
        assert str(other.uid) not in whole_record(user)


def test_a_user_s_link_is_never_followed_as_root(user):
    guarded = user.root.parent / "guarded"
    guarded.mkdir()
    user.state.parent.mkdir(parents=True)
    user.state.symlink_to(guarded)
    with monitor(user) as running:
        user.call(user.program("claude", "true"))
    assert not list(guarded.iterdir())
    assert f"user {user.uid}: {user.state} is not this user's to write" in running.said()


@pytest.mark.parametrize("way", ["directly", "by root's link", "in a shared directory"])
def test_root_s_agent_with_a_user_s_home_leaves_that_home_alone(user, way):
    news = user.write(user.state / "rescan-news", "for the user\n")
    guarded, shared = user.root.parent / "guarded", user.root.parent / "shared"
    guarded.mkdir()
    shared.mkdir()
    shared.chmod(0o777)
    (user.home / "onward").symlink_to(guarded)
    (user.root.parent / "link").symlink_to(user.home / "onward")
    homes = {"by root's link": user.root.parent / "link", "in a shared directory": shared / "new"}
    env = user.env | {"HOME": str(homes.get(way, user.home))}
    own_home = user.root.parent / "root-home"
    own_home.mkdir()
    user.take_files()
    accounts = user.root.parent / "passwd"
    accounts.write_text(f"root:x:0:0::{own_home}:/bin/sh\n")
    bind = f'mount --no-mtab --bind {accounts} /etc/passwd && exec "$@"'
    script = ["sh", "-c", "echo up; read go; /bin/echo as root; true"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(script, env=env, cwd=user.project, **pipes) as shell:
        assert shell.stdout.readline() == "up\n"
        with monitor(
            user, "--pid", shell.pid, through=("unshare", "--mount", "sh", "-c", bind, "sh")
        ):
            shell.communicate("\n")
    assert [*user.state.iterdir(), *guarded.iterdir(), *shared.iterdir()] == [news]
    events = subprocess.check_output([user.binary, "events"], env={"HOME": str(own_home)})
    assert b"/bin/echo as root" in events


def test_events_that_find_no_room_are_counted(user):
    flood = "echo up; read; for i in {1..400}; do /bin/true $LONG; done; echo flooded; read"
    code = user.program("code", flood)
    with monitor(user) as running, user.start(code, env={"LONG": "x" * 60_000}) as editor:
        assert editor.stdout.readline() == "up\n"
        running.process.send_signal(signal.SIGSTOP)
        try:
            print(file=editor.stdin, flush=True)
            assert editor.stdout.readline() == "flooded\n"
        finally:
            running.process.send_signal(signal.SIGCONT)
        editor.communicate("\n")
    lost = sum(it["lost"] for it in user.events("gap"))
    recorded = sum(it["program"] == "/bin/true" for it in user.events("exec"))
    # Each run of the program is a fork, an exec and an exit.
    assert 0 < 400 - recorded <= lost <= 3 * (400 - recorded) + 1
    assert f"{lost} events were lost" in running.said()
    assert "record-gap" in [it["rule"] for it in user.findings()]


def test_hooks_that_begin_late_take_over_the_trail(user):
    user.write("call.json", hooks.bash(user, "/bin/echo declared"))
    script = f"read; {user.binary} hook claude < call.json; /bin/echo declared; true"
    with monitor(user) as running, user.start(user.program("code", script)) as editor:
        until(lambda: "is in session" in running.said())
        editor.communicate("\n")
    joined, first = (it["id"] for it in user.rows("sessions"))
    assert user.rows("events", first)[-1]["reason"] == f"continued in session {joined}"
    kinds = [it["kind"] for it in user.rows("events", joined)]
    assert {"tool_call", "followed"} <= set(kinds) and "/bin/echo declared" in commands(
        user, joined
    )
    user.belljar("verify")


@pytest.mark.parametrize("agent", ["claude", "gemini"])
def test_a_real_agent_s_hooks_and_processes_are_joined(user, agent):
    user.belljar("install", agent)
    steps = ["sed -i s/project/work/ README.md", "git status && ls"]
    # The driver writes the agent's settings as root.
    own = f'chown -R {user.uid}:{user.uid} {user.home} && exec "$@"'
    prefix = ["sh", "-c", own, "sh", *user.prefix]
    with monitor(user):
        report = drive(
            agent, user.home, user.project, steps, prefix=prefix, env=user.env, timeout=200
        )
    assert report.finished, report.output
    [sed] = [it for it in user.events("exec") if it["args"][:2] == ["sed", "-i"]]
    [call] = [it for it in user.events("tool_call") if "sed -i" in json.dumps(it["actions"])]
    assert sed["call"] == call["call"] and any(it.get("agent") for it in sed["parents"])
    assert [it["rule"] for it in user.findings() if it["severity"] != "info"] == ["outside-jar"]
    user.belljar("verify")


def test_it_says_exactly_what_is_missing(user):
    def refusal(*through):
        argv = [*through, user.binary, "monitor", "--user", str(user.uid)]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=60)
        assert done.returncode == 2, done.stderr
        return done.stderr

    assert "lacks CAP_SYS_PTRACE\n" in refusal("setpriv", "--bounding-set=-sys_ptrace")
    hide = 'mount --no-mtab -t tmpfs tmpfs /sys/kernel/btf && exec "$@"'
    without = refusal("unshare", "--mount", "sh", "-c", hide, "sh")
    assert "/sys/kernel/btf/vmlinux is absent" in without and "CONFIG_DEBUG_INFO_BTF" in without
    assert "CAP_" not in without
    assert "pid namespace" in refusal("unshare", "--pid", "--fork", "--mount-proc")


def test_the_unit_s_command_works_with_the_unit_s_capabilities(user):
    def unit(binary, **options):
        argv = [binary, "monitor", "--unit", "--program", "home made"]
        return subprocess.run(argv, capture_output=True, text=True, **options)

    replaceable = Path(shutil.copy(user.binary, user.home))
    assert "could replace" in unit(replaceable).stderr
    binary = replaceable.rename(user.root.parent / "belljar")
    lines = unit(binary, check=True).stdout.splitlines()
    settings = dict(line.split("=", 1) for line in lines if "=" in line)
    assert settings["ExecStart"] == f'{binary} monitor "--program=home made"'
    kept = settings["CapabilityBoundingSet"].lower().replace("cap_", ",+").replace(" ", "")
    with user.start(user.program("home made", "echo up; read; /bin/echo bounded")) as running:
        assert running.stdout.readline() == "up\n"
        bounded = ("setpriv", "--no-new-privs", f"--bounding-set=-all{kept}")
        with monitor(user, "--program", "home made", through=bounded):
            running.communicate("\n")
    assert "/bin/echo bounded" in commands(user)
