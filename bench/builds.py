"""`npm ci` and `cargo build` outside and inside the jar, from a registry on this machine."""

from __future__ import annotations

import json
import shutil

from machine import Machine
from packages import Registry, user_settings
from servers import Web, files
from timing import Timed, compare, process, scratch_machine

PACKAGES, FILES_EACH = 300, 20
CRATES, FUNCTIONS_EACH = 20, 200
ROUNDS = 7


def make_node_project(machine: Machine, registry: Registry) -> None:
    names = [f"package{number}" for number in range(PACKAGES)]
    sources = {f"lib/{n}.js": f"exports.value = {n}\n" * 100 for n in range(FILES_EACH)}
    for name in names:
        registry.add_npm(name, {**sources, "index.js": f"// {name}\n"})
    machine.write("package.json", json.dumps({"dependencies": dict.fromkeys(names, "1")}))
    machine.call("npm", "install", "--package-lock-only")


def make_rust_project(machine: Machine, registry: Registry) -> None:
    names = [f"crate{number}" for number in range(CRATES)]
    function = "pub fn f{n}() -> String {{ (0..{n}).map(|x| x.to_string()).collect() }}\n"
    for name in names:
        registry.add_crate(name, "".join(function.format(n=n) for n in range(FUNCTIONS_EACH)))
    dependencies = "".join(f'{name} = "1"\n' for name in names)
    manifest = f'[package]\nname = "app"\nedition = "2021"\n[dependencies]\n{dependencies}'
    machine.write("Cargo.toml", manifest)
    machine.write("src/main.rs", "fn main() {}\n")
    machine.call("cargo", "generate-lockfile")


def measure(machine: Machine, title: str, script: str, *outputs: str) -> None:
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
    compare(title, contenders, ROUNDS)


def main() -> None:
    with scratch_machine() as machine, Web(files(machine.root / "registry")) as web:
        registry = Registry(machine.root / "registry", web.url)
        for path, text in user_settings(web.url).items():
            machine.write(machine.home / path, text)
        machine.write(".gitignore", "node_modules\ntarget\n")
        make_node_project(machine, registry)
        make_rust_project(machine, registry)
        cold = "rm -rf ~/.npm; npm ci"
        measure(machine, f"npm ci, {PACKAGES} packages, empty cache", cold, "node_modules")
        measure(machine, f"npm ci, {PACKAGES} packages, cached", "npm ci", "node_modules")
        cold = "rm -rf ~/.cargo/registry; cargo build"
        measure(machine, f"cargo build, {CRATES} crates, empty cache", cold, "target")


if __name__ == "__main__":
    main()
