"""Real package managers in the jar, against registries whose harmless packages a test feed lists."""

import contextlib
import json
import os
import socket
import subprocess
import sys

import pytest
from hooks import judge
from jar_shell import JarShell
from malware import list_in_osv
from packages import Registry, hours_ago, tarball, user_settings
from servers import Response, Web, files, free_port, make_certificate
from terminal import Terminal
from waiting import until

ADVISORY = "MAL-0000-1"
ECOSYSTEMS = {
    **dict.fromkeys(["npm", "pnpm", "yarn", "bun"], "npm"),
    **{"pip": "pypi", "uv": "pypi", "cargo": "cargo", "go": "go"},
}
LOCKFILES = {
    "npm": "package-lock.json",
    "pnpm": "pnpm-lock.yaml",
    "uv": "uv.lock",
    "cargo": "Cargo.lock",
    "go": "go.sum",
}
INSTALL = {
    "npm": "npm install",
    "pnpm": "pnpm install",
    "yarn": "yarn install",
    "bun": "bun install",
    "pip": "python3 -m pip install --target .site -r requirements.txt",
    "uv": "uv sync",
    "cargo": "cargo fetch",
    "go": "go mod tidy",
}
FORGET = (
    "chmod -fR u+w ~/go || true; rm -rf node_modules .venv .site "
    "~/.npm ~/.cache ~/.bun ~/.cargo/registry ~/.local/share/pnpm ~/go"
)


def name_in(tool, name, version):
    go = f"go:code.example/{name}@v{version}"
    return go if tool == "go" else f"{ECOSYSTEMS[tool]}:{name}@{version}"


def condemn(machine, tool, name, version=None):
    name = f"code.example/{name}" if tool == "go" else name
    list_in_osv(machine, (ECOSYSTEMS[tool], name, version and [version]))


def publish(registry, name, version="1.0.0", needs=None, exactly=False, **when):
    """In every ecosystem. It takes any 1.x of what it `needs`, or else `exactly` 1.1.0."""

    def wants(any_version, pinned):
        return {needs: pinned if exactly else any_version} if needs else {}

    wheels = [name + it for name, it in wants(">=1", "==1.1.0").items()]
    registry.add_npm(name, {}, wants("^1.0.0", "1.1.0"), version, **when)
    registry.add_wheel(name, "", wheels, version, **when)
    registry.add_crate(name, "", wants("1", "=1.1.0"), version, **when)
    registry.add_module(name, wants("1.0.0", "1.1.0"), version, **when)


def depend(machine, name, pin=None):
    python = f"{name}=={pin}" if pin else name
    machine.write("package.json", json.dumps({"dependencies": {name: pin or "^1.0.0"}}))
    machine.write("requirements.txt", python)
    project = f'name = "app"\nversion = "1"\nrequires-python = ">=3"\ndependencies = ["{python}"]'
    machine.write("pyproject.toml", f"[project]\n{project}\n")
    crate = f'{name} = "={pin}"' if pin else f'{name} = "1"'
    machine.write("Cargo.toml", f'[package]\nname = "app"\n[dependencies]\n{crate}\n')
    machine.write("src/main.rs", "fn main() {}\n")
    require = f"require code.example/{name} v{pin}\n" if pin else ""
    machine.write("go.mod", f"module app\ngo 1.16\n{require}")
    machine.write("main.go", f'package main\nimport _ "code.example/{name}"\n')


def use(machine, url):
    for path, text in user_settings(url).items():
        machine.write(machine.home / path, text)


@pytest.fixture
def web(machine):
    """The user's mirror, over TLS."""
    certificate = make_certificate(machine.root, "allowed.test")
    trusting = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO", "PIP_CERT"]
    machine.env |= dict.fromkeys(trusting, str(certificate))
    with Web(files(machine.root / "registry"), certificate=certificate) as web:
        use(machine, web.url)
        yield web


@pytest.fixture
def registry(machine, web):
    return Registry(machine.root / "registry", web.url)


def fetched(web, name, version):
    """Whether the registry was asked for this version's code."""
    paths = [
        request.path for request in web.requests if not request.path.endswith((".mod", ".info"))
    ]
    return any(name in path and version in path for path in paths)


def downloads(machine, verdict):
    events = [event for event in machine.events("download") if event["verdict"] == verdict]
    return {"{ecosystem}:{name}@{version}".format(**event["package"]) for event in events}


def findings(machine):
    return {(finding["rule"], finding["severity"]) for finding in machine.findings()}


