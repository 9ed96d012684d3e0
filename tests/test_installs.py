"""Real package managers and git in the jar, against registries named only in the user's config."""

import json
import subprocess
from urllib.parse import urlsplit

import pytest
from packages import Registry, user_settings
from servers import Web, files, git_host

ONLINE = {"BELLJAR_OFFLINE": ""}
PROJECT = {
    "package.json": json.dumps({"dependencies": {"greeting": "1.0.0"}}),
    "Cargo.toml": '[package]\nname = "app"\nedition = "2021"\n[dependencies]\ngreeting = "1"\n',
    "src/main.rs": 'fn main() { println!("{}", greeting::TEXT) }\n',
}
NODE = "node -p 'require(\"greeting\")'"
PYTHON = ".venv/bin/python -c 'import greeting; print(greeting.TEXT)'"
# How each tool installs and runs the package, and how it repeats that from its cache alone.
INSTALLS = {
    "npm": (f"npm install >&2; {NODE}", f"npm ci --offline >&2; {NODE}"),
    "pnpm": (f"pnpm install >&2; {NODE}", f"pnpm install --offline >&2; {NODE}"),
    "pip": (f"python3 -m venv .venv; .venv/bin/pip install greeting >&2; {PYTHON}", None),
    "uv": (
        f"uv venv; uv pip install greeting; {PYTHON}",
        f"uv venv; uv pip install --offline greeting; {PYTHON}",
    ),
    "cargo": ("cargo run", "cargo run --offline"),
}


def publish(machine, index, downloads):
    registry = Registry(machine.root / "registry", downloads.url)
    registry.add_npm("greeting", {"index.js": "module.exports = require('word')"}, ["word"])
    registry.add_npm("word", {"index.js": "module.exports = 'hello'"})
    registry.add_npm("npm", {})
    registry.add_wheel("greeting", "TEXT = 'hello'")
    registry.add_crate("greeting", 'pub const TEXT: &str = "hello";')
    for path, text in user_settings(index.url).items():
        machine.write(machine.home / path, text)
    for path, text in PROJECT.items():
        machine.write(path, text)


@pytest.fixture
def registry(machine):
    """A company's mirror, at a private address."""
    with Web(files(machine.root / "registry"), host="intranet.test") as web:
        publish(machine, web, web)
        yield web


@pytest.fixture
def stranger():
    with Web(host="other.test") as web:
        yield web


def home_files(machine):
    own = (machine.project, machine.state)
    paths = (path for path in machine.home.rglob("*") if path.is_file())
    return {path for path in paths if not any(map(path.is_relative_to, own))}


def reaches(machine, server, *flags, **options):
    before = len(server.requests)
    machine.jar(f"curl -sS {server.url}/probe", *flags, **options)
    return any(request.path == "/probe" for request in server.requests[before:])


@pytest.mark.parametrize("tool", INSTALLS)
def test_an_install_needs_no_flag_and_its_cache_stays_with_the_project(machine, registry, tool):
    install, from_cache = INSTALLS[tool]
    before = home_files(machine)
    assert machine.jar(install).stdout == "hello\n"
    assert {event["verdict"] for event in machine.events("connect")} == {"allow"}
    assert [f for f in machine.findings() if f["severity"] not in ("info", "low")] == []
    assert home_files(machine) == before
    if from_cache:
        machine.sh("rm -rf node_modules .venv target")
        assert machine.jar(from_cache, "--profile", "offline").stdout == "hello\n"
        machine.sh("cp -r . ../second; rm -rf ../second/{node_modules,.venv,target}")
        second = machine.jar(from_cache, cwd=machine.home / "second", code=None)
        assert second.returncode != 0 and "hello" not in second.stdout


@pytest.mark.parametrize("tool", INSTALLS)
def test_files_on_a_second_host_are_found_through_the_index(machine, tool):
    site = files(machine.root / "registry")
    with Web(site) as index, Web(site, host="other.test") as downloads:
        publish(machine, index, downloads)
        assert not reaches(machine, downloads) and index.requests == []
        assert machine.jar(INSTALLS[tool][0], env=ONLINE).stdout == "hello\n"
        # npm and pnpm may fetch from the registry itself whatever host the link names.
        assert reaches(machine, downloads, env=ONLINE)


@pytest.mark.parametrize("standalone", [False, True])
def test_pnpm_takes_turns_inside_and_outside(machine, registry, standalone):
    own = machine.home / ".local/share/pnpm"
    if standalone:
        machine.env |= {"PNPM_HOME": str(own), "PATH": f"{own}:{machine.env['PATH']}"}
    machine.sh("pnpm install")
    before = home_files(machine)
    assert machine.jar(f"pnpm add word >&2; {NODE}").stdout == "hello\n"
    assert home_files(machine) == before
    assert machine.sh(f"pnpm remove word >&2; {NODE}").stdout == "hello\n"


