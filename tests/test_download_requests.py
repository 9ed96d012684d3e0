"""The gateway's download check, request by request."""

import gzip
import json
import re
import shlex
from email.utils import formatdate
from pathlib import Path
from time import time

import pytest
from jar_shell import JarShell
from malware import list_in_osv
from packages import LONG_AGO, hours_ago
from servers import Response, Web, make_certificate

AS_NPM = "-A npm/11.0.0"
FILES = {
    ("npm", "@scope/tool"): "/@scope/tool/-/tool-VERSION.tgz",
    ("pypi", "my-tool"): "/packages/ab/My_Tool-VERSION-py3-none-any.whl",
    ("cargo", "my-tool"): "/crates/my_tool/VERSION/download",
    ("go", "code.example/Tool"): "/code.example/!tool/@v/vVERSION.zip",
    ("rubygems", "tool-2"): "/gems/tool-2-VERSION-java.gem",
    ("maven", "org.acme:tool"): "/org/acme/tool/VERSION/tool-VERSION.jar",
    ("nuget", "My.Tool"): "/v3-flatcontainer/my.tool/VERSION/my.tool.VERSION.nupkg",
}


def statuses(machine, urls, *flags, options=""):
    curl = f"curl -sS --path-as-is {options} -o /dev/null -w '%{{http_code}} '"
    script = "; ".join(f"{curl} {shlex.quote(url)} || true" for url in urls)
    return [int(status) for status in machine.jar(script, *flags).stdout.split()]


def pages(content):
    """A site with these JSON or plain pages. Any other path is a small file."""

    def site(request):
        page = content.get(request.path, "file")
        if isinstance(page, Response):
            return page
        return Response((page if isinstance(page, str) else json.dumps(page)).encode())

    return site


@pytest.mark.parametrize("host", ["allowed.test", "localhost"])
def test_each_ecosystems_files_are_checked_on_a_mirror_that_nothing_names(machine, host):
    list_in_osv(machine, *[(*package, ["1.1.0"]) for package in FILES])
    with Web(host=host) as web:
        flag = ("--host-port", web.port) if host == "localhost" else ("--allow-host", web.authority)
        for version, status, verdict in [("1.1.0", 403, "deny"), ("1.1.1", 200, "allow")]:
            urls = [f"{web.url}/mirror{it.replace('VERSION', version)}" for it in FILES.values()]
            assert statuses(machine, urls, *flag) == [status] * len(FILES)
            events = [
                (it["package"]["ecosystem"], it["verdict"]) for it in machine.events("download")
            ]
            assert events == [(ecosystem, verdict) for ecosystem, _ in FILES]
            assert machine.events("request") == []
        assert not any("1.1.0" in request.path for request in web.requests)


def test_no_spelling_gets_round_it_over_tls(machine):
    list_in_osv(machine, ("npm", "@s/bad", ["1.0.0"]))
    certificate = make_certificate(machine.root, "allowed.test")
    machine.env["SSL_CERT_FILE"] = str(certificate)
    spellings = ["/@s%2Fb%61d/-/bad-1.0.0.tgz?a=b", "//@S//BAD/x/../-/bad-1.0.0.TGZ/"]
    with Web(certificate=certificate) as web:
        machine.write(machine.home / ".npmrc", f"registry={web.url}\n")
        urls = [web.url + path for path in spellings]
        for options in ["--http1.1", "--http2", "--head", "--range 0-9"]:
            assert (
                statuses(machine, urls, "--allow-host", web.authority, options=options) == [403] * 2
            )
        assert web.requests == []


