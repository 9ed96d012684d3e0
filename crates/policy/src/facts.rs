//! What the rules need to know beyond the call itself.

use std::path::{Path, PathBuf};

use belljar_shell::{Install, Machine};

use crate::Suspicion;

pub trait Facts: Machine {
    /// The git work tree around the agent's directory, else that directory.
    fn project(&self) -> &Path;

    /// belljar's state directory, its configuration directories and its binary.
    fn own_paths(&self) -> &[PathBuf];

    /// Whether the call runs in a jar, where secrets are absent and the home is the project's own.
    fn in_jar(&self) -> bool;

    /// What stands against an install. For a call that ran elsewhere or earlier, nothing is known.
    fn vet(&self, _install: &Install) -> Vec<Suspicion> {
        Vec::new()
    }
}
