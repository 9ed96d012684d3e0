"""The host monitor without root. The rest of its tests are in tests/root."""

import os


def test_it_says_what_it_lacks_and_touches_nothing(machine):
    said = machine.belljar("monitor", "--pid", os.getpid(), code=2).stderr
    for words in ["not root", "CAP_BPF", "CAP_PERFMON", "sudo belljar monitor"]:
        assert words in said
    assert not machine.state.exists()


def test_a_scope_that_names_nothing_is_refused(machine):
    for flags, words in [
        (["--cgroup", machine.project], "not a directory of the cgroup v2 file system"),
        (["--user", "no such user"], "there is no user"),
        (["--program", "/usr/bin/aider"], "takes a file name"),
    ]:
        assert words in machine.belljar("monitor", "--unit", *flags, code=2).stderr
