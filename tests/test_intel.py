"""Importing feeds, judging one package, the user's own rulings, and damage."""

import json
import operator
import os
from pathlib import Path

import pytest
from feeds import advisory, load, outcome, verdict, zipped
from hooks import judge

SAMPLES = Path(__file__).parents[2] / "shared/data/intel"
LATER = "2025-02-01T00:00:00Z"


@pytest.fixture
def samples():
    if not SAMPLES.exists():
        assert os.environ.get("CI") != "true", f"{SAMPLES} is missing"
        pytest.skip(f"{SAMPLES} is missing")
    return SAMPLES


def assert_outcomes(machine, block="", allow="", warn=""):
    lists = {"block": block, "allow": allow, "warn": warn}
    expected = {package: word for word, text in lists.items() for package in text.split()}
    assert {package: outcome(machine, package) for package in expected} == expected


def ranged(id, name, *events, ecosystem="npm"):
    ranges = [{"type": "ECOSYSTEM", "events": events}]
    package = {"ecosystem": ecosystem, "name": name}
    return advisory(id, name, affected=[{"package": package, "ranges": ranges}])


def test_real_osv_records_block_what_they_name_and_no_neighbour(machine, samples):
    said = machine.belljar("intel", "import", "osv", samples / "osv").stdout
    assert "55 malware records; skipped 4 withdrawn." in said
    said = machine.belljar("intel", "import", "osv", samples / "rustsec-malicious").stdout
    assert "73 malware records." in said
    assert_outcomes(
        machine,
        block="""npm:chalk@5.6.1 npm:@solana/web3.js@1.95.6 npm:@solana/web3.js@1.95.7
            npm:@ctrl/tinycolor@4.1.1 npm:@ctrl/tinycolor@3.0.0 npm:@ledgerhq/connect-kit@1.1.7
            npm:fsevents@1.2.9 npm:wekan npm:wekan@0.0.0-0 npm:skipthedishes_react
            npm:ace-tools@1.0.0 npm:ace-tools@8999999999999999.99999999.99999999999
            pypi:nasrtox@8 pypi:NASRTOX==8.0.0 pypi:aiogt@1.0-RC.1 pypi:Blackspammerbd_Bot@0.1
            nuget:2captcһaapі@1.10.1.0 nuget:betalgo.open.ai@7.02
            rubygems:1-as-identity_function@1.0.1 go:github.com/boltdb-go/bolt@v1.3.1
            maven:io.github.leetcrunch:scribejava-core@8.3.5
            cargo:RustDecimal cargo:internment@0.8.7""",
        allow="""npm:chalk npm:chalk@5.6.0 npm:chalk@5.6.2 npm:Chalk@5.6.1 pypi:chalk@5.6.1
            npm:@solana/web3.js npm:@solana/web3.js@1.95.5 npm:@solana/web3.js@1.95.8
            npm:@ledgerhq/connect-kit@1.1.8 npm:fsevents@1.2.11 npm:fsevents@1.10.0
            npm:react@1.0.0 pypi:fastapi@0.136.3 pypi:litellm@1.82.6 pypi:aiogt@1.0.0rc3
            nuget:2CaptchaAPI@1.10.1 rubygems:1_as_identity_function@1.0.1
            go:github.com/boltdb/bolt@v1.3.1 cargo:rust_decimal
            cargo:internment cargo:internment@0.8.6""",
    )
    # A record that lists several origins is still one feed.
    assert not verdict(machine, "npm:chalk@5.6.1")["corroborated"]
    assert not verdict(machine, "npm:axios@1.14.1")["corroborated"]


def test_real_bumblebee_and_datadog_lists_load_and_corroborate(machine, samples):
    said = machine.belljar("intel", "import", "bumblebee", samples / "bumblebee").stdout
    assert "1105 malware records." in said
    for kind in "npm", "pypi":
        machine.belljar("intel", "import", f"datadog-{kind}", samples / "datadog")
    machine.belljar("intel", "import", "osv", samples / "osv")
    assert_outcomes(
        machine,
        block="""cargo:move_analyzer_build@0.1.0 extension:Nrwl.Angular-Console@18.95.0
            go:github.com/verana-labs/verana-blockchain@0.10.1-dev.20
            packagist:laravel-lang/lang@v15.29.5 pypi:roblox-com pypi:ezbeamer@3""",
        allow="extension:nrwl.angular-console@18.94.0 npm:@0xengine/meow@1.2.6 npm:flsak",
    )
    assert verdict(machine, "npm:@solana/web3.js@1.95.7")["corroborated"]
    assert not verdict(machine, "npm:@solana/web3.js@1.95.6")["corroborated"]