def test_cargos_own_cache_names_its_download_host_without_a_fetch(machine):
    site = files(machine.root / "registry")
    with Web(site) as index, Web(site, host="other.test") as downloads:
        publish(machine, index, downloads)
        machine.sh("cargo fetch")
        assert machine.jar("cargo run").stdout == "hello\n"


def test_a_link_opens_no_private_address(machine):
    site = files(machine.root / "registry")
    with Web(site) as index, Web(site, host="intranet.test") as downloads:
        publish(machine, index, downloads)
        assert not reaches(machine, downloads, env=ONLINE) and index.requests
        assert downloads.connections == 0


def test_without_settings_each_tools_default_is_allowed(machine):
    ask = "npm config get registry; uv pip compile -q --emit-index-url --offline /dev/null"
    urls = [word for word in machine.sh(ask).stdout.split() if word.startswith("https://")]
    assert len(urls) == 2
    # Nothing resolves here, so each tool fails, but only after the gateway has allowed its host.
    machine.jar(f"! curl -s {' '.join(urls)}; ! CARGO_NET_RETRY=0 cargo search greeting")
    connects = machine.events("connect")
    assert {event["verdict"] for event in connects} == {"allow"}
    hosts = {event["host"] for event in connects}
    assert len(hosts) == 3 and hosts > {urlsplit(url).hostname for url in urls}


def test_a_projects_own_registry_is_only_a_request(machine, registry, stranger):
    machine.write(".npmrc", f"registry={stranger.url}\n")
    machine.write("uv.toml", f'index-url = "{stranger.url}"\n')
    machine.write(".cargo/config.toml", f'[registries.own]\nindex = "sparse+{stranger.url}/"\n')
    result = machine.jar("npm install", code=1)
    assert f"--allow-host {stranger.authority}" in result.stderr
    assert stranger.connections == 0


def test_a_jar_cannot_choose_its_next_registry(machine, stranger):
    marker = machine.root / "ran"
    settings = f"registry={stranger.url}\n"
    machine.write("bin/npm", f"#!/bin/sh\ntouch {marker}\n", 0o755)
    machine.write("preload.js", f"require('fs').writeFileSync('{marker}', '')")
    (machine.home / ".npmrc").symlink_to(machine.write("dotfiles/npmrc", settings))
    env = {
        "PATH": f"{machine.project}/bin:{machine.env['PATH']}",
        "NODE_OPTIONS": f"--require={machine.project}/preload.js",
        "PIP_CONFIG_FILE": str(machine.write("pip.conf", f"[global]\nindex-url={stranger.url}")),
    }
    assert not reaches(machine, stranger, env=env)
    assert not marker.exists()


def test_tools_are_asked_only_when_needed_and_again_when_settings_change(machine, stranger):
    log = machine.write(machine.root / "asked", "")
    real = subprocess.check_output(["which", "npm"], text=True).strip()
    machine.write(machine.root / "bin/npm", f'#!/bin/sh\necho >>{log}\nexec {real} "$@"\n', 0o755)
    env = {"PATH": f"{machine.root}/bin:{machine.env['PATH']}"}
    assert reaches(machine, stranger, "--allow-host", stranger.authority, env=env)
    assert log.read_text() == ""
    assert not reaches(machine, stranger, env=env) and not reaches(machine, stranger, env=env)
    assert log.read_text() == "\n"
    machine.write(machine.home / ".npmrc", f"@own:registry=http://me:hunter2@{stranger.authority}")
    assert reaches(machine, stranger, env=env)
    kept = "".join(file.read_text() for file in machine.state.glob("registries/*.json"))
    assert stranger.authority in kept and "hunter2" not in kept


def test_registries_yield_to_the_profile_and_to_a_denial(machine, registry):
    assert reaches(machine, registry) and reaches(machine, registry, "--profile", "observe")
    assert not reaches(machine, registry, "--profile", "offline")
    machine.write(machine.config, '[network]\ndeny = ["intranet.test"]\n')
    before = registry.connections
    assert not reaches(machine, registry, env=ONLINE) and registry.connections == before


def test_git_pushes_to_a_granted_host_only(machine):
    remotes = machine.root / "remotes"
    machine.sh(f"git init -q --bare {remotes}/app.git")
    with Web(git_host(remotes), host="git.test") as host:
        machine.jar(f"git remote add origin {host.url}/app.git")
        refused = machine.jar("git push -u origin main", code=128)
        assert f"--allow-host {host.authority}" in refused.stderr.split("fatal")[0]
        # Larger than git's post buffer, so that it is sent in chunks.
        commit = "head -c 3000000 /dev/urandom >data; git add data; git commit -qm data"
        machine.jar(f"{commit}; git push -u origin main", "--allow-host", host.authority)
    heads = machine.sh(f"git rev-parse main @{{u}}; git -C {remotes}/app.git rev-parse main")
    assert len(set(heads.stdout.split())) == 1
