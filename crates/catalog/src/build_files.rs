//! The parts of a project that a build makes or runs.

/// The generated directories that hold other people's code, which a package manager can restore.
#[rustfmt::skip]
const DEPENDENCY_DIRECTORIES: &[&str] = &[
    "node_modules", "bower_components", "jspm_packages", ".pnpm-store", ".yarn", ".venv", "venv",
    "site-packages", ".tox", ".nox", ".eggs", "vendor", "Pods", ".terraform",
];

/// Directories of caches and build output.
#[rustfmt::skip]
const OUTPUT_DIRECTORIES: &[&str] = &[
    ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache", ".angular", "__pycache__",
    ".mypy_cache", ".pytest_cache", ".ruff_cache", "target", "dist", "build", "_build", ".gradle",
    ".dart_tool", ".stack-work", ".zig-cache", ".cache", "coverage", "htmlcov",
];

/// Files whose code runs when someone installs, builds or tests the project.
#[rustfmt::skip]
const BUILD_SCRIPTS: &[&str] = &[
    "package.json", ".pnpmfile.cjs", "binding.gyp", "gulpfile.js", "Gruntfile.js", "setup.py",
    "conftest.py", "noxfile.py", "tox.ini", "sitecustomize.py", "build.rs", "Makefile", "makefile",
    "GNUmakefile", "CMakeLists.txt", "configure", "meson.build", "justfile", "Justfile",
    "Taskfile.yml", "Rakefile", "Gemfile", "build.gradle", "build.gradle.kts", "settings.gradle",
    "settings.gradle.kts", "gradlew", "mvnw", "pom.xml", "build.zig", "mix.exs", "composer.json",
    "Dockerfile", "Containerfile", "compose.yaml", "compose.yml", "docker-compose.yaml",
    "docker-compose.yml", "Vagrantfile", "flake.nix", "shell.nix", ".pre-commit-config.yaml",
    "lefthook.yml",
];

pub fn is_dependency_directory(name: &str) -> bool {
    DEPENDENCY_DIRECTORIES.contains(&name)
}

/// Whether it holds dependencies, caches or build output, whose secrets are not the user's.
pub fn is_generated_directory(name: &str) -> bool {
    is_dependency_directory(name) || OUTPUT_DIRECTORIES.contains(&name)
}

pub fn is_build_script(name: &str) -> bool {
    BUILD_SCRIPTS.contains(&name)
}
