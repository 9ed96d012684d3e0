"""When belljar cannot protect or record, the command does not run."""

import pytest

FORBID = 'echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"'
WITHOUT_NAMESPACES = ["unshare", "--map-root-user", "sh", "-c", FORBID, "sh"]


def refused(machine, *flags, before=(), **options):
    argv = [*before, machine.binary, "run", *flags, "--", "touch", machine.project / "ran"]
    message = machine.call(*argv, code=125, **options).stderr
    assert not (machine.project / "ran").exists()
    return message


def test_a_missing_command_is_127_and_one_that_cannot_run_126(machine):
    assert (
        "nothing-here: command not found" in machine.belljar("run", "nothing-here", code=127).stderr
    )
    assert "Permission denied" in machine.belljar("run", "./README.md", code=126).stderr


@pytest.mark.native("the engine makes the first namespace, and is the one to complain")
def test_a_kernel_that_refuses_namespaces_is_named_with_the_fix(machine):
    message = refused(machine, before=WITHOUT_NAMESPACES)
    assert "sysctl user.max_user_namespaces" in message


def test_a_wrong_configuration_is_located(machine):
    machine.write(machine.config, "[network]\nalow = []\n")
    assert "config.toml:2" in refused(machine)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--no-such-flag"], "--no-such-flag"),
        (["--host-port", "70000"], "70000"),
        (["--allow-host", "a b"], "a b"),
        (["--profile", "absent"], "absent"),
        (["--mount", "UNSET_VARIABLE"], "no such variable"),
        (["--mount", "./absent"], "does not exist"),
        (["--mount", "../"], "whole home"),
    ],
)
def test_a_wrong_flag_is_125_with_its_cause(machine, flags, cause):
    assert cause in refused(machine, *flags)


def test_a_project_that_holds_the_home_or_belljars_state_is_refused(machine):
    assert "home" in refused(machine, cwd=machine.home)
    assert "home" in refused(machine, cwd=machine.root)
    assert "belljar's" in refused(machine, env={"BELLJAR_HOME": str(machine.project / "state")})
    assert not (machine.project / "state").exists()


def test_a_record_that_cannot_be_written_stops_the_command(machine):
    machine.jar("true")
    (machine.state / "sessions").chmod(0o500)
    message = refused(machine)
    (machine.state / "sessions").chmod(0o700)
    assert "sessions" in message and "Permission denied" in message


def test_a_record_that_fills_up_freezes_and_then_ends_the_jar(machine, engine_apart):
    # In a container, the first start needs room for a copy of belljar.
    machine.jar("true")
    state = machine.root / "small"
    state.mkdir()
    work = "for i in $(seq 100000); do /bin/true $(head -c 3000 /dev/urandom | base64); done"
    script = f"""mount -t tmpfs -o size=1m none {state}
        setpriv --inh-caps=-all --ambient-caps=-all {machine.binary} run -- bash -c '{work}; touch ran'"""
    own_mounts = ["unshare", "--map-current-user", "--keep-caps", "--mount"]
    out = machine.call(
        *own_mounts, "bash", "-ec", script, env={"BELLJAR_HOME": str(state)}, code=125
    )
    assert "frozen" in out.stderr and "No space left" in out.stderr
    assert not (machine.project / "ran").exists()


def test_a_jar_inside_a_jar_is_refused(machine):
    assert "already a jar" in machine.jar(f"{machine.binary} run -- true", code=125).stderr


def test_doctor_tries_the_jar_and_gives_the_same_fix(machine):
    checks = {
        row["subject"]: row["status"] for row in machine.rows("doctor") if row["area"] == "Jar"
    }
    assert checks == {"kernel": "ok", "record": "ok", "configuration": "ok"}
    out = machine.call(*WITHOUT_NAMESPACES, machine.binary, "doctor", code=1)
    assert "sysctl user.max_user_namespaces" in out.stdout