def told(machine, script, *flags):
    """What a failing script prints, without belljar's own summary."""
    return machine.jar(f"exec 2>&1; ! {script}", *flags).stdout.replace("\n", " ")


@pytest.mark.parametrize("tool", ECOSYSTEMS)
def test_listed_malware_three_levels_deep_is_never_fetched(machine, web, registry, tool):
    publish(registry, "first", needs="second")
    publish(registry, "second", needs="third", exactly=True)
    for version in ["1.0.0", "1.1.0", "1.2.0"]:
        publish(registry, "third", version)
    condemn(machine, tool, "third", "1.1.0")
    depend(machine, "first")
    output = told(machine, INSTALL[tool])
    assert "belljar" in output and ADVISORY in output, output
    assert not fetched(web, "third", "1.1.0")
    assert downloads(machine, "deny") == {name_in(tool, "third", "1.1.0")}
    assert ("malware-download", "high") in findings(machine)


@pytest.mark.parametrize("tool", ECOSYSTEMS)
def test_resolvers_are_steered_past_new_and_listed_versions(machine, web, registry, tool):
    publish(registry, "tool", "1.0.0")
    publish(registry, "tool", "1.1.0", time=hours_ago(49))
    publish(registry, "tool", "1.2.0", time=hours_ago(49))
    publish(registry, "tool", "1.3.0", time=hours_ago(47))
    condemn(machine, tool, "tool", "1.2.0")
    depend(machine, "tool")
    result = machine.jar(f"{INSTALL[tool]} 2>&1")
    summary = result.stderr
    assert "belljar withheld a version" in result.stdout
    assert downloads(machine, "allow") == {name_in(tool, "tool", "1.1.0")}
    assert not fetched(web, "tool", "1.2.0") and not fetched(web, "tool", "1.3.0")
    assert "1.3.0 came out 47 hours ago" in summary and "in favour of" in summary
    assert machine.events("steer")[0]["instead"].lstrip("v") == "1.1.0"


@pytest.mark.parametrize("tool", ["npm", "pnpm", "pip", "uv", "cargo", "go"])
def test_a_pin_on_a_new_version_names_the_command_that_allows_it(machine, web, registry, tool):
    publish(registry, "tool", "1.0.0")
    publish(registry, "tool", "1.1.0", time=hours_ago(1))
    with JarShell(machine):
        # Written outside any session, a pin in requirements.txt or go.mod would count as locked.
        depend(machine, "tool", pin="1.1.0")
    package = name_in(tool, "tool", "1.1.0")
    output = " ".join(told(machine, INSTALL[tool]).split())
    assert "minimum release age" in output and package in output, output
    assert not fetched(web, "tool", "1.1.0")
    (finding,) = [it for it in machine.findings() if it["rule"] == "version-too-new"]
    machine.belljar(*finding["next"].split("belljar ")[1].split())
    machine.jar(INSTALL[tool])
    assert downloads(machine, "allow") == {package}


@pytest.mark.parametrize("tool", LOCKFILES)
def test_lockfiles_are_the_same_as_outside(machine, registry, tool):
    publish(registry, "first", needs="second")
    publish(registry, "second")
    publish(registry, "second", "2.0.0-rc.1", time=hours_ago(1))
    depend(machine, "first")
    lockfile = machine.project / LOCKFILES[tool]
    machine.jar(INSTALL[tool])
    assert downloads(machine, "allow") == {name_in(tool, it, "1.0.0") for it in ["first", "second"]}
    inside = lockfile.read_bytes()
    machine.sh(f"{FORGET}; rm {lockfile}; {INSTALL[tool]}; {FORGET}")
    assert lockfile.read_bytes() == inside


@pytest.mark.parametrize("tool", ["npm", "uv", "cargo"])
def test_what_the_user_locked_is_exempt_and_waits_for_no_metadata(machine, web, registry, tool):
    publish(registry, "tool", "1.0.0")
    publish(registry, "tool", "1.1.0", time=hours_ago(1))
    depend(machine, "tool")
    machine.sh(f"{INSTALL[tool]}; {FORGET}")
    web.requests.clear()
    machine.jar({"npm": "npm ci", "uv": "uv sync --frozen", "cargo": "cargo fetch --locked"}[tool])
    assert downloads(machine, "allow") == {name_in(tool, "tool", "1.1.0")}
    # Cargo itself reads its index's settings and the crate's page.
    assert len(web.requests) == (3 if tool == "cargo" else 1)


