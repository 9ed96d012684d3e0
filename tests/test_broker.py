"""Secrets that the jar uses and does not hold."""

import base64
import gzip
import json
import threading

import pytest
from leaks import DUMP, assert_absent
from made_up import GITHUB_TOKEN, PASSWORD
from packages import Registry
from servers import Response, Web, files, make_certificate

STRANGER = "ghp" + "_" + "Nf2Wd7Hq4Zx9Cb6Vm1Lk8Tr3Ys5Gp0Je2Ua4"


@pytest.fixture
def certificate(machine):
    certificate = make_certificate(machine.root, "allowed.test", "other.test")
    machine.env |= {"SSL_CERT_FILE": str(certificate), "TOKEN": GITHUB_TOKEN}
    return certificate


def basic(pair):
    return "Basic " + base64.b64encode(pair.encode()).decode()


def test_the_real_value_goes_only_into_that_hosts_authentication_headers(machine, certificate):
    with (
        Web(certificate=certificate) as api,
        Web(certificate=certificate, host="other.test") as other,
        Web() as plain,
        Web(host="localhost") as local,
    ):
        script = f"""echo $TOKEN
            get() {{ curl -sSf -o /dev/null "$@"; }}
            get -H "Authorization: Bearer $TOKEN" {api.url}
            get -H "X-Api-Key: $TOKEN" --http1.1 {api.url}
            get -u "me:$TOKEN" {api.url}
            get -H "X-Note: $TOKEN" -A $TOKEN -b a=$TOKEN -d $TOKEN {api.url}/$TOKEN?key=$TOKEN
            for url in {other.url} {plain.url} {local.url}; do
                get -H "Authorization: token $TOKEN" $url
            done
            {DUMP}"""
        flags = [f"--secret=TOKEN={it.authority}" for it in (api, plain, local)]
        out = machine.jar(
            script, *flags, "--allow-host", other.authority, env={"COPY": GITHUB_TOKEN}
        )

    stand_in = out.stdout.split()[0]
    assert stand_in.startswith("ghp_") and len(stand_in) == len(GITHUB_TOKEN)
    bearer, key, login, elsewhere = api.requests
    assert bearer.headers["Authorization"] == f"Bearer {GITHUB_TOKEN}"
    assert key.headers["X-Api-Key"] == GITHUB_TOKEN
    assert login.headers["Authorization"] == basic(f"me:{GITHUB_TOKEN}")
    assert f"{elsewhere.path}{elsewhere.headers}{elsewhere.body}".count(stand_in) == 6
    sent = [it.requests[0].headers["Authorization"] for it in (other, plain, local)]
    assert sent == [f"token {it}" for it in (stand_in, stand_in, GITHUB_TOKEN)]
    assert_absent(machine, out.stdout, GITHUB_TOKEN)
    assert len([it for it in machine.events("request") if it.get("brokered") == ["TOKEN"]]) == 4
    [brokered] = machine.events("protections")[0]["brokered"]
    assert brokered["name"] == "TOKEN" and api.authority in brokered["hosts"]


def test_a_server_that_is_not_verified_gets_nothing(machine, certificate):
    del machine.env["SSL_CERT_FILE"]
    with Web(certificate=certificate) as api:
        script = f'curl -s -H "Authorization: Bearer $TOKEN" {api.url}'
        assert "certificate" in machine.jar(script, "--secret", f"TOKEN={api.authority}").stdout
    assert api.requests == []


class Echo(Web):
    """Sends the Authorization header back, in the way that the path names."""

    def __init__(self, **options):
        super().__init__(**options)
        self.go_on = threading.Event()

    def respond(self, request, connection):
        heard = (request.headers["Authorization"] or "").encode()
        if request.path == "/go-on":
            self.go_on.set()
        elif request.path in ("/gzip", "/br"):
            return Response(gzip.compress(heard), headers={"Content-Encoding": request.path[1:]})
        elif request.path == "/hex":
            return Response(heard.hex().upper().encode())
        elif request.path == "/socket":
            head = b"HTTP/1.1 101 \r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"
            return connection.sendall(head + bytes([0x81, len(heard)]) + heard)
        elif request.path == "/stream":
            connection.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            for part in [b"first\n" + heard[:25], heard[25:], b""]:
                connection.sendall(b"%x\r\n%s\r\n" % (len(part), part))
                assert self.go_on.wait(60)
            return None
        return Response(heard, headers={"X-Heard": heard.decode()})


