"""`belljar install` and `uninstall` on clients' MCP servers, and a real client behind the relay."""

import json

import pytest
from drive import drive
from mcp_peers import Client
from scripted_model import ToolCall

JSONC = """﻿{\r
  // my servers\r
  "mcpServers": {\r
    "files": {"command": "npx", "args": ["-y", "files"], "env": {"A": "1"}},\r
    "plain": {"command": "plain"}\r
  }\r
}"""
YAML = "name: mine # a comment\nmcpServers:\n  - name: files\n    command: npx\n    args:\n      - files\n"
FILES = {
    "cursor": (".cursor/mcp.json", JSONC),
    "claude-desktop": (".config/Claude/claude_desktop_config.json", JSONC),
    "trae": (".config/Trae/User/mcp.json", JSONC),
    "openclaw": (".openclaw/openclaw.json", "{mcp: {servers: {files: {command: 'npx',},},},}"),
    "continue": (".continue/config.yaml", YAML),
    "cn": (".continue/mcpServers/files.yaml", YAML.replace("\n", "\r\n")),
}


def states(machine):
    rows = map(json.loads, machine.belljar("doctor", "--json", code=None).stdout.splitlines())
    return {row["subject"]: row["status"] for row in rows if row["area"] == "MCP servers"}


@pytest.mark.parametrize("agent", FILES)
def test_servers_are_wrapped_once_and_restored_exactly(machine, agent):
    path, text = FILES[agent]
    file = machine.write(machine.home / path, text)
    assert machine.binary in machine.belljar("install", agent, "--dry-run").stdout
    assert set(states(machine).values()) == {"note"}

    assert f"wrapped its MCP servers in ~/{path}" in machine.belljar("install", agent).stdout
    wrapped = file.read_bytes()
    assert set(states(machine).values()) == {"ok"}
    machine.belljar("install", agent)
    assert file.read_bytes() == wrapped

    machine.belljar("uninstall")
    assert file.read_bytes() == text.encode()


def test_doctor_notices_a_server_added_since_and_uninstall_keeps_it(machine):
    def with_more(text):
        more = '"new": {"command": "new"}, "far": {"url": "https://far.example/mcp"},\r\n'
        return text.replace('"plain": {', more + '"plain": {')

    file = machine.write(machine.home / ".cursor/mcp.json", JSONC)
    machine.write(".cursor/mcp.json", '{"mcpServers": {"ours": {"command": "ours"}}}')
    assert "ours is not guarded" in machine.belljar("install", "cursor").stdout
    machine.write(file, with_more(file.read_bytes().decode()))
    found = states(machine)
    assert [found[f"Cursor: {name}"] for name in ["files", "new", "far"]] == [
        "ok",
        "problem",
        "note",
    ]

    assert "far is not guarded" in machine.belljar("install", "cursor").stdout
    assert states(machine)["Cursor: new"] == "ok"
    machine.belljar("uninstall", "cursor")
    assert file.read_bytes().decode() == with_more(JSONC)


def test_doctor_notices_a_clients_first_server(machine):
    assert "has no MCP server" in machine.belljar("install", "trae").stdout
    machine.write(machine.home / ".trae/mcp.json", '{"mcpServers": {"a": {"command": "a"}}}')
    assert states(machine) == {"Trae: a": "problem"}


def test_a_file_that_does_not_parse_is_left_alone(machine):
    file = machine.write(machine.home / ".trae/mcp.json", '{"mcpServers":\n {"a" {}}}')
    assert "line 2" in machine.belljar("install", "trae", code=1).stderr
    assert file.read_text() == '{"mcpServers":\n {"a" {}}}'


def test_a_wrapped_server_keeps_belljars_home_though_the_client_passes_no_variables(machine):
    moved = {"BELLJAR_HOME": str(machine.root / "elsewhere")}
    machine.write(machine.root / "elsewhere/config.toml", "commands.deny = ['make deploy']")
    servers = {"mcpServers": {"a": {"command": "mcp-server-everything stdio"}}}
    file = machine.write(machine.home / ".cursor/mcp.json", json.dumps(servers))
    machine.belljar("install", "cursor", env=moved)
    entry = json.loads(file.read_text())["mcpServers"]["a"]
    with Client(machine, entry["command"], *entry["args"]) as client:
        client.initialize()
        assert not client.call("echo", message="make deploy").get("isError")
        assert client.call("echo", message="", command="make deploy")["isError"]
    assert not machine.state.exists()


@pytest.mark.parametrize("jarred", [False, True], ids=["outside", "in the jar"])
def test_continue_is_guarded_by_its_wrapped_server(machine, jarred):
    key = machine.write(machine.home / ".ssh/id_ed25519", "made-up key\n")
    server = {"name": "files", "command": "mcp-server-filesystem", "args": [str(machine.home)]}
    machine.write(machine.home / ".continue/config.yaml", json.dumps({"mcpServers": [server]}))
    machine.belljar("install", "cn")
    paths = [machine.project / "README.md", key]
    steps = [ToolCall("read_text_file", {"path": str(path)}) for path in paths]
    prefix = machine.jar_prefix() if jarred else []
    env = {"BELLJAR_OFFLINE": "1"}
    report = drive("cn", machine.home, machine.project, steps, prefix=prefix, env=env, timeout=200)

    allowed, refused = map(json.dumps, report.results)
    assert "# project" in allowed and "credential-read" in refused, report
    assert [event["verdict"] for event in machine.events("tool_call")] == ["allow", "deny"]
