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
    let summary = RULES.iter().map(|rule| {
        [format!("[`{0}`](#{0})", rule.id), mode_name(rule.default).into(), rule.stops.into()]
    });
    let mut text = table(["Rule", "Default", "Stops"], summary);
    for rule in RULES {
        let exception = match rule.exception {
            Exception::Path => "add the path to `paths.allow`".to_owned(),
            Exception::Command => "add the command to `commands.allow`".to_owned(),
            Exception::Package => {
                "mark the exact version with `belljar intel add --benign`".to_owned()
            }
            Exception::Entry => "change the entry that matched".to_owned(),
            _ => format!("set `{} = \"off\"` under `[rules]`", rule.id),
        };
        text += &format!(
            "\n## {}\n\nStops {}. {}\n\n- Safer: {}\n- To allow it for good, {exception}.\n",
            rule.id, rule.stops, rule.reason, rule.safer
        );
    }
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