def test_only_malware_counts(machine):
    flaw = {
        "summary": "A malicious user can run code",
        "database_specific": {"cwe_ids": ["CWE-79"]},
    }
    records = [
        advisory("GHSA-1", "flawed", **flaw),
        advisory("GHSA-2", "implanted", database_specific={"cwe_ids": ["CWE-506"]}),
        advisory("GHSA-3", "aliased", aliases=["MAL-1"]),
        advisory("PYSEC-2024-154", "ultralytics", "8.3.41", ecosystem="PyPI"),
        advisory("MAL-2", "elsewhere", ecosystem="CRAN"),
    ]
    said = load(machine, "osv", records)
    assert "3 malware records; skipped 1 not about malware, 1 for other ecosystems" in said
    assert_outcomes(machine, "npm:implanted npm:aliased pypi:ultralytics@8.3.41", "npm:flawed")


def test_a_range_follows_its_events_in_any_order(machine):
    start, fix = {"introduced": "1.0.0"}, {"fixed": "1.10.0"}
    records = [
        ranged("MAL-1", "a", {"last_affected": "3.0.0"}, fix, {"introduced": "3.0.0"}, start),
        ranged("MAL-2", "b", start, {"limit": "2.0.0"}),
        ranged("MAL-3", "c", start, {"fixed": "2.0"}, ecosystem="PyPI"),
    ]
    load(machine, "osv", records)
    assert_outcomes(
        machine,
        block="npm:a@1.9.0 npm:a@1.10.0-rc.1 npm:a@3.0.0 npm:b@1.5.0 pypi:c@2.0rc1",
        allow="npm:a npm:a@1.10.0 npm:a@3.0.1 npm:b@2.0.0 pypi:c@1.0a1 pypi:c@2.0.post1",
    )


def test_imports_add_up_and_a_later_revision_replaces_or_withdraws(machine):
    first = [advisory("MAL-1", "kept"), advisory("MAL-2", "narrowed"), advisory("MAL-3", "cleared")]
    load(machine, "osv", first)
    load(machine, "osv", advisory("MAL-2", "narrowed", "2.0.0", modified=LATER))
    load(machine, "osv", advisory("MAL-3", "cleared", modified=LATER, withdrawn=LATER))
    assert "0 new claims" in load(machine, "osv", first)
    load(machine, "datadog-npm", {"one": []})
    load(machine, "datadog-npm", {"two": ["1.0.0"]})
    assert_outcomes(
        machine,
        block="npm:kept npm:narrowed@2.0.0 npm:one@1.0.0 npm:two@1.0.0",
        allow="npm:narrowed@1.0.0 npm:cleared",
    )
    machine.belljar("intel", "forget", "datadog")
    assert_outcomes(machine, "npm:kept", "npm:one")


def test_files_load_however_they_were_saved_and_malformed_records_are_counted(machine):
    def text(number, **options):
        return json.dumps(advisory(f"MAL-{number}", f"p{number}"), **options)

    folder = machine.root / "feed"
    machine.write(folder / "a/ONE.JSON", "\ufeff" + text(1, indent=2).replace("\n", "\r\n"))
    machine.write(folder / "lines.jsonl", f"{text(2)}\r\n\r\n{{broken\r\n{text(3)}")
    machine.write(folder / "powershell.json", text(7).encode("utf-16"))
    machine.write(folder / "all.zip", zipped([advisory("MAL-4", "p4")]))
    machine.write(folder / "list.json", f'[{text(5)}, 7, {{"id": "MAL-9", "affected": "x"}}]')
    machine.write(folder / "cut.json", text(6)[:50])
    machine.write(folder / "deep.json", "[" * 100_000)
    machine.write(folder / "README.md", "not a record")
    said = machine.belljar("intel", "import", "osv", folder).stdout
    assert "6 malware records; skipped 5 malformed" in said and "cut.json" in said
    assert_outcomes(machine, "npm:p1 npm:p2 npm:p3 npm:p4 npm:p5 npm:p7", "npm:p6")
    assert "5 malformed" in machine.belljar("intel", "status").stdout


def test_the_wrong_file_is_refused_and_changes_nothing(machine):
    load(machine, "osv", advisory("MAL-1", "bad"))
    record = json.dumps(advisory("MAL-2", "other", aliases=[]))
    for feed, content, words in [
        ("osv", zipped([advisory("MAL-2", "other")])[:-30], "cut short"),
        ("osv", "", "nothing in it"),
        ("osv", '{"name": null}', "nothing in it"),
        ("datadog-npm", record, "not a manifest"),
        ("bumblebee", record, "nothing in it"),
    ]:
        file = machine.write(machine.root / "wrong", content)
        assert words in machine.belljar("intel", "import", feed, file, code=2).stderr
    assert "absent" in machine.belljar("intel", "import", "osv", "absent", code=2).stderr
    assert_outcomes(machine, "npm:bad", "npm:other npm:aliases")


