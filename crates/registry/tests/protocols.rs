//! Paths and listings as real registries and their mirrors lay them out.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::io::BufReader;

use belljar_event::Ecosystem::{self, Cargo, Npm, Pypi};
use belljar_registry::{Artifact, Format, Listing, Page, Wishes, apply, nuget, resolve};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn readings(path: &str, expected: Option<Ecosystem>) -> Vec<String> {
    let artifact = Artifact::at(path, |it| Some(it) == expected);
    artifact.iter().flat_map(Artifact::readings).map(ToString::to_string).collect()
}

/// Read a few bytes at a time, so that every token is split somewhere.
fn read(format: Format, text: &str) -> Listing {
    Listing::read(format, "tool", BufReader::with_capacity(7, text.as_bytes())).unwrap()
}

fn without(format: Format, text: &str, positions: &[usize]) -> String {
    let withheld = positions.iter().map(|at| (*at, "too \"new\"".to_owned())).collect();
    let mut edited = Vec::new();
    apply(&read(format, text).edits(&withheld), text.as_bytes(), &mut edited).unwrap();
    String::from_utf8(edited).unwrap()
}

#[test]
fn a_files_path_names_its_package_under_any_prefix() {
    for (path, package) in [
        ("/left-pad/-/left-pad-1.3.0.tgz", "npm:left-pad@1.3.0"),
        ("/a-1/-/a-1-2.0.0-rc.1.tgz", "npm:a-1@2.0.0-rc.1"),
        ("/@s/a/-/a-1.0.0.tgz", "npm:@s/a@1.0.0"),
        ("/@s%2fa/-/@s/a-1.0.0.tgz", "npm:@s/a@1.0.0"),
        ("/@s/a/download/@s/a-1.0.0.tgz", "npm:@s/a@1.0.0"),
        ("/download/@s/a/1.0.0/0a1b2c", "npm:@s/a@1.0.0"),
        ("/packages/ab/cd/my_tool-1.0-1-py3-none-any.whl", "pypi:my_tool@1.0"),
        ("/packages/ab/cd/tool-2-go-1.0.post1.tar.gz", "pypi:tool-2-go@1.0.post1"),
        ("/packages/tool-1!2.0.zip", "pypi:tool@1!2.0"),
        ("/packages/tool-20240101.tar.gz", "pypi:tool@20240101"),
        ("/crates/sha-1/0.10.1/download", "cargo:sha-1@0.10.1"),
        ("/crates/sha-1/sha-1-0.10.1+x.crate", "cargo:sha-1@0.10.1+x"),
        (
            "/code.example/!team/tool/v2/@v/v2.0.0-!r!c.zip",
            "go:code.example/Team/tool/v2@v2.0.0-RC",
        ),
        ("/gems/tool-2fa-1.0.0-x86_64-linux.gem", "rubygems:tool-2fa@1.0.0"),
        ("/org/acme/tool/1.0/tool-1.0-sources.jar", "maven:org.acme:tool@1.0"),
        ("/v3-flatcontainer/tool.4/1.0.0/tool.4.1.0.0.nupkg", "nuget:tool.4@1.0.0"),
        ("/api/v2/package/Tool/1.0.0", "nuget:Tool@1.0.0"),
    ] {
        for prefix in ["", "/artifactory/api/remote", "/maven2"] {
            assert_eq!(readings(&format!("{prefix}{path}"), None)[0], package, "{prefix}{path}");
        }
    }
    let has = |path, package: &str| readings(path, None).contains(&package.to_owned());
    assert!(has("/a.b/code.example/tool/@v/v1.0.0.zip", "go:code.example/tool@v1.0.0"));
    assert!(has("/any/prefix/junit/junit/4.0/junit-4.0.jar", "maven:junit:junit@4.0"));
}

#[test]
fn no_spelling_hides_the_package() {
    for path in [
        "/@s/bad/-/bad-1.0.0.tgz?a=/good/-/good-1.0.0.tgz",
        "//@s//bad///-/bad-1.0.0.tgz/",
        "/%40s%2F%62ad/%2d/bad-1%2e0.0.tg%7A",
        "/%2540s%252fbad/-/bad-1.0.0.tgz",
        "/@S/BAD/-/Bad-1.0.0.TGZ",
        "/@s/good/../bad/./-/x/%2e%2e/bad-1.0.0.tgz",
        "/@s/bad/x%2fy/../-/bad-1.0.0.tgz",
        "/@s\\bad/-;a=b/bad-1.0.0.tgz;c",
        "/@s/bad/-/bad-1.0.0.tgz%00.txt",
        "/@s/bad/-/other-1.0.0.tgz",
    ] {
        assert!(readings(path, None).contains(&"npm:@s/bad@1.0.0".to_owned()), "{path}");
    }
}

