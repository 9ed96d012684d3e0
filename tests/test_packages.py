"""Installs, judged before they run. The commands given to the hook are never executed."""

import json
import shutil

import pytest
from hooks import Answer, bash, judge, payload, send, typing
from jar_shell import JarShell
from malware import list_in_datadog, list_in_osv, npm_lock

ADVISORIES = [
    ("npm", "evil", None),
    ("npm", "create-evil", None),
    ("npm", "@bad/create-app", None),
    ("npm", "paint", ["5.6.1"]),
    ("npm", "12345", None),
    ("npm", "@s/paint", ["5.6.1"]),
    ("pypi", "Evil_Py", None),
    ("pypi", "vision", ["8.3.41"]),
    ("cargo", "fast_log", ["1.2.3"]),
    ("go", "go.example/a/bolt", ["1.3.1"]),
    ("rubygems", "rest", ["1.6.13"]),
    ("packagist", "acme/lang", ["2.0.1"]),
    ("nuget", "Acme.Core", ["1.0.0"]),
    ("maven", "org.acme:core", ["1.0"]),
    ("vscode", "acme.theme", ["0.3.1"]),
]

REFUSED = """
npm install left-pad evil
npm --loglevel error --unknown-option value isntall -D evil@latest
npm i x@npm:evil@1
npm i paint@=v5.6.1
npm i -g '@s/paint@5.6.1'
npm i https://npm.example/@s%2fpaint/-/paint-5.6.1.tgz
npm i x@https://npm.example/paint/-/paint-5.6.1.tgz
npm i --dry-run=false evil
npm exec --package=paint@5.6.1 -- anything
npm --package evil exec -c anything
npm init evil
npm create @bad/app@latest
npx -y evil --help
npx -p left-pad -p evil x
npx pnpm@9 add evil
corepack pnpm@9 -F web add evil
pnpm dlx evil
pnpm create evil
yarn workspace api add paint@npm:5.6.1
yarn global add evil
bun add evil
bunx --bun evil
bun x evil
deno add npm:paint@5.6.1
deno run -A npm:paint@5.6.1/bin
cd /tmp && sudo env A=1 timeout 9 sh -c 'true; npm i evil' | tail
docker exec app npm i evil
bun c evil
npm i --dry-run false evil
npm i 12345
npm i 'paint@5.0.0 - 5.6.1'
npm i 'paint@4 || 5.6.1'
npm.cmd i evil
node /usr/lib/node_modules/npm/bin/npm-cli.js i evil
nvm exec 20 npm i evil
volta install evil
ni evil
npx expo install evil
yarn workspaces foreach -A add evil
deno update paint@5.6.1
py -3 -m pip install --dry-run evil-py
pip install 'vision>8,<=8.3.41'
poetry add vision:8.3.41
rustup run stable cargo install fast_log@1.2.3
go1.22.1 get go.example/a/bolt@v1.3.1
ruby -S gem install rest -v 1.6.13
dotnet add package Acme.Core --version:1.0.0
nuget install Acme.Core -version 1.0.0
for p in left-pad evil; do npm i "$p"; done
pip install requests EVIL.py
pip3.12 --quiet install 'vision[all] == 8.3.41.0; python_version > "3"'
.venv/bin/python -Im pip download 'evil-py>=1,<2'
pip install https://pypi.example/vision-8.3.41-py3-none-any.whl
pip install 'x @ https://pypi.example/vision-8.3.41.tar.gz'
echo vision==8.3.41 > new.txt && pip install -r new.txt
echo evil-py | uv pip install -r -
uv add --dev evil-py
uv run --with 'a>=1,<2,evil-py' python
uv tool install ruff --with evil-py
uv tool run --from vision==8.3.41 x
uvx vision@8.3.41
pipx run --spec evil-py x
pipx inject ruff evil-py
poetry add -G dev vision@8.3.41
cargo +nightly install fast-log --version 1.2.3
cargo add serde Fast_Log@=1.2.3 -F std
cargo update -p fast_log --precise 1.2.3
go get -u go.example/a/bolt@v1.3.1
go install -tags x go.example/a/bolt/cmd/bolt@v1.3.1
gem install rest -v 1.6.13
gem i rake rest:1.6.13
bundle add rest --version '= 1.6.13'
composer require Acme/Lang:v2.0.1
php composer.phar global require acme/lang 2.0.1
dotnet add app.csproj package acme.core --version 1.0
dotnet tool install -g Acme.Core@1.0.0
mvn dependency:get -Dartifact=org.acme:core:1.0
./mvnw -ntp org.acme:core:1.0:run
code --install-extension a.b --install-extension Acme.Theme@0.3.1
cursor --install-extension=./acme.theme-0.3.1.vsix
""".strip().splitlines()

