"""`uninstall --all` leaves a home as it was found."""

import pytest
from hooks import typing
from images import temporary_podman

OWN = (".local", "project")


@pytest.fixture(scope="module")
def podman():
    """With `--image`, these would remove the volumes of the tests that run beside them."""
    yield from temporary_podman()


def files(machine):
    found = (path for path in machine.home.rglob("*") if path.is_file())
    return {
        path: path.read_bytes()
        for path in found
        if path.relative_to(machine.home).parts[0] not in OWN
    }


def settle_in(machine):
    machine.env["SHELL"] = "/bin/bash"
    machine.write(machine.home / ".bashrc", "alias ll='ls -l'\n")
    machine.write(machine.home / ".claude/settings.json", '{\r\n  "model": "opus"\r\n}\r\n')
    machine.write(machine.home / ".cursor/mcp.json", '{"mcpServers": {"a": {"command": "true"}}}\n')
    before = files(machine)
    machine.belljar("install", "claude", "codex", "cursor")
    machine.belljar("shim", "claude", "npm")
    machine.jar("mkdir -p ~/go/pkg && touch ~/go/pkg/file && chmod -R a-w ~/go")
    assert files(machine) != before
    return before


def test_every_hook_wrap_and_shim_goes_and_the_data_only_on_a_yes(machine):
    before = settle_in(machine)
    assert "is kept" in machine.belljar("uninstall", "--all").stdout
    assert files(machine) == before
    assert "no shims" in machine.belljar("shim").stdout
    typing(machine, "n", "uninstall", "--all")
    assert len(machine.rows("sessions")) == 1
    typing(machine, "y", "uninstall", "--all")
    assert not machine.state.exists()


def test_other_files_in_belljar_home_are_not_deleted(machine):
    machine.env["BELLJAR_HOME"] = str(machine.root / "data")
    thesis = machine.write(machine.root / "data/thesis.txt", "years of work")
    machine.jar("true")
    machine.belljar("uninstall", "--all", "--delete-data")
    assert thesis.exists() and not machine.rows("sessions")


def test_the_monitors_unit_is_removed_by_root_and_named_to_others(machine):
    machine.jar("true")
    tools = machine.root / "bin"
    machine.write(tools / "systemctl", f'#!/bin/sh\necho "$@" >{machine.root}/asked\n', 0o755)
    unit = "/etc/systemd/system/belljar-monitor.service"
    script = f"""mount -t tmpfs none /etc; mkdir -p /etc/systemd/system; touch {unit}
        {machine.binary} uninstall --all --delete-data || ls {unit}"""
    env = {"PATH": f"{tools}:/usr/bin:/bin"}
    as_user = ["unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-ec", script]
    out = machine.call(*as_user, env=env).stdout
    assert f"sudo rm {unit}" in out and out.endswith(f"{unit}\n") and machine.state.exists()
    out = machine.call("unshare", "--map-root-user", "--mount", "sh", "-ec", script, env=env).stdout
    assert f"Ran `rm {unit}`" in out and not machine.state.exists()
    assert (machine.root / "asked").read_text() == "disable --now belljar-monitor.service\n"
