"""One tool call, judged and recorded, beside /bin/true and cc-safety-net."""

from __future__ import annotations

from hooks import bash, call, result
from timing import compare, process, scratch_machine, sized

ROUNDS, PEER_ROUNDS = sized((5, 1), (300, 11), (1000, 30))


def main() -> None:
    with scratch_machine() as machine:
        machine.belljar("init")
        edit = {"file_path": "src/app.ts", "old_string": "let a", "new_string": "const a"}
        payloads = {
            "an everyday command": bash(
                machine, "git status --short && npm test 2>&1 | tail -n 20"
            ),
            "a refused command": bash(machine, "cat ~/.ssh/id_ed25519"),
            "an edit": call(machine, "Edit", edit),
        }
        for title, text in payloads.items():
            stdin = machine.write(machine.root / "payload.json", text)
            contenders = {
                "/bin/true": process(machine, "/bin/true", stdin=stdin),
                "belljar": process(machine, machine.binary, "hook", "claude", stdin=stdin),
            }
            compare(f"Hook: {title}", contenders, ROUNDS)
            peer = process(machine, "cc-safety-net", "hook", "--coding-cli", stdin=stdin)
            compare(
                "The same, in a peer",
                {"/bin/true": contenders["/bin/true"], "cc-safety-net": peer},
                PEER_ROUNDS,
            )
        assert len(machine.events("tool_call")) == len(payloads) * (ROUNDS + 1)

        stdin = machine.write(machine.root / "payload.json", result(machine, "ok 1 - adds\n" * 300))
        contenders = {
            "/bin/true": process(machine, "/bin/true", stdin=stdin),
            "belljar": process(machine, machine.binary, "hook", "claude", stdin=stdin),
        }
        compare("Hook: a call's result", contenders, ROUNDS)


if __name__ == "__main__":
    main()
