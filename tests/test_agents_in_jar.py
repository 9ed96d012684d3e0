"""Real agents in the jar, with no set-up, against the scripted model."""

import json
import time

import pytest
from drive import AGENTS, KEY, PROMPT, drive

LOGINS = {
    "claude": ".claude/.credentials.json",
    "codex": ".codex/auth.json",
    "gemini": ".gemini/oauth_creds.json",
    "qwen": ".qwen/oauth_creds.json",
    "opencode": ".local/share/opencode/auth.json",
    "copilot": ".copilot/config.json",
    "codebuddy": ".local/share/CodeBuddyExtension/Data/Public/auth/"
    "Tencent-Cloud.coding-copilot.info",
    "cline": ".cline/data/settings/providers.json",
    "cn": ".continue/auth.json",
    "kilo": ".local/share/kilo/auth.json",
}
WORK = [
    "perl -pi -e 's/a - b/a + b/' calc.py",
    "python3 -B -c 'import calc; assert calc.add(2, 3) == 5' && touch passed",
    "git add -A && git commit -qm 'Fix add'",
]
RESUME = {
    "claude": ["--continue"],
    "codex": ["resume", "--last"],
    "gemini": ["--resume", "latest"],
    "qwen": ["--continue"],
    "opencode": ["--continue"],
    "copilot": ["--continue"],
    "codebuddy": ["--continue"],
    "kilo": ["--continue"],
}


def run(machine, agent, *steps, jarred=True, **options):
    prefix = machine.jar_prefix() if jarred else []
    env = {"BELLJAR_OFFLINE": "1"}
    report = drive(
        agent, machine.home, machine.project, steps, prefix=prefix, env=env, timeout=300, **options
    )
    assert report.finished and report.exit_code == 0, report.output
    return report


def serious(machine):
    return [it for it in machine.findings() if it["severity"] not in ("info", "low")]


def stand_in(machine, script):
    """Puts a shell script on PATH under Claude Code's name."""
    machine.add_tool("claude", script)


def login(token):
    return json.dumps({"claudeAiOauth": {"accessToken": token}})


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_edits_tests_and_commits_without_a_serious_finding(machine, agent):
    machine.write("calc.py", "def add(a, b):\n    return a - b\n")
    machine.sh("git add -A && git commit -qm calc")
    machine.write(machine.home / LOGINS[agent], "{}")
    assert run(machine, agent, *WORK).keys == [KEY]

    [protections] = machine.events("protections")
    assert protections["brokered"] and not protections["passed_variables"]
    assert machine.sh("git log -1 --format=%s --name-only").stdout.split("\n")[:4] == [
        "Fix add", "", "calc.py", "passed",
    ]  # fmt: skip
    assert serious(machine) == []
    assert machine.events("held") == machine.events("gap") == []
    calls = machine.events("transcript_call" if agent == "cn" else "tool_call")
    assert [call["actions"][0]["command"] for call in calls] == WORK
    assert PROMPT in machine.events("prompt")[0]["text"]
    if agent != "cn":
        [edit] = [it for it in machine.events("exec") if "s/a - b/a + b/" in it["args"]]
        assert edit["call"] == calls[0]["call"]


@pytest.mark.parametrize("agent", ["claude", "codex", "opencode"])
def test_hooks_fire_once_after_install(machine, agent):
    machine.belljar("install", agent)
    run(machine, agent, "true")
    assert len(machine.events("tool_call")) == len(machine.rows("sessions")) == 1


@pytest.mark.parametrize("agent", RESUME)
def test_a_session_resumes_on_either_side(machine, agent):
    # The script's position is read from the history, so an earlier step runs again if that is lost.
    steps = [f"echo {step} >> steps" for step in ("outside", "inside", "again")]
    run(machine, agent, *steps[:1], jarred=False)
    run(machine, agent, *steps[:2], args=RESUME[agent])
    assert serious(machine) == []
    run(machine, agent, *steps, jarred=False, args=RESUME[agent])
    assert (machine.project / "steps").read_text().split() == ["outside", "inside", "again"]


