"""An agent's own keys and logins stay out of its jar."""

import base64
import json
import subprocess
import time
from string import Template
from urllib.parse import parse_qsl
from urllib.request import urlopen

import pytest
from leaks import DUMP, assert_absent
from made_up import GITHUB_TOKEN, PASSWORD
from scripted_model import ScriptedModel
from servers import Proxy, Response, Web, make_certificate

KEY = "sk-" + "ant-api03-" + "Hv4Tn8Qw2Zr6Xk1Mb9Lc3Jd7Fs5Gp0Ya-u8Ei2Ot6Ka4"
# For each agent, the user's files.
SETTINGS = {
    "claude": {
        ".claude/settings.json": '{"env": {"ANTHROPIC_BASE_URL": "$url", "ANTHROPIC_API_KEY": "$key"}}',
        ".claude.json": f'{{"customApiKeyResponses": {{"approved": ["{KEY[-20:]}"]}}}}',
    },
    "codex": {
        ".codex/config.toml": 'openai_base_url = "$url"',
        ".codex/auth.json": '{"OPENAI_API_KEY": "$key"}',
    },
    "gemini": {".gemini/.env": "GOOGLE_GEMINI_BASE_URL=$url\r\nGEMINI_API_KEY='$key'\r\n"},
    "qwen": {
        ".qwen/settings.json": '{"security": {"auth": {"apiKey": "$key", "baseUrl": "$url"}}}'
    },
    "opencode": {
        ".config/opencode/opencode.json": '{"provider": {"own": {"options": {"baseURL": "$url"}}}}',
        ".local/share/opencode/auth.json": '{"own": {"type": "api", "key": "$key"}}',
    },
    "cn": {
        ".continue/config.yaml": "models:\n- provider: openai\n  apiBase: $url\n  apiKey: $key\n"
        "- provider: openai\n  apiBase: $other\n  apiKey: ollama\n"
    },
}


def pretend(machine, agent, script, **options):
    """Runs a shell script under an agent's name."""
    machine.add_tool(agent, script)
    return machine.belljar("run", *options.pop("flags", []), agent, **options)


@pytest.mark.parametrize("agent", SETTINGS)
def test_a_key_in_an_agents_settings_goes_to_its_model_alone(machine, agent):
    with Web(host="localhost") as model, Web(host="localhost") as other:
        for path, text in SETTINGS[agent].items():
            text = Template(text).substitute(url=model.url, other=other.url, key=KEY)
            machine.write(machine.home / path, text)
        script = f"""key=$(cd && grep -oh 'sk-ant-[A-Za-z0-9-]*' {" ".join(SETTINGS[agent])})
            curl -s -H "x-api-key: $key" {model.url} {other.url}; {DUMP}"""
        out = pretend(machine, agent, script, flags=["--host-port", other.port])
    assert model.requests[0].headers["x-api-key"] == KEY != other.requests[0].headers["x-api-key"]
    assert_absent(machine, out.stdout, KEY)


def test_a_held_change_brings_the_real_key_back(machine):
    text = f"models:\n- provider: anthropic\n  apiKey: {KEY}\n"
    settings = machine.write(machine.home / ".continue/config.yaml", text)
    pretend(machine, "cn", "echo 'name: new' >> ~/.continue/config.yaml")
    machine.belljar("review", "--accept")
    assert settings.read_text() == text + "name: new\n"


def test_the_agents_own_login_is_not_foreign_and_a_mounted_key_is_real(machine):
    login = {"other": {"token": PASSWORD}}
    machine.write(machine.home / ".claude/.credentials.json", json.dumps(login))
    with Web(host="localhost") as model:
        env = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": KEY}
        script = "\n".join(
            f"curl -s -H 'Authorization: Bearer {it}' {model.url}"
            for it in (PASSWORD, GITHUB_TOKEN)
        )
        assert "not the user's" in pretend(machine, "claude", script, env=env).stdout
    assert [it.headers["Authorization"] for it in model.requests] == [f"Bearer {PASSWORD}"]
    flags = ["--mount", "ANTHROPIC_API_KEY"]
    assert KEY in pretend(machine, "claude", "env", flags=flags, env=env).stdout


def test_a_key_that_a_project_gives_the_agent_is_foreign_despite_a_login(machine):
    machine.write(machine.home / ".claude/.credentials.json", "{}")
    machine.write(".claude/settings.json", json.dumps({"env": {"ANTHROPIC_AUTH_TOKEN": PASSWORD}}))
    with Web(host="localhost") as model:
        env = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": KEY}
        for token in PASSWORD, "from-a-new-login":
            script = f"exec curl -s -H 'Authorization: Bearer {token}' {model.url}"
            pretend(machine, "claude", script, env=env)
    assert [it.headers["Authorization"] for it in model.requests] == ["Bearer from-a-new-login"]


def test_a_key_for_a_model_without_tls_stays_real_and_is_on_record_as_such(machine):
    env = {"ANTHROPIC_BASE_URL": "http://intranet.test:4000", "ANTHROPIC_API_KEY": KEY}
    out = pretend(machine, "claude", "env", env=env)
    assert KEY in out.stdout and "ANTHROPIC_API_KEY is real in the jar" in out.stderr
    assert machine.events("protections")[0]["passed_variables"] == ["ANTHROPIC_API_KEY"]