#[test]
fn an_ordinary_archive_is_a_package_only_where_one_is_expected() {
    for (path, ecosystem, package) in [
        ("/releases/tool-1.0.tar.gz", Pypi, "pypi:tool@1.0"),
        ("/charts/tool-1.0.0.tgz", Npm, "npm:tool@1.0.0"),
    ] {
        assert!(readings(path, None).is_empty());
        assert_eq!(readings(path, Some(ecosystem)), [package]);
    }
    for path in
        ["/", "/tool", "/a.example/@v/v1.0.0.mod", "/org/a/t/1.0/t-1.0.jar.sha1", "/a/b/download"]
    {
        assert!(readings(path, None).is_empty(), "{path}");
    }
}

#[test]
fn a_page_names_its_package_and_its_index() {
    for (path, expected, format, name, root) in [
        ("/npm/@s%2fa", Some(Npm), Format::Npm, "@s/a", "/npm"),
        ("/root/+simple/My.Tool/", None, Format::Python, "My.Tool", "/root/+simple"),
        ("/whl/cpu/tool/", Some(Pypi), Format::Python, "tool", "/whl/cpu"),
        ("/index/se/rd/serde", Some(Cargo), Format::Cargo, "serde", "/index"),
        ("/3/s/syn", Some(Cargo), Format::Cargo, "syn", ""),
        ("/go/a.example/!b/@v/list", None, Format::GoList, "a.example/B", ""),
    ] {
        let page = Page::at(path, |it| Some(it) == expected).unwrap();
        assert_eq!((page.format, page.name(), &*page.root), (format, name, root));
    }
    assert_eq!(Page::at("/-/v1/search", |it| it == Npm), None);
    assert_eq!(Page::at("/v1/models", |_| false), None);
}

const PACKUMENT: &str = r#"{ "readme": "a \"}\\", "versions": {
  "1.0.0": {"dist": {"tarball": "a"}, "dependencies": {"pinned": "2.0.0", "ranged": "^2.0.0"}} ,
  "1.10.0": {"dependencies": []},
  "2.0.0-beta.1": {}, "2.0.0-beta.2": {"size": 1e400},"2.0.0": {"a": [1, {"b": null}]}
}, "dist-tags": {"latest": "2.0.0", "next": "2.0.0-beta.2"},
"time": {"1.0.0": "2020-01-01T00:00:00.000Z", "unpublished": {}}, "big": 12345678901234567890123 }"#;

#[test]
fn npms_tags_move_to_the_nearest_version_of_their_kind() {
    let listing = read(Format::Npm, PACKUMENT);
    assert_eq!(listing.pins, [("pinned".to_owned(), "2.0.0".to_owned())]);
    assert_eq!(listing.releases[0].published.unwrap().as_second(), 1_577_836_800);
    let edited = without(Format::Npm, PACKUMENT, &[3, 4]);
    assert!(edited.ends_with(PACKUMENT.rsplit_once('\n').unwrap().1));
    let tags = &serde_json::from_str::<Value>(&edited).unwrap()["dist-tags"];
    assert_eq!(*tags, json!({"latest": "1.10.0", "next": "2.0.0-beta.1"}));
}

#[test]
fn any_set_of_npms_versions_can_be_left_out() {
    let versions = |text: &str| -> Vec<_> {
        serde_json::from_str::<serde::de::IgnoredAny>(text).unwrap();
        read(Format::Npm, text).releases.into_iter().map(|it| it.version).collect()
    };
    for set in 0..32 {
        let (gone, kept): (Vec<_>, Vec<_>) = (0..5).partition(|at| set >> at & 1 == 1);
        let expected: Vec<_> = kept.iter().map(|at| versions(PACKUMENT)[*at].clone()).collect();
        assert_eq!(versions(&without(Format::Npm, PACKUMENT, &gone)), expected);
    }
}