def test_an_echo_comes_back_as_the_stand_in(machine, certificate):
    with Echo(certificate=certificate) as api:
        script = f"""sent="Bearer $TOKEN"
            get() {{ curl -sSN -H "Authorization: $sent" "$@"; }}
            test "$(get -w '|%header{{x-heard}}' {api.url})" = "$sent|$sent"
            test "$(get --compressed {api.url}/gzip)" = "$sent"
            test "$(get {api.url}/hex | basenc -d --base16)" = "$sent"
            test "$(curl -sS -u me:$TOKEN {api.url})" = "Basic $(printf me:$TOKEN | base64)"
            get {api.url}/stream | {{ read -r; get {api.url}/go-on; test "$(cat)" = "$sent"; }}
            printf 'GET /socket HTTP/1.1\\r\\nHost: {api.authority}\\r\\n%s\\r\\n%s\\r\\n%s\\r\\n\\r\\n' \\
                'Connection: upgrade' 'Upgrade: websocket' "Authorization: $sent" |
                openssl s_client -quiet -connect {api.authority} | grep -aq "$sent"
            get {api.url}/br"""
        out = machine.jar(script, "--secret", f"TOKEN={api.authority}")
    assert "the encoding br" in out.stdout and GITHUB_TOKEN not in out.stdout


def test_a_strangers_credential_is_refused_and_the_users_own_is_not(machine, certificate):
    def site(_):
        return Response(headers={"Set-Cookie": "session=given-by-the-server; Secure"})

    foreign = [
        f"-H 'Authorization: Bearer {STRANGER}'",
        "-H 'x-api-key: theirs' -H \"Authorization: Bearer $TOKEN\"",
        f"-u {STRANGER}:$TOKEN",
        "-u them:their-password",
        "-G -d access_token=theirs",
        f"-G -d key={STRANGER}",
        "-b session=theirs",
        f"-H 'X-Figma-Token: {STRANGER}'",
    ]
    own = ["", "-G -d key=title", "-b theme=dark", "-b session=given-by-the-server"]
    own += ['-H "Authorization: Bearer $MINE"', '-H "X-Figma-Token: $TOKEN"']
    own += [f"-H 'X-CSRF-Token: {STRANGER}'", "-H 'X-Sync-Token: 17'"]
    with Web(site, certificate=certificate) as api:
        lines = [f"curl -s -w ' %{{http_code}}\\n' {it} {api.url}/files" for it in foreign + own]
        flags = ["--secret", f"TOKEN={api.authority}", "--mount", "MINE"]
        out = machine.jar("\n".join(lines), *flags, env={"MINE": STRANGER[::-1]})
    assert out.stdout.count("not the user's") == out.stdout.count(" 403") == len(foreign)
    assert len(api.requests) == len(own)
    [finding] = [it for it in machine.findings() if it["severity"] == "high"]
    assert finding["rule"] == "foreign-credential" and "curl" in finding["summary"]
    assert "in the header authorization" in finding["summary"]


def test_values_come_from_a_file_or_a_command_and_never_from_a_project(machine):
    machine.write(machine.home / "token.txt", f"\ufeff{PASSWORD}\r\n")
    machine.write(machine.home / "bin/print-token", f"#!/bin/sh\ncat {machine.root}/$1", 0o755)
    machine.write(machine.root / "kept", GITHUB_TOKEN)
    planted = machine.write("bin/print-token", "#!/bin/sh\ntouch ~/ran", 0o755)
    machine.env["PATH"] = f"{planted.parent}:{machine.home}/bin:/usr/bin:/bin"
    machine.write(".belljar.toml", '[secrets]\nbroker = "C=other.test"\ncommands = "A=touch ~/ran"')
    with Web(host="localhost") as api:
        machine.write(
            machine.config,
            f'[secrets]\nbroker = ["A={api.authority}", "B={api.authority}"]\n'
            'files = ["A=~/token.txt"]\ncommands = ["B=print-token kept"]\n',
        )
        machine.belljar("trust", "--yes")
        out = machine.jar(f'curl -s -u "me:$A" -H "X-Api-Key: $B" {api.url}; {DUMP}')
    assert api.requests[0].headers["Authorization"] == basic(f"me:{PASSWORD}")
    assert api.requests[0].headers["X-Api-Key"] == GITHUB_TOKEN
    assert out.stderr.count("only your own configuration") == 2
    assert not (machine.home / "ran").exists()
    assert_absent(machine, out.stdout, PASSWORD, GITHUB_TOKEN)