def test_release_times_are_asked_for_where_each_registry_keeps_them(machine):
    content = {}
    with Web(pages(content)) as web:
        times = {"1.0.0": LONG_AGO, "1.1.0": hours_ago(3)}
        service = {"@id": f"{web.url}/r/", "@type": "RegistrationsBaseUrl/3.6.0"}
        wheels = [
            {"filename": f"My_Tool-{version}-py3-none-any.whl", "upload-time": when}
            for version, when in times.items()
        ]
        content |= {
            "/@scope%2ftool": {"versions": dict.fromkeys(times, {}), "time": times},
            "/simple/my-tool/": {"files": wheels},
            "/info/tool-2": "".join(f"{it}-java |created_at:{times[it]}\n" for it in times),
            "/v3/index.json": {"resources": [service]},
        }
        for (version, when), seconds in zip(times.items(), [1e9, time() - 3 * 3600], strict=True):
            content[f"/code.example/!tool/@v/v{version}.info"] = {"Time": when}
            content[f"/r/my.tool/{version}.json"] = {"published": when}
            jar = FILES["maven", "org.acme:tool"].replace("VERSION", version)
            content[jar] = Response(headers={"Last-Modified": formatdate(seconds, usegmt=True)})
        # Cargo's files do not tell where their index is.
        paths = [path for (ecosystem, _), path in FILES.items() if ecosystem != "cargo"]
        for version, status in [("1.0.0", 200), ("1.1.0", 403)]:
            urls = [web.url + path.replace("VERSION", version) for path in paths]
            assert statuses(machine, urls, "--allow-host", web.authority) == [status] * len(paths)


def test_maven_shows_the_reason(machine):
    list_in_osv(machine, ("maven", "org.acme:tool", ["1.0"]))
    with Web(pages({})) as web:
        mirror = f"<mirror><id>m</id><mirrorOf>*</mirrorOf><url>{web.url}/m2</url></mirror>"
        settings = f"<settings><mirrors>{mirror}</mirrors></settings>"
        machine.write(machine.home / ".m2/settings.xml", settings)
        machine.write("settings.xml", settings)
        output = machine.jar("! mvn -B -s settings.xml org.acme:tool:1.0:goal").stdout
        assert "MAL-0000-1" in output and web.requests == []


def test_a_link_permits_one_get_and_carries_no_credential(machine):
    list_in_osv(machine, ("npm", "tool", ["2.0.0"]))
    with Web(host="other.test") as store, Web(pages(content := {})) as web:
        links = {
            it: {"dist": {"tarball": f"{store.url}/blob/{it[0]}"}} for it in ["1.0.0", "2.0.0"]
        }
        content["/tool"] = {"versions": links}
        content["/moved/-/moved-1.0.0.tgz"] = Response(
            status=302, headers={"Location": f"{store.url}/signed?key=k"}
        )
        with JarShell(machine, "--allow-host", web.authority) as shell:

            def status(url, options=""):
                return shell.run(f"curl -sL {options} -o /dev/null -w '%{{http_code}}' '{url}'")

            assert status(f"{store.url}/blob/1") == "403"
            assert status(f"{web.url}/tool", AS_NPM) == "200"
            assert status(f"{store.url}/blob/1", "-H 'Authorization: Bearer x'") == "200"
            assert status(f"{web.url}/moved/-/moved-1.0.0.tgz") == "200"
            for path, options in [
                ("/blob/2", ""),
                ("/blob/1?more", ""),
                ("/blob/1", "-d x"),
                ("/", ""),
            ]:
                assert status(store.url + path, options) == "403"
        assert [it.path for it in store.requests] == ["/blob/1", "/signed?key=k"]
        assert all("Authorization" not in it.headers for it in store.requests)
    events = [(it["package"]["name"], it["verdict"]) for it in machine.events("download")]
    assert events == [("tool", "allow"), ("moved", "allow"), ("tool", "deny")]


def test_a_client_keeps_its_copy_of_a_page_only_while_nothing_stands_against_it(machine):
    document = json.dumps({"versions": {"1.0.0": {}, "1.1.0": {}}}).encode()

    def site(request):
        if request.headers["If-None-Match"] == '"one"':
            return Response(status=304)
        headers = {"ETag": '"one"', "Content-Encoding": "gzip", "Cache-Control": "max-age=300"}
        return Response(gzip.compress(document), headers=headers)

    with Web(site) as web, JarShell(machine, "--allow-host", web.authority) as shell:
        get = f"curl -s --compressed {AS_NPM} -w ' %{{http_code}} %header{{cache-control}}' {web.url}/tool"
        assert shell.run(f"{get} -H 'If-None-Match: \"one\"'").endswith("200 max-age=300")
        assert "1.1.0" in shell.run(f"{get} --etag-save tag")
        assert "304" in shell.run(f"{get} --etag-compare tag")
        list_in_osv(machine, ("npm", "tool", ["1.1.0"]))
        assert shell.run(f"{get} --etag-compare tag") == '{"versions": {"1.0.0": {}}} 200 max-age=0'


