"""Files as Windows and people save them, where a misreading would be silent."""

import json

from made_up import GITHUB_TOKEN
from malware import list_in_datadog


def rules(machine, command):
    said = machine.belljar("explain", "--json", command).stdout
    return [matched["rule"] for matched in json.loads(said)["matches"]]


def test_a_token_in_utf_16_settings_stays_out_of_the_jar_and_the_output(machine):
    login = f"//registry.example/:_authToken={GITHUB_TOKEN}\r\n"
    index = f"[global]\r\nindex-url = https://a:{GITHUB_TOKEN}@registry.example/\r\n"
    machine.write(machine.home / ".npmrc", b"fund=false\n" + login.encode("utf-16-le"))
    machine.write(machine.home / ".config/pip/pip.conf", index.encode("utf-16"))
    seen = machine.jar("cat ~/.npmrc ~/.config/pip/pip.conf").stdout
    assert "fund=false" in seen and "index-url = https://" in seen
    assert GITHUB_TOKEN not in seen.replace("\0", "")

    machine.write(".npmrc", login.encode("utf-16"))
    assert rules(machine, "cat .npmrc") == ["project-secret"]


def test_malware_is_found_however_requirements_are_saved_or_included(machine):
    list_in_datadog(machine, "pypi", {"evil-py": ["1.0.0"]})
    machine.write("frozen.txt", "evil-py==1.0.0\r\n".encode("utf-16"))
    machine.write("my list.txt", "evil-py==1.0.0\n")
    assert rules(machine, "echo a >> frozen.txt; pip install -r frozen.txt") == [
        "malicious-package"
    ]
    for line in [
        "-rfrozen.txt",
        "--pre -r frozen.txt",
        "-c frozen.txt --pre",
        "--requirem=frozen.txt",
        "-r file:frozen.txt",
        "-r 'my list.txt'",
        "-r my list.txt",
    ]:
        machine.write("requirements.txt", line)
        assert rules(machine, "pip install -r requirements.txt") == ["malicious-package"], line
