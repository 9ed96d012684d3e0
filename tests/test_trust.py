"""Real clients trust the session's authority, and the user's own authorities still count."""

import shutil
import subprocess
from pathlib import Path

import pytest
from authority import NEW_KEY, Authority
from packages import Registry, user_settings
from servers import Response, Web, files, git_host

FETCH = "fetch(process.env.URL).then(r => r.text()).then(t => process.stdout.write(t))"
PROGRAMS = {
    "get.go": """package main
import ("io"; "net/http"; "os")
func main() {
    r, err := http.Get(os.Getenv("URL"))
    if err != nil { panic(err) }
    io.Copy(os.Stdout, r.Body)
}""",
    "Get.java": """import java.net.http.*;
class Get { public static void main(String[] a) throws Exception {
    var get = HttpRequest.newBuilder(java.net.URI.create(System.getenv("URL"))).build();
    var text = HttpResponse.BodyHandlers.ofString();
    System.out.print(HttpClient.newHttpClient().send(get, text).body());
} }""",
    # The flags are the defaults of Python 3.13.
    "strict.py": """import os, ssl, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
print(urllib.request.urlopen(os.environ["URL"], context=context).read().decode(), end="")""",
    "get.py": "import os, requests; print(requests.get(os.environ['URL']).text, end='')",
}
CLIENTS = {
    "curl": "curl -fsS $URL",
    "curl without variables": "env -i curl -fsS $URL",
    "node": f"node -e '{FETCH}'",
    "bun": f"bun -e '{FETCH}'",
    "urllib": "python3 strict.py",
    "requests": "python3 get.py",
    "go": "./get",
    "java": "java Get.java",
}
INSTALLS = {
    "npm": "npm install greeting",
    "pip": "python3 -m pip download greeting",
    "uv": "uv venv; uv pip install greeting",
    "cargo": "cargo init -q --name app; cargo add -q greeting@1; cargo fetch",
}


@pytest.fixture
def company(machine):
    return Authority(machine)


@pytest.fixture
def web(machine, company):
    with Web(certificate=company.issue("allowed.test")) as web:
        machine.env["URL"] = web.url
        yield web


def read_only(web):
    return "--allow-request", f"READ {web.authority}"


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_needs_no_setting(machine, company, web, client):
    for name, text in PROGRAMS.items():
        machine.write(name, text)
    if client == "go":
        machine.sh("CGO_ENABLED=0 go build get.go")
    tools = Path(shutil.which("uv")).parent.parent
    env = {"SSL_CERT_FILE": str(company.certificate), "PYTHONPATH": str(tools)}
    result = machine.jar(CLIENTS[client], *read_only(web), "--mount", tools, "-q", env=env)
    assert (result.stdout, result.stderr) == ("hello\n", "")
    assert all(event["limited"] for event in machine.events("connect"))


@pytest.mark.parametrize("tool", INSTALLS)
def test_a_package_manager_needs_no_setting(machine, company, tool):
    root = machine.root / "registry"
    with Web(files(root), certificate=company.issue("allowed.test")) as web:
        registry = Registry(root, web.url)
        registry.add_npm("greeting", {})
        registry.add_wheel("greeting", "")
        registry.add_crate("greeting", "")
        for path, text in user_settings(web.url).items():
            machine.write(machine.home / path, text.replace("trusted-host", "# trusted-host"))
        # Only Node would heed this, so no other tool passes without the session's authority.
        machine.jar(INSTALLS[tool], env={"NODE_EXTRA_CA_CERTS": str(company.certificate)})
    assert all(event["limited"] for event in machine.events("connect"))
    assert any("greeting-1.0.0" in it.path or "/crates/" in it.path for it in web.requests)


@pytest.mark.parametrize(
    ("variable", "client"),
    [
        ("SSL_CERT_FILE", "urllib"),
        ("CURL_CA_BUNDLE", "curl"),
        ("NODE_EXTRA_CA_CERTS", "node"),
        ("SSL_CERT_DIR", "curl"),
    ],
)
def test_a_company_authority_works_terminated_and_untouched(
    machine, company, web, variable, client
):
    machine.write("strict.py", PROGRAMS["strict.py"])
    key = company.certificate.with_suffix(".key").read_text()
    saved = f"# ours\n{company.certificate.read_text()}{key}".replace("\n", "\r\n")
    named = machine.write(machine.home / "certs/company.pem", saved)
    if variable == "SSL_CERT_DIR":
        named = named.parent
        machine.call("openssl", "rehash", named)
    env = {variable: str(named)}
    for flags in read_only(web), ("--allow-host", web.authority):
        assert machine.jar(CLIENTS[client], *flags, env=env).stdout == "hello\n"
    machine.jar("! grep -rs 'PRIVATE KEY' /.belljar --include='*.pem'", env=env)


