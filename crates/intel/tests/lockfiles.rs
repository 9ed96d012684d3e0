//! Each kind of file, as its package manager writes it and as people save it.

mod samples;

use belljar_intel::lockfiles::{Contents, Format};
use samples::SAMPLES;

fn parse(name: &str, bytes: &[u8]) -> Contents {
    Format::of(name).expect(name).parse(bytes)
}

fn listed(contents: &Contents) -> String {
    let shown =
        contents.wanted.iter().map(|wanted| match (&wanted.package.version, &wanted.floor) {
            (Some(version), _) => format!("{}@{version}", wanted.package.name),
            (_, Some(floor)) => format!("{}>={floor}", wanted.package.name),
            _ => wanted.package.name.clone(),
        });
    Vec::from_iter(std::collections::BTreeSet::from_iter(shown)).join(" ")
}

#[test]
fn a_file_gives_the_same_packages_however_it_was_saved() {
    for (name, text, expected) in SAMPLES {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let padded = format!("\n{}\n\n", text.replace("\"\n", "\"  \n"));
        let texts = [text.to_string(), text.replace('\n', "\r"), windows, padded];
        for bytes in texts.map(String::into_bytes).into_iter().chain([wide]) {
            let contents = parse(name, &bytes);
            assert_eq!(
                (listed(&contents).as_str(), &contents.malformed),
                (*expected, &None),
                "{name}"
            );
        }
    }
}

#[test]
fn a_fault_is_placed_on_its_line() {
    for (name, text, line) in [
        ("package-lock.json", "{\n\"packages\": {\n\"node_modules/a\": {\"version\": 1}}}", 3),
        ("package-lock.json", "{\n\"packages\": {", 2),
        ("package-lock.json", "[]", 1),
        ("package-lock.json", "", 1),
        ("pnpm-lock.yaml", "packages:\n  a@1.0.0: {}\n b: {}\n", 3),
        ("pnpm-lock.yaml", "something: else\n", 1),
        ("yarn.lock", "a@1:\n  version \"1.0.0\"\nwhat is this\n", 3),
        ("yarn.lock", "a@1:\n  version \"1.0", 2),
        ("yarn.lock", "a@1:\n  version \"1.0.0\"\nb@1:\nc@1:\n  version \"1.0.0\"\n", 3),
        ("bun.lock", "{\n\"packages\": {\n]}", 3),
        ("requirements.txt", "a==1\n\nb c\n", 3),
        ("requirements.txt", "a==1\nb==\n", 2),
        ("Cargo.lock", "[[package]]\nname = \"a\"\nversion = \n", 3),
        ("uv.lock", "\n[[package]]\nversion = \"1\"\n", 2),
        ("go.mod", "module m\nrequire (\n  m.test/a\n)\n", 3),
        ("go.sum", "m.test/a v1.0.0\n", 1),
        ("Gemfile.lock", "GEM\n  specs:\n    a (1.0\n", 3),
        ("pom.xml", "<project>\n<a>\n</project>", 3),
        ("gradle.lockfile", "g:a:1=x\nnonsense\n", 2),
    ] {
        assert_eq!(
            parse(name, text.as_bytes()).malformed.map(|it| it.line),
            Some(line),
            "{name}: {text}"
        );
    }
}

#[test]
fn both_sides_of_a_merge_conflict_are_read() {
    let text = "{\"packages\": {\"node_modules/a\": {\n<<<<<<< ours\n\"version\": \"1.0.0\"\n\
        =======\n\"version\": \"2.0.0\"\n>>>>>>> theirs\n}}}";
    let contents = parse("package-lock.json", text.as_bytes());
    assert_eq!(listed(&contents), "a@1.0.0 a@2.0.0");
    assert!(contents.malformed.is_some_and(|fault| fault.is_conflict && fault.line == 2));
}

#[test]
fn a_fault_in_a_damaged_file_is_on_one_of_its_lines() {
    for (name, text, _) in SAMPLES {
        for (at, c) in text.char_indices() {
            let (start, end) = text.split_at(at);
            for damaged in [
                start.to_owned(),
                format!("{start}é{end}"),
                format!("{start}{}", &end[c.len_utf8()..]),
            ] {
                let fault = parse(name, damaged.as_bytes()).malformed;
                assert!(fault.is_none_or(|it| it.line <= damaged.lines().count() + 1), "{damaged}");
            }
        }
    }
}

#[test]
fn a_long_value_is_not_copied_to_each_use() {
    let long = "1".repeat(1000);
    let dependency = "<groupId>g</groupId><artifactId>a</artifactId><version>${v}</version>";
    let library = "a = { module = 'g:a', version.ref = 'v' }";
    let package = "<package id='A' version='$(v)'/>";
    for (name, text, expected) in [
        (
            "pom.xml",
            format!("<dependency><properties><v>{long}</v></properties>{dependency}</dependency>"),
            "g:a",
        ),
        ("a.csproj", format!("<PropertyGroup><v>{long}</v>{package}</PropertyGroup>"), "A"),
        ("libs.versions.toml", format!("versions.v = '{long}'\nlibraries.{library}"), "g:a"),
    ] {
        assert_eq!(listed(&parse(name, text.as_bytes())), expected);
    }
}

#[test]
fn an_element_with_thousands_of_attributes_is_refused() {
    let attributes = String::from_iter((0..3000).map(|number| format!(" a{number} = ''")));
    let fault = parse("pom.xml", format!("<p>\n<a{attributes}/></p>").as_bytes()).malformed;
    assert_eq!(fault.unwrap().to_string(), "line 2: an element has over 2000 attributes");
}
