//! The files of NuGet and MSBuild.

use std::collections::HashMap;

use belljar_event::Ecosystem::Nuget;
use serde_json::Value;

use super::syntax::{self, members, quoted};
use super::{Contents, Include, Malformed};

/// `packages.lock.json`, or the `project.assets.json` that a restore leaves.
pub(super) fn lock(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    let lock: Value = syntax::json(text)?;
    for (name, entry) in
        members(&lock["dependencies"]).flat_map(|(_, framework)| members(framework))
    {
        entry["resolved"].as_str().into_iter().for_each(|it| contents.lock(Nuget, name, it));
    }
    let libraries = members(&lock["libraries"]).filter(|(_, entry)| entry["type"] == "package");
    for (name, version) in libraries.filter_map(|(key, _)| key.split_once('/')) {
        contents.lock(Nuget, name, version);
    }
    Ok(())
}

pub(super) fn tools(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    for (name, tool) in members(&syntax::json::<Value>(text)?["tools"]) {
        contents.want(Nuget, name, tool["version"].as_str().unwrap_or_default());
    }
    Ok(())
}

/// A bare version is a minimum, but NuGet takes the lowest that fits.
pub(super) fn project(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    let document = syntax::xml(text)?;
    let groups = document.descendants().filter(|node| node.has_tag_name("PropertyGroup"));
    let properties: HashMap<_, _> = (groups.flat_map(|group| group.children()))
        .filter_map(|node| {
            Some((format!("$({})", node.tag_name().name()), syntax::property(node.text()?.trim())?))
        })
        .collect();
    for element in document.descendants().filter(|node| node.is_element()) {
        let field = |names: &[&str]| {
            let is_named = |name: &str| names.iter().any(|it| it.eq_ignore_ascii_case(name));
            let attribute =
                element.attributes().find(|it| is_named(it.name())).map(|it| it.value());
            attribute
                .or_else(|| element.children().find(|it| is_named(it.tag_name().name()))?.text())
        };
        match element.tag_name().name().to_ascii_lowercase().as_str() {
            "packagereference"
            | "packageversion"
            | "globalpackagereference"
            | "packagedownload"
            | "package" => {
                let name = field(&["Include", "Update", "id"]).unwrap_or_default();
                let version = field(&["Version", "VersionOverride"]).unwrap_or_default();
                let version = properties.get(version).unwrap_or(&version);
                let lowest = version.strip_prefix('[').and_then(|it| it.split_once(','));
                contents.want(Nuget, name, lowest.map_or(*version, |(lowest, _)| lowest));
            }
            "projectreference" => contents.includes.extend(field(&["Include"]).map(include)),
            "project" => contents.includes.extend(element.attribute("Path").map(include)),
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn solution(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    let texts = text.lines().filter(|line| line.starts_with("Project(")).flat_map(quoted);
    contents.includes.extend(texts.filter(|path| path.ends_with("proj")).map(include));
    Ok(())
}

fn include(path: &str) -> Include {
    Include { path: path.replace('\\', "/"), read_as: "project.csproj" }
}
