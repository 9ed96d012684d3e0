//! A sample of each kind of file. The fuzzer starts from these too.

/// A file's name, its text, and what it installs. `name>=version` is a range's lowest version.
pub const SAMPLES: &[(&str, &str, &str)] = &[
    (
        "package-lock.json",
        r#"{"lockfileVersion": 3, "packages": {
"": {"name": "app", "version": "1.0.0"},
"lib": {"name": "lib", "version": "1.0.0"},
"node_modules/lib": {"resolved": "lib", "link": true},
"node_modules/@s/a": {"version": "1.0.0", "resolved": "https://r.test/@s/a/-/a-1.0.0.tgz"},
"node_modules/@s/a/node_modules/b": {"version": "2.0.0-rc.1"},
"node_modules/alias": {"name": "c", "version": "3.0.0"},
"node_modules/forked": {"version": "1.0.0", "resolved": "git+ssh://git@h.test/f.git#1"},
"node_modules/d": {"version": "1.0.0", "resolved": "https://r.test/e/-/e-5.0.0.tgz"}}}"#,
        "@s/a@1.0.0 b@2.0.0-rc.1 c@3.0.0 d@1.0.0 e@5.0.0",
    ),
    (
        "npm-shrinkwrap.json",
        r#"{"lockfileVersion": 1, "dependencies": {
"a": {"version": "1.0.0", "dependencies": {"b": {"version": "2.0.0", "resolved": false}}},
"alias": {"version": "npm:c@3.0.0"}, "own": {"version": "file:own"}}}"#,
        "a@1.0.0 b@2.0.0 c@3.0.0",
    ),
    (
        "pnpm-lock.yaml",
        "lockfileVersion: '9.0'\npackages:\n  '@s/a@1.0.0':\n    resolution: {integrity: x}\n  \
         own@file:own: {}\n---\npackages:\n  /b@2.0.0(c@3.0.0): {}\n  /@s/c/3.0.0_d@1.0.0: {}\n  \
         /d_e/4.0.0: {}\n  f@https://r.test/f/-/f-5.0.0.tgz: {}\n",
        "@s/a@1.0.0 @s/c@3.0.0 b@2.0.0 d_e@4.0.0 f@5.0.0",
    ),
    (
        "yarn.lock",
        "# yarn lockfile v1\n\n\"@s/a@^1.0.0\", \"@s/a@~1.1\":\n  version \"1.1.0\"\n  \
         resolved \"https://r.test/@s/a/-/a-1.1.0.tgz#00\"\n  dependencies:\n    version \"9\"\n\n\
         \"alias@npm:b@^2\":\n  version \"2.0.0\"\n\n\"own@file:own\":\n  version \"1.0.0\"\n",
        "@s/a@1.1.0 b@2.0.0",
    ),
    (
        "yarn.lock",
        "__metadata:\n  version: 8\n\n\"alias@npm:a@^1\":\n  version: 1.0.0\n  \
         resolution: \"a@npm:1.0.0\"\n\n\"app@workspace:.\":\n  version: 0.0.0-use.local\n  \
         resolution: \"app@workspace:.\"\n",
        "a@1.0.0",
    ),
    (
        "bun.lock",
        "{\"packages\": {\n\"x/a\": [\"a@1.0.0\", \"\", {}, \"h\"],\n\"w\": [\"w@workspace:w\"],\n},}",
        "a@1.0.0",
    ),
    (
        "deno.lock",
        r#"{"version": "5", "jsr": {"@s/j@1.0.0": {}}, "npm": {"a_b@2.0.0_c@1.0.0": {}}}"#,
        "@s/j@1.0.0 a_b@2.0.0",
    ),
    (
        "package.json",
        r#"{"dependencies": {"a": "1.0.0", "b": "^2.1.0", "c": "2.x", "x": "npm:d@=4.0.0",
"own": "workspace:*", "fork": "me/fork#main", "near": "../near"}, "overrides": {"e": "5.0.0", "f": "^1"}}"#,
        "a@1.0.0 b>=2.1.0 c d@4.0.0 e@5.0.0",
    ),
    (
        "package.json",
        r#"{"overrides": {"p": {".": "1.0.0", "@s/a": "2.0.0"}, "b@^1": "3.0.0"},
"resolutions": {"**/@s/p/c": "4.0.0", "p/@s/d": "5.0.0"},
"pnpm": {"overrides": {"p@1>e@>=2": "6.0.0", "f@<2": "7.0.0"}}}"#,
        "@s/a@2.0.0 @s/d@5.0.0 b@3.0.0 c@4.0.0 e@6.0.0 f@7.0.0 p@1.0.0",
    ),
    ("Requirements.TXT", "a==1.0\n", "a@1.0"),
    (
        "a.csproj",
        "<Project><PropertyGroup><V>1.0</V></PropertyGroup>\
         <PackageReference Include=\"A\" Version=\"$(V)\" /></Project>",
        "A@1.0",
    ),
    ("build.gradle", "api('g:a:1.0') { exclude group: 'g', module: 'b' }\n", "g:a@1.0"),
    (
        "requirements-dev.txt",
        "# tools\n--index-url https://r.test/simple\nA_b[x, y] == 1.0 \\\n    --hash=sha256:00\n\
         c>=2,<3 ; python_version < '4'  # why\n\n-e ./own\nd==1.*\n\
         e @ https://r.test/e-5.0-py3-none-any.whl#sha256=0\nf @ git+https://h.test/f\n./g-h-6.0.tar.gz\n",
        "A_b@1.0 c>=2 d e@5.0 g-h@6.0",
    ),
    (
        "requirements.in",
        "\ta\t==\t1.0\t# why\nb\u{a0}==\u{a0}2.0\n# page\x0cc==3.0\n",
        "a@1.0 b@2.0 c@3.0",
    ),
    (
        "uv.lock",
        "version = 1\n[[package]]\nname = \"a\"\nversion = \"1.0\"\nsource = { registry = \"r\" }\n\
         [[package]]\nname = \"own\"\nversion = \"0.1\"\nsource = { editable = \".\" }\n",
        "a@1.0",
    ),
    (
        "poetry.lock",
        "[[package]]\nname = \"a\"\nversion = \"1.0\"\n[[package]]\nname = \"own\"\n\
         version = \"1\"\n[package.source]\ntype = \"git\"\n",
        "a@1.0",
    ),
    ("pylock.toml", "[[packages]]\nname = \"a\"\nversion = \"1.0\"\n", "a@1.0"),
    ("Pipfile.lock", r#"{"_meta": {"hash": {}}, "develop": {"a": {"version": "==1.0"}}}"#, "a@1.0"),
    (
        "pyproject.toml",
        "[project]\ndependencies = [\"a (==1.0)\"]\n[dependency-groups]\ndev = [\"b\"]\n\
         [tool.poetry.group.x.dependencies]\npython = \"3\"\nc = { version = \"^3.1\" }\nd = { path = \".\" }\n",
        "a@1.0 b c>=3.1",
    ),
    (
        "Cargo.lock",
        "[[package]]\nname = \"a\"\nversion = \"1.0.0\"\nsource = \"registry+https://r.test\"\n\
         [[package]]\nname = \"own\"\nversion = \"0.1.0\"\n",
        "a@1.0.0",
    ),
    (
        "Cargo.toml",
        "[dependencies]\na = \"=1.0.0\"\nx = { package = \"b\", version = \"2.0.0\" }\n\
         own = { path = \"own\" }\n[target.'cfg(unix)'.dev-dependencies]\nc = \"3\"\n",
        "a@1.0.0 b>=2.0.0 c",
    ),
    (
        "go.mod",
        "module m.test/app\n\ngo 1.22\nrequire (\n\tm.test/a v1.0.0 // indirect\n\tm.test/b v1.0.0\n)\n\
         require m.test/own v0.1.0\nreplace m.test/own => ../own\nreplace m.test/b v1.0.0 => m.test/c v3.0.0\n\
         exclude m.test/d v4.0.0\n",
        "m.test/a@v1.0.0 m.test/c@v3.0.0",
    ),
    ("go.sum", "m.test/a v1.0.0 h1:x=\nm.test/b v2.0.0/go.mod h1:y=\n", "m.test/a@v1.0.0"),
    (
        "Gemfile.lock",
        "PATH\n  remote: .\n  specs:\n    own (0.1)\n\nGEM\n  remote: https://r.test/\n  specs:\n    \
         a-b (1.0-x86_64-linux)\n      c (>= 1)\n\nDEPENDENCIES\n  a-b\n\nBUNDLED WITH\n   2.5.0\n",
        "a-b@1.0",
    ),
    (
        "Gemfile",
        "gem 'a', '1.0'\n  gem \"b\", \"~> 2.1\"\n# gem 'c'\ngem 'd', path: '.'\n",
        "a@1.0 b>=2.1",
    ),
    (
        "composer.lock",
        r#"{"packages": [], "packages-dev": [{"name": "v/a", "version": "v1.0.0"}]}"#,
        "v/a@1.0.0",
    ),
    (
        "composer.json",
        r#"{"require": {"php": "8", "v/a": "1.0.0", "v/b": "^2.0"}}"#,
        "v/a@1.0.0 v/b>=2.0",
    ),
    (
        "packages.lock.json",
        r#"{"dependencies": {"net8.0": {"A.B": {"resolved": "1.0.0"}, "Own": {"type": "Project"}}}}"#,
        "A.B@1.0.0",
    ),
    (
        "app.csproj",
        "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<Project><ItemGroup>\n\
         <PackageReference Include=\"A\" Version=\"1.0.0\" />\n<!-- <PackageReference Include=\"C\" /> -->\n\
         <PackageReference include=\"B\"><Version>[2.0]</Version></PackageReference>\n</ItemGroup></Project>",
        "A@1.0.0 B@2.0",
    ),
    (
        "pom.xml",
        "<project xmlns=\"urn:pom\"><properties><a.version>1.0</a.version></properties>\n<dependencies>\
         <dependency><groupId>g</groupId><artifactId>a</artifactId><version>${a.version}</version>\n\
         <exclusions><exclusion><groupId>g</groupId><artifactId>b</artifactId></exclusion></exclusions>\n\
         </dependency></dependencies></project>",
        "g:a@1.0",
    ),
    ("gradle.lockfile", "# generated\ng:a:1.0=compileClasspath\nempty=\n", "g:a@1.0"),
    (
        "build.gradle",
        "implementation 'g:a:1.0'\napi(group: 'g', name: 'b', version: '2.0')\n// api 'g:c:1'\n\
         api project(':own')\nurl \"https://r.test\"\napi \"g:d:$d\"\n",
        "g:a@1.0 g:b@2.0 g:d",
    ),
    (
        "libs.versions.toml",
        "[versions]\nv = \"1.0\"\n[libraries]\na = { module = \"g:a\", version.ref = \"v\" }\nb = \"g:b:2.0\"\n",
        "g:a@1.0 g:b@2.0",
    ),
];
