//! What changed between two versions of a settings file, value by value.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::{Fields, is_empty};
use crate::settings::{Assignment, at};

/// Null stands for a value that is absent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    pub keys: Vec<String>,
    pub before: Value,
    pub after: Value,
}

pub fn between(before: &Value, after: &Value) -> Vec<Difference> {
    let mut found = Vec::new();
    compare(&mut Vec::new(), before, after, &mut found);
    found
}

fn compare(keys: &mut Vec<String>, before: &Value, after: &Value, found: &mut Vec<Difference>) {
    if before == after {
        return;
    }
    let has_fields = |value: &Value| value.as_object().is_some_and(|fields| !fields.is_empty());
    if keys.is_empty() || has_fields(after) || (has_fields(before) && after.is_object()) {
        let names: BTreeSet<_> = [before, after]
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(|it| it.keys())
            .collect();
        for name in names {
            keys.push(name.clone());
            compare(keys, &before[name], &after[name], found);
            keys.pop();
        }
    } else {
        found.push(Difference { keys: keys.clone(), before: before.clone(), after: after.clone() });
    }
}

impl Difference {
    /// Agents fill in empty lists and tables by themselves.
    pub fn means_something(&self) -> bool {
        !(is_empty(&self.before) && is_empty(&self.after))
    }

    /// Whether the value that it replaced is still the one in `settings`.
    pub fn applies_to(&self, settings: &Value) -> bool {
        *at(settings, &self.keys).unwrap_or(&Value::Null) == self.before
    }

    pub fn assignment(&self) -> Assignment {
        (self.keys.clone(), Some(self.after.clone()).filter(|value| !value.is_null()))
    }

    /// The same change to other settings. A list gains and loses only the items that this one did.
    pub fn assignment_in(&self, settings: &Value) -> Assignment {
        if !self.after.is_array() {
            return self.assignment();
        }
        let (before, after) = (self.before.items(), self.after.items());
        let theirs = at(settings, &self.keys).map_or(&[][..], Fields::items);
        let kept = theirs.iter().filter(|item| after.contains(item) || !before.contains(item));
        let added = after.iter().filter(|item| !before.contains(item));
        let list =
            if theirs == before { after.to_vec() } else { kept.chain(added).cloned().collect() };
        (self.keys.clone(), Some(list.into()))
    }
}
