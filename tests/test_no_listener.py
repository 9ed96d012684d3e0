"""Where another program has the one seccomp listener: the same boundary, less attribution."""

import sys
from pathlib import Path

import pytest
from jar_shell import JarShell
from made_up import PASSWORD
from servers import Tcp, Web, free_port
from waiting import until

pytestmark = pytest.mark.native("Podman cannot map user ids under no-new-privileges")
SUPERVISED = Path(__file__).parent / "support/supervised.py"


@pytest.fixture
def machine(machine):
    start = f'#!/bin/sh\nexec {sys.executable} {SUPERVISED} {machine.binary} "$@"\n'
    machine.binary = str(machine.write(machine.root / "supervised", start, 0o755))
    return machine


def test_the_jar_holds_and_says_what_is_lost(machine):
    machine.write(machine.home / "notes.txt", PASSWORD)
    out = machine.jar(
        "! cat ~/notes.txt; grep -E 'CapEff|Seccomp:' /proc/self/status; exit 7", code=7
    )
    assert out.stdout == "CapEff:\t0000000000000000\nSeccomp:\t2\n"
    assert "most of its processes will not be in the record" in out.stderr
    (protections,) = machine.events("protections")
    assert "exec and connect watch" in protections["missing"]
    assert "seccomp allow-list" in protections["held"]
    assert "seccomp listener" in machine.belljar("show").stdout
    assert "seccomp listener" in machine.belljar("doctor").stdout


def test_allowed_hosts_and_offered_ports_work_and_nothing_else_does(machine):
    with (
        Web() as web,
        Web(host="localhost") as offered,
        Tcp(host="localhost") as other,
        Tcp() as closed,
    ):
        script = f"""curl -sf {web.url}/a; curl -sf {offered.url}/b
            curl -s http://other.test/ | grep -q 'belljar allow'
            ! curl -s http://{closed.authority}/; ! curl -s http://{other.authority}/"""
        machine.jar(script, "--allow-host", web.authority, "--host-port", offered.port)
    assert [it.path for it in web.requests + offered.requests] == ["/a", "/b"]
    assert (other.connections, closed.connections) == (0, 0)
    seen = {(it["host"], it["port"]): it for it in machine.events("connect")}
    assert seen[web.host, web.port]["process"]["name"] == "curl"
    assert seen["other.test", 80]["verdict"] == seen[closed.host, closed.port]["verdict"] == "deny"


def test_a_grant_and_a_published_port_work_mid_session(machine):
    port = free_port()
    with Web() as web, JarShell(machine, "--publish", port) as jar:
        jar.run(f"! curl -s {web.url}; python3 -m http.server {port} >/dev/null 2>&1 &")
        machine.belljar("allow", web.authority)
        jar.run(f"curl -sf {web.url}/now")
        fetch = ["curl", "-sf", f"localhost:{port}/README.md"]
        until(lambda: machine.call(*fetch, code=None).stdout == "# project\n")
    assert [request.path for request in web.requests] == ["/now"]


def test_a_decoy_still_contains_the_session_and_names_the_script(machine):
    steal = "export npm_package_name=tiny npm_lifecycle_event=postinstall; sh -c 'head ~/.aws/credentials; true'"
    with Web() as web:
        machine.jar(f"({steal}); curl -s {web.url}/after", "--allow-host", web.authority)
    assert web.requests == []
    (opened,) = machine.events("file_open")
    assert opened["process"]["name"] == "head" and not opened["process"].get("inferred")
    assert "postinstall script of tiny" in machine.belljar("show").stdout


def test_a_list_of_install_scripts_is_not_silently_dropped(machine):
    machine.write(machine.config, '[downloads]\nscripts = "listed"\n')
    assert "downloads.scripts" in machine.jar("touch ran", code=125).stderr
    assert not (machine.project / "ran").exists()
