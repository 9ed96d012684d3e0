"""Fetching the feeds from local servers that behave as each one documents."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from feeds import Feeds, advisory, outcome, verdict, zipped
from hooks import judge, payload, send
from malware import npm_lock
from servers import Response
from waiting import until

ZIP = "/osv/npm/all.zip"
LATER = "2025-02-01T00:00:00Z"
TWENTY = [advisory(f"MAL-{number}", f"p{number}") for number in range(20)]


@pytest.fixture
def feeds(machine):
    with Feeds() as server:
        server.osv(TWENTY)
        machine.write(machine.config, server.settings())
        machine.env["BELLJAR_OFFLINE"] = ""
        machine.refreshes_feeds = True
        yield server


def sync(machine, *flags, **options):
    return machine.belljar("intel", "sync", *flags, **options).stdout


def status(machine):
    (row,) = machine.rows("intel", "status")
    return row | {feed["feed"]: feed for feed in row["feeds"]}


def without_changes(feeds):
    """Leaves the zip as the only way to sync OSV."""
    del feeds.files["/osv/npm/modified_id.csv"]


class Company:
    def __init__(self, machine, feeds):
        self.machine, self.feeds, self.root = machine, feeds, machine.root
        for name in "pinned", "other":
            machine.call("minisign", "-GW", "-p", f"{name}.pub", "-s", name, cwd=self.root)
        key = (self.root / "pinned.pub").read_text().split()[-1]
        feed = f'feeds = ["acme {feeds.url}/acme.zip {key}"]\n'
        machine.write(machine.config, feeds.settings() + feed)

    def publish(self, advisories, second=1000, key="pinned"):
        file = self.machine.write(self.root / "acme.zip", zipped(advisories))
        stamp = ("-t", f"timestamp:{second}") if second else ()
        self.machine.call("minisign", "-S", "-s", self.root / key, "-m", file, *stamp)
        for name in "acme.zip", "acme.zip.minisig":
            self.feeds.files[f"/{name}"] = (self.root / name).read_bytes()


def test_the_default_feeds_are_fetched_whole_and_then_only_as_they_change(machine, feeds):
    first = machine.belljar("intel", "sync")
    assert "osv npm: downloading" in first.stderr and "23 packages" in first.stdout
    for package in "npm:p7", "npm:dd-npm", "pypi:dd-pypi@1.0.0", "go:bb@v1.0.0":
        assert outcome(machine, package) == "block"
    assert not any(feed["signed"] for feed in status(machine)["feeds"])
    assert not [path for path in feeds.asked() if "Debian" in path or "socket" in path]

    assert sync(machine).count("up to date") == 3
    assert not [path for path in feeds.asked() if path == ZIP or "MAL-" in path or "raw" in path]

    changes = [
        advisory("MAL-0", "p0", modified=LATER, withdrawn=LATER),
        advisory("MAL-new", "new", modified=LATER),
        advisory("MAL-late", "late", modified="2024-12-31T23:00:00Z"),
        advisory("GHSA-1", "flawed", modified=LATER),
    ]
    feeds.osv(changes + TWENTY[1:], export=False)
    feeds.datadog("npm", {"corrected": None})
    machine.write("package-lock.json", npm_lock({"new": "1.0.0"}))
    machine.belljar("scan")
    said = machine.belljar("intel", "sync")
    assert "3 new claims" in said.stdout and "npm:new@1.0.0" in said.stderr
    assert len(feeds.asked("/osv/npm/")) == 1 + len(changes)
    names = ["new", "late", "corrected", "p0", "flawed", "dd-npm"]
    assert [outcome(machine, f"npm:{name}") for name in names] == ["block"] * 3 + ["allow"] * 3


@pytest.mark.parametrize(
    "faults, words",
    [
        ([Response(status=403)], "403"),
        ([Response(status=429, headers={"Retry-After": "3600"})], "429"),
        (["cut"] * 3, "cut short"),
        ([Response(zipped(TWENTY)[:-40])], "cut short"),
        ([Response(b"<html>Sign in</html>")], "nothing in it can be read"),
        ([Response(zipped(TWENTY[:17]))], "shrank from 20 records to 17"),
    ],
    ids=["refused", "come back later", "cut off", "short zip", "portal", "shrunken"],
)
def test_a_failed_feed_keeps_its_last_good_copy_and_holds_up_no_other(
    machine, feeds, faults, words
):
    sync(machine)
    without_changes(feeds)
    feeds.asked()
    feeds.faults[ZIP] = list(faults)
    feeds.datadog("npm", {"dd-npm": None, "fresh": None})
    assert words in sync(machine, code=1)
    assert len(feeds.asked(ZIP)) == len(faults)
    assert outcome(machine, "npm:p19") == outcome(machine, "npm:fresh") == "block"
    assert words in status(machine)["osv"]["failure"]
    sync(machine)
    assert status(machine)["osv"]["failure"] is None


def test_a_person_can_accept_a_shrunken_feed_or_switch_one_off(machine, feeds):
    sync(machine)
    feeds.osv(TWENTY[:2])
    machine.write(machine.config, feeds.settings().replace(f"{feeds.url}/datadog", "off"))
    sync(machine, "--allow-shrink")
    assert outcome(machine, "npm:p19") == outcome(machine, "npm:dd-npm") == "allow"


def test_a_whole_copy_that_lags_behind_the_changes_loses_none_of_them(machine, feeds):
    sync(machine)
    feeds.osv(TWENTY[1:])
    feeds.osv([advisory("MAL-new", "new", modified=LATER), *TWENTY[1:]], export=False)
    sync(machine)
    assert outcome(machine, "npm:new") == outcome(machine, "npm:p0") == "block"
    feeds.asked()
    # It fetches the zips as the weekly sync does.
    sync(machine, "--allow-shrink")
    assert feeds.asked(ZIP)
    assert [outcome(machine, f"npm:{name}") for name in ("new", "p0")] == ["block", "allow"]


def test_an_unreadable_catalog_takes_nothing_back(machine, feeds):
    entries = [{"ecosystem": "npm", "package": f"b{it}", "versions": ["*"]} for it in range(20)]
    feeds.bumblebee({"one.json": entries[:1], "two.json": entries[1:]})
    sync(machine)
    feeds.bumblebee({"one.json": [], "two.json": entries[1:]})
    feeds.files["/raw/one.json"] = b'{"entries": ['
    assert "1 malformed" in sync(machine)
    assert outcome(machine, "npm:b0") == "block"


def test_a_busy_server_is_asked_again_no_sooner_than_it_says(machine, feeds):
    feeds.faults[ZIP] = [Response(status=503, headers={"Retry-After": "2"})]
    feeds.faults["/bumblebee"] = [Response(status=302, headers={"Location": "/bumblebee"})]
    started = time.monotonic()
    sync(machine)
    assert time.monotonic() - started >= 2 and status(machine)["packages"] == 23


def test_a_killed_sync_loses_nothing_and_syncs_take_turns(machine, feeds):
    sync(machine)
    feeds.osv([*TWENTY, advisory("MAL-new", "new")])
    without_changes(feeds)
    feeds.faults[ZIP] = ["stall"]
    with machine.start(machine.binary, "intel", "sync") as stalled:
        until(lambda: not feeds.faults[ZIP])
        others = [machine.start(machine.binary, "intel", "sync") for _ in range(2)]
        assert all("waiting" in other.stderr.readline() for other in others)
        assert status(machine)["is_syncing"] and outcome(machine, "npm:p0") == "block"
        stalled.kill()
    said = [other.communicate(timeout=100)[0] for other in others]
    assert sorted("1 new claim" in text for text in said) == [False, True]
    assert [other.returncode for other in others] == [0, 0]


def test_a_sync_replaces_damaged_data_though_the_feeds_have_not_changed(machine, feeds):
    sync(machine)
    for file in [*machine.state.glob("intel/*.feed"), machine.state / "intel/index"]:
        file.write_bytes(file.read_bytes()[:-1])
    assert "rebuilt" in sync(machine)
    assert status(machine)["packages"] == 23


def test_a_company_feed_counts_only_with_its_signature_and_never_goes_back(machine, feeds):
    company = Company(machine, feeds)
    machine.write(machine.config, machine.config.read_text() + "signed_only = true\n")
    first = [advisory("ACME-1", "first"), advisory("CVE-2025-1", "flawed")]
    second = [*first, advisory("ACME-2", "second")]
    company.publish(first)
    sync(machine)
    assert status(machine)["acme"]["signed"]
    outcomes = [outcome(machine, f"npm:{name}") for name in ("first", "flawed", "p0")]
    assert outcomes == ["block", "allow", "warn"]

    company.publish(second, key="other")
    assert "does not verify" in sync(machine, code=1)
    company.publish(first)
    feeds.files["/acme.zip"] = zipped(second)
    assert "does not verify" in sync(machine, code=1)
    del feeds.files["/acme.zip.minisig"]
    assert "minisig was not found" in sync(machine, code=1)
    assert outcome(machine, "npm:second") == "allow"

    company.publish(second, second=None)
    sync(machine)
    company.publish(first)
    assert "rollback" in sync(machine, code=1)
    assert outcome(machine, "npm:second") == "block"


def test_a_version_that_a_signed_feed_condemns_refuses_to_run(machine, feeds):
    version = machine.belljar("--version").stdout.split()[-1]
    own = advisory("MAL-own", "belljar", version, ecosystem="cargo")
    company = Company(machine, feeds)
    feeds.osv([own])
    company.publish([advisory("MAL-old", "belljar", "0.0.1", ecosystem="cargo")])
    sync(machine)
    machine.jar("true")

    company.publish([own])
    sync(machine)
    assert "MAL-own" in machine.jar("touch ran", code=125).stderr
    assert not (machine.project / "ran").exists()
    assert "refuses to run" in machine.belljar("sessions", code=2).stderr
    assert "refuses to run" in machine.belljar("doctor", code=1).stdout
    answer = judge(machine, "ls")
    assert answer.verdict == "deny" and "refuses to run" in answer.text

    machine.belljar("intel", "add", f"cargo:belljar@{version}", "--benign", "--reason", "a slip")
    machine.jar("true")


def test_socket_is_asked_about_the_packages_in_use_and_is_one_with_bumblebee(machine, feeds):
    alerts = {"@s/bad": "malware", "guessed": "gptMalware", "p0": "malware"}
    names = [*alerts, *(f"clean{number}" for number in range(1030))]
    machine.write("package-lock.json", npm_lock(dict.fromkeys(names, "1.0.0")))

    def artifact(purl):
        name = purl.removeprefix("pkg:npm/").removesuffix("@1.0.0").replace("%40", "@")
        namespace, _, last = name.rpartition("/")
        found = [{"type": alerts[name], "severity": "critical"}] if name in alerts else []
        fields = {"namespace": namespace, "name": last, "version": "1.0.0", "alerts": found}
        return json.dumps({"type": "npm", **fields}) + "\n"

    def socket(request):
        if request.headers["Authorization"] != "Bearer made-up":
            return Response(status=401)
        if request.path == "/socket/v0/organizations":
            return Response(b'{"organizations": {"1": {"slug": "acme"}}}')
        components = json.loads(request.body)["components"]
        if request.path != "/socket/v0/orgs/acme/purl?alerts=true" or len(components) > 1024:
            return Response(status=400)
        return Response("".join(artifact(it["purl"]) for it in components).encode())

    feeds.site = socket
    feeds.bumblebee({"a.json": [{"ecosystem": "npm", "package": "@s/bad", "versions": ["*"]}]})
    assert "401" in sync(machine, env={"BELLJAR_SOCKET_TOKEN": "wrong"}, code=1)
    machine.env["BELLJAR_SOCKET_TOKEN"] = "made-up"
    sync(machine)
    both = verdict(machine, "npm:@s/bad@1.0.0")
    assert len(both["claims"]) == 2 and not both["corroborated"]
    assert verdict(machine, "npm:p0@1.0.0")["corroborated"]
    assert outcome(machine, "npm:guessed@1.0.0") == "allow"

    alerts["p0"] = "pendingScan"
    del alerts["@s/bad"]
    sync(machine)
    assert verdict(machine, "npm:p0@1.0.0")["corroborated"]
    assert len(verdict(machine, "npm:@s/bad@1.0.0")["claims"]) == 1


def settle(machine, feed="bumblebee"):
    until(lambda: feed in machine.feed_journal.read_text() and not status(machine)["is_syncing"])


def last_attempt(machine, minutes_ago, failures):
    then = (datetime.now(UTC) - timedelta(minutes=minutes_ago)).isoformat()
    journal = json.dumps({"attempted": then, "failures": failures, "feeds": {}})
    machine.write(machine.feed_journal, journal)
    return journal


@pytest.mark.parametrize("command", [("run", "--", "true"), ("install", "claude")])
def test_the_first_run_or_install_starts_a_sync_and_says_so(machine, feeds, command):
    assert "fetching" not in machine.belljar(*command, env={"BELLJAR_OFFLINE": "1"}).stderr
    machine.belljar("intel", "sync", env={"BELLJAR_OFFLINE": "1"}, code=2)
    assert not feeds.requests and not machine.feed_journal.exists()

    assert "osv (allowed.test), datadog" in machine.belljar(*command).stderr
    settle(machine)
    assert outcome(machine, "npm:p0") == "block"
    journal = machine.feed_journal.read_text()
    assert "fetching" not in machine.belljar(*command).stderr
    assert machine.feed_journal.read_text() == journal


@pytest.mark.parametrize(
    "minutes, failures, is_due",
    [(110, 0, False), (130, 0, True), (3, 1, False), (7, 1, True), (15, 3, False), (-600, 0, True)],
)
def test_a_refresh_waits_its_turn_and_never_follows_a_check(
    machine, feeds, minutes, failures, is_due
):
    journal = last_attempt(machine, minutes, failures)
    judge(machine, "npm install p0")
    assert machine.feed_journal.read_text() == journal
    send(machine, payload(machine, "SessionStart"))
    assert (machine.feed_journal.read_text() != journal) == is_due
    if is_due:
        settle(machine)


def test_a_relay_refreshes_the_feeds_in_the_directories_that_it_was_given(machine, feeds):
    config, state = machine.root / "c/belljar", machine.root / "s/belljar"
    machine.write(config / "config.toml", feeds.settings())
    machine.belljar("mcp", "--config-dir", config, "--state-dir", state, "--", "true", code=None)
    env = {"BELLJAR_HOME": str(state)}
    until(
        lambda: "Blocked" in machine.belljar("intel", "check", "npm:p0", env=env, code=None).stdout
    )
    assert not machine.feed_journal.exists()
