//! A glance at git's configuration, for hints that need no running of git.

/// Each `key = value`, whatever its section.
pub(crate) fn git_settings(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| {
        let line = line.trim_start();
        let setting = if line.starts_with('[') { line.split_once(']')?.1 } else { line };
        let (key, value) = setting.split(['#', ';']).next()?.split_once('=')?;
        Some((key.trim(), value.trim().trim_matches('"')))
    })
}

pub(crate) fn has_git_setting(text: &str, key: &str, values: &[&str]) -> bool {
    git_settings(text).any(|(found, value)| {
        found.eq_ignore_ascii_case(key)
            && values.iter().any(|wanted| value.eq_ignore_ascii_case(wanted))
    })
}
