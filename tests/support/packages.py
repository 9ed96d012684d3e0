"""Tiny packages, laid out as static registries that `servers.files` can serve."""

from __future__ import annotations

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

VERSION = "1.0.0"


class Registry:
    """npm under /npm, Python under /simple and Cargo under /cargo. Files are at `downloads`."""

    def __init__(self, root: Path, downloads: str) -> None:
        self.root = root
        self.downloads = downloads
        self.put("cargo/config.json", json.dumps({"dl": f"{downloads}/crates"}).encode())

    def put(self, path: str, content: bytes) -> None:
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)

    def add_npm(
        self, name: str, files: Mapping[str, str], dependencies: Sequence[str] = ()
    ) -> None:
        manifest = {
            "name": name,
            "version": VERSION,
            "dependencies": dict.fromkeys(dependencies, VERSION),
        }
        archive = tarball("package", {"package.json": json.dumps(manifest), **files})
        path = f"npm/{name}/-/{name.split('/')[-1]}-{VERSION}.tgz"
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode()
        version = {
            **manifest,
            "dist": {"tarball": f"{self.downloads}/{path}", "integrity": integrity},
        }
        document = {
            "name": name,
            "dist-tags": {"latest": VERSION},
            "versions": {VERSION: version},
            "time": {VERSION: "2020-01-01T00:00:00.000Z"},
        }
        self.put(path, archive)
        self.put(f"npm/{name}/index.html", json.dumps(document).encode())
        self.put(f"npm/{name}/latest", json.dumps(version).encode())

    def add_wheel(self, name: str, source: str) -> None:
        info = f"{name}-{VERSION}.dist-info"
        files = {
            f"{name}.py": source,
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {VERSION}\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as wheel:
            for path, text in files.items():
                wheel.writestr(path, text)
        file = f"{name}-{VERSION}-py3-none-any.whl"
        self.put(f"wheels/{file}", archive.getvalue())
        link = f'<a href="{self.downloads}/wheels/{file}">{file}</a>'
        self.put(f"simple/{name}/index.html", link.encode())
        projects = [project.name for project in (self.root / "simple").glob("*/")]
        self.put("simple/index.html", "".join(f'<a href="{p}/">{p}</a>' for p in projects).encode())

    def add_crate(self, name: str, source: str) -> None:
        """The name must have at least four letters."""
        manifest = f'[package]\nname = "{name}"\nversion = "{VERSION}"\nedition = "2021"\n'
        archive = tarball(f"{name}-{VERSION}", {"Cargo.toml": manifest, "src/lib.rs": source})
        checksum = hashlib.sha256(archive).hexdigest()
        entry = {"name": name, "vers": VERSION, "deps": [], "cksum": checksum, "features": {}}
        self.put(f"crates/{name}/{VERSION}/download", archive)
        self.put(f"cargo/{name[:2]}/{name[2:4]}/{name}", json.dumps(entry).encode())


def user_settings(url: str) -> dict[str, str]:
    """The files in a home that send npm, pnpm, pip, uv and Cargo to the registry at `url`."""
    host = url.split("/")[2]
    return {
        ".npmrc": f"registry={url}/npm/\naudit=false\nfund=false\nupdate-notifier=false\n",
        ".config/pip/pip.conf": f"[global]\nindex-url = {url}/simple\ntrusted-host = {host}\n"
        "disable-pip-version-check = true\n",
        ".config/uv/uv.toml": f'[[index]]\nurl = "{url}/simple"\ndefault = true\n',
        ".cargo/config.toml": '[source.crates-io]\nreplace-with = "mirror"\n'
        f'[source.mirror]\nregistry = "sparse+{url}/cargo/"\n',
    }


def tarball(directory: str, files: Mapping[str, str]) -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for path, text in files.items():
            member = tarfile.TarInfo(f"{directory}/{path}")
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    return archive.getvalue()
