//! Keeping other projects out of the settings that a jar is given.

use std::path::Path;

use serde_json::Value;

use crate::settings::each_text;

/// Agents keep what they know of each folder under these keys, or at the top of a file.
const BY_FOLDER: [&str; 4] = ["projects", "state", "locations", "workspaces"];

pub struct Privacy<'a> {
    pub project: &'a Path,
    /// Where the agent keeps its own files.
    pub own: Vec<std::path::PathBuf>,
}

impl Privacy<'_> {
    /// Removes the entries for other folders. Of the folders above the project, only trust is kept.
    pub fn filter(&self, key: Option<&str>, value: &mut Value) {
        match value {
            Value::Object(fields) => {
                if key.is_none_or(|key| BY_FOLDER.contains(&key)) {
                    fields.retain(|folder, _| !self.is_foreign(folder));
                    let above = fields.iter_mut().filter(|(folder, _)| self.is_above(folder));
                    for entry in above.filter_map(|(_, entry)| entry.as_object_mut()) {
                        entry.retain(|key, _| is_about_trust(key));
                    }
                }
                fields.iter_mut().for_each(|(key, field)| self.filter(Some(key), field));
            }
            Value::Array(items) => {
                let lists_folders = key.is_some_and(is_about_trust);
                items.retain(|item| {
                    let folder =
                        item["projectPath"].as_str().or(item.as_str().filter(|_| lists_folders));
                    !folder.is_some_and(|folder| self.is_foreign(folder))
                });
                items.iter_mut().for_each(|item| self.filter(Some(""), item));
            }
            _ => {}
        }
    }

    /// For a file in which the agent keeps whatever it likes: removes each entry that mentions
    /// another folder, apart from these.
    pub fn filter_strictly(&self, value: &mut Value, apart_from: &[&str]) {
        let Value::Object(fields) = value else { return };
        fields.retain(|key, field| {
            let mut mentions = false;
            each_text(field, &mut |_, text| mentions |= self.is_foreign(text));
            mentions |=
                field.as_object().is_some_and(|it| it.keys().any(|key| self.is_foreign(key)));
            !mentions || apart_from.contains(&key.as_str())
        });
    }

    fn is_foreign(&self, text: &str) -> bool {
        let path = Path::new(text);
        path.is_absolute()
            && !self.project.starts_with(path)
            && !path.starts_with(self.project)
            && !self.own.iter().any(|own| path.starts_with(own))
    }

    fn is_above(&self, text: &str) -> bool {
        text.starts_with('/')
            && self.project.parent().is_some_and(|parent| parent.starts_with(text))
    }
}

fn is_about_trust(key: &str) -> bool {
    key.to_ascii_lowercase().contains("trust")
}
