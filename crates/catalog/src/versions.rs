//! How to ask a toolchain for its version.

/// A program, the argument that makes it print its version, and the files that show it is used.
pub const VERSION_COMMANDS: &[(&str, &str, &[&str])] = &[
    ("node", "--version", &["package.json"]),
    ("python3", "--version", &["pyproject.toml", "requirements.txt", "Pipfile"]),
    ("rustc", "--version", &["Cargo.toml"]),
    ("go", "version", &["go.mod"]),
    ("ruby", "--version", &["Gemfile"]),
    ("php", "--version", &["composer.json"]),
    ("java", "--version", &["pom.xml", "build.gradle", "build.gradle.kts"]),
];
