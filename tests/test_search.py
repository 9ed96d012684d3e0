"""Full-text search, and the index behind it."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import hooks
import pytest
from records import alter, end, log, prompt, record, session, write


def found(machine, *args):
    return [hit["seq"] for hit in machine.rows("search", *args)]


@pytest.fixture
def recorded(machine):
    edit = {"file_path": "src/login.rs", "old_string": "legacy_check()", "new_string": "rotating"}
    return record(
        machine,
        prompt(machine, "Deploying the Café service AND running lints, 修复登录问题"),
        hooks.bash(machine, "cargo lint --workspace"),
        hooks.call(machine, "Edit", edit),
        write(machine, "filler " * 50_000 + "finale"),
        hooks.bash(machine, "cat ~/.ssh/id_ed25519"),
        hooks.call(machine, "mcp__db__query", {"table_name": "invoices", "limit": 7341}),
    )


def test_words_are_found_in_any_form_and_any_field(machine, recorded):
    expected = {
        "deployed": [3],
        "CAFE": [3],
        "登录": [3],
        "录登": [],
        "lint": [4, 3],
        "cargo lints": [4],
        '"running lint"': [3],
        '"lint running"': [],
        "--workspace": [4],
        "worksp": [],
        "worksp*": [4],
        "src/login.rs": [5],
        "legacy_check": [5],
        "rotate": [5],
        "finale": [6],
        "table_name 7341": [8],
    }
    assert {text: found(machine, text) for text in expected} == expected
    assert "… rotating" in machine.belljar("search", "rotate").stdout.replace("legacy_check() ", "")


def test_any_text_is_a_safe_query(machine, recorded):
    nothing = [
        '"',
        "*",
        "",
        " ",
        "'; DROP TABLE words; --",
        "NEAR(a b)",
        "tags: verdict*",
        "^x",
        "Ⓐ",
    ]
    for text in [*nothing, "cargo OR service", "a " * 5000, "(" * 5000, "x" * 100_000, "\x1b["]:
        assert machine.belljar("search", "--json", "--", text).stdout == ""
    for text in ["AND", '"service', "service)", "-service", "service AND running"]:
        assert machine.belljar("search", "--json", "--", text).stdout.count("\n") == 1


def test_filters_narrow_a_search_or_stand_for_it(machine, recorded):
    other = record(machine, prompt(machine, "lint again", "s2"))
    hits = machine.rows("search", "lint")
    assert [hit["session"] for hit in hits] == [other, recorded, recorded]
    assert found(machine, "lint", "--session", recorded) == [4, 3]
    assert found(machine, "lint", "--kind", "tool_call") == [4]
    assert found(machine, "--verdict", "deny") == [7]
    assert found(machine, "lint", "--since", hits[1]["time"]) == [3, 4]
    assert found(machine, "lint", "--until", hits[1]["time"], "--since", "1h") == [4, 3]
    assert found(machine, "lint", "--agent", "claude", "--project", ".", "-n", 1) == [3]
    for flag in ["--agent=codex", "--project=/nowhere", "--witness=kernel", "--until=2020-01-01"]:
        assert found(machine, "lint", flag) == []
    assert "more events match" in machine.belljar("search", "lint", "-n", 2).stderr


def test_the_index_follows_a_session_through_sealing_and_resuming(machine):
    assert found(machine, "word") == []
    expected = []
    for _ in range(3):
        record(machine, prompt(machine, "word"))
        expected.insert(0, machine.events()[-1]["seq"])
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(lambda _: found(machine, "word"), range(4))) == [expected] * 4
        record(machine, end(machine))


def test_a_damaged_or_foreign_index_is_made_again(machine):
    session(machine)
    assert found(machine, "step", "4") == [4]
    index = machine.state / "index/search.sqlite"
    sound = index.read_bytes()
    for damaged in [b"junk" * 999, sound[:5000], sound[:8192].ljust(len(sound), b"\xff"), b""]:
        index.write_bytes(damaged)
        assert found(machine, "step", "4") == [4]
    machine.belljar("search", "--rebuild")

    shutil.rmtree(machine.state)
    record(machine, prompt(machine, "step 4"))
    index.parent.mkdir()
    index.write_bytes(sound)
    assert found(machine, "step") == [3]


def test_a_log_that_cannot_be_searched_whole_is_named(machine):
    id = session(machine)
    alter(log(machine, id), lambda lines: [*lines[:3], b"junk\n", *lines[4:]])
    assert found(machine, "step") == [7, 6, 5, 3]
    assert f"part of {id} could not be searched" in machine.belljar("search", "step").stderr


def test_a_credentials_path_finds_only_the_jars_that_touched_it(machine):
    machine.jar("true")
    assert found(machine, ".aws/credentials") == []
    machine.jar("cat ~/.aws/cred*", code=None)
    assert "file_open" in {hit["kind"] for hit in machine.rows("search", ".aws/credentials")}
