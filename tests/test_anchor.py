"""Receipts kept off the machine, and bundles that verify elsewhere."""

import json
import shutil
import tarfile
import time

import hooks
import pytest
from machine import Machine
from records import alter, end, faults, prompt, record, resign, session, write
from servers import Response, Web, git_host, make_certificate


@pytest.fixture
def witness(machine):
    """An HTTPS server that keeps what is posted to it."""

    def site(request):
        if request.headers["Authorization"] != "Bearer made-up":
            return Response(b"who are you?", 401)
        return Response(b"".join(it.body for it in server.requests if it.method == "POST"))

    certificate = make_certificate(machine.root, "collector.test")
    machine.env |= {"SSL_CERT_FILE": str(certificate), "BELLJAR_OFFLINE": ""}
    with Web(site, "collector.test", certificate=certificate) as server:
        server.flags = ["--header", "Authorization: Bearer made-up"]
        yield server


@pytest.fixture(params=["file", "git", "git over http", "https"])
def target(request, machine):
    machine.sh(f"git init -q --bare {machine.root}/anchors.git")
    if request.param == "https":
        witness = request.getfixturevalue("witness")
        yield [witness.url, *witness.flags]
    elif request.param == "git over http":
        machine.env["BELLJAR_OFFLINE"] = ""
        with Web(git_host(machine.root), "git.test") as host:
            yield [f"git:{host.url}/anchors.git#refs/heads/laptop"]
    else:
        yield [{"file": "~/receipts", "git": f"git:{machine.root}/anchors.git"}[request.param]]


def wait_until_anchored(machine):
    deadline = time.monotonic() + 60
    while (report := machine.rows("verify", "--anchors")[0])["anchored"] < report["ledger"]["seq"]:
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_each_end_is_anchored_and_a_restored_backup_is_caught(machine, target):
    machine.belljar("anchor", "--to", *target)
    session(machine)
    wait_until_anchored(machine)
    shutil.copytree(machine.state, machine.root / "backup", symlinks=True)
    session(machine, "s2")
    wait_until_anchored(machine)
    assert "vouches for 4 of 4" in machine.belljar("verify", "--anchors").stdout

    shutil.rmtree(machine.state)
    shutil.move(machine.root / "backup", machine.state)
    assert "add --anchors" in machine.belljar("verify").stdout
    assert faults(machine, "--anchors") == [("rolled_back", [3, 4])]
    session(machine, "s3")
    assert faults(machine, "--anchors") == [("rewritten", [3, 4])]

    shutil.rmtree(machine.state)
    assert faults(machine, "--anchors", *target) == [("other_key", None)]


def test_a_record_signed_again_with_a_new_key_disagrees_with_its_anchor(machine):
    session(machine)
    machine.belljar("anchor", "--to", "~/receipts")
    resign(machine, "11" * 32)
    (machine.state / "keys/signing").write_text("11" * 32)
    machine.belljar("verify")
    assert faults(machine, "--anchors") == [("other_key", None)]


def test_a_receipt_holds_only_a_head_and_covers_open_sessions(machine):
    session(machine, sealed=False)
    receipts = machine.home / "receipts"
    machine.belljar("anchor", "--to", receipts)
    line = receipts.read_text()
    assert set(json.loads(line)) == {"format", "time", "seq", "hash", "key", "signature"}
    assert machine.rows("verify")[0]["sessions"][0]["signed"] == 8

    for saved in ["\ufeff\r\n" + line.replace("\n", "\r\n\r\n"), f"[{line}]"]:
        receipts.write_text(saved)
        assert machine.rows("verify", "--anchors")[0]["anchored"] == 2
    receipts.write_text(line.replace('"seq":2', '"seq":1'))
    assert faults(machine, "--anchors") == [("bad_signature", None)]
    for saved, cause in [("", "holds no receipts"), ("<html>", "other than receipts")]:
        receipts.write_text(saved)
        assert cause in machine.belljar("verify", "--anchors", code=2).stderr


def test_nothing_is_sent_unless_chosen_or_while_offline_or_once_off(machine, witness):
    assert "401" in machine.belljar("anchor", "--to", witness.url, code=2).stderr
    session(machine)
    assert "no anchor is chosen" in machine.belljar("verify", "--anchors", code=2).stderr
    machine.belljar("anchor", "--to", witness.url, *witness.flags)
    machine.env["BELLJAR_OFFLINE"] = "1"
    session(machine, "s2")
    assert "failed: BELLJAR_OFFLINE is set" in machine.belljar("verify").stdout
    machine.belljar("verify", "--anchors", code=2)
    machine.env["BELLJAR_OFFLINE"] = ""
    machine.belljar("anchor", "--off")
    session(machine, "s3")
    assert len(witness.requests) == 2