ALLOWED = """
npm i paint
npm i paint@5.6.0 paint@5.6.2 paint@^5.0.0 paint@latest paint@5
npm i evil@npm:left-pad@1.3.0 evil-twin @s/evil ./evil someone/evil
npm i left-pad --tag evil
npm i --maxsockets 12345 left-pad
pnpm add evil --workspace
pip install 'vision>=8.3.41,!=8.3.41' 'vision<8.3.41'
npm uninstall evil
npm view evil
npm c evil
yarn fetch evil
npm run install evil
npm --silent run add evil
npm install --dry-run evil
npx left-pad evil
pnpm exec evil
echo npm i evil
git commit -m 'npm i evil'
pip install vision 'vision>=8' vision==8.3.40 'vision!=8.3.41'
pip uninstall evil-py
pip install evil
uv run pytest --with evil-py
cargo add fast_log fast_log@1.2.4
go get go.example/a/bolt@v1.3.2 go.example/a/bolt/v2@v1.3.1
gem install rest -v 1.6.14
composer require acme/lang
dotnet add package Acme.Core -v 1.0.1
code --uninstall-extension acme.theme
""".strip().splitlines()

POM = "<dependency><groupId>org.acme</groupId><artifactId>core</artifactId><version>1.0</version>"
TOML_LOCK = '[[package]]\nname = "vision"\nversion = "8.3.41"\n'
PROJECTS = [
    ("npm ci", {"package-lock.json": npm_lock({"a/node_modules/paint": "5.6.1"})}),
    ("npm i left-pad", {"package.json": '{"devDependencies": {"evil": "^1"}}'}),
    (
        "npm install",
        {
            "package.json": '{"workspaces": ["apps/*"]}',
            "apps/a/package.json": '{"dependencies": {"evil": "*"}}',
        },
    ),
    ("pnpm i", {"pnpm-lock.yaml": "packages:\n  paint@5.6.1: {}\n"}),
    ("yarn --immutable", {"yarn.lock": 'paint@^5:\n  version "5.6.1"\n'}),
    ("bun install", {"bun.lock": '{"packages": {"paint": ["paint@5.6.1"],}}'}),
    ("deno install", {"deno.lock": '{"npm": {"paint@5.6.1": {}}}'}),
    (
        "pip install -r deps/a.txt",
        {
            "deps/a.txt": "-r a.txt\n-c ../pins\n",
            "pins": "# pinned\r\nVision==8.3.41\r\n".encode("utf-16"),
        },
    ),
    ("pip install -e '.[dev]'", {"pyproject.toml": '[project]\ndependencies = ["evil_py"]'}),
    ("uv run pytest", {"uv.lock": TOML_LOCK}),
    ("uv run a.py", {"a.py": '# /// script\n# dependencies = ["evil-py"]\n# ///\n'}),
    ("poetry install", {"poetry.lock": TOML_LOCK}),
    ("cargo test", {"Cargo.lock": '[[package]]\nname="fast_log"\nversion="1.2.3"\nsource="r"'}),
    ("go build ./...", {"go.mod": "module m\nrequire go.example/a/bolt v1.3.1\n"}),
    ("bundle", {"Gemfile.lock": "GEM\n  specs:\n    rest (1.6.13)\n"}),
    (
        "composer install",
        {"composer.lock": '{"packages": [{"name": "acme/lang", "version": "2.0.1"}]}'},
    ),
    (
        "dotnet restore",
        {"a.csproj": '<Project><PackageReference Include="Acme.Core" Version="1.0.0"/></Project>'},
    ),
    ("mvn verify", {"pom.xml": f"<project>{POM}</dependency></project>"}),
    (
        "./gradlew build",
        {"settings.gradle": "include ':app'", "app/build.gradle": "api 'org.acme:core:1.0'"},
    ),
]


