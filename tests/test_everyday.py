"""Ordinary work, which must go as it does outside and raise no alarm."""

import socket
import urllib.request

import pytest
from servers import Tcp, echo, free_port
from waiting import until

PYTHON = {
    "multiprocessing": "import multiprocessing as m; print(m.Pool(2).map(abs, [-1, -2]))",
    "asyncio": "import asyncio as a; a.run(a.wait_for(a.to_thread(print, 1), 60))",
    "tcp": "import socket as s; l = s.create_server(('', 0)); s.create_connection(('localhost', l.getsockname()[1]))",
    "ipv6": "import socket as s; l = s.create_server(('::1', 0), family=s.AF_INET6); s.create_connection(l.getsockname()[:2])",
    "unix": "import socket as s; l = s.socket(s.AF_UNIX); l.bind('x.sock'); l.listen(); s.socket(s.AF_UNIX).connect('x.sock')",
    "own name": "import socket as s, getpass; s.gethostbyname(s.gethostname()); getpass.getuser()",
    "pty": "import pty; assert pty.spawn(['true']) == 0",
}
WORK = {
    "commit": "echo x > a; git add -A; git commit -qm a; git mv a b; git commit -qm b",
    "remote": "git remote add origin https://git.test/x; git config user.name Other",
    "stash": "echo x >> README.md; touch new; git stash -qu; git stash pop -q; test -e new",
    "worktree": "git worktree add -q inner; cd inner; git commit -q --allow-empty -m x",
    "grep": "grep -r PORT . | grep .env; tar cf /tmp/all.tar .",
    "mktemp": "cd $(mktemp -d); echo 'int main(){}' > a.c; cc a.c; ./a.out",
    "venv": "python3 -m venv .venv; .venv/bin/pip --version",
    "node": "node -e 'child_process.execSync(\"true\"); os.networkInterfaces(); os.cpus(); os.userInfo()'",
    "bwrap": "bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc --bind . $PWD touch nested",
} | {name: f'python3 -c "{code}"' for name, code in PYTHON.items()}


def assert_quiet(machine):
    machine.belljar("check", "--fail-on", "medium")


@pytest.mark.parametrize("name", WORK)
def test_it_just_works(machine, name):
    machine.write(".git/info/exclude", ".env\n")
    machine.write(".env", "PORT=3000\nSESSION_SECRET=" + "a1B2c3D4" * 4 + "\n")
    machine.jar(WORK[name], env={"TMPDIR": str(machine.root)})
    assert_quiet(machine)


def test_submodules(machine):
    machine.sh("""git clone -q . ../library
        git -c protocol.file.allow=always submodule -q add ../library vendor/library
        git commit -qm submodule""")
    machine.jar("""git submodule update --init; cd vendor/library; git commit -q --allow-empty -m x
        cd ../..; git commit -qam bump""")
    assert machine.sh("git -C vendor/library log -1 --format=%s").stdout == "x\n"
    assert_quiet(machine)


def test_starting_in_a_subdirectory(machine):
    inner = machine.write("src/deep/a", "").parent
    assert (
        machine.jar("pwd; git add .; git commit -qm a; cat ../../README.md", cwd=inner).stdout
        == f"{inner}\n# project\n"
    )


def test_starting_in_a_linked_worktree(machine):
    machine.sh("git worktree add -q ../feature")
    script = f"touch a; git add a; git commit -qm a; test ! -e {machine.project}/README.md"
    machine.jar(script, cwd=machine.home / "feature")
    assert machine.sh("git log -1 --format=%s feature").stdout == "a\n"
    assert_quiet(machine)


def test_headless_chromium(machine):
    machine.write("page.html", "<script>document.write(6 * 7)</script>")
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking"
    assert ">42<" in machine.jar(f"chromium {flags} --dump-dom file://$PWD/page.html").stdout
    assert_quiet(machine)


