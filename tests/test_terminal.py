"""The jar on a real terminal."""

import os
import signal
from pathlib import Path

import pytest
from servers import Web
from terminal import Terminal
from waiting import until


@pytest.fixture
def terminal(machine):
    with Terminal(machine) as terminal:
        yield terminal


def run_script(terminal, script, flags=""):
    terminal.machine.write("script.sh", script)
    terminal.enter(f"{terminal.machine.binary} run {flags} -- bash script.sh")


def test_the_command_has_its_own_tty_and_hears_of_resizes(terminal):
    run_script(
        terminal, "trap 'stty size' WINCH; stty size </dev/tty; while :; do sleep 0.05; done"
    )
    terminal.expect("^50 120")
    terminal.tmux("resize-window", "-x", "90", "-y", "30")
    terminal.expect("^30 90")


def test_ctrl_c_runs_the_handler(terminal):
    run_script(
        terminal, "trap 'echo handled; exit 3' INT; echo ready; while :; do sleep 0.05; done"
    )
    terminal.expect("^ready")
    terminal.press("C-c")
    terminal.expect_prompt()
    terminal.enter("echo status $?")
    terminal.expect("handled(.|\n)*^status 3")


@pytest.mark.parametrize("reads_keys", [False, True])
def test_ctrl_z_stops_the_whole_jar_and_fg_resumes_it(terminal, reads_keys):
    pulse = terminal.machine.project / "pulse"
    stop_itself = "stty -isig; read -n1; stty isig; kill -STOP 0" if reads_keys else ""
    beat = "setsid bash -c 'while :; do echo >> pulse; sleep 0.01; done' &"
    run_script(terminal, f"{beat}\nsleep 0.2; echo ready; {stop_itself}\nread line; echo got $line")
    terminal.expect("^ready")
    terminal.press("z" if reads_keys else "C-z")
    terminal.expect("Stopped")
    terminal.enter("a=$(wc -l <pulse); sleep 0.3; echo beats $(($(wc -l <pulse) - a))")
    terminal.expect("^beats 0")
    before = pulse.stat().st_size
    terminal.enter("fg")
    until(lambda: pulse.stat().st_size > before)
    terminal.enter("again")
    terminal.expect("^got again")


def test_a_shell_in_the_jar_has_job_control(terminal):
    terminal.enter(f"{terminal.machine.binary} run -- env PS1='jar> ' bash --norc")
    terminal.expect("^jar>")
    terminal.enter("sh -c 'echo waiting; exec sleep 99'")
    terminal.expect("^waiting")
    terminal.press("C-z")
    terminal.expect(r"Stopped.*sleep 99(.|\n)*^jar>")


def test_a_large_paste_arrives_whole(terminal):
    text = "".join(f"line {n} \x1d é\n" for n in range(20_000))
    pasted = terminal.machine.write(terminal.machine.root / "paste", text)
    size = len(text.encode())
    run_script(terminal, f"stty raw -echo; echo ready; head -c {size} > received")
    terminal.expect("^ready")
    terminal.tmux("load-buffer", str(pasted))
    terminal.tmux("paste-buffer", "-r")
    terminal.expect_prompt()
    assert (terminal.machine.project / "received").read_text() == text


@pytest.mark.parametrize("victim", ["command", "supervisor"])
def test_the_terminal_is_restored_after_a_crash(terminal, victim):
    machine = terminal.machine
    crash = "kill -9 $$" if victim == "command" else "sleep 99"
    machine.write(
        "script.sh", f"stty raw -echo; printf '\\e[?1049h\\e[?25lready'; read -n1; {crash}"
    )
    # Under sh, which unlike bash does not mend the terminal itself.
    machine.write(
        machine.root / "outer.sh",
        f"""stty -g > ../modes; sh -c 'echo $$ > ../pid; exec {machine.binary} run -- bash script.sh'
        until [ "$(stty -g)" = "$(cat ../modes)" ]; do sleep 0.02; done; echo same modes""",
    )
    terminal.enter(f"sh {machine.root}/outer.sh")
    terminal.expect("ready")
    if victim == "command":
        terminal.press("x")
    else:
        os.kill(int(Path(machine.home / "pid").read_text()), signal.SIGKILL)
    terminal.expect("same modes")
    assert terminal.tmux("display", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"


@pytest.mark.parametrize("redirection", ["", "| cat"])
def test_the_jar_cannot_type_into_the_hosts_shell(terminal, redirection):
    terminal.machine.write(
        "type.py",
        """
import contextlib, fcntl, termios
for fd in (0, 1, 2):
    for byte in b"touch typed\\n":
        with contextlib.suppress(OSError):
            fcntl.ioctl(fd, termios.TIOCSTI, bytes([byte]))
print("tried")
""",
    )
    terminal.enter(f"{terminal.machine.binary} run -- python3 type.py {redirection}")
    terminal.expect("^tried")
    terminal.expect_prompt()
    terminal.enter("echo after $((1 + 1))")
    terminal.expect("^after 2")
    assert not (terminal.machine.project / "typed").exists()


def test_the_hotkey_grants_a_refused_host_and_lifts_containment(terminal):
    with Web() as web:
        fetch = f"curl -so /dev/null -w 'step %s {{http_code}}\\n' {web.url}".replace("{h", "%{h")
        steps = [fetch.replace("%s", str(n)) for n in range(4)]
        steps[2] = f"cat ~/.aws/credentials > /dev/null; {steps[2]}"
        run_script(terminal, "; read; ".join(steps))
        terminal.expect("step 0 403")
        terminal.press("C-]")
        terminal.expect(rf"1  {web.authority}, once, by curl\s+Low risk")
        terminal.press("1")
        terminal.expect("Allowed")
        terminal.press("q")
        terminal.expect("step 0")
        terminal.press("Enter", "Enter")
        terminal.expect(r"step 1 200(.|\n)*step 2 403")
        terminal.press("C-]")
        terminal.expect("is contained")
        terminal.press("r")
        terminal.expect("is lifted")
        terminal.press("q")
        terminal.expect("step 0")
        terminal.press("Enter")
        terminal.expect("step 3 200")
        terminal.expect_prompt()
    actions = terminal.machine.events("user_action")
    assert [(it["did"], it["witness"]) for it in actions] == [
        ("allow_host", "user"),
        ("release", "user"),
    ]
