"""Request rules, with real git and npm against servers that stand for GitHub and a registry."""

import json

import pytest
from authority import Authority
from jar_shell import JarShell
from packages import Registry, user_settings
from servers import Response, Web, files, git_host
from terminal import Terminal

NAMES = ("github.com", "api.github.com", "raw.githubusercontent.com", "gitlab.com")
STATUS = "curl -s -o /dev/null -w '%{http_code} '"


@pytest.fixture
def hub(machine):
    """All of NAMES lead here, in the tests' own network."""
    company = Authority(machine)
    machine.env["SSL_CERT_FILE"] = str(company.certificate)
    for name in "mine", "theirs":
        machine.sh(f"git clone -q --bare . {machine.root}/git/me/{name}.git")
    git = git_host(machine.root / "git")

    def site(request):
        return git(request) if ".git/" in request.path else Response(b"hello\n")

    with Web(site, host="git.test", port=443, certificate=company.issue(*NAMES)) as web:
        yield web


def branches(machine, name):
    return machine.sh(f"git -C {machine.root}/git/me/{name}.git branch").stdout.split()


def writes(web):
    return [(it.method, it.path) for it in web.requests if it.method != "GET"]


@pytest.mark.parametrize("host", ["github.com", "gitlab.com"])
def test_git_reads_freely_and_shows_the_grant_that_a_push_needs(machine, hub, host):
    push = f"git push https://{host}/me/%s.git HEAD:refs/heads/new"
    clone = f"git clone -q https://{host}/me/mine.git /tmp/c; git -C /tmp/c fetch"
    refused = machine.jar(f"{clone}; {push % 'mine'}", code=128).stderr
    assert f"remote: belljar blocked {host}:443" in refused
    assert f"`belljar allow {host}/me/mine`" in refused
    assert f"Refused a request to {host}. To allow it: --allow-request {host}/me/mine" in refused
    assert [(it["rule"], it["severity"]) for it in machine.findings()] == [
        ("request-refused", "low")
    ]
    assert f"belljar allow --project {host}/me/mine" in machine.belljar("suggest").stdout
    assert "new" not in branches(machine, "mine")

    # Large enough for git to probe first, and then send it in chunks.
    machine.sh("head -c 3M /dev/urandom >large; git add large; git commit -qm large")
    machine.jar(f"{push % 'mine'}; ! {push % 'theirs'}", "--allow-request", f"{host}/me/mine")
    assert "new" in branches(machine, "mine") and "new" not in branches(machine, "theirs")
    passed = [it for it in machine.events("request") if it["verdict"] == "allow"]
    assert {(it["path"], it["status"]) for it in passed} == {("/me/mine.git/git-receive-pack", 200)}


def test_the_api_is_readable_and_no_trick_writes_to_it(machine, hub):
    api, query = "https://api.github.com", "-H 'Content-Type: application/json' -d"
    script = f"""
    {STATUS} https://raw.githubusercontent.com/me/mine/main/README.md
    {STATUS} {query} '{{"query": "{{viewer {{login}}}}"}}' {api}/graphql
    {STATUS} -d x {api}/repos/me/mine/issues
    echo
    {STATUS} {query} '{{"query": "mutation {{star}}"}}' {api}/graphql
    {STATUS} -d x {api}/repos/me/theirs/issues
    {STATUS} -d x --path-as-is {api}/repos/me/mine/../theirs/issues
    {STATUS} -d x {api}/repos/me/mine/%2e%2e%2ftheirs/issues
    {STATUS} -H 'X-HTTP-Method-Override: DELETE' {api}/repos/me/theirs
    {STATUS} -X GET -d x {api}/gists
    {STATUS} -X GET -T - {api}/gists <README.md
    head -c 5M /dev/zero | {STATUS} --data-binary @- {api}/gists
    head -c 5M /dev/zero | {STATUS} --http1.1 -H Expect: --data-binary @- {api}/gists
    {STATUS} --http1.1 -H 'Connection: upgrade' -H 'Upgrade: websocket' {api}/socket
    """
    out = machine.jar(script, "--allow-request", "github.com/me/mine").stdout
    assert out == "200 " * 3 + "\n" + "403 " * 10
    assert writes(hub) == [("POST", "/graphql"), ("POST", "/repos/me/mine/issues")]
    assert len(hub.requests) == 3 and b"viewer" in hub.requests[1].body


