//! Each ecosystem's version order and name folding.

use std::cmp::Ordering;
use std::io::{self, Write};
use std::path::Path;
use std::{env, fs};

use belljar_catalog::packages::{compare_versions, fold_name};
use belljar_event::Ecosystem::{self, *};

/// Each line is `a < b`, `a = b` or `a > b`.
fn assert_order(ecosystem: Ecosystem, lines: &str) {
    let lines = lines.lines().filter(|line| !line.is_empty() && !line.starts_with(['/', '#']));
    for line in lines {
        let [a, sign, b] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let expected = match sign {
            "<" => Ordering::Less,
            "=" => Ordering::Equal,
            _ => Ordering::Greater,
        };
        assert_eq!(compare_versions(ecosystem, a, b), expected, "{ecosystem}: {line}");
        assert_eq!(compare_versions(ecosystem, b, a), expected.reverse(), "{ecosystem}: {line}");
    }
}

#[test]
fn versions_sort_as_in_the_vectors_of_osv_scalibr() {
    let folder =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/intel/version-order");
    if !folder.exists() {
        assert!(env::var("CI").as_deref() != Ok("true"), "{} is missing", folder.display());
        return writeln!(io::stderr(), "SKIPPED: {} is missing", folder.display()).unwrap();
    }
    for ecosystem in [Npm, Cargo, Go, Pypi, Rubygems, Maven, Nuget] {
        let scheme =
            if matches!(ecosystem, Npm | Cargo | Go) { "semver" } else { ecosystem.name() };
        let file = folder.join(format!("{scheme}-versions.txt"));
        assert_order(ecosystem, &fs::read_to_string(file).unwrap());
    }
}

#[test]
fn other_spellings_of_a_version_are_that_version() {
    assert_order(Go, "v2.0.0+incompatible = 2.0.0\nv0.0.0-20240101000000-abcdef < v0.0.1");
    assert_order(Pypi, "1.0 = 1.0.0\n1.0-RC.1 = 1rc1\n1.0-1 = 1.0.post1\n1.0a1.dev1 < 1.0a1");
    assert_order(Rubygems, "1.0.0-a = 1.pre.a\n1.0 = 1");
    assert_order(Packagist, "v1.2 = 1.2.0.0\n1.0-dev < 1.0-a1\n1.0-RC2 < 1.0\n1.0 < 1.0-p1");
    assert_order(Maven, "1.0.0.RC1 = 1-rc-1\n1.0 < 1.0-sp1");
}

#[test]
fn any_text_has_a_place_in_the_order() {
    let odd = ["", "-", ".", "+", "!", "v", "é1", "1é", "1..2", "1.0-", "1!", "٣", "latest"];
    for ecosystem in Ecosystem::ALL {
        for (a, b) in odd.iter().flat_map(|a| odd.map(|b| (a, b))) {
            let order = compare_versions(ecosystem, a, b);
            assert_eq!(order, compare_versions(ecosystem, b, a).reverse(), "{ecosystem} {a} {b}");
        }
    }
}

#[test]
fn names_fold_only_as_their_registry_folds_them() {
    let folded = [Npm, Rubygems, Go, Maven, Pypi, Cargo, Nuget].map(|it| fold_name(it, "A_.b"));
    assert_eq!(folded, ["A_.b", "A_.b", "A_.b", "A_.b", "a-b", "a-.b", "a_.b"]);
}
