"""The rules of docs/architecture.md, checked against the source."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
CRATES = sorted(path.name for path in (ROOT / "crates").iterdir())
ROWS = re.findall(r"^\| (`[^|]+) \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
ROW_OF = {name: at for at, row in enumerate(ROWS) for name in re.findall(r"`(\w+)`", row)}
PURE = [name for name, at in ROW_OF.items() if "(pure)" in ROWS[at]]

# Files, the environment, processes, threads, sockets, the standard streams and clocks.
IO = re.compile(
    r"\b(fs|env|thread)::|\bstd::(\{[^;]*\b)?(fs|env|process|thread|os)\b"
    r"|\.(canonicalize|exists|try_exists|is_dir|is_file|is_symlink|metadata|symlink_metadata"
    r"|read_dir|read_link|to_socket_addrs)\(\)|\b(Tcp(Stream|Listener)|UdpSocket)\b"
    r"|\b(e?print(ln)?|dbg)!|\bstd(in|out|err)\(\)|\b(Instant|SystemTime|Timestamp|Event|Zoned)::now\b"
)
# Of these, a pure crate uses only parts that compute.
COMPUTING = {
    *("aho-corasick", "base64", "blake3", "flate2", "hex", "jiff", "memchr", "parse-size"),
    *("percent-encoding", "rable", "serde", "serde_json", "sha2", "shell-words", "strsim"),
    *("textwrap", "thiserror", "toml"),
}


def manifest(crate):
    return tomllib.loads((ROOT / "crates" / crate / "Cargo.toml").read_text())


def dependencies(crate):
    tables = [manifest(crate), *manifest(crate).get("target", {}).values()]
    return {name for table in tables for name in table.get("dependencies", {})}


def own(names):
    return {name.removeprefix("belljar-") for name in names if name.startswith("belljar-")}


def matches(crate, pattern):
    """Where the crate's code, apart from its tests and comments, has the pattern."""
    found = []
    for path in sorted((ROOT / "crates" / crate / "src").rglob("*.rs")):
        code = "" if path.name == "tests.rs" else path.read_text().split("\nmod tests {")[0]
        code = re.sub(r"^ *//.*", "", code, flags=re.MULTILINE)
        found += [f"{path.relative_to(ROOT)}: {match[0]}" for match in pattern.finditer(code)]
    return found


def test_crates_depend_only_on_lower_rows():
    assert sorted(ROW_OF) == CRATES
    pairs = [(crate, used) for crate in CRATES for used in own(dependencies(crate))]
    assert ("record", "sys") in pairs
    assert [(crate, used) for crate, used in pairs if ROW_OF[used] <= ROW_OF[crate]] == []


def test_pure_crates_do_no_io():
    assert "policy" in PURE
    assert matches("record", IO)
    for crate in PURE:
        allowed = COMPUTING | {f"belljar-{name}" for name in [*PURE, "event"]}
        assert dependencies(crate) - allowed == set(), crate
        assert matches(crate, IO) == []


def test_only_sys_may_be_unsafe():
    lints = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["lints"]
    assert lints["rust"]["unsafe_code"] == "deny"
    assert [crate for crate in CRATES if manifest(crate).get("lints") != {"workspace": True}] == []
    exempt = [path for path in ROOT.glob("crates/**/*.rs") if "unsafe_code" in path.read_text()]
    assert exempt == [ROOT / "crates/sys/src/lib.rs"]
