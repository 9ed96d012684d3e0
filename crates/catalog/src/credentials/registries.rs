//! Where users name their package registries, and so also their logins to them.

/// Under the home.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    ".npmrc", ".config/pnpm/rc", ".config/pnpm/auth.ini", ".yarnrc", ".yarnrc.yml", ".bunfig.toml",
    ".pip/pip.conf", ".config/pip/pip.conf", ".config/uv/uv.toml", ".condarc", ".config/go/env",
    ".cargo/config", ".cargo/config.toml", ".gemrc", ".bundle/config", ".m2/settings.xml",
];

const VARIABLE_PREFIXES: &[&str] = &["NPM_CONFIG_", "YARN_", "PIP_", "UV_", "GOPROXY", "BUNDLE_"];

pub fn is_registry_settings(path: &str) -> bool {
    SETTINGS.contains(&path)
}

pub fn is_registry_variable(name: &str) -> bool {
    let begins =
        |prefix: &&str| name.get(..prefix.len()).is_some_and(|it| it.eq_ignore_ascii_case(prefix));
    VARIABLE_PREFIXES.iter().any(begins)
}
