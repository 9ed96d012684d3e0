"""What a release holds, installed and used away from the checkout, with no Rust on PATH."""

import hashlib
import json
import shutil
import stat
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parent.parent
DIST = CHECKOUT / "target/dist"
WITHOUT_RUST = {"PATH": "/usr/bin:/bin"}


@pytest.fixture
def release(machine):
    assert DIST.exists(), "run `scripts/release target/release/belljar` first"
    return Path(shutil.copytree(DIST, machine.root / "release"))


def install(machine, release, *flags, **options):
    script = release / "install.sh"
    return machine.call("sh", script, "--from", release, *flags, env=WITHOUT_RUST, **options)


def works_alone(machine, binary):
    """Runs the demo and a session where neither the checkout nor any toolchain exists."""
    script = f"""mount -t tmpfs none /mnt
        setpriv --inh-caps=-all --ambient-caps=-all sh -ec '
            {binary} demo
            {binary} run -- sh -c "echo made > made.txt"
            cat made.txt; {binary} undo --yes; {binary} verify'"""
    hidden = ["unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-ec", script]
    result = machine.call(*hidden, env=WITHOUT_RUST)
    assert "decoy" in result.stdout + result.stderr and "made\n" in result.stdout
    assert not (machine.project / "made.txt").exists()


def test_the_tarball_installs_and_works_alone(machine, release):
    assert "no signature" in install(machine, release).stdout
    works_alone(machine, machine.home / ".local/bin/belljar")


def test_the_package_works_alone_and_ships_a_profile_for_its_binary_only(machine, release):
    [package], root = release.glob("*.deb"), machine.root / "root"
    machine.call("dpkg-deb", "--extract", package, root)
    works_alone(machine, root / "usr/bin/belljar")
    profile = (root / "usr/share/belljar/apparmor-profile").read_text()
    assert '"/usr/bin/belljar" flags=(unconfined) {\n  userns,\n}' in profile
    unit = (root / "usr/lib/systemd/system/belljar-monitor.service").read_text()
    assert "\nExecStart=/usr/bin/belljar monitor\n" in unit
    listing = machine.call("dpkg-deb", "--contents", package).stdout.splitlines()
    assert {line.split()[1] for line in listing} == {"root/root"}
    assert not any(path.stat().st_mode & (stat.S_IWOTH | stat.S_ISUID) for path in root.rglob("*"))


def test_completions_and_man_pages_work(machine, release):
    install(machine, release, "--prefix", "../tools")
    share = machine.home / "tools/share"
    complete = f"""source {share}/bash-completion/completions/belljar
        COMP_WORDS=(belljar run --allow-h) COMP_CWORD=2; _belljar belljar --allow-h run; echo $COMPREPLY"""
    assert machine.sh(complete).stdout == "--allow-host\n"
    machine.call("zsh", "-n", share / "zsh/site-functions/_belljar")
    assert "--allow-host" in machine.call("man", "-M", share / "man", "belljar-run").stdout


def test_every_file_has_its_checksum_and_the_sbom_names_what_is_linked(release):
    sums = dict(line.split()[::-1] for line in (release / "SHA256SUMS").read_text().splitlines())
    files = [file for file in release.iterdir() if file.name != "SHA256SUMS"]
    assert sums == {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
    [sbom] = release.glob("*.cdx.json")
    parts = {part["name"]: part for part in json.loads(sbom.read_text())["components"]}
    assert parts["rustls"]["purl"].startswith("pkg:cargo/rustls@0.23.")
    assert "proptest" not in parts
    assert all(part["licenses"][0]["expression"] for part in parts.values())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--sha256", "0" * 64], "nothing was installed"),
        (["--version", "0.0.1"], "has no belljar 0.0.1"),
        (["--version", "../x"], "not a version"),
        (["--require-signature"], "cosign"),
        (["--prefix"], "needs a value"),
    ],
)
def test_the_installer_refuses_with_the_cause(machine, release, flags, cause):
    assert cause in install(machine, release, *flags, code=1).stderr
    assert not (machine.home / ".local/bin").exists()


def test_a_changed_tarball_does_not_replace_what_is_installed(machine, release):
    [tarball] = release.glob("*.tar.gz")
    install(machine, release, "--sha256", hashlib.sha256(tarball.read_bytes()).hexdigest().upper())
    installed = (machine.home / ".local/bin/belljar").stat().st_ino
    tarball.write_bytes(tarball.read_bytes() + b"\0")
    assert "has the checksum" in install(machine, release, code=1).stderr
    assert (machine.home / ".local/bin/belljar").stat().st_ino == installed


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        ("git status", 0, "nothing to commit"),
        ("sh -c 'exit 3'", 3, ""),
        ("sh -c 'cat ~/.aws/credentials'", 1, "check did not pass"),
        ("true && touch outside", 2, "one command"),
    ],
)
def test_the_action_gates_on_the_session(machine, command, status, said):
    temporary = machine.root / "runner"
    temporary.mkdir()
    runner = {
        "RUNNER_TEMP": str(temporary),
        "GITHUB_PATH": str(temporary / "path"),
        "GITHUB_STEP_SUMMARY": str(temporary / "summary"),
        "BINARY": machine.binary,
        "BELLJAR_COMMAND": command,
        "BELLJAR_FLAGS": "--allow-host a.test\n--allow-host b.test\n",
        "BELLJAR_PROFILE": "ci",
        "BELLJAR_FAIL_ON": "high",
    }
    machine.call(CHECKOUT / "packaging/action.sh", "install", env=runner)
    result = machine.call(CHECKOUT / "packaging/action.sh", "run", env=runner, code=status)
    assert said in result.stdout
    assert not (machine.project / "outside").exists()
    if status != 2:
        assert ("decoy" in (temporary / "summary").read_text()) == (status == 1)
        assert "<html" in (temporary / "belljar-report.html").read_text()


def test_the_apparmor_command_writes_loads_and_removes_one_profile(machine):
    machine.write(machine.root / "sbin/apparmor_parser", '#!/bin/sh\necho "$@" >>calls\n', 0o755)
    script = f"""mount -t tmpfs none /etc; mkdir -p /etc/apparmor.d/abi/4.0
        mount --bind {machine.root}/sbin /sbin
        {machine.binary} apparmor --binary '/opt/my tools/belljar'; cat /etc/apparmor.d/belljar*
        {machine.binary} apparmor --binary '/opt/my tools/belljar' --remove; ls /etc/apparmor.d"""
    out = machine.call("unshare", "--map-root-user", "--mount", "sh", "-ec", script).stdout
    assert 'profile belljar.opt.my.tools.belljar "/opt/my tools/belljar" flags' in out
    assert out.endswith("\nabi\n")
    file = "/etc/apparmor.d/belljar.opt.my.tools.belljar"
    assert (machine.project / "calls").read_text() == f"--replace {file}\n--remove {file}\n"
    pattern = machine.belljar("apparmor", "--print", "--binary", "/opt/*", code=2)
    assert "cannot name" in pattern.stderr
