//! The files that name a project's dependencies or pin their versions.

/// The notation of such a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    NpmLock,
    PnpmLock,
    YarnLock,
    BunLock,
    BunBinaryLock,
    DenoLock,
    PackageJson,
    PnpmWorkspace,
    PythonLock,
    PipenvLock,
    PythonProject,
    Requirements,
    CargoLock,
    CargoToml,
    GoMod,
    GoSum,
    GemLock,
    Gemfile,
    ComposerLock,
    ComposerJson,
    NugetLock,
    DotnetTools,
    DotnetProject,
    DotnetSolution,
    Pom,
    GradleLock,
    GradleScript,
    GradleVersions,
    /// Of an ecosystem whose packages belljar does not check.
    Other,
}

pub fn is_manifest(name: &str) -> bool {
    Kind::of(name).is_some()
}

impl Kind {
    /// By a file's name, or for requirements also by its directory's. Cheap enough for every file.
    pub fn of(path: &str) -> Option<Self> {
        let (directory, name) = path.rsplit_once('/').unwrap_or(("", path));
        Some(match name {
            "package-lock.json" | "npm-shrinkwrap.json" => Self::NpmLock,
            "pnpm-lock.yaml" => Self::PnpmLock,
            "yarn.lock" => Self::YarnLock,
            "bun.lock" => Self::BunLock,
            "bun.lockb" => Self::BunBinaryLock,
            "deno.lock" => Self::DenoLock,
            "package.json" | "deno.json" | "deno.jsonc" => Self::PackageJson,
            "pnpm-workspace.yaml" => Self::PnpmWorkspace,
            "uv.lock" | "poetry.lock" | "pdm.lock" => Self::PythonLock,
            "Pipfile.lock" => Self::PipenvLock,
            "pyproject.toml" | "Pipfile" => Self::PythonProject,
            "Cargo.lock" => Self::CargoLock,
            "Cargo.toml" => Self::CargoToml,
            "go.mod" => Self::GoMod,
            "go.sum" | "go.work.sum" => Self::GoSum,
            "Gemfile.lock" | "gems.locked" => Self::GemLock,
            "Gemfile" | "gems.rb" => Self::Gemfile,
            "composer.lock" => Self::ComposerLock,
            "composer.json" => Self::ComposerJson,
            "packages.lock.json" | "project.assets.json" => Self::NugetLock,
            "dotnet-tools.json" => Self::DotnetTools,
            "packages.config" | "Directory.Packages.props" | "Directory.Build.props" => {
                Self::DotnetProject
            }
            "pom.xml" => Self::Pom,
            "gradle.lockfile" | "buildscript-gradle.lockfile" => Self::GradleLock,
            "build.gradle" | "build.gradle.kts" | "settings.gradle" | "settings.gradle.kts" => {
                Self::GradleScript
            }
            "mix.exs" | "mix.lock" | "pubspec.yaml" | "pubspec.lock" | "Package.swift" => {
                Self::Other
            }
            _ => return Self::by_extension(directory, name),
        })
    }

    fn by_extension(directory: &str, name: &str) -> Option<Self> {
        let (stem, extension) = name.rsplit_once('.')?;
        let is = |known: &[&str]| known.iter().any(|it| it.eq_ignore_ascii_case(extension));
        Some(match () {
            () if is(&["csproj", "fsproj", "vbproj", "slnx"]) => Self::DotnetProject,
            () if is(&["sln"]) => Self::DotnetSolution,
            () if is(&["toml"]) && stem.ends_with(".versions") => Self::GradleVersions,
            () if is(&["toml"]) && stem.starts_with("pylock") => Self::PythonLock,
            () if is(&["txt", "in", "lock"]) && is_requirements(directory, stem) => {
                Self::Requirements
            }
            () => return None,
        })
    }
}

fn is_requirements(directory: &str, stem: &str) -> bool {
    let lower = stem.to_ascii_lowercase();
    // In their directory, capitals mark a README or a licence.
    lower.contains("requirements")
        || lower.starts_with("constraints")
        || (directory.ends_with("requirements") && lower == stem)
}
