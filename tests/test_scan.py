"""`scan`, the rescan after new claims, and `quarantine`."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from feeds import Feeds, advisory
from hooks import judge, payload, send, typing
from malware import list_in_datadog, list_in_osv, npm_lock
from servers import Response, Web

SITE = ".venv/lib/python3.12/site-packages"


def module(machine, path, name, version="5.6.1", **more):
    machine.write(f"{path}/package.json", json.dumps({"name": name, "version": version} | more))
    return machine.project / path


def distribution(machine, name, *files):
    for file in files:
        machine.write(os.path.normpath(f"{SITE}/{file}"), "pass\n")
    record = "".join(f"{file},sha256=x,5\r\n" for file in files)
    machine.write(f"{SITE}/{name}.dist-info/RECORD", record)


def scan(machine, *args, code):
    lines = machine.belljar("scan", "--json", *args, code=code).stdout.splitlines()
    return [json.loads(line) for line in lines]


def corroborate(machine):
    list_in_osv(machine, ("npm", "paint", ["5.6.1"]), ("pypi", "vision", ["8.3.41"]))
    list_in_datadog(machine, "pypi", {"vision": ["8.3.41"]})
    return list_in_datadog(machine, "npm", {"paint": ["5.6.1"]})


def state_of(directory):
    def describe(path):
        status = path.lstat()
        if path.is_symlink():
            return os.readlink(path), status.st_mtime_ns
        return path.is_file() and path.read_bytes(), status.st_mode, status.st_mtime_ns

    return {path: describe(path) for path in [directory, *directory.rglob("*")]}


def test_lockfiles_installed_trees_and_extensions_are_scanned(machine):
    list_in_osv(
        machine,
        ("npm", "paint", ["5.6.1"]),
        ("npm", "@s/paint", None),
        ("pypi", "my-vision", ["8.3.41"]),
        ("cargo", "fast_log", ["1.2.3"]),
        ("go", "go.example/bolt", ["1.3.1"]),
        ("rubygems", "rest-2", ["1.6.13"]),
        ("packagist", "acme/lang", ["2.0.1"]),
        ("vscode", "acme.theme", ["0.3.1"]),
    )
    module(machine, "node_modules/paint", "paint", "5.6.2")
    machine.write("node_modules/paint/package-lock.json", npm_lock({"paint": "5.6.1"}))
    assert "No known malware" in machine.belljar("scan").stdout

    machine.write("web/package-lock.json", npm_lock({"paint": "5.6.1"}))
    machine.write("requirements/dev.txt", "My.Vision==8.3.41\n")
    module(machine, "node_modules/@s/a/node_modules/alias", "paint")
    store = "node_modules/.pnpm/@s+paint@5.6.1/node_modules/@s/paint"
    (machine.project / "node_modules/@s/paint").symlink_to(module(machine, store, "@s/paint"))
    distribution(machine, "My_Vision-8.3.41")
    machine.write("vendor/log/.cargo-checksum.json", "{}")
    machine.write("vendor/log/Cargo.toml", '[package]\nname = "fast-log"\nversion = "1.2.3"')
    machine.write("vendor/modules.txt", "# go.example/bolt v1.3.1\n## explicit\n")
    machine.write("vendor/go.example/bolt/bolt.go", "")
    gem = "vendor/bundle/ruby/3.3.0/specifications/rest-2-1.6.13-java.gemspec"
    machine.write(gem, "")
    composer = {"packages": [{"name": "acme/lang", "version": "v2.0.1"}]}
    machine.write("vendor/composer/installed.json", json.dumps(composer))
    machine.write("vendor/acme/lang/lang.php", "")
    module(machine, "../.cursor/extensions/theme", "Theme", "0.3.1", publisher="Acme")

    *hits, summary = scan(machine, code=1)
    assert {(it["found"], os.path.relpath(it["path"], machine.project)) for it in hits} == {
        ("lockfile", "web/package-lock.json"),
        ("lockfile", "requirements/dev.txt"),
        ("installed", "node_modules/@s/a/node_modules/alias"),
        ("installed", store),
        ("installed", f"{SITE}/My_Vision-8.3.41.dist-info"),
        ("installed", "vendor/log"),
        ("installed", "vendor/go.example/bolt"),
        ("installed", gem),
        ("installed", "vendor/acme/lang"),
        ("installed", "../.cursor/extensions/theme"),
    }
    assert summary["result"] == "found"
    text = machine.belljar("scan", "web/package-lock.json", code=1).stdout
    assert "npm:paint@5.6.1 is listed as malware by osv (MAL-0000-1)" in text
    assert "theme" not in text


def test_what_was_not_checked_is_never_called_clean(machine):
    assert "no threat feed is loaded" in machine.belljar("scan", code=2).stderr
    list_in_osv(machine, ("npm", "paint", None))
    machine.write("Cargo.lock", '[[package]]\nname = "a"\nversion = \n')
    (machine.project / "yarn.lock").symlink_to(machine.home / ".gitconfig")
    os.mkfifo(machine.project / "go.sum")
    *unread, summary = scan(machine, code=2)
    lines = {Path(it["path"]).name: it["line"] for it in unread}
    assert lines == {"Cargo.lock": 3, "yarn.lock": None, "go.sum": None}
    assert summary["result"] == "unknown"
    assert "Cargo.lock, line 3" in machine.belljar("scan", code=2).stdout
    assert "not that of a lockfile" in machine.belljar("scan", "README.md", code=2).stderr


def test_a_packages_own_words_cannot_drive_the_terminal(machine):
    list_in_osv(machine, ("npm", "paint", None))
    module(machine, "node_modules/\x1b[2J", "paint", "1\x1b[2J")
    assert "\x1b" not in machine.belljar("scan", code=1).stdout


def test_new_claims_bring_a_rescan_of_known_projects_once(machine):
    machine.write("package-lock.json", npm_lock({"paint": "5.6.1"}))
    judge(machine, "ls")
    told = list_in_osv(machine, ("npm", "paint", ["5.6.1"])).stderr
    assert "npm:paint@5.6.1" in told and "~/project/package-lock.json" in told
    assert list_in_osv(machine, ("npm", "other", None)).stderr == ""
    machine.belljar("scan", "--all", cwd=machine.home, code=1)


def test_after_a_background_sync_the_user_learns_which_session_downloaded_it(machine):
    machine.env["DEPLOY_TOKEN"] = "made-up-value-0123456789"
    with Web(lambda request: Response(b"file")) as web:
        for name in ("paint", "plain"):
            fetch = f"curl -fsS {web.url}/{name}/-/{name}-1.0.0.tgz"
            machine.jar(fetch, "--allow-host", web.authority, "--mount", "DEPLOY_TOKEN")
    innocent, exposed = (session["id"] for session in machine.rows("sessions"))

    with Feeds() as feeds:
        feeds.osv([advisory("MAL-1", "paint")])
        machine.write(machine.config, feeds.settings())
        sync = f"{machine.binary} intel sync --background >/dev/null 2>&1 & wait $!"
        machine.sh(sync, env={"BELLJAR_OFFLINE": ""})
    assert "npm:paint@1.0.0" in send(machine, payload(machine, "SessionStart")).text
    told = machine.jar("true", "--quiet").stderr
    assert f"downloaded by session {exposed}" in told and innocent not in told
    assert "real secrets in its jar: $DEPLOY_TOKEN\n" in told
    assert "hosts contacted: allowed.test" in told
    assert machine.jar("true", "--quiet").stderr == ""
    download, _ = scan(machine, "--all", code=1)
    assert (download["kind"], download["session"]) == ("download", exposed)


def test_quarantine_takes_only_what_is_corroborated_and_only_when_enabled(machine):
    paint = module(machine, "node_modules/paint", "paint")
    list_in_osv(machine, ("npm", "paint", ["5.6.1"]))
    assert "too few independent feeds" in machine.belljar("quarantine", "--apply").stdout
    machine.write(".belljar.toml", "[quarantine]\nenabled = true")
    corroborate(machine)
    assert "Would move npm:paint@5.6.1" in machine.belljar("quarantine").stdout
    assert paint.exists()
    machine.write(machine.config, "[quarantine]\nenabled = true")
    machine.belljar("quarantine")
    assert not paint.exists()
    machine.belljar("scan")


def test_once_enabled_a_rescan_quarantines_but_leaves_what_the_user_restored(machine):
    paint = module(machine, "node_modules/paint", "paint")
    machine.write(machine.config, "[quarantine]\nenabled = true")
    judge(machine, "ls")
    assert "Quarantined npm:paint@5.6.1" in corroborate(machine).stderr
    machine.belljar("quarantine", "restore", "paint")
    list_in_osv(machine, ("npm", "other", None))
    assert paint.exists()


@pytest.mark.parametrize("other_file_system", [False, True])
def test_a_package_is_restored_exactly(machine, request, other_file_system):
    if other_file_system:
        state = tempfile.mkdtemp(dir="/dev/shm")
        request.addfinalizer(lambda: shutil.rmtree(state))
        machine.env["BELLJAR_HOME"] = state
        assert os.stat(state).st_dev != machine.project.stat().st_dev
    corroborate(machine)
    paint = module(machine, "node_modules/paint", "paint")
    machine.write(paint / "bin/run", "x", 0o751)
    machine.write(paint / "sealed/data", b"\0\xff", 0o400).parent.chmod(0o500)
    (paint / "home").symlink_to(machine.home)
    before = state_of(paint)

    machine.belljar("quarantine", "--apply")
    assert not paint.exists() and (machine.home / ".gitconfig").exists()
    (entry,) = machine.rows("quarantine", "list")
    machine.belljar("quarantine", "restore", entry["id"])
    assert state_of(paint) == before
    assert machine.rows("quarantine", "list") == []
    states = [it["state"] for it in machine.rows("quarantine", "list", "--history")]
    assert states == ["quarantined", "restored"]
    (paint / "sealed").chmod(0o700)


def test_a_python_package_takes_its_own_files_and_no_others(machine):
    corroborate(machine)
    distribution(machine, "good-1.0", "good/__init__.py", "shared/good.py")
    own = ["vision/__init__.py", "vision.pth", "shared/vision.py", "../../../bin/vision"]
    claimed = ["good/__init__.py", "shared", "../../../../README.md", "../../../bin/python"]
    distribution(machine, "vision-8.3.41", *own, "../../../bin/python")
    with (machine.project / SITE / "vision-8.3.41.dist-info/RECORD").open("a") as record:
        record.writelines(f"{path},,\n" for path in [*claimed, machine.home / ".gitconfig"])
    before = {path for path in machine.home.rglob("*") if machine.state not in path.parents}

    machine.belljar("quarantine", "--apply")
    gone = {os.path.relpath(it, machine.project / SITE) for it in before if not it.exists()}
    assert gone == {*own, "vision", "vision-8.3.41.dist-info", "vision-8.3.41.dist-info/RECORD"}
    machine.belljar("quarantine", "restore", "--all")
    assert all(path.exists() for path in before)


def test_a_packages_list_of_files_cannot_reach_out_of_the_project(machine):
    corroborate(machine)
    program = machine.write(machine.home / "bin/tool", "")
    machine.write("lib/site-packages/vision-8.3.41.dist-info/RECORD", "../../../bin/tool,,\n")
    assert "Quarantined pypi:vision" in machine.belljar("quarantine", "--apply").stdout
    assert program.exists()


def test_restoring_replaces_nothing_and_follows_no_link(machine):
    corroborate(machine)
    paint = module(machine, "node_modules/paint", "paint")
    machine.belljar("quarantine", "--apply")
    module(machine, "node_modules/paint", "paint", "5.6.2")
    refusal = machine.belljar("quarantine", "restore", "--all", code=2).stderr
    assert "something else is there" in refusal

    shutil.rmtree(paint.parent)
    elsewhere = module(machine, "../elsewhere/node_modules/paint", "paint").parent
    paint.parent.symlink_to(elsewhere)
    assert "nothing to quarantine" in machine.belljar("quarantine", "--apply").stdout
    shutil.rmtree(elsewhere / "paint")
    assert (
        "a link is on the way" in machine.belljar("quarantine", "restore", "--all", code=2).stderr
    )
    assert list(elsewhere.iterdir()) == []


def test_only_a_person_purges(machine):
    corroborate(machine)
    (module(machine, "node_modules/paint", "paint") / "home").symlink_to(machine.home)
    machine.belljar("quarantine", "--apply")
    for command in ("purge --all", "restore --all", "--apply"):
        assert judge(machine, f"belljar quarantine {command}").verdict == "deny"
    assert judge(machine, "belljar scan && belljar quarantine list").verdict == "allow"
    assert (
        "only a person" in machine.belljar("quarantine", "purge", "--all", stdin="y", code=2).stderr
    )
    typing(machine, "n", "quarantine", "purge", "--all", code=1)
    typing(machine, "y", "quarantine", "purge", "--all")
    assert [it.name for it in (machine.state / "quarantine").iterdir()] == ["history.jsonl"]
    assert (machine.home / ".gitconfig").exists()
    assert machine.rows("quarantine", "list", "--history")[-1]["state"] == "purged"
