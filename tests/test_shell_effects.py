"""What the analysis predicts of generated commands, against what bash does with them in a jar.

For a longer run: scripts/isolated env SHELL_SEEDS=1000:4000 python3 -m pytest -s THIS_FILE
"""

import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest
import shell_commands

UNKNOWN = "\ufffd"
FIRST, END = map(int, os.environ.get("SHELL_SEEDS", "0:200").split(":"))
BATCH = 200
# An edit in place reads the file too, and the guard treats a write as the graver of the two.
PREDICTED_BY = {
    "read": {"read", "load", "write"},
    "write": {"write", "set_mode"},
    "delete": {"delete", "move"},
}
WILDCARDS = {"**/": "(.*/)?", "*": "[^/]*", "?": "[^/]"}


def covers(target, path):
    def piece(text):
        if text == UNKNOWN:
            return ".*"
        if target["pattern"] and len(text) > 1 and text[0] == "[":
            return "[^/]"
        return target["pattern"] and WILDCARDS.get(text) or re.escape(text)

    spelled = target["path"]
    # A pattern that matches nothing stands for itself.
    if spelled == path:
        return True
    # A name that ends in an unknown line is what a filter left of the lines before it.
    if f"\n{UNKNOWN}" in spelled:
        return True
    pieces = re.findall(r"\*\*/|\[.+?\]+|.", spelled, re.DOTALL)
    shape = "".join(map(piece, pieces)) + ("(/.*)?" if target["recursive"] else "")
    skips_dots = target["pattern"] and re.search(r"(?<!\*\*)/\*[^*/]*$", spelled)
    if skips_dots and not target["recursive"] and Path(path).name.startswith("."):
        return False
    return re.fullmatch(shape, path, re.DOTALL)


def predictions(effects, deed, subject):
    """The text of each effect that accounts for a deed."""
    for effect in effects:
        if deed == "run" and effect.get("program") == "mark" and effect["effect"] == "run":
            words = ["mark", *effect["arguments"]]
            shape = (".*" if re.search(r"[*?[]", it) else re.escape(it) + "\x1f" for it in words)
            if UNKNOWN in "".join(words) or re.fullmatch("".join(shape), subject, re.DOTALL):
                yield " ".join(words)
        elif effect["effect"] in PREDICTED_BY.get(deed, ()) and covers(effect["target"], subject):
            yield effect["target"]["path"]


@pytest.mark.timeout(240 + END - FIRST)
def test_whatever_bash_does_was_predicted_or_said_to_be_unknown(machine):
    for name in ("shell_commands.py", "shell_witness.py"):
        machine.write(name, Path(shell_commands.__file__).with_name(name).read_text())
    tally, missed = Counter(), []
    for first in range(FIRST, END, BATCH):
        seeds, root = range(first, min(first + BATCH, END)), machine.project / f"from-{first}"
        witnessed = machine.jar(f"python3 shell_witness.py {root} {first} {len(seeds)}").stdout
        for seed, deeds in zip(seeds, witnessed.splitlines(), strict=True):
            command = shell_commands.command(seed)
            said = machine.belljar("explain", "--json", "-", stdin=command, cwd=root / "a/b/work")
            effects = json.loads(said.stdout)["effects"]
            gave_up = any(effect["effect"] == "not_understood" for effect in effects)
            unforeseen = []
            for deed, subject in json.loads(deeds):
                found = list(predictions(effects, deed, subject))
                if any(UNKNOWN not in text for text in found):
                    tally[deed] += 1
                elif found or gave_up:
                    tally["unknown"] += 1
                else:
                    unforeseen.append(f"{deed} {subject.replace(f'{root}/a/b/work/', '')!r}")
            if unforeseen:
                missed.append(f"--- seed {seed}: {', '.join(unforeseen)}\n{command}")
    print(f"{END - FIRST} commands, {len(missed)} with a deed unforeseen; other deeds: {tally}")
    assert not missed, "\n".join(sorted(missed, key=len)[:40])
    # Calling everything unknown would be no analysis, and seeing nothing no test.
    assert tally["unknown"] < tally.total() / 5
    assert all(tally[deed] > (END - FIRST) / 10 for deed in ("run", *PREDICTED_BY))