def test_npms_short_form_is_dated_from_the_full_one_only_if_it_changed_lately(machine):
    def site(request):
        latest = hours_ago(1) if request.path == "/busy" else LONG_AGO
        is_short = "install-v1" in request.headers["Accept"]
        times = {"modified": latest} if is_short else {"time": {"1.0.0": LONG_AGO, "1.1.0": latest}}
        return Response(json.dumps({"versions": {"1.0.0": {}, "1.1.0": {}}, **times}).encode())

    with Web(site) as web:
        get = f"curl -s -H 'Accept: application/vnd.npm.install-v1+json' {web.url}"
        output = machine.jar(f"{get}/busy; echo; {get}/quiet", "--allow-host", web.authority).stdout
        busy, quiet = map(json.loads, output.splitlines())
        assert (list(busy["versions"]), list(quiet["versions"])) == (["1.0.0"], ["1.0.0", "1.1.0"])
        assert "time" not in busy and len(web.requests) == 3


def test_a_very_large_listing_is_filtered_in_little_memory(machine):
    entry = {"readme": "x" * 40_000, "dependencies": {"other": "^1.0.0"}}
    versions = {f"1.{number}.0": entry for number in range(2000)}
    document = {"versions": versions, "time": {"1.1999.0": hours_ago(1)}}
    with (
        Web(pages({"/big": document})) as web,
        JarShell(machine, "--allow-host", web.authority) as shell,
    ):

        def peak():
            return int(
                re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{shell.process.pid}/status").read_text())[
                    1
                ]
            )

        before = peak()
        count = "python3 -c 'import json, sys; print(len(json.load(sys.stdin)[\"versions\"]))'"
        assert shell.run(f"curl -s {AS_NPM} {web.url}/big | {count}") == "1999\n"
        assert peak() - before < 20_000


def test_an_empty_index_says_so_and_a_damaged_one_is_never_clean(machine):
    with Web() as web:
        get, flags = f"curl -s {web.url}/tool/-/tool-1.0.0.tgz", ("--allow-host", web.authority)
        result = machine.jar(get, *flags)
        assert result.stdout == "hello\n" and "no threat feed is loaded" in result.stderr
        list_in_osv(machine, ("npm", "other", None))
        assert "threat" not in machine.jar(get, *flags).stderr
        for file in (machine.state / "intel").rglob("*"):
            if file.is_file():
                file.write_bytes(b"x" * file.stat().st_size)
        assert "cannot be checked" in machine.jar(get, *flags).stdout
        assert [it["rule"] for it in machine.findings()] == ["download-unchecked"]


def test_a_warning_and_an_override_let_a_listed_package_through(machine):
    list_in_osv(machine, ("npm", "tool", ["1.0.0", "2.0.0"]))
    machine.belljar("intel", "add", "npm:tool@2.0.0", "--benign", "--reason", "ours")
    with Web() as web:
        urls = [f"{web.url}/tool/-/tool-{version}.tgz" for version in ["1.0.0", "2.0.0"]]
        assert statuses(machine, urls, "--allow-host", web.authority) == [403, 200]
        machine.write(machine.config, "[intel]\nblock = 2\n")
        assert statuses(machine, urls, "--allow-host", web.authority) == [200, 200]
    (finding,) = machine.findings()
    assert (finding["rule"], finding["outcome"]) == ("malware-download", "succeeded")


def test_only_a_registry_in_the_users_settings_opens_a_port_of_the_host(machine):
    with Web(host="localhost") as registry, Web(host="localhost") as proxy:
        machine.write(machine.home / ".npmrc", f"registry={registry.url}\nproxy={proxy.url}\n")
        assert statuses(machine, [registry.url, proxy.url]) == [200, 403]
        assert statuses(machine, [registry.url], options="-X PUT") == [403]
        assert statuses(machine, [registry.url], "--profile", "offline") == [0]
        assert proxy.connections == 0 and len(registry.requests) == 1
