"""Tiny packages, laid out as static registries that `servers.files` can serve."""

from __future__ import annotations

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

VERSION = "1.0.0"
LONG_AGO = "2020-01-01T00:00:00Z"

# Names, each at VERSION, or names with the versions that are wanted.
Needs = Sequence[str] | Mapping[str, str]


class Registry:
    """npm under /npm, Python under /simple, Cargo under /cargo and Go under /go.

    Files are at `downloads`."""

    def __init__(self, root: Path, downloads: str) -> None:
        self.root = root
        self.downloads = downloads
        self.put("cargo/config.json", json.dumps({"dl": f"{downloads}/crates"}).encode())

    def put(self, path: str, content: bytes) -> None:
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)

    def read(self, path: str, otherwise: str = "") -> str:
        file = self.root / path
        return file.read_text() if file.exists() else otherwise

    def add_npm(
        self,
        name: str,
        files: Mapping[str, str],
        dependencies: Needs = (),
        version: str = VERSION,
        time: str = LONG_AGO,
        **fields: object,
    ) -> None:
        manifest = {"name": name, "version": version, "dependencies": needs(dependencies), **fields}
        archive = tarball("package", {"package.json": json.dumps(manifest), **files})
        path = f"npm/{name}/-/{name.split('/')[-1]}-{version}.tgz"
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode()
        entry = {
            **manifest,
            "dist": {"tarball": f"{self.downloads}/{path}", "integrity": integrity},
        }
        document = json.loads(self.read(f"npm/{name}/index.html", '{"versions": {}, "time": {}}'))
        document |= {"name": name, "dist-tags": {"latest": version}}
        document["versions"][version], document["time"][version] = entry, time
        self.put(path, archive)
        self.put(f"npm/{name}/index.html", json.dumps(document).encode())
        self.put(f"npm/{name}/latest", json.dumps(entry).encode())

    def add_wheel(
        self,
        name: str,
        source: str,
        dependencies: Sequence[str] = (),
        version: str = VERSION,
        time: str = LONG_AGO,
    ) -> None:
        info = f"{name}-{version}.dist-info"
        requires = "".join(f"Requires-Dist: {dependency}\n" for dependency in dependencies)
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}"
        files = {
            f"{name}.py": source,
            f"{info}/METADATA": metadata,
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
        file = f"{name}-{version}-py3-none-any.whl"
        self.put(f"wheels/{file}", zipped(files))
        link = f'<a href="{self.downloads}/wheels/{file}" data-upload-time="{time}">{file}</a>'
        page = f"simple/{name}/index.html"
        self.put(page, (self.read(page) + link).encode())
        projects = [project.name for project in (self.root / "simple").glob("*/")]
        self.put("simple/index.html", "".join(f'<a href="{p}/">{p}</a>' for p in projects).encode())

    def add_crate(
        self,
        name: str,
        source: str,
        dependencies: Needs = (),
        version: str = VERSION,
        time: str = LONG_AGO,
    ) -> None:
        """The name must have at least four letters."""
        wanted = needs(dependencies).items()
        manifest = f'[package]\nname = "{name}"\nversion = "{version}"\nedition = "2021"\n'
        manifest += "[dependencies]\n" + "".join(f'{it} = "{req}"\n' for it, req in wanted)
        archive = tarball(f"{name}-{version}", {"Cargo.toml": manifest, "src/lib.rs": source})
        plain = {"features": [], "optional": False, "default_features": True, "kind": "normal"}
        entry = {
            "name": name,
            "vers": version,
            "deps": [{"name": it, "req": req, **plain} for it, req in wanted],
            "cksum": hashlib.sha256(archive).hexdigest(),
            "features": {},
            "pubtime": time,
        }
        self.put(f"crates/{name}/{version}/download", archive)
        page = f"cargo/{name[:2]}/{name[2:4]}/{name}"
        self.put(page, f"{self.read(page)}{json.dumps(entry)}\n".encode())

    def add_module(
        self, name: str, dependencies: Needs = (), version: str = VERSION, time: str = LONG_AGO
    ) -> None:
        """The Go module `code.example/NAME`, which imports its dependencies."""
        module, wanted = f"code.example/{name}", needs(dependencies).items()
        requires = "".join(f"require code.example/{it} v{least}\n" for it, least in wanted)
        imports = "".join(f'import _ "code.example/{it}"\n' for it, _ in wanted)
        files = {"go.mod": f"module {module}\n{requires}", "lib.go": f"package {name}\n{imports}"}
        stem, versions = f"go/{module}/@v/v{version}", f"go/{module}/@v/list"
        self.put(f"{stem}.zip", zipped({f"{module}@v{version}/{it}": files[it] for it in files}))
        self.put(f"{stem}.mod", files["go.mod"].encode())
        self.put(f"{stem}.info", json.dumps({"Version": f"v{version}", "Time": time}).encode())
        self.put(versions, f"{self.read(versions)}v{version}\n".encode())


def needs(dependencies: Needs) -> dict[str, str]:
    if isinstance(dependencies, Mapping):
        return dict(dependencies)
    return dict.fromkeys(dependencies, VERSION)


def hours_ago(hours: float) -> str:
    return f"{datetime.now(UTC) - timedelta(hours=hours):%Y-%m-%dT%H:%M:%SZ}"


def user_settings(url: str) -> dict[str, str]:
    """The files in a home that send npm, pnpm, pip, uv, Cargo and Go to the registry at `url`."""
    host = url.split("/")[2]
    return {
        ".npmrc": f"registry={url}/npm/\naudit=false\nfund=false\nupdate-notifier=false\n",
        ".config/pip/pip.conf": f"[global]\nindex-url = {url}/simple\ntrusted-host = {host}\n"
        "disable-pip-version-check = true\n",
        ".config/uv/uv.toml": f'[[index]]\nurl = "{url}/simple"\ndefault = true\n',
        ".cargo/config.toml": '[source.crates-io]\nreplace-with = "mirror"\n'
        f'[source.mirror]\nregistry = "sparse+{url}/cargo/"\n',
        ".config/go/env": f"GOPROXY={url}/go\nGOSUMDB=off\n",
    }


def tarball(directory: str, files: Mapping[str, str]) -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for path, text in files.items():
            member = tarfile.TarInfo(f"{directory}/{path}")
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    return archive.getvalue()


def zipped(files: Mapping[str, str]) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        for path, text in files.items():
            members.writestr(path, text)
    return archive.getvalue()