@pytest.fixture
def informed(machine):
    list_in_osv(machine, *ADVISORIES)
    return machine


def in_jar(machine, command, before=":"):
    call = machine.write(".call.json", bash(machine, command))
    script = f"{before}; {machine.binary} hook claude < {call}"
    return Answer.read(machine.jar(script, "--quiet", code=None))


def is_refused(answer):
    return answer.verdict == "deny" and "Rule malicious-package" in answer.text


def test_every_spelling_is_refused_and_clean_neighbours_pass(informed):
    assert [it for it in REFUSED if not is_refused(judge(informed, it))] == []
    assert [it for it in ALLOWED if judge(informed, it) != Answer("allow", "")] == []


def test_the_files_that_a_command_will_use_are_checked(informed):
    for number, (command, files) in enumerate(PROJECTS):
        assert judge(informed, f"cd p{number} && {command}").verdict == "allow", command
        for name, content in files.items():
            informed.write(f"p{number}/{name}", content)
        answer = judge(informed, f"cd p{number} && {command}")
        assert is_refused(answer) and f"It is in p{number}/" in answer.text, command
    assert is_refused(judge(informed, "npm --prefix p0 ci"))
    assert is_refused(judge(informed, "cargo b --manifest-path p12/Cargo.toml"))
    assert judge(informed, "cd p0 && npm i -g left-pad && npm test").verdict == "allow"


def test_a_refusal_explains_itself_and_is_a_finding(informed):
    text = judge(informed, "npm i paint@5.6.1").text
    assert "npm:paint@5.6.1 is listed as malware by osv (MAL-0000-4)" in text
    assert "Safer:" in text and "--once" not in text
    (finding,) = informed.findings()
    assert (finding["rule"], finding["severity"]) == ("malware-requested", "high")
    assert finding["outcome"] == "refused"

    override = text.split("the user can run: ")[1].strip()
    assert judge(informed, override).verdict == "deny"
    informed.belljar(*[word.strip("'") for word in override.split()[1:]])
    assert judge(informed, "npm i paint@5.6.1").verdict == "allow"


def test_the_commands_that_get_rid_of_malware_pass(informed):
    informed.write("package.json", '{"dependencies": {"paint": "^5.0.0"}}')
    informed.write("package-lock.json", npm_lock({"paint": "5.6.1"}))
    assert is_refused(judge(informed, "npm install"))
    for command in ["npm i paint@5.6.2", "npm update", "rm package-lock.json && npm i"]:
        assert judge(informed, command).verdict == "allow", command
    informed.write("package.json", '{"dependencies": {"paint": "^5.6.2"}}')
    assert judge(informed, "npm install").verdict == "allow"
    informed.write(
        "package-lock.json", npm_lock({"paint": "6.0.0", "a/node_modules/paint": "5.6.1"})
    )
    assert is_refused(judge(informed, "npm install"))

    informed.write("go.mod", "module m\nrequire go.example/a/bolt v1.3.1\n")
    informed.write("go.sum", "go.example/a/bolt v1.3.1 h1:x=\n")
    assert judge(informed, "go get go.example/a/bolt@none").verdict == "allow"
    informed.write("go.mod", "module m\n")
    assert judge(informed, "go mod tidy").verdict == "allow"


def test_a_lockfile_that_is_installed_as_it_stands_is_not_excused_by_its_manifest(informed):
    informed.write("pyproject.toml", '[project]\ndependencies = ["vision>=9"]')
    informed.write("uv.lock", TOML_LOCK)
    assert judge(informed, "uv sync").verdict == "allow"
    assert is_refused(judge(informed, "uv sync --frozen"))
    informed.write("composer.json", '{"require": {"acme/lang": "^3.0"}}')
    informed.write("composer.lock", '{"packages": [{"name": "acme/lang", "version": "2.0.1"}]}')
    assert is_refused(judge(informed, "composer install"))