#[test]
fn pythons_and_cargos_releases_are_yanked_in_place() {
    let page = r#"{"files": [{"filename": "tool-1.0.tar.gz", "yanked": false, "url": "a"},
        {"filename": "Tool-2.0-py3-none-any.whl", "upload-time": "2020-01-01T00:00:00" }]}"#;
    assert!(read(Format::Python, page).releases[1].published.is_some());
    let edited: Value = serde_json::from_str(&without(Format::Python, page, &[0, 1])).unwrap();
    assert!(edited["files"].as_array().unwrap().iter().all(|it| it["yanked"] == "too \"new\""));

    let page = "<h1>x</h1><A data-requires-python='>=3' HREF=../tool-1.0.zip#a=b>x</a>\
        <a href=\"tool-2.0%2Bcpu.zip?a&amp;b\">";
    let releases = read(Format::Python, page).releases;
    assert_eq!([&releases[0].version, &releases[1].version], ["1.0", "2.0+cpu"]);
    let yanked = page.replace("<a h", "<a data-yanked=\"too &quot;new&quot;\" h");
    assert_eq!(without(Format::Python, page, &[1]), yanked);

    let page = "{\"vers\":\"1.0.0\",\"yanked\":false}\r\nnoise\n{\"vers\":\"2.0.0\"}";
    let yanked = page.replace("false", "true").replace("0\"}", "0\",\"yanked\":true}");
    assert_eq!(without(Format::Cargo, page, &[0, 1]), yanked);
    assert_eq!(without(Format::GoList, "v1.0.0\nv1.1.0\nv1.2.0", &[1]), "v1.0.0\nv1.2.0");
}

#[test]
fn gems_and_nuget_give_times_and_an_unlisted_version_has_none() {
    let info = "---\n1.0.0-java a:>= 1|checksum:0,created_at:2020-01-01T00:00:00Z\n";
    let release = &read(Format::Gems, info).releases[0];
    assert!(release.version == "1.0.0" && release.published.is_some());
    let all = |published| {
        let entry = json!({"catalogEntry": {"version": "1.0", "published": published}});
        nuget::published(json!({"items": [{"items": [entry]}]}).to_string().as_bytes(), "1.0.0")
    };
    assert!(all("2020-01-01T00:00:00+00:00").is_some() && all("1900-01-01T00:00:00Z").is_none());
}

#[test]
fn a_wish_is_a_version_that_follows_its_own_name() {
    for text in [
        "npm i my-tool@1.1.0",
        r#"{"a":"1","my-tool":"^1.1.0"}"#,
        "My_Tool>=1.1.0",
        "[dependencies.my-tool]\nversion = \"=1.1.0\"",
        "cargo update my-tool --precise 1.1.0",
    ] {
        assert!(Wishes::new(text, "my-tool").name("1.1.0"), "{text}");
    }
    for text in [r#"{"my-tool":"^1.0.0","b":"1.1.0"}"#, "not-my-tool@1.1.0", "my-tool@1.1.0-rc"] {
        assert!(!Wishes::new(text, "my-tool").name("1.1.0"), "{text}");
    }
}

#[test]
fn links_are_resolved_as_a_browser_would() {
    for (link, whole) in [
        ("../../files/a.whl#sha256=0", "https://a.example/files/a.whl"),
        ("a.whl?to=http://b/../c", "https://a.example/simple/tool/a.whl?to=http://b/../c"),
        ("/../a.whl", "https://a.example/a.whl"),
        ("//b.example/a.whl", "https://b.example/a.whl"),
    ] {
        assert_eq!(resolve("https://a.example/simple/tool/?x", link).unwrap(), whole);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn nothing_panics(
        path in "(/|-|@|é|%2|!|1\\.0|\\.\\.|a|@v|\\.tgz|\\.zip|\\.whl|\\.jar|\\.nupkg|download){0,12}",
        text in r#"(\{|\}|\[|\]|,|:|"|\\|é|\n|<a href=|"versions":|"files":|"vers":"1"|"yanked":){0,16}"#,
    ) {
        for expected in Ecosystem::ALL {
            Artifact::at(&path, |it| it == expected);
            Page::at(&path, |it| it == expected);
        }
        for format in [Format::Npm, Format::Python, Format::Cargo, Format::GoList, Format::Gems] {
            if let Ok(listing) = Listing::read(format, "a", text.as_bytes()) {
                let all = (0..listing.releases.len()).map(|at| (at, String::new())).collect();
                apply(&listing.edits(&all), text.as_bytes(), &mut Vec::new()).unwrap();
            }
        }
    }
}
