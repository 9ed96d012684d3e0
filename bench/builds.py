"""Installs and builds outside and inside the jar, from a TLS registry on this machine.

In the jar, each download is checked against a threat index of 250,000 packages."""

from __future__ import annotations

import argparse
import json
import shutil

from machine import Machine
from malware import list_in_datadog
from packages import Registry, hours_ago, user_settings
from servers import Web, files, make_certificate
from timing import Timed, compare, process, scratch_machine

PACKAGES, FILES_EACH = 300, 20
CRATES, FUNCTIONS_EACH = 20, 200
LISTED, VERSIONS = 250_000, 5000
ROUNDS = 7


def make_node_project(machine: Machine, registry: Registry, packages: int) -> None:
    names = [f"package{number}" for number in range(packages)]
    sources = {f"lib/{n}.js": f"exports.value = {n}\n" * 100 for n in range(FILES_EACH)}
    for name in names:
        registry.add_npm(name, {**sources, "index.js": f"// {name}\n"})
    machine.write("package.json", json.dumps({"dependencies": dict.fromkeys(names, "1")}))
    machine.call("npm", "install", "--package-lock-only")


def make_rust_project(machine: Machine, registry: Registry, crates: int) -> None:
    names = [f"crate{number}" for number in range(crates)]
    function = "pub fn f{n}() -> String {{ (0..{n}).map(|x| x.to_string()).collect() }}\n"
    for name in names:
        registry.add_crate(name, "".join(function.format(n=n) for n in range(FUNCTIONS_EACH)))
    dependencies = "".join(f'{name} = "1"\n' for name in names)
    manifest = f'[package]\nname = "app"\nedition = "2021"\n[dependencies]\n{dependencies}'
    machine.write("Cargo.toml", manifest)
    machine.write("src/main.rs", "fn main() {}\n")
    machine.call("cargo", "generate-lockfile")


def publish_many_versions(registry: Registry, count: int) -> None:
    """The newest is too new, so the gateway has to edit the list."""
    registry.add_npm("busy", {})
    document = json.loads(registry.read("npm/busy/index.html"))
    needs = {f"other{number}": "^1.0.0" for number in range(150)}
    for minor in range(1, count):
        entry = {**document["versions"]["1.0.0"], "version": f"1.{minor}.0"}
        document["versions"][entry["version"]] = {**entry, "devDependencies": needs}
        document["time"][entry["version"]] = hours_ago((count - minor) * 40)
    registry.put("npm/busy/index.html", json.dumps(document).encode())


def measure(machine: Machine, rounds: int, title: str, script: str, *outputs: str) -> None:
    def from_clean(run: Timed) -> Timed:
        def timed() -> float:
            for output in outputs:
                shutil.rmtree(machine.project / output, ignore_errors=True)
            return run()

        return timed

    contenders = {
        "outside": from_clean(process(machine, "sh", "-ec", script)),
        "belljar": from_clean(process(machine, machine.binary, "run", "--", "sh", "-ec", script)),
    }
    compare(title, contenders, rounds)


def run(machine: Machine, web: Web, share: int) -> None:
    packages, crates, versions = PACKAGES // share, max(CRATES // share, 1), VERSIONS // share
    rounds = max(ROUNDS // share, 1)
    registry = Registry(machine.root / "registry", web.url)
    for path, text in user_settings(web.url).items():
        machine.write(machine.home / path, text)
    machine.write(".gitignore", "node_modules\ntarget\n")
    list_in_datadog(machine, "npm", {f"listed{number}": None for number in range(LISTED // share)})
    make_node_project(machine, registry, packages)
    make_rust_project(machine, registry, crates)
    publish_many_versions(registry, versions)
    for title, script in {
        f"npm ci, {packages} packages, empty cache": "rm -rf ~/.npm; npm ci",
        f"npm ci, {packages} packages, cached": "npm ci",
        f"npm install, {packages} packages, no lockfile": "rm -rf ~/.npm; npm i --no-package-lock",
        f"npm view, {versions} versions": "rm -rf ~/.npm; npm view busy version",
        f"cargo build, {crates} crates, empty cache": "rm -rf ~/.cargo/registry; cargo build",
    }.items():
        measure(machine, rounds, title, script, "node_modules", "target")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that it runs")
    share = 20 if parser.parse_args().quick else 1
    with scratch_machine() as machine:
        certificate = make_certificate(machine.root, "allowed.test")
        trusting = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO"]
        machine.env |= dict.fromkeys(trusting, str(certificate))
        with Web(files(machine.root / "registry"), certificate=certificate) as web:
            run(machine, web, share)


if __name__ == "__main__":
    main()
