//! The project, with stand-ins for its secrets.

use std::path::Path;

use belljar_event::Watched;
use belljar_jar::{Access, Mount};
use belljar_secrets::{Secret, StandIn, stand_in_file};
use belljar_workspace::SecretFile;

use super::{Handling, Planner};
use crate::broker::baits_in;

impl Planner<'_> {
    pub(super) fn add_project(&mut self) {
        let access =
            if self.inputs.config.jar.read_only { Access::ReadOnly } else { Access::Writable };
        let places = self.inputs.project.places();
        self.layout.mounts.extend(places.iter().map(|place| Mount::show(place, access)));

        let Some(survey) = self.inputs.survey else { return };
        for file in &survey.secrets {
            if !self.is_settled(&file.path) {
                self.add_secret_file(file);
            }
        }
        for path in survey.sockets.iter().chain(&survey.unseen) {
            if !self.is_settled(path) {
                self.hide(path);
            }
        }
        for path in &survey.git_configs {
            if !self.is_settled(path) {
                self.scrub_in_place(path, "git credentials");
            }
        }
    }

    /// Covers a file with its stand-in. Returns false if the file holds no secret.
    pub(super) fn stand_in(&mut self, path: &Path, holds: &'static str) -> bool {
        match self.examine(path) {
            Ok(None) => return false,
            Ok(Some(stand_in)) => {
                self.inputs.lender.vault.plant(baits_in(self.inputs.dirs.display(path), &stand_in));
                let staged = self.replace(path, stand_in.content);
                self.watch(path, Watched::StandIn, holds, Some(staged));
                self.list(path, holds, Handling::StandIn);
            }
            Err(_) => {
                self.hide(path);
                self.list(path, holds, Handling::Unreadable);
            }
        }
        true
    }

    /// Finds a file's secrets, so that the record can be kept free of them.
    pub(super) fn examine(&mut self, path: &Path) -> std::io::Result<Option<StandIn>> {
        let stand_in = stand_in_file(&path.to_string_lossy(), &self.read(path)?, &self.inputs.seed);
        self.layout.secrets.extend(stand_in.iter().flat_map(real_values));
        Ok(stand_in)
    }

    fn add_secret_file(
        &mut self,
        SecretFile { path, holds, mostly_settings, tracked }: &SecretFile,
    ) {
        let has_secrets = match tracked {
            false => self.stand_in(path, holds),
            true => self.examine(path).is_ok_and(|found| found.is_some()),
        };
        if *tracked && has_secrets {
            self.list(path, holds, Handling::Tracked);
        }
        if *tracked && (has_secrets || !mostly_settings) {
            self.watch(path, Watched::Secret, holds, None);
        }
    }
}

pub(crate) fn real_values(stand_in: &StandIn) -> impl Iterator<Item = Secret> {
    stand_in
        .secrets
        .iter()
        .map(|secret| Secret { name: secret.name.clone(), value: secret.real.clone() })
}