def test_a_ruling_reaches_a_jar_that_is_running(machine, registry):
    publish(registry, "tool")
    condemn(machine, "npm", "tool")
    depend(machine, "tool")
    with JarShell(machine) as jar:
        assert ADVISORY in jar.run("! npm install")
        machine.belljar("intel", "add", "npm:tool@1.0.0", "--benign", "--reason", "read it")
        jar.run("npm install")
        machine.belljar("intel", "add", "npm:tool@1.0.0", "--malicious", "--reason", "read again")
        assert "read again" in jar.run("rm -r node_modules; ! npm install")


def test_buns_binary_lockfile_is_read(machine, registry):
    registry.add_npm("@s/second", {})
    registry.add_npm("first", {}, ["@s/second"])
    depend(machine, "first")
    machine.write("bunfig.toml", "[install]\nsaveTextLockfile = false\n")
    machine.jar("bun install; rm -r node_modules")
    condemn(machine, "npm", "other")
    machine.belljar("scan")
    condemn(machine, "npm", "@s/second", "1.0.0")
    assert "npm:@s/second@1.0.0" in judge(machine, "bun install").text
    lockfile = machine.project / "bun.lockb"
    lockfile.write_bytes(lockfile.read_bytes()[:200])
    assert "cut short" in machine.belljar("scan", code=2).stdout


def test_a_lockfile_that_a_session_wrote_exempts_nothing(machine, web, registry):
    publish(registry, "tool", time=hours_ago(1))
    depend(machine, "tool")
    machine.jar("npm install --package-lock-only")
    assert "minimum release age" in told(machine, "npm ci")
    assert not fetched(web, "tool", "1.0.0")


def test_an_allowed_new_version_brings_the_new_versions_that_it_pins(machine, registry):
    publish(registry, "first", "1.1.0", needs="second", exactly=True, time=hours_ago(1))
    publish(registry, "second", "1.1.0", time=hours_ago(1))
    depend(machine, "first")
    with JarShell(machine) as shell:
        shell.run("! npm install")
        machine.belljar("allow", "npm:first@1.1.0")
        shell.run("npm install")
    assert downloads(machine, "allow") == {"npm:first@1.1.0", "npm:second@1.1.0"}


@pytest.mark.parametrize("tool", LOCKFILES)
def test_a_cached_package_that_is_later_listed_is_not_installed(machine, registry, tool):
    publish(registry, "tool")
    depend(machine, "tool")
    machine.jar(f"{INSTALL[tool]}; rm -rf node_modules .venv .site")
    condemn(machine, tool, "tool", "1.0.0")
    told(machine, INSTALL[tool])
    assert downloads(machine, "deny") == {name_in(tool, "tool", "1.0.0")}


@pytest.mark.parametrize("tool", ["npm", "yarn"])
def test_only_listed_packages_run_scripts_and_each_script_is_recorded(machine, registry, tool):
    def script(name):
        return {"postinstall": f"touch {machine.project}/ran-{name}"}

    for name in ["listed", "other"]:
        registry.add_npm(name, {}, scripts=script(name))
    dependencies = {"listed": "1", "other": "1"}
    manifest = {"name": "app", "dependencies": dependencies, "scripts": script("app")}
    machine.write("package.json", json.dumps(manifest))

    def install():
        result = machine.jar(f"rm -rf node_modules ran-*; {INSTALL[tool]} >&2; echo ran-*")
        scripts = machine.events("install_script")
        return result, {it["package"]["name"]: it["verdict"] for it in scripts}

    result, scripts = install()
    assert (
        result.stdout == "ran-app ran-listed ran-other\n" and "3 install scripts" in result.stderr
    )
    machine.write(machine.config, '[downloads]\nscripts = "listed"\nallow_scripts = ["listed"]\n')
    result, scripts = install()
    assert result.stdout == "ran-app ran-listed\n" and "not run for other" in result.stderr
    assert scripts == {"app": "allow", "listed": "allow", "other": "deny"}


def test_cargos_and_pythons_builds_are_recorded(machine, registry):
    backend = "def get_requires_for_build_wheel(config_settings=None): raise SystemExit(1)"
    system = '[build-system]\nrequires = []\nbuild-backend = "own"\nbackend-path = ["."]\n'
    source = tarball("tool-1.0.0", {"pyproject.toml": system, "own.py": backend})
    registry.put("packages/tool-1.0.0.tar.gz", source)
    registry.put("simple/tool/index.html", b'<a href="../../packages/tool-1.0.0.tar.gz">tool</a>')
    depend(machine, "tool")
    machine.write("Cargo.toml", '[package]\nname = "app"\nversion = "0.1.0"\n')
    machine.write("build.rs", "fn main() {}\n")
    machine.jar(f"cargo check; {INSTALL['uv']} || true; {INSTALL['pip']} || true")
    assert [tuple(it["package"].values()) for it in machine.events("install_script")] == [
        ("cargo", "app", "0.1.0"),
        ("pypi", "tool", "1.0.0"),
        ("pypi", "tool", None),
    ]