def test_a_range_is_judged_by_the_highest_version_that_it_takes(machine):
    spans = {
        "usurped": [{"introduced": "99.0.0"}],
        "mended": [{"introduced": "1.0.0"}, {"fixed": "1.2.11"}],
    }
    affected = [
        {"package": {"ecosystem": "npm", "name": name}, "ranges": [{"events": events}]}
        for name, events in spans.items()
    ]
    record = machine.write(
        machine.root / "a.json", json.dumps({"id": "MAL-1", "affected": affected})
    )
    machine.belljar("intel", "import", "osv", record)
    for spec in "usurped", "usurped@^99.1", "usurped@>1", "mended@1.1.x", "mended@<1.2.11":
        assert is_refused(judge(machine, f"npm i '{spec}'")), spec
    for spec in "usurped@^1.0.0", "usurped@98", "usurped@<99", "mended@1", "mended@<1":
        assert judge(machine, f"npm i '{spec}'").verdict == "allow", spec


def test_the_projects_own_code_is_not_taken_for_a_package_of_its_name(informed):
    informed.write("package.json", '{"workspaces": ["lib"], "dependencies": {"evil": "*"}}')
    informed.write("lib/package.json", '{"name": "evil"}')
    informed.write("node_modules/.bin/evil", "")
    assert judge(informed, "npm install && npx evil").verdict == "allow"


def test_a_range_that_starts_at_malware_asks(informed):
    answer = judge(informed, "npm i paint@^5.6.1")
    assert answer.verdict == "ask" and "the range asked for starts there" in answer.text


def test_a_clean_answer_does_not_outlast_its_files_or_the_index(informed):
    informed.write("requirements.txt", "-r more.txt\n")
    informed.write("more.txt", "plain==1.0\n")
    install = "pip install -r requirements.txt"
    assert [judge(informed, install).verdict for _ in range(3)] == ["allow"] * 3
    informed.write("more.txt", "evil-py==1\n")
    assert is_refused(judge(informed, install))
    informed.write("more.txt", "plain==1.0\n")
    assert [judge(informed, install).verdict for _ in range(3)] == ["allow"] * 3
    informed.belljar("intel", "add", "pypi:plain@1.0", "--malicious", "--reason", "seen")
    assert is_refused(judge(informed, install))


def test_nor_does_it_in_the_jar(informed):
    informed.write("requirements.txt", "plain==1.0\n")
    call = informed.write(".call.json", bash(informed, "pip install -r requirements.txt"))
    hook = f"{informed.binary} hook claude < {call} && echo allowed || true"
    with JarShell(informed) as jar:
        assert jar.run(f"{hook}; {hook}").count("allowed") == 2
        assert "requirements.txt" in jar.run("cat /tmp/.belljar-clean/*")
        assert "malicious-package" in jar.run(f"echo evil-py==1 > requirements.txt; {hook}")
        assert "allowed" in jar.run(f"echo plain==1.0 > requirements.txt; sleep 0.02; {hook}")
        informed.belljar("intel", "add", "pypi:plain@1.0", "--malicious", "--reason", "seen")
        assert "malicious-package" in jar.run(hook)


def test_what_cannot_be_read_is_not_clean(informed):
    informed.write("package-lock.json", '{\n"packages": {\n,')
    answer = judge(informed, "npm ci")
    assert answer.verdict == "ask" and "package-lock.json is malformed at line 3" in answer.text
    for file in (informed.state / "intel").iterdir():
        file.write_bytes(b"damaged")
    answer = judge(informed, "npm i -g left-pad")
    assert answer.verdict == "ask" and "damaged" in answer.text


def test_an_empty_index_blocks_nothing_and_says_so(machine):
    answer = judge(machine, "npm i evil")
    assert answer.verdict == "allow" and "no threat feed is loaded" in answer.text


def test_too_few_feeds_only_warn(informed):
    informed.write(informed.config, "[intel]\nblock = 2")
    answer = judge(informed, "npm i evil")
    assert answer.verdict == "allow" and "it takes 2 independent feeds" in answer.text


def test_a_call_that_installs_nothing_does_not_open_the_index(informed):
    def opened(command):
        trace = ("strace", "-f", "-e", "trace=%file", informed.binary, "hook", "claude")
        return "/intel/index" in informed.call(*trace, stdin=bash(informed, command)).stderr

    assert opened("npm i left-pad")
    assert not opened("git status && npm test && pip list && cargo fmt")


def test_a_hook_in_the_jar_is_advised_by_its_supervisor(informed):
    assert is_refused(in_jar(informed, "npx evil"))
    assert [it["rule"] for it in informed.findings()] == ["malware-requested"]
    assert in_jar(informed, "npm i paint@5.6.2") == Answer("allow", "")
    many = {f"p{number}": "1.0.0" for number in range(4500)}
    informed.write("package-lock.json", npm_lock(many | {"z/node_modules/paint": "5.6.1"}))
    assert "npm:paint@5.6.1" in in_jar(informed, "npm ci").text


