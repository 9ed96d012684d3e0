//! The commented file that `belljar init` writes.

use super::keys::{KEYS, mode_name};
use super::profiles::{DEFAULT, PROFILES};
use crate::RULES;

const WIDTH: usize = 88;

/// Every key at its default, commented out. `introduction` says what the file applies to.
pub fn template(introduction: &str) -> String {
    let names: Vec<_> = PROFILES.iter().map(|profile| profile.name).collect();
    let mut text = comment(introduction);
    text += &comment("Each key is shown with its default. Remove the # in front of it to set it.");
    text += "\n";
    text += &comment(&format!("Used without --profile: {}, or your own.", names.join(", ")));
    text += &format!("# profile = \"{DEFAULT}\"\n");
    let mut current = "";
    for key in KEYS {
        let (table, name) = key.name.split_once('.').unwrap_or_default();
        text += "\n";
        if table != std::mem::replace(&mut current, table) {
            text += &format!("[{table}]\n");
        }
        text += &format!("{}# {name} = {}\n", comment(key.help), key.default);
    }
    text += "\n[rules]\n";
    text += &comment("\"deny\", \"ask\", \"observe\" or \"off\". `belljar rules` describes each.");
    for rule in RULES {
        text += &format!("# {} = {:?}\n", rule.id, mode_name(rule.default));
    }
    text += "\n";
    text += &comment("A profile of your own takes any key above, and applies with --profile work.");
    text + "# [profiles.work]\n# extends = \"dev\"\n# network.allow = [\"*.corp.example\"]\n"
}

fn comment(prose: &str) -> String {
    textwrap::wrap(prose, WIDTH).iter().map(|line| format!("## {line}\n")).collect()
}
