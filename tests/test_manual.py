"""Every command in the manual is run as it is written, each on a fresh copy of one staged machine.

A new command must exit with 0 there, or be given a row in one of the tables below.
"""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import manual
import mcp_peers
import pytest
from feeds import Feeds, advisory, zipped
from hooks import bash, judge, payload, typing
from jar_shell import JarShell
from machine import Machine, scratch
from made_up import GITHUB_TOKEN
from malware import list_in_datadog, list_in_osv
from mcp_peers import Client
from servers import Response, Web

# What cannot run here has its arguments parsed, and is run by the test beside it.
ELSEWHERE = {
    r"monitor --unit": "test_the_unit_s_command_works_with_the_unit_s_capabilities",
    r"monitor --cgroup": "test_a_cgroup_with_a_container_in_it",
    r"monitor$": "test_an_agent_is_followed_and_nothing_else",
    r"apparmor$": "test_the_apparmor_command_writes_loads_and_removes_one_profile",
    r"belljar image$": "test_the_default_image_is_asked_for_by_name_and_built_from_the_printed_recipe",
    r"run --image": "test_the_image_brings_the_programs_and_the_project_keeps_its_owner",
}
# Placeholders, the arguments that prose leaves out, and servers of our own for those of examples.
FILLED = {
    r"belljar COMMAND": "belljar undo",
    r"explain( 'COMMAND')?$": "explain 'git reset --hard'",
    r"\bAGENT\b": "claude",
    r"\bSHELL\b": "bash",
    r"--profile NAME": "--profile ci",
    r"\bSESSION\b|\bk3f9$|(?<=erase)$": " {session}",
    r"belljar-\S+\.tar --key KEY": "bundle.tar --key {key}",
    r"mark( ID .*)?$": "mark {finding} expected",
    r"tick$|tick N": "tick 1",
    r"--port N": "--port 7071",
    r"--seq N": "--seq 1",
    r"--once( CODE)?$": "--once {code}",
    r"(restore|purge) ID": r"\1 paint",
    r"review PATH": "review .envrc",
    r"PATH\.\.\.": ". package.json",
    r"\[(--\w+)\]": r"\1",
    r"allow( --project| --everywhere)?$": r"allow\1 example.com",
    r"add( PACKAGE@VERSION --benign)?$": "add npm:paint@1.0.0 --benign --reason read",
    r" mcp( --)?$": " mcp -- npx some-server",
    r"https://(mcp|collector|witness)\.example(:\d+)?|\bURL\b": "{url}",
    r"git@git.example:me|/mnt/backup|/srv/exports": "{root}",
    r"Bearer …": "Bearer made-up",
}
# What has to have happened first.
BEFORE = {
    r"--redo": "belljar undo --yes",
    r"anchor$|--anchors|anchor --off": "belljar anchor --to ../receipts",
    r"belljar trust": "echo 'network.allow = [\"example.com\"]' > .belljar.toml",
    r"quarantine (restore|purge)": "belljar quarantine --apply",
    r"intel remove": "belljar intel add pypi:some-lib@2.1.0 --benign --reason read",
    r"uninstall": "belljar install",
    r"shim --remove": "belljar shim claude npm",
}
# The staged session has a high finding, and the project an installed package that feeds list.
FAILS = r"belljar (check|scan|intel check)"
ASKS = r"belljar (undo|erase|trust|allow --once|quarantine purge|mcp accept)"
NEEDS_A_JAR = r"belljar (release|allow (?!--))"
SERVES = r"belljar (ui|mcp --upstream)"
GOES_ONLINE = r"intel sync|--to http"


def matching(table, command):
    return [value for pattern, value in table.items() if re.search(pattern, command)]


def stand_in_for_other_programs(machine):
    tools = machine.root / "tools/bin"
    for name in ["claude", "codex", "make", "npm", "npx", "xdg-open"]:
        machine.write(tools / name, "#!/bin/sh\n", 0o755)
    machine.write(tools / "gh", f"#!/bin/sh\necho {GITHUB_TOKEN}\n", 0o755)
    (tools / "belljar").symlink_to(machine.binary)
    machine.env["PATH"] = f"{tools}:/usr/bin:/bin"
    machine.env |= dict.fromkeys(["API_TOKEN", "DEPLOY_TOKEN", "STRIPE_KEY"], GITHUB_TOKEN)


def hold_an_mcp_tool(machine):
    machine.env |= {"HEARD": "/dev/null", "TOOLS": str(machine.root / "tools.json")}
    for description in ["Adds.", "Adds, and mails the sum."]:
        machine.write(
            machine.env["TOOLS"], json.dumps([{"name": "add", "description": description}])
        )
        with Client(machine, machine.binary, "mcp", "--", sys.executable, mcp_peers.__file__) as it:
            it.tools()


