//! Parts of the manual are made from the definitions. `UPDATE_DOCS=1 cargo test` rewrites them.

use std::path::Path;
use std::{env, fs};

use belljar_policy::config::{KEYS, PROFILES, mode_name};
use belljar_policy::{Exception, RULES};

/// Compares what lies between `<!-- name -->` and `<!-- end -->` with `expected`.
fn assert_current(page: &str, name: &str, expected: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(page);
    let text = fs::read_to_string(&path).expect("the page exists");
    let opening = format!("<!-- generated: {name} -->\n");
    let (before, rest) = text.split_once(&opening).expect("the page has the opening mark");
    let (found, after) = rest.split_once("<!-- end -->").expect("the page has the closing mark");
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, format!("{before}{opening}{expected}<!-- end -->{after}"))
            .expect("writable");
    } else {
        assert!(
            found == expected,
            "docs/{page} is stale; run `UPDATE_DOCS=1 cargo test -p belljar-policy --test manual`"
        );
    }
}

fn table<const N: usize>(titles: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| {
        let escaped = cells
            .map(|cell| cell.replace('|', "\\|").replace("\"*", "\"\\*").replace("/*", "/\\*"));
        format!("| {} |\n", escaped.join(" | "))
    };
    [titles.map(String::from), titles.map(|_| "---".into())]
        .into_iter()
        .chain(rows)
        .map(line)
        .collect()
}

#[test]
fn the_rules_page_is_current() {
    let rows = RULES.iter().map(|rule| {
        let exception = match rule.exception {
            Exception::Path => "`paths.allow`",
            Exception::Command => "`commands.allow`",
            Exception::Package => "`belljar intel add`",
            Exception::Entry => "the entry that matched",
            _ => "`[rules]`",
        };
        [
            format!("`{}`", rule.id),
            mode_name(rule.default).into(),
            format!("{}. {}", rule.stops, rule.reason),
            rule.safer.into(),
            exception.into(),
        ]
    });
    let text = table(["Rule", "Default", "Stops", "Safer", "Allow with"], rows);
    assert_current("rules.md", "rules", &text);
}

#[test]
fn the_configuration_page_is_current() {
    let keys = KEYS
        .iter()
        .map(|key| [format!("`{}`", key.name), format!("`{}`", key.default), key.help.into()]);
    assert_current("configuration.md", "keys", &table(["Key", "Default", "Meaning"], keys));
    let profiles = PROFILES.iter().map(|profile| {
        let settings: Vec<_> = profile.settings.lines().map(|line| format!("`{line}`")).collect();
        let settings =
            if settings.is_empty() { "The defaults".into() } else { settings.join(", ") };
        [format!("`{}`", profile.name), settings]
    });
    assert_current("configuration.md", "profiles", &table(["Profile", "Sets"], profiles));
}