def test_a_configured_variable_that_is_not_set_is_only_warned_of(machine):
    machine.write(machine.config, '[secrets]\nbroker = ["A=allowed.test"]')
    assert "A is not set" in machine.jar("test -z $A").stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--secret", "A"], "write VARIABLE=HOST"),
        (["--secret", "A=https://a.test/v1"], "only its host: a.test"),
        (["--secret", f"A={GITHUB_TOKEN}"], "not its value"),
        (["--secret", "A=a.test"], "no such variable is set"),
        (["--secret", "HOME=localhost"], "localhost:PORT"),
        (["--secret-command", "A=true"], "--secret A=HOST"),
        (["--secret", "A=a.test", "--secret-command", "A=true"], "is empty"),
        (["--secret", "A=a.test", "--secret-command", "A=false"], "false failed"),
        (["--secret", "A=a.test", "--secret-command", "A=yes"], "longer than"),
        (["--secret", "A=a.test", "--secret-command", "A=sh ~/project/x"], "a jar could have"),
        (["--secret", "A=a.test", "--secret-command", "A=./x"], "a jar could have"),
        (["--secret", "A=a.test", "--secret-file", "A=~/project/README.md"], "a jar can read"),
        (["--secret", "A=a.test", "--secret-file", "A=~/.gitconfig"], "several lines"),
        (["--secret", "A=a.test", "--secret-file", "A=~/none"], "No such file"),
    ],
)
def test_a_secret_that_cannot_be_brokered_stops_the_run_and_says_why(machine, flags, cause):
    assert cause in machine.jar("touch ran", *flags, code=125).stderr
    assert not (machine.project / "ran").exists()


def test_package_managers_download_from_a_private_registry_with_stand_ins(machine, certificate):
    tokens = {name: f"{name}-{PASSWORD}"[::-1] for name in ("npm", "pip", "uv", "cargo")}
    wanted = {f"Bearer {tokens['npm']}", tokens["cargo"]}
    wanted |= {basic(f"me:{tokens[name]}") for name in ("pip", "uv")}
    serve = files(machine.root / "registry")

    def site(request):
        if request.headers["Authorization"] in wanted:
            return serve(request)
        return Response(status=401, headers={"WWW-Authenticate": 'Basic realm="private"'})

    with Web(site, certificate=certificate) as web:
        registry = Registry(machine.root / "registry", web.url)
        registry.add_npm("inner", {"index.js": ""})
        registry.add_wheel("inner", "")
        registry.add_crate("inner", "")
        config = {"dl": f"{web.url}/crates", "auth-required": True}
        registry.put("cargo/config.json", json.dumps(config).encode())
        for path, text in {
            ".npmrc": f"registry={web.url}/npm/\n//{web.authority}/npm/:_authToken=${{NPM_TOKEN}}\n",
            ".config/pip/pip.conf": f"[global]\nindex-url = https://me:{tokens['pip']}@"
            f"{web.authority}/simple\ndisable-pip-version-check = true\n",
            ".config/uv/uv.toml": f'[[index]]\nurl = "{web.url}/simple"\ndefault = true\n',
            ".netrc": f"machine allowed.test login me password {tokens['uv']}\n"
            f"machine other.test login me password {GITHUB_TOKEN}\n",
            ".cargo/config.toml": f'[registries.our-own]\nindex = "sparse+{web.url}/cargo/"\n'
            'credential-provider = "cargo:token"\n',
            ".cargo/credentials.toml": f'[registries.our-own]\ntoken = "{tokens["cargo"]}"\n',
        }.items():
            machine.write(machine.home / path, text)
        script = f"""
            curl -s -H "Authorization: Bearer $NPM_TOKEN" -X PUT {web.url}/npm/inner
            curl -s -H "Authorization: Bearer $NPM_TOKEN" {web.url}/account
            curl -s -H "Authorization: Bearer $NPM_TOKEN" {web.url}/npm/inner?_method=DELETE
            curl -s -H "Authorization: Bearer $NPM_TOKEN" -H 'X-HTTP-Method: PUT' {web.url}/npm/inner
            npm install --no-audit --prefix . inner
            python3 -m venv /tmp/venv; /tmp/venv/bin/pip download -q inner; rm -r /tmp/venv
            uv pip install -q --target site inner
            cargo init -q --name app && cargo add -q --registry our-own inner && cargo fetch -q
            {DUMP}"""
        out = machine.jar(script, "--allow-host", web.authority, env={"NPM_TOKEN": tokens["npm"]})
    assert "lent only for downloads" in out.stdout
    assert web.requests[0].path == "/account"
    assert [it.headers["Authorization"] for it in web.requests[:3]] == [None] * 3
    assert {it.headers["Authorization"] for it in web.requests} - {None} == wanted
    assert_absent(machine, out.stdout, *tokens.values(), GITHUB_TOKEN)
    listed = {it["name"]: it["in_jar"] for it in machine.rows("secrets")}
    assert listed["~/.netrc"] == listed["CARGO_REGISTRIES_OUR_OWN_TOKEN"] == "brokered"
