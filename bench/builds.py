"""Installs and builds outside and inside the jar, from a TLS registry on this machine.

In the jar, each download is checked against a threat index of 250,000 packages."""

from __future__ import annotations

import json
import shutil

from machine import Machine
from malware import list_in_datadog
from packages import Registry, hours_ago, user_settings
from servers import Web, files, make_certificate
from timing import Timed, compare, process, scratch_machine, sized

PACKAGES, CRATES, LISTED, VERSIONS = sized((15, 1, 2000, 250), (300, 20, 250_000, 5000))
FILES_EACH, FUNCTIONS_EACH = 20, 200
ROUNDS, FEW_ROUNDS = sized((1, 1), (5, 3), (9, 9))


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


def measure(machine: Machine, title: str, script: str, rounds: int, warm: bool) -> None:
    def from_clean(run: Timed) -> Timed:
        def timed() -> float:
            for output in ["node_modules", "target"]:
                shutil.rmtree(machine.project / output, ignore_errors=True)
            return run()

        return timed

    contenders = {
        "outside": from_clean(process(machine, "sh", "-ec", script)),
        "belljar": from_clean(process(machine, machine.binary, "run", "--", "sh", "-ec", script)),
    }
    compare(title, contenders, rounds, warm)


def run(machine: Machine, web: Web) -> None:
    registry = Registry(machine.root / "registry", web.url)
    for path, text in user_settings(web.url).items():
        machine.write(machine.home / path, text)
    machine.write(".gitignore", "node_modules\ntarget\n")
    list_in_datadog(machine, "npm", {f"listed{number}": None for number in range(LISTED)})
    make_node_project(machine, registry, PACKAGES)
    make_rust_project(machine, registry, CRATES)
    publish_many_versions(registry, VERSIONS)
    npm, cargo = "rm -rf ~/.npm; npm", "rm -rf ~/.cargo/registry; cargo"
    # The first warms the jar's snapshots and registry discovery for all.
    measure(machine, f"npm ci, {PACKAGES} packages, empty cache", f"{npm} ci", ROUNDS, warm=True)
    for title, script, rounds in [
        (f"npm ci, {PACKAGES} packages, cached", "npm ci", ROUNDS),
        (
            f"npm install, {PACKAGES} packages, no lockfile",
            f"{npm} i --no-package-lock",
            FEW_ROUNDS,
        ),
        (f"npm view, {VERSIONS} versions", f"{npm} view busy version", FEW_ROUNDS),
        (f"cargo build, {CRATES} crates, empty cache", f"{cargo} build", FEW_ROUNDS),
    ]:
        measure(machine, title, script, rounds, warm=False)


def main() -> None:
    with scratch_machine() as machine:
        certificate = make_certificate(machine.root, "allowed.test")
        trusting = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO"]
        machine.env |= dict.fromkeys(trusting, str(certificate))
        with Web(files(machine.root / "registry"), certificate=certificate) as web:
            run(machine, web)


if __name__ == "__main__":
    main()
