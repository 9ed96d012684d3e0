"""Much at once and much in a row. Nothing is dropped, and memory has a bound."""

import resource
import shlex
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import hooks
from jar_shell import JarShell
from records import prompt, verified

MOST_KIB = 64 * 1024


def memory(process, field="VmHWM"):
    """In KiB."""
    return int(Path(f"/proc/{process.pid}/status").read_text().split(f"{field}:")[1].split()[0])


def count(machine, kind):
    return int(machine.sh(f"{machine.binary} events --json --kind {kind} | wc -l").stdout)


def peak_of(machine, *args):
    script = '/usr/bin/time -f %M "$@" >/dev/null'
    return int(machine.call("sh", "-c", script, "sh", machine.binary, *args).stderr.split()[-1])


def assert_readers_are_bounded(machine):
    commands = ["show", "events --json", "findings", "check", "verify", "search word", "export"]
    peaks = {command: peak_of(machine, *command.split()) for command in commands}
    print("peak KiB:", peaks)
    assert max(peaks.values()) < MOST_KIB, peaks


def test_many_sessions_and_hooks_at_once_each_keep_their_own_record(machine, size):
    sessions = size(8, 32)
    calls = [hooks.bash(machine, f"echo {n}", session_id=f"s{n % 4}") for n in range(64)]
    with ThreadPoolExecutor(64) as pool, ExitStack() as stack:
        jars = [stack.enter_context(it) for it in pool.map(JarShell, [machine] * sessions)]
        assert [row["state"] for row in machine.rows("sessions", "-n", 99)] == [
            "running"
        ] * sessions
        work = [pool.submit(jar.run, f"/bin/touch made-{n}") for n, jar in enumerate(jars)]
        answers = list(pool.map(lambda call: hooks.send(machine, call), calls))
        list(pool.map(lambda job, jar: (job.result(), jar.close()), work, jars))
    assert [jar.process.returncode for jar in jars] == [0] * sessions
    logs = [machine.rows("events", row["id"]) for row in machine.rows("sessions", "-n", 99)]
    made = [
        [it["args"][1] for it in log if it["kind"] == "exec" and it["args"][1:]] for log in logs
    ]
    assert sorted(made) == sorted([[]] * 4 + [[f"made-{n}"] for n in range(sessions)])
    recorded = [it["actions"][0]["command"] for log in logs for it in log if "actions" in it]
    # A hook that a busy machine keeps past its deadline says so.
    silent = {f"echo {n}" for n, it in enumerate(answers) if (it.verdict, it.text) == ("allow", "")}
    print(f"{len(silent)} of 64 hooks were on time")
    assert silent and silent <= set(recorded) and len(recorded) == len(set(recorded))
    machine.belljar("verify")


def test_5000_open_connections_fit_under_the_usual_file_limit_and_hold_no_buffers(machine):
    total, most_files = 5000, resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with socket.create_server(("203.0.113.10", 0), backlog=total) as listener, ExitStack() as stack:
        port = listener.getsockname()[1]
        script = f"""if True:
            import resource, socket
            print(resource.getrlimit(resource.RLIMIT_NOFILE)[0]); input()
            resource.setrlimit(resource.RLIMIT_NOFILE, ({most_files}, {most_files}))
            connections = []
            for _ in range({total}):
                connections.append(socket.create_connection(("allowed.test", {port}), timeout=60))
                connections[-1].sendall(bytes(10_000))
                connections[-1].recv(1)
            print("open"); input()"""
        run = ("run", "--allow-host", f"allowed.test:{port}", "--", "python3", "-uc", script)
        with machine.start("prlimit", "--nofile=1024:", machine.binary, *run) as jar:
            assert jar.stdout.readline() == "1024\n"
            before = memory(jar, "RssAnon")
            print(file=jar.stdin, flush=True)
            for _ in range(total):
                connection = stack.enter_context(listener.accept()[0])
                connection.recv(10_000, socket.MSG_WAITALL)
                connection.sendall(b"!")
            assert jar.stdout.readline() == "open\n"
            each = (memory(jar, "RssAnon") - before) / total
            print(f"{each:.1f} KiB for each, peak {memory(jar)} KiB")
            jar.communicate("\n")
    # With a container, each also has a stream in the tunnel.
    assert each < (8 if machine.back_end else 4)
    assert [end["sent"] for end in machine.events("disconnect")] == [10_000] * total


def test_every_exec_of_a_storm_is_recorded(machine, size):
    each = size(100, 6250)
    with JarShell(machine) as jar:
        jar.run(
            f"for _ in {{1..16}}; do for ((n = 0; n < {each}; n++)); do /bin/true; done & done; wait"
        )
        peak = memory(jar.process)
    print(f"supervisor's peak: {peak} KiB")
    assert peak < MOST_KIB
    assert count(machine, "exec") == 1 + 16 * each
    assert verified(machine)["integrity"] == "whole"
    assert_readers_are_bounded(machine)


def test_a_jar_with_a_million_events_is_recorded_and_read_in_bounded_memory(machine, size):
    total = size(3000, 1_000_000)
    knock = f"""if True:
        import socket
        for number in range({total}):
            with socket.socket() as connection:
                connection.connect_ex(("203.0.113.10", 1024 + number % 50_000))"""
    with JarShell(machine) as jar:
        jar.run(f"python3 -c {shlex.quote(knock)}")
        peak = memory(jar.process)
    print(f"supervisor's peak: {peak} KiB")
    assert peak < MOST_KIB
    assert count(machine, "connect") == total
    assert verified(machine)["integrity"] == "whole"
    assert_readers_are_bounded(machine)


def test_a_million_events_from_hooks_are_imported_and_read_in_bounded_memory(machine, size):
    total = size(2000, 1_000_000)
    with (machine.root / "payloads").open("w") as file:
        for n in range(total // 2):
            if n % 50 == 0:
                print(prompt(machine, f"word {n}"), file=file)
            edit = {"file_path": f"src/{n % 1000}.py", "old_string": "a", "new_string": str(n)}
            tool, arguments = ("Edit", edit) if n % 2 else ("Bash", {"command": f"make part-{n}"})
            print(hooks.call(machine, tool, arguments, tool_use_id=f"call{n}"), file=file)
            print(hooks.result(machine, "done", tool_name=tool, tool_use_id=f"call{n}"), file=file)
    peak = peak_of(machine, "import", "claude", machine.root / "payloads")
    print(f"import's peak: {peak} KiB")
    assert peak < MOST_KIB
    assert verified(machine)["events"] == 1 + total + total // 100
    assert_readers_are_bounded(machine)