@pytest.mark.parametrize("token", ["$ANTHROPIC_API_KEY", GITHUB_TOKEN])
def test_a_brokered_login_takes_back_only_what_a_renewal_gave(machine, token):
    before = json.dumps(claude_login(claude_tokens(0)))
    file = machine.write(machine.home / ".claude/.credentials.json", before)
    script = f'sed -i "s/sk-ant-oat01[A-Za-z0-9-]*/{token}/" {file}; cat {file}'
    out = pretend(machine, "claude", script, env={"ANTHROPIC_API_KEY": KEY})
    assert "oat01" not in out.stdout and "ort01" in out.stdout
    assert file.read_text() == before


def reply(value):
    return Response(json.dumps(value).encode(), headers={"Content-Type": "application/json"})


class Vendor(Web):
    """A model behind OAuth. Each refresh token works once, and the first access token never."""

    def __init__(self, model, certificate, make):
        super().__init__(self.answer, certificate=certificate)
        self.model, self.make = model, make
        self.generations = [make(0)]

    def answer(self, request):
        tokens = self.generations[-1]
        if request.path.endswith("/oauth/token"):
            is_json = request.body.startswith(b"{")
            fields = json.loads(request.body) if is_json else dict(parse_qsl(request.body.decode()))
            if fields["refresh_token"] != tokens["refresh_token"]:
                return Response(b'{"error": "invalid_grant"}', 400)
            self.generations.append(self.make(len(self.generations)))
            return reply({**self.generations[-1], "expires_in": 28800, "scope": "user:inference"})
        is_renewed = len(self.generations) > 1
        if not is_renewed or request.headers["Authorization"] != f"Bearer {tokens['access_token']}":
            return Response(b"{}", 401)
        if request.path.endswith("/accounts/check"):
            route = {"workspace_backend_origin": "https://chatgpt.com"}
            route["account_routing_override"] = "NO_CONSTRAINT"
            return reply({"accounts": [{"id": "account-1", "plan_type": "plus", **route}]})
        if request.method != "POST" or not request.path.split("?")[0].endswith(MODEL_PATHS):
            return Response(b"{}", 426 if request.headers["Upgrade"] else 404)
        body = request.body
        if request.headers["Content-Encoding"]:
            body = subprocess.check_output(["zstd", "-dc"], input=body)
        with urlopen(self.model.url + request.path, body) as turn:
            return Response(turn.read(), headers={"Content-Type": turn.headers["Content-Type"]})


class Detour(Proxy):
    """Leads every name to one server."""

    def __init__(self, to):
        super().__init__()
        self.to = to

    def respond(self, request, connection):
        request.path = self.to.authority
        return super().respond(request, connection)


def claude_tokens(number):
    """Each holds the one before it, which must not be taken for an echo."""
    secret, more = f"x{KEY[13:]}", "Z" * number
    return {
        "access_token": f"sk-ant-oat01-{secret}A{more}",
        "refresh_token": f"sk-ant-ort01-{secret[::-1]}{more}",
    }


def codex_tokens(number):
    account = {"chatgpt_account_id": "account-1", "chatgpt_plan_type": "plus"}
    claims = {"exp": int(time.time()) + (3600 if number else -3600), "email": "me@example.com"}
    claims["https://api.openai.com/auth"] = account
    parts = [base64.urlsafe_b64encode(json.dumps(it).encode()) for it in ({"alg": "RS256"}, claims)]
    signed = b".".join(parts).decode().replace("=", "") + f".{KEY[13:]}{number}"
    refresh = f"rt_{KEY[:12:-1]}{number}"
    return {"access_token": signed + "Ac", "id_token": signed + "Id", "refresh_token": refresh}


def claude_login(tokens):
    oauth = {"accessToken": tokens["access_token"], "refreshToken": tokens["refresh_token"]}
    return {"claudeAiOauth": {**oauth, "expiresAt": 1, "scopes": ["user:inference"]}}


def codex_login(tokens):
    return {"tokens": {**tokens, "account_id": "account-1"}, "last_refresh": "2020-01-01T00:00:00Z"}


MODEL_PATHS = ("/messages", "/responses")
HOSTS = ("api.anthropic.com", "platform.claude.com", "chatgpt.com", "auth.openai.com")
OAUTH = {
    "claude": (".claude/.credentials.json", claude_tokens, claude_login, "--allowedTools=Bash -p"),
    "codex": (".codex/auth.json", codex_tokens, codex_login, "exec --sandbox danger-full-access"),
}


@pytest.mark.parametrize("agent", OAUTH)
def test_a_real_agent_renews_its_oauth_login_without_holding_a_token(machine, agent):
    path, make, login, arguments = OAUTH[agent]
    certificate = make_certificate(machine.root, *HOSTS)
    machine.write("look.sh", f'seen=$({DUMP}); echo "$seen" >seen')
    with (
        ScriptedModel(["bash look.sh"]) as model,
        Vendor(model, certificate, make) as vendor,
        Detour(vendor) as proxy,
    ):
        file = machine.write(machine.home / path, json.dumps(login(vendor.generations[0])))
        env = {"https_proxy": proxy.url, "SSL_CERT_FILE": str(certificate)}
        machine.belljar("run", agent, *arguments.split(), "Go.", env=env)
    assert model.finished
    tokens = [token for generation in vendor.generations for token in generation.values()]
    assert_absent(machine, (machine.project / "seen").read_text(), *tokens)
    assert all(token in file.read_text() for token in vendor.generations[-1].values())
    assert "foreign-credential" not in [finding["rule"] for finding in machine.findings()]