def test_one_question_trusts_a_private_scope(machine):
    site = files(machine.root / "registry")

    def private(request):
        is_known = request.headers["Authorization"] == "Bearer made-up-token-0123456789"
        return site(request) if is_known else Response(status=401)

    certificate = make_certificate(machine.root, "intranet.test")
    machine.env |= {"SSL_CERT_FILE": str(certificate), "OWN_TOKEN": "made-up-token-0123456789"}
    with Web(private, host="intranet.test", certificate=certificate) as web:
        registry = Registry(machine.root / "registry", web.url)
        for name in ["@own/tool", "@else/tool"]:
            registry.add_npm(name, {}, time=hours_ago(1))
        condemn(machine, "npm", "@else/tool")
        condemn(machine, "npm", "@own/tool")
        token = f"//{web.authority}/:_authToken=${{OWN_TOKEN}}"
        machine.write(
            ".npmrc", f"@own:registry={web.url}/npm/\n{token}\naudit=false\nupdate-notifier=false\n"
        )
        depend(machine, "@own/tool")
        with Terminal(machine) as terminal:
            terminal.enter(f"{machine.binary} run -- npm install; echo status $?")
            terminal.expect(r"private registry for @own(?s:.*)OWN_TOKEN")
            terminal.enter("y")
            terminal.expect("status 0")
            assert [it["private"] for it in machine.events("download")] == [True]
            terminal.enter(f"{machine.binary} run -- true; echo again $?")
            terminal.expect("again 0")
        assert "made-up-token" not in machine.jar("env; cat .npmrc").stdout
        assert ADVISORY in told(machine, f"npm install @else/tool --registry {web.url}/npm/")


@contextlib.contextmanager
def serving(machine, port, *argv):
    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    env = {**machine.env, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(argv, cwd=machine.root, env=env, stdout=subprocess.DEVNULL) as server:
        try:
            until(is_up)
            yield f"http://localhost:{port}"
        finally:
            server.kill()


def test_verdaccio_on_the_loopback_is_found_in_the_users_settings(machine):
    rules = {"**": {"access": "$all", "publish": "$all"}}
    settings = {"storage": "storage", "packages": rules, "web": {"enable": False}}
    settings["auth"] = {"htpasswd": {"file": "users"}}
    file, port = machine.write(machine.root / "verdaccio.yaml", json.dumps(settings)), free_port()
    with serving(machine, port, "verdaccio", "-c", file, "-l", f"127.0.0.1:{port}") as url:
        settings = f"registry={url}\n//localhost:{port}/:_authToken=none\naudit=false\n"
        machine.write(machine.home / ".npmrc", settings)
        for name, needs in [("@deep/third", {}), ("second", {"@deep/third": "1"})]:
            manifest = {"name": name, "version": "1.0.0", "dependencies": needs}
            directory = machine.write(machine.root / name / "package.json", json.dumps(manifest))
            machine.sh("npm publish", cwd=directory.parent)
        depend(machine, "second")
        assert "minimum release age" in told(machine, "npm install")
        machine.write(machine.config, '[downloads]\nmin_age = "none"\n')
        machine.jar("pnpm install; rm -r node_modules")
        condemn(machine, "npm", "@deep/third")
        assert ADVISORY in told(machine, "npm install")
        machine.write("package.json", json.dumps({"name": "mine", "version": "1.0.0"}))
        assert "belljar" in told(machine, "npm publish")


def test_pypiserver_on_an_offered_port_gives_no_times_and_is_still_checked(machine):
    registry, port = Registry(machine.root / "registry", ""), free_port()
    for version in ["1.0.0", "1.1.0"]:
        publish(registry, "tool", version)
    condemn(machine, "pip", "tool", "1.1.0")
    options = ["run", "-p", str(port), "--disable-fallback", registry.root / "wheels"]
    with serving(machine, port, "python3", "-m", "pypiserver", *options) as url:
        pip = f"python3 -m pip install --target .site -i {url}/simple"
        machine.jar(
            f"{pip} tool; uv venv; uv pip install -i {url}/simple tool", "--host-port", port
        )
        assert downloads(machine, "allow") == {"pypi:tool@1.0.0"}
        assert ADVISORY in told(machine, f"{pip} tool==1.1.0", "--host-port", port)