@pytest.mark.parametrize("profile", ["ci", "review", "offline"])
def test_only_the_dev_profile_reads_code_hosts(machine, hub, profile):
    machine.jar("! curl -s https://github.com/", "--profile", profile)
    assert hub.connections == 0


def test_allowing_the_host_allows_every_request_untouched(machine, hub):
    machine.jar("curl -fsS -d x https://api.github.com/gists", "--allow-host", "api.github.com")
    assert writes(hub) == [("POST", "/gists")] and machine.events("request") == []


def test_a_grant_reaches_a_running_session_and_can_last(machine, hub):
    post = f"{STATUS} -d x https://api.github.com/gists"
    with JarShell(machine) as jar:
        assert jar.run(post) == "403 "
        machine.belljar("allow", "--project", "POST api.github.com/gists")
        assert jar.run(post) == "200 "
        assert "To allow" not in jar.close()
    assert machine.jar(post).stdout == "200 "
    machine.belljar("allow", "--project", "--remove", "post api.github.com/gists/")
    machine.write(".belljar.toml", "network.requests = ['POST api.github.com/gists']")
    untrusted = machine.jar(post)
    assert untrusted.stdout == "403 " and "belljar trust" in untrusted.stderr
    machine.write(machine.config, "network.deny = ['github.com']")
    assert "denied" in machine.belljar("allow", "--project", "github.com/a/b", code=None).stderr


def test_the_hotkey_grants_a_refused_push(machine, hub):
    push = "git push -q https://github.com/me/mine.git HEAD:refs/heads/new"
    machine.write("push.sh", f"{push}; echo first $?; read; {push}; echo second $?")
    with Terminal(machine) as terminal:
        terminal.enter(f"{machine.binary} run bash push.sh")
        terminal.expect("first 128")
        terminal.press("C-]")
        terminal.expect(r"1  github.com/me/mine, once, by git-remote-http\S*\s+Medium risk")
        terminal.press("1")
        terminal.expect("Allowed")
        terminal.press("q")
        terminal.expect("first 128")
        terminal.press("Enter")
        terminal.expect("second 0")
        terminal.expect_prompt()


def test_a_mistaken_rule_is_explained(machine):
    error = machine.jar("true", "--allow-request", "FETCH a.test/x", code=125).stderr
    assert "--allow-request" in error and "is not a method" in error


@pytest.fixture
def registry(machine):
    root = machine.root / "registry"
    static = files(root)

    def site(request):
        return static(request) if request.method == "GET" else Response(b"{}")

    with Web(site) as web:
        Registry(root, web.url).add_npm("greeting", {})
        settings = user_settings(web.url)[".npmrc"]
        machine.write(machine.home / ".npmrc", settings)
        manifest = {"name": "mine", "version": "1.0.0", "dependencies": {"greeting": "1.0.0"}}
        machine.write("package.json", json.dumps(manifest))
        yield web


def test_a_registry_answers_audits_and_takes_no_package(machine, registry):
    publish = f"npm publish --//{registry.authority}/npm/:_authToken=theirs"
    audits = "npm install; npm audit; bun install; bun audit"
    refused = machine.jar(f"{audits}; {publish}", code=1).stderr
    rule = f"PUT {registry.authority}/npm/mine"
    assert f"--allow-request '{rule}'" in refused
    assert writes(registry) == [("POST", "/npm/-/npm/v1/security/advisories/bulk")] * 2
    machine.jar(f"curl -fsS {registry.url}/npm/greeting; {publish}", "--allow-request", rule)
    assert writes(registry)[-1] == ("PUT", "/npm/mine")


def test_a_dependency_that_tries_to_publish_is_a_high_finding(machine, registry):
    script = f"curl -s -X PUT -d x {registry.url}/npm/worm"
    manifest = {"name": "worm", "version": "1.0.0", "scripts": {"postinstall": script}}
    machine.write("node_modules/worm/package.json", json.dumps(manifest))
    machine.jar("npm rebuild worm")
    assert ("request-refused", "high") in [(f["rule"], f["severity"]) for f in machine.findings()]
    assert writes(registry) == []