def test_an_untrusted_certificate_is_refused(machine, witness):
    del machine.env["SSL_CERT_FILE"]
    result = machine.belljar("anchor", "--to", witness.url, *witness.flags, code=2)
    assert "certificate" in result.stderr and witness.requests == []


def test_a_failed_delivery_is_reported_and_leaves_the_hook_alone(machine):
    (machine.root / "disk").mkdir()
    machine.belljar("anchor", "--to", machine.root / "disk/receipts")
    shutil.rmtree(machine.root / "disk")
    hooks.send(machine, prompt(machine, "work"))
    assert "is not anchored" in machine.belljar("hook", "claude", stdin=end(machine)).stderr
    assert "The last try to anchor failed" in machine.belljar("verify").stdout


def test_a_jars_end_is_anchored_but_never_where_a_jar_can_write(machine):
    machine.belljar("anchor", "--to", "~/receipts")
    machine.jar("ln -s ~/.bashrc receipts")
    [report] = machine.rows("verify", "--anchors")
    assert report["anchored"] == report["ledger"]["seq"] > 1
    for target in ("receipts", "git:."):
        assert "a jar can write" in machine.belljar("anchor", "--to", target, code=2).stderr


def test_install_offers_an_anchor_at_a_terminal(machine):
    asked = hooks.typing(machine, "yes\n~/receipts", "install", "claude")
    assert "Give a path" in asked.stderr and "Anchored the record" in asked.stdout
    session(machine)
    assert machine.rows("verify", "--anchors")[0]["anchored"] == 2


@pytest.fixture
def bundle(machine):
    record(machine, prompt(machine, "unrelated work", "other"))
    machine.belljar("anchor", "--to", machine.root / "receipts")
    session(machine)
    machine.belljar("report", "--forensic", "-o", machine.root / "bundle.tar")
    return machine.root / "bundle.tar"


def test_a_bundle_verifies_on_another_machine(machine, bundle):
    key = machine.rows("verify")[0]["key"]
    elsewhere = Machine(machine.root / "elsewhere")
    assert "the bundle's own claim" in elsewhere.belljar("verify", "--bundle", bundle).stdout
    [report] = elsewhere.rows("verify", "--bundle", bundle, "--key", key)
    assert [(it["integrity"], it["blobs"]) for it in report["sessions"]] == [("whole", 1)]
    session(machine, "later")
    anchors = ("--anchors", machine.root / "receipts")
    assert elsewhere.rows("verify", "--bundle", bundle, *anchors)[0]["anchored"] == 4
    secrets = [path.read_bytes() for path in (machine.state / "keys").iterdir()]
    assert not any(it in bundle.read_bytes() for it in [*secrets, b"unrelated work"])

    record(elsewhere, write(elsewhere, "body"), end(elsewhere))
    other_key = elsewhere.rows("verify")[0]["key"]
    assert faults(elsewhere, "--bundle", bundle, "--key", other_key)[0] == ("other_key", None)
    assert "bundle" in elsewhere.belljar("verify", "--bundle", "README.md", code=2).stderr


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("report.md", ("edited", None)),
        ("manifest.json", ("bad_signature", None)),
        ("sessions/*/blobs", ("altered_blob", [8, 8])),
        ("sessions/*/events.jsonl.zst", ("edited", [1, 1])),
    ],
)
def test_a_change_to_any_part_of_a_bundle_is_caught(machine, bundle, name, fault):
    def repack():
        machine.call("tar", "-cf", bundle, "-C", top.parent, top.name)

    machine.call("tar", "-xf", bundle)
    [top] = machine.project.glob("belljar-*")
    repack()
    machine.belljar("verify", "--bundle", bundle)
    [path] = top.glob(name)
    alter(path.with_suffix("") if path.suffix == ".zst" else path, lambda lines: [b" ", *lines])
    repack()
    assert fault in faults(machine, "--bundle", bundle)


@pytest.mark.parametrize(("name", "kind"), [("a/../../out", b"0"), ("a/link", tarfile.SYMTYPE)])
def test_a_bundle_holds_only_plain_files_inside_itself(machine, bundle, name, kind):
    with tarfile.open(bundle, "a") as archive:
        member = tarfile.TarInfo(name)
        member.type = kind
        archive.addfile(member)
    assert "not a plain file" in machine.belljar("verify", "--bundle", bundle, code=2).stderr