def test_thresholds_follow_the_preset_severity_and_signatures(machine):
    low = {"ecosystem": "npm", "package": "low", "versions": ["*"], "severity": "low"}
    load(machine, "bumblebee", {"entries": [low, low | {"package": "three"}]})
    load(machine, "osv", [advisory(f"MAL-{name}", name) for name in ("one", "two", "three")])
    load(machine, "datadog-npm", {"two": None, "three": None})
    machine.write(machine.config, '[intel]\npreset = "corroborated"\n')
    assert_outcomes(machine, block="npm:two npm:three", warn="npm:one npm:low")
    corroborated = [verdict(machine, name)["corroborated"] for name in ("npm:two", "npm:three")]
    assert corroborated == [False, True]
    machine.write(machine.config, "[intel]\nblock_low = 2\n")
    assert_outcomes(machine, block="npm:one", warn="npm:low")
    machine.write(machine.config, "[intel]\nsigned_only = true\n")
    assert_outcomes(machine, warn="npm:three")

    machine.config.unlink()
    machine.write(".belljar.toml", "[intel]\nblock = 9\n")
    assert "only your own" in machine.belljar("intel", "check", "npm:one", code=1).stderr


def test_a_person_rules_on_a_package_and_it_is_recorded(machine):
    def add(package, finding, code=0):
        return machine.belljar("intel", "add", package, finding, "--reason", "read it", code=code)

    load(machine, "osv", advisory("MAL-1", "listed"))
    judge(machine, "true")
    add("pypi:Own_Find", "--malicious")
    add("npm:listed@1.0.0", "--benign")
    for inexact in "npm:listed", "npm:listed@^1.0.0", "npm:listed@1.x", "npm:listed@latest":
        assert "exact" in add(inexact, "--benign", code=2).stderr
    assert_outcomes(machine, "pypi:own-find@1 npm:listed npm:listed@1.0.1", "npm:listed@1.0.0")
    assert "read it" in machine.belljar("intel", "check", "pypi:own.find", code=1).stdout

    machine.belljar("intel", "remove", "npm:listed@1.0.0")
    assert outcome(machine, "npm:listed@1.0.0") == "block"
    finding = operator.itemgetter("finding")
    for history in machine.rows("intel", "list"), machine.events("user_action"):
        assert list(map(finding, history)) == ["malicious", "benign", "removed"]


def test_an_agent_can_look_but_not_loosen(machine):
    override = "intel add npm:a@1.0.0 --benign --reason x"
    loosening = "intel remove npm:a", "intel forget osv", "intel import osv x"
    for command in override, "intel sync --allow-shrink", *loosening:
        assert judge(machine, f"belljar {command}").verdict == "deny", command
    for command in "intel status", "intel check npm:a", "intel sync":
        assert judge(machine, f"belljar {command}").verdict == "allow", command
    refused = machine.belljar("run", "--", machine.binary, *override.split(), code=2)
    assert "only outside the jar" in refused.stderr


def test_an_empty_index_blocks_nothing_and_says_so(machine):
    assert "intel sync" in machine.belljar("intel", "check", "npm:a@1.0.0", code=2).stderr
    assert "empty" in machine.belljar("intel", "status").stdout
    (check,) = [row for row in machine.rows("doctor") if row["area"] == "Threat feeds"]
    assert check["status"] == "note" and "empty" in check["detail"]


@pytest.mark.parametrize("length", [None, 0, 700, -1])
def test_a_cut_or_deleted_index_is_reported_and_rebuilt(machine, length):
    load(machine, "osv", advisory("MAL-1", "bad"))
    index = machine.state / "intel/index"
    index.unlink() if length is None else index.write_bytes(index.read_bytes()[:length])
    assert "rebuilt" in machine.belljar("intel", "check", "npm:bad", code=1).stderr
    assert "rebuilt" in machine.belljar("intel", "status").stdout


def test_damage_that_cannot_be_repaired_is_never_read_as_clean(machine):
    load(machine, "datadog-npm", {"bad": None})
    store = machine.state / "intel/datadog.imported.feed"
    store.write_bytes(store.read_bytes()[:-1])
    assert "DAMAGED" in machine.belljar("intel", "status", code=1).stdout
    assert "datadog are damaged" in load(machine, "osv", advisory("MAL-1", "other"))
    assert_outcomes(machine, "npm:bad npm:other")

    (machine.state / "intel/index").write_bytes(bytes(4096))
    assert "damaged" in machine.belljar("intel", "check", "npm:bad", code=2).stderr
    assert "damaged" in machine.belljar("doctor", code=1).stdout
    load(machine, "osv", advisory("MAL-2", "another"))
    assert "damaged" in machine.belljar("intel", "check", "npm:bad", code=2).stderr
    load(machine, "datadog-npm", {"bad": None})
    assert_outcomes(machine, "npm:bad npm:other")