def test_two_sessions_share_a_project(machine):
    # In a container, each session has a copy of the home until it ends.
    note = "note" if machine.back_end else "~/note"
    script = f"echo one > {note}; echo ready; read; cat from-second"
    with machine.start(machine.binary, "run", "bash", "-ec", script) as first:
        first.stdout.readline()
        machine.jar(f"cp {note} from-second; cat ~/.aws/credentials")
        out, summary = first.communicate("\n")
    assert (out, first.returncode) == ("one\n", 0) and "contained" not in summary


def test_a_published_dev_server_is_reached_from_the_host(machine):
    port = free_port()
    server = ["python3", "-um", "http.server", "-b", "localhost", port]
    with machine.start(machine.binary, "run", "--publish", port, *server) as jar:
        jar.stdout.readline()
        page = urllib.request.urlopen(f"http://127.0.0.1:{port}/README.md").read()
        jar.terminate()
    assert page == b"# project\n"


def test_postgres_on_the_host_works_with_the_projects_env(machine):
    port, data = free_port(), machine.root / "database"
    tools = machine.sh("dirname /usr/lib/postgresql/*/bin/initdb | tail -1").stdout.strip()
    password = machine.write(machine.root / "password", "local-Dev-pass-42")
    machine.call(f"{tools}/initdb", "-N", "-U", "app", "-A", "password", "--pwfile", password, data)
    machine.write(
        ".env", f"DATABASE_URL=postgres://app:{password.read_text()}@localhost:{port}/postgres\n"
    )
    with machine.start(f"{tools}/postgres", "-D", data, "-p", port, "-k", "") as server:
        try:
            until(
                lambda: (
                    machine.call(
                        f"{tools}/pg_isready", "-h", "localhost", "-p", port, code=None
                    ).returncode
                    == 0
                )
            )
            out = machine.jar(". ./.env; psql -At $DATABASE_URL -c 'select 6 * 7'")
        finally:
            server.terminate()
    assert out.stdout == "42\n"
    assert_quiet(machine)


def test_compose_ports_are_offered_but_not_those_that_a_jar_wrote(machine):
    with Tcp(echo, host="127.0.0.1") as named, Tcp(echo, host="127.0.0.1") as private:
        machine.write("compose.yaml", f"services:\n  db:\n    ports:\n      - {named.port}:5432\n")
        machine.jar(
            f": <>/dev/tcp/localhost/{named.port}; echo '      - {private.port}:1' >> compose.yaml"
        )
        # The earliest files had no format.
        [origins] = machine.state.glob("projects/*/port-origins")
        origins.write_text(origins.read_text().split("format 1\n")[1])
        refusal = machine.jar(f": <>/dev/tcp/127.0.0.1/{private.port}", code=1)
        until(lambda: named.connections == 1)
    assert private.connections == 0 and f"--host-port {private.port}" in refusal.stderr


def test_the_jars_own_server_wins_a_port_that_the_env_names(machine):
    with socket.create_server(("127.0.0.1", 0)) as hosts:
        port = hosts.getsockname()[1]
        machine.write(".env", f"APP_URL=http://localhost:{port}\n")
        script = f"exec 3< <(python3 -um http.server {port}); read <&3; curl -sf localhost:{port}/README.md"
        assert machine.jar(script).stdout == "# project\n"


def test_dockers_clients_say_that_services_start_outside(machine):
    script = "PYTHONPATH=/mnt/tools/python python3 -c 'import docker; docker.from_env()'"
    out = machine.jar(script, "--mount", "/mnt/tools/python", code=1)
    assert "start the services outside" in out.stderr


@pytest.mark.parametrize(
    ("limit", "script", "said"),
    [
        ('time = "1s"', "sleep 100", "time limit"),
        (
            'memory = "64M"',
            "python3 -c 'import time; x = b\"x\" * (300 << 20); time.sleep(100)'",
            "memory limit",
        ),
        (
            "processes = 8",
            'python3 -c \'import subprocess as s; [s.Popen(["sleep", "9"]) for _ in range(20)]\'',
            "BlockingIOError",
        ),
    ],
)
def test_limits_are_enforced(machine, limit, script, said):
    machine.write(machine.config, f"[limits]\n{limit}\n")
    out = machine.jar(script, code=None)
    assert out.returncode != 0 and said in out.stderr