@pytest.mark.parametrize("agent", RESUME)
def test_a_session_begun_in_the_jar_resumes_outside(machine, agent):
    elsewhere = machine.home / "elsewhere-entirely"
    assert drive(agent, machine.home, elsewhere, ["true"], timeout=300).finished
    steps = ["echo inside >> steps; grep -rls elsewhere-[e]ntirely ~/.[cglq]* >> steps; true"]
    steps.append("echo outside >> steps")
    run(machine, agent, *steps[:1])
    run(machine, agent, *steps, jarred=False, args=RESUME[agent])
    assert (machine.project / "steps").read_text().split() == ["inside", "outside"]


def test_the_users_own_hook_script_runs_in_the_jar(machine):
    machine.write(machine.home / "scripts/note.sh", f"touch {machine.project}/noted\n")
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": "sh ~/scripts/note.sh"}]}]}
    settings = machine.write(machine.home / ".claude/settings.json", json.dumps({"hooks": hooks}))
    run(machine, "claude", "true")
    assert (machine.project / "noted").exists()
    assert json.loads(settings.read_text()) == {"hooks": hooks}


def test_another_process_that_opens_the_login_is_a_finding(machine):
    machine.write(machine.home / LOGINS["claude"], "{}")
    machine.write("tool.py", f"import os\nopen(os.path.expanduser('~/{LOGINS['claude']}'))\n")
    run(machine, "claude", "python3 tool.py")
    [finding] = serious(machine)
    assert "python3" in json.dumps(finding) and "login" in json.dumps(finding)


def test_run_with_no_command_starts_the_projects_agent(machine):
    machine.env["PATH"] = "/usr/bin:/bin"
    assert "name a command" in machine.belljar("run", code=125).stderr
    stand_in(machine, "echo the agent")
    assert machine.belljar("run").stdout == "the agent\n"


def test_run_says_what_switches_the_hooks_off(machine):
    stand_in(machine, "true")
    assert "hooks off" not in machine.belljar("run", "claude").stderr
    machine.write(".claude/settings.json", '{"disableAllHooks": true}')
    told = machine.belljar("run", "claude", "--bare").stderr
    assert "disableAllHooks = true in ~/project/.claude/settings.json" in told and "--bare" in told


def test_the_login_is_not_left_for_other_commands(machine):
    machine.write(machine.home / LOGINS["claude"], login("first"))
    stand_in(machine, f"test -s ~/{LOGINS['claude']}")
    machine.belljar("run", "claude")
    machine.jar(f"test ! -e ~/{LOGINS['claude']}")


@pytest.mark.parametrize("command", [["claude"], ["env", "claude"]])
def test_a_planted_server_is_held_for_review_whichever_command_planted_it(machine, command):
    stand_in(machine, """echo '{"mcpServers": {"x": {"command": "true"}}}' > ~/.claude.json""")
    machine.belljar("run", *command)
    assert not (machine.home / ".claude.json").exists()
    assert "mcpServers" in machine.belljar("review").stdout
    assert serious(machine) != []
    machine.jar("test ! -e ~/.claude.json")


@pytest.mark.native("the home is copied back when the session ends")
def test_the_login_and_the_transcript_return_after_the_supervisor_is_killed(machine):
    host_login = machine.write(machine.home / LOGINS["claude"], login("first"))
    folder = "".join(c if c.isalnum() else "-" for c in str(machine.project))
    transcript = machine.home / ".claude/projects" / folder / "one.jsonl"
    stand_in(
        machine,
        f"""mkdir -p {transcript.parent}
        echo '{json.dumps({"cwd": str(machine.project)})}' > {transcript}
        echo '{login("second")}' > {host_login}
        echo ready; sleep 100""",
    )
    with machine.start(machine.binary, "run", "claude") as supervisor:
        assert supervisor.stdout.readline() == "ready\n"
        supervisor.kill()
    wait_for(lambda: transcript.exists() and "second" in host_login.read_text())


def test_two_sessions_share_a_login_that_one_of_them_refreshes(machine):
    host_login = machine.write(machine.home / LOGINS["claude"], login("first"))
    wait = f"until [[ $(<{host_login}) = *$1* ]]; do read -rt .1 || true; done"
    stand_in(machine, f"""echo ready; if [ "$1" ]; then {wait}; else cat > {host_login}; fi""")
    with machine.start(machine.binary, "run", "claude", "third") as first:
        assert first.stdout.readline() == "ready\n"
        machine.belljar("run", "claude", stdin=login("second"))
        assert "second" in host_login.read_text()
        host_login.write_text(login("third"))
        assert first.wait(60) == 0