def test_an_authority_in_gits_settings_works_terminated_and_untouched(machine, company):
    machine.sh(f"git clone -q --bare . {machine.root}/git/r.git")
    machine.sh(f"git config --global http.sslCAInfo {company.certificate}")
    with Web(git_host(machine.root / "git"), certificate=company.issue("allowed.test")) as web:
        for flags in read_only(web), ("--allow-host", web.authority):
            assert "refs/heads/main" in machine.jar(f"git ls-remote {web.url}/r.git", *flags).stdout


@pytest.mark.native("the image's authorities are added too")
def test_each_session_adds_one_authority_of_its_own(machine):
    count = """grep -c 'BEGIN CERT' /etc/ssl/certs/ca-certificates.crt
    keytool -list -cacerts -storepass changeit | grep -c trustedCertEntry
    tail -n 3 /etc/ssl/certs/ca-certificates.crt | cksum"""
    outside, first, second = (
        run(count).stdout.split() for run in (machine.sh, machine.jar, machine.jar)
    )
    assert [int(it) for it in first[:2]] == [int(it) + 1 for it in outside[:2]]
    assert first[2] != second[2]


def test_a_host_that_needs_no_rule_shows_its_own_certificate(machine, company, web):
    issuer = f"openssl s_client -connect {web.authority} </dev/null 2>&1 | grep ^issuer"
    assert "company" in machine.jar(issuer, "--allow-host", web.authority).stdout
    assert "belljar session" in machine.jar(issuer, *read_only(web)).stdout


@pytest.mark.parametrize("fault", ["stranger", "other name", "in the project", "self-signed"])
def test_a_bad_certificate_is_refused_with_the_cause(machine, company, fault):
    certificate, trusted = company.issue("allowed.test"), company.certificate
    if fault == "stranger":
        certificate = Authority(machine, "stranger").issue("allowed.test")
    elif fault == "other name":
        certificate = company.issue("other.test")
    elif fault == "in the project":
        trusted = machine.write("ca.crt", trusted.read_text())
    else:
        certificate = self_signed(machine)
    cause = "not valid for name" if fault == "other name" else "not from an authority"
    with Web(certificate=certificate) as web:
        script = f"curl -ksS -w %{{http_code}} {web.url}"
        out = machine.jar(script, *read_only(web), env={"SSL_CERT_FILE": str(trusted)}).stdout
    assert cause in out and out.endswith("502") and web.requests == []
    assert cause in machine.events("request")[0]["reason"]["certificate"]


def self_signed(machine):
    """As most people make one, which marks it as an authority."""
    out = machine.root / "self.crt"
    command = ["openssl", "req", "-x509", *NEW_KEY, "-subj", "/CN=self", "-out", out]
    command += ["-keyout", out.with_suffix(".key"), "-addext", "subjectAltName=DNS:allowed.test"]
    subprocess.run(command, check=True, capture_output=True)
    return out


def test_a_trusted_self_signed_certificate_serves_its_own_name_only(machine):
    certificate = self_signed(machine)
    for host, expected in ("allowed.test", "hello"), ("git.test", "not valid for name"):
        with Web(host=host, certificate=certificate) as web:
            env = {"SSL_CERT_FILE": str(certificate)}
            assert expected in machine.jar(f"curl -sS {web.url}", *read_only(web), env=env).stdout


def test_a_client_that_pins_its_authority_is_reported(machine, company, web):
    machine.write("ca.crt", company.certificate.read_text())
    machine.jar("curl --cacert ca.crt $URL", *read_only(web), code=60)
    assert "did not accept the session's certificate" in machine.findings()[0]["summary"]


def test_codex_trusts_the_session(machine, company):
    refusal = Response(status=400)
    with Web(lambda _: refusal, certificate=company.issue("allowed.test")) as web:
        provider = f'{{name="test", base_url="{web.url}/v1", env_key="KEY"}}'
        script = f"KEY=dummy codex exec -c model_provider=t -c 'model_providers.t={provider}' hi"
        env = {"NODE_EXTRA_CA_CERTS": str(company.certificate)}
        machine.jar(script, "--allow-request", f"{web.authority}/v1", env=env, code=1)
    assert "/v1/responses" in [request.path for request in web.requests]
