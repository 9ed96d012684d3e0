"""The embedding API, through its example."""

import shutil
from pathlib import Path

from hooks import typing

EXAMPLE = Path(__file__).parent.parent / "target/debug/examples/agent"


def test_an_agent_judges_each_call_and_runs_what_is_allowed_in_a_jar(machine):
    tools = machine.root / "bin"
    tools.mkdir()
    shutil.copy(machine.binary, tools)
    env = {"PATH": f"{tools}:/usr/bin:/bin"}
    calls = ["hostname; touch made", "cat ~/.ssh/id_ed25519", "exit 3"]
    out = machine.call(EXAMPLE, *calls, env=env).stdout
    assert out.startswith("belljar\nexit status: 0\nbelljar refused this call.")
    assert out.endswith("exit status: 3\n") and (machine.project / "made").exists()

    [judged] = [row for row in machine.rows("sessions") if row.get("agent") == "example"]
    recorded = [row for row in machine.rows("events", judged["id"]) if row["kind"] == "tool_call"]
    assert [call["verdict"] for call in recorded] == ["allow", "deny", "allow"]
    machine.belljar("verify")

    code = out.split("belljar allow --once ")[1].split()[0]
    typing(machine, "y", "allow", "--once", code)
    assert "refused" not in machine.call(EXAMPLE, calls[1], env=env).stdout


def test_a_missing_belljar_and_a_broken_configuration_are_named(machine):
    assert "found no `belljar`" in machine.call(EXAMPLE, "true", code=1).stderr
    machine.write(machine.config, "[network]\nalow = []\n")
    machine.write(machine.root / "bin/belljar", "", 0o755)
    env = {"PATH": str(machine.root / "bin")}
    assert "config.toml:2" in machine.call(EXAMPLE, "true", env=env, code=1).stderr