def test_what_the_user_locked_asks_until_a_second_feed_agrees(informed):
    informed.write("web/package-lock.json", npm_lock({"evil": "1.0.0"}))
    for ask in (judge, in_jar):
        assert ask(informed, "cd web && npm ci").verdict == "ask"
        assert is_refused(ask(informed, "cd web && npm i evil@1.0.1"))
    informed.write("web/package-lock.json", npm_lock({"evil": "1.0.0", "left-pad": "1.3.0"}))
    assert judge(informed, "cd web && npm ci").verdict == "ask"
    list_in_datadog(informed, "npm", {"evil": None})
    assert is_refused(judge(informed, "cd web && npm ci"))


def test_a_hooked_agent_cannot_lock_a_version_for_itself(informed):
    assert judge(informed, "ls").verdict == "allow"
    lockfile = informed.write("package-lock.json", npm_lock({"evil": "1.0.0"}))
    assert is_refused(judge(informed, "npm ci"))
    assert is_refused(judge(informed, "npm ci", session_id="s2"))
    for session in ("s1", "s2"):
        send(informed, payload(informed, "SessionEnd", session_id=session))
    lockfile.write_text(npm_lock({"evil": "1.0.0", "create-evil": "1.0.0"}))
    rules = judge(informed, "npm ci", session_id="s3").text
    assert "malicious-package: npm:evil@" in rules and "suspect-package: npm:create-evil@" in rules


def test_a_jar_cannot_lock_a_version_for_itself(informed):
    informed.write("draft", npm_lock({"evil": "1.0.0"}))
    plant = "cp draft package-lock.json; touch -d 2001-01-01 package-lock.json"
    assert is_refused(in_jar(informed, "npm ci", before=plant))
    informed.sh("touch package-lock.json")
    assert is_refused(in_jar(informed, "npm ci"))


def test_what_the_user_locks_between_sessions_is_theirs(informed):
    informed.jar("touch first")
    informed.write("requirements-dev.txt", "evil-py==1.0\n")
    informed.jar("true", "--profile", "review")
    for _ in range(2):
        assert in_jar(informed, "pip install -r requirements-dev.txt", "touch x").verdict == "ask"


def test_a_private_scope_is_not_taken_for_its_public_namesake(informed):
    informed.write(informed.config, '[downloads]\nprivate = ["@s=https://npm.example"]')
    assert judge(informed, "npm i @s/paint@5.6.1").verdict == "allow"
    assert is_refused(judge(informed, "npm i paint@5.6.1"))


@pytest.mark.native("its pipx is in the host's home, and not in the image")
def test_a_shim_refuses_malware_and_otherwise_runs_the_real_program(informed):
    real = informed.write(informed.home / "bin/pipx", '#!/bin/sh\necho "ran $*"; exit 3', 0o755)
    informed.env["PATH"] = f"{informed.state}/shims:{real.parent}:{informed.env['PATH']}"
    informed.belljar("shim", "--packages", "--no-modify-path")
    assert "pipx" in informed.belljar("shim").stdout
    assert (informed.state / "shims/composer").exists() == bool(shutil.which("composer"))

    refused = informed.sh("pipx install evil-py", code=1)
    assert refused.stdout == "" and "pypi:evil-py is listed as malware" in refused.stderr
    assert informed.sh("pipx install 'a b'", code=3).stdout == "ran install a b\n"
    assert informed.jar("pipx list", code=3).stdout == "ran list\n"
    informed.belljar("shim", "--remove", "--packages")
    assert informed.sh("pipx install evil-py", code=3).stdout == "ran install evil-py\n"


def test_a_person_is_asked_at_a_terminal(informed):
    informed.write("package.json", json.dumps({"dependencies": {"evil": "^1.0.0"}}))
    informed.write("package-lock.json", npm_lock({"evil": "1.0.0"}))
    informed.belljar("vet", "npm", "ci", code=1)
    typing(informed, "n", "vet", "npm", "ci", code=1)
    typing(informed, "y", "vet", "npm", "ci")
