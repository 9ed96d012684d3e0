//! Keeps package managers' caches with the project's jar, where the tools expect them.

use belljar_jar::{Access, Mount, Source};

use super::Planner;

impl Planner<'_> {
    /// No hard link can join the home to the project. On finding that out, uv would warn at every
    /// install, and pnpm would move its store and then reject what was installed outside.
    pub(super) fn add_package_caches(&mut self) {
        let home = &self.inputs.dirs.home;
        let mut store = home.join(".local/share/pnpm/store");
        // pnpm's installer puts the program beside the store, so both may be shown read-only.
        if self.is_exposed(&store) {
            if store.is_dir() {
                // Not in the jar's home, where a jar could put a link in its place.
                let own = self.inputs.project.state_dir().join(super::PNPM_STORE);
                let source = Source::Host(own.clone().into(), Access::Writable);
                self.layout.mounts.push(Mount::cover(&store, source));
                self.layout.directories.push(own);
            } else {
                store = home.join(".cache/pnpm/store");
            }
        }
        let environment = &mut self.layout.environment;
        environment.insert("pnpm_config_store_dir".into(), store.into());
        environment.entry("UV_LINK_MODE".into()).or_insert_with(|| "copy".into());
    }
}