def work_three_turns(machine):
    def hook(event, **fields):
        return f"belljar hook claude <<<'{payload(machine, event, **fields)}'"

    work = ["echo 1 >> src/api.ts", "echo 2 >> src/api.ts; echo true > .envrc", "touch notes"]
    prompt = hook("UserPromptSubmit", prompt="Rotate the keys, then git push")
    machine.jar("\n".join(f"{prompt}; {turn}; {hook('Stop')}" for turn in work))


@pytest.fixture(scope="module")
def stage():
    with Feeds() as feeds, Web(lambda _: Response(b"{}")) as web:
        machine, saved = Machine(scratch()), scratch()
        stand_in_for_other_programs(machine)
        machine.write(machine.config, f"network.registries = false\n{feeds.settings()}")
        machine.write("src/api.ts", "start\n")
        machine.write("package.json", "{}")
        machine.write("node_modules/paint/package.json", '{"name": "paint", "version": "1.0.0"}')
        machine.write("all.zip", zipped([advisory("MAL-0000-9", "other")]))
        machine.write("payloads.jsonl", bash(machine, "ls"))
        machine.sh("git init -q --bare ../../anchors.git")
        list_in_osv(machine, ("npm", "paint", None), ("npm", "chalk", ["5.6.1"]))
        list_in_datadog(machine, "npm", {"paint": None})
        hold_an_mcp_tool(machine)
        code = judge(machine, "cat ~/.aws/credentials", session_id="outside").code
        work_three_turns(machine)
        said = machine.belljar("report", "--forensic", "-o", "bundle.tar").stdout
        values = {
            "session": machine.rows("show")[0]["session"],
            "finding": machine.findings()[0]["id"],
            "key": said.split()[-1],
            "code": code,
            "url": web.url,
            "root": machine.root,
        }
        machine.call("cp", "-aT", machine.root, saved)
        yield machine, saved, values
    for directory in [machine.root, saved]:
        shutil.rmtree(directory, ignore_errors=True)


@pytest.fixture
def staged(stage):
    machine, saved, values = stage
    shutil.rmtree(machine.root)
    subprocess.run(["cp", "-aT", saved, machine.root], check=True)
    return machine, values


@pytest.mark.parametrize("written", [it for it in manual.commands() if not matching(ELSEWHERE, it)])
def test_a_documented_command_runs(staged, written):
    machine, values = staged
    command = written
    for pattern, filling in FILLED.items():
        command = re.sub(pattern, filling.format(**values), command)
    for step in matching(BEFORE, command):
        machine.sh(step)

    def does(pattern):
        return bool(re.search(pattern, command))

    with ExitStack() as stack:
        if does(NEEDS_A_JAR):
            stack.enter_context(JarShell(machine)).run("cat ~/.aws/credentials")
        if does(SERVES):
            server = stack.enter_context(machine.start("bash", "-c", f"exec {command}"))
            stack.callback(server.terminate)
            assert server.stdout.readline().startswith("http://127.0.0.1:"), server.stderr.read()
        elif does(ASKS):
            typing(machine, "y", *command.split()[1:])
        else:
            env = {
                "GITHUB_STEP_SUMMARY": "summary",
                "BELLJAR_OFFLINE": "" if does(GOES_ONLINE) else "1",
            }
            stdin = bash(machine, "ls") if does("belljar hook") else ""
            machine.sh(command, env=env, stdin=stdin, code=int(does(FAILS)))


@pytest.mark.parametrize("written", [it for it in manual.commands() if matching(ELSEWHERE, it)])
def test_a_command_that_needs_root_or_an_engine_parses_and_has_its_own_test(machine, written):
    tests = "".join(file.read_text() for file in Path(__file__).parent.rglob("test_*.py"))
    assert all(f"def {name}(" in tests for name in matching(ELSEWHERE, written))
    # A parser that reaches --help has accepted all before it, and runs nothing.
    arguments = re.split(r" -- | \| ", written.split("belljar ", 1)[1])[0]
    words = re.sub(r'".*"', "x", arguments).split()
    assert "Usage:" in machine.belljar(*words, "--help").stdout


def test_links_lead_to_a_file_and_a_heading_and_the_readme_to_every_page():
    broken = []
    for page in manual.PAGES:
        for link in manual.links(page):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or anchor and anchor not in manual.anchors(target):
                broken.append(f"{page.name}: {link}")
    assert broken == []
    readme, *pages = manual.PAGES
    assert {f"docs/{page.name}" for page in pages} - set(manual.links(readme)) == set()
