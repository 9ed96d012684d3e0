//! The files of Maven and Gradle.

use std::collections::HashMap;

use belljar_event::Ecosystem::Maven;
use roxmltree::Node;
use serde_json::Value;

use super::syntax::{self, each_line, members, quoted};
use super::{Contents, Malformed};
use crate::spec;

pub(super) fn pom(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    let document = syntax::xml(text)?;
    let named = |names: &'static [&str]| {
        document.descendants().filter(move |node| names.contains(&node.tag_name().name()))
    };
    let properties = named(&["properties"]).flat_map(|node| node.children());
    let properties: HashMap<_, _> = properties
        .filter_map(|node| Some((node.tag_name().name(), syntax::property(node.text()?.trim())?)))
        .collect();
    let field = |node: Node, name: &str| {
        let text = node.children().find(|child| child.tag_name().name() == name)?.text()?.trim();
        let property =
            text.strip_prefix("${").and_then(|rest| properties.get(rest.strip_suffix('}')?));
        Some(property.map_or(text, |value| value).to_owned())
    };
    for node in named(&["dependency", "plugin", "parent", "extension", "path"]) {
        if let Some((group, artifact)) = field(node, "groupId").zip(field(node, "artifactId")) {
            let version = field(node, "version").unwrap_or_default();
            contents.want(Maven, &format!("{group}:{artifact}"), &version);
        }
    }
    contents.members(named(&["module"]).filter_map(|node| node.text()).map(str::trim), "pom.xml");
    Ok(())
}

pub(super) fn gradle_lock(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    each_line(text, ("#", "GROUP:ARTIFACT:VERSION=CONFIGURATIONS"), |line| {
        let coordinates = line.split('=').next()?.trim();
        if coordinates != "empty" {
            let (name, version) = coordinates.rsplit_once(':').filter(|it| it.0.contains(':'))?;
            contents.lock(Maven, name, version);
        }
        Some(())
    })
}

/// It is a program, of which only the coordinates that are spelled out can be read.
pub(super) fn gradle_script(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    each_line(text, ("//", ""), |line| {
        // What follows this word is kept out.
        let is_code = |&at: &usize| line[..at].matches(['"', '\'']).count() % 2 == 0;
        let end = line.find("exclude").filter(is_code).unwrap_or(line.len());
        let line = line[..end].trim_start();
        let texts = Vec::from_iter(quoted(line));
        if line.starts_with("include") {
            for project in texts.iter().map(|it| it.trim_start_matches(':').replace(':', "/")) {
                for name in ["build.gradle", "build.gradle.kts", "gradle.lockfile"] {
                    contents.members([project.as_str()], name);
                }
            }
        } else if line.starts_with(['*', '/']) {
            // A comment.
        } else if let [group, name, rest @ ..] = &texts[..]
            && !group.contains(':')
            && line.contains("group")
            && line.contains("name")
        {
            contents.want(Maven, &format!("{group}:{name}"), rest.first().unwrap_or(&""));
        } else {
            let is_coordinates =
                |text: &&&str| text.find(':') > Some(0) && !text.contains(['/', ' ']);
            let coordinates = texts.iter().filter(is_coordinates);
            contents
                .wanted
                .extend(coordinates.flat_map(|it| spec::parse(Maven, it.trim_end_matches('!'))));
        }
        Some(())
    })
}

pub(super) fn version_catalog(text: &str, contents: &mut Contents) -> Result<(), Malformed> {
    let catalog: Value = syntax::toml(text)?;
    for (_, library) in members(&catalog["libraries"]) {
        let version = &library["version"];
        let version = version["ref"].as_str().map_or(version, |name| &catalog["versions"][name]);
        let version = [version, &version["strictly"], &version["require"]].map(Value::as_str);
        let version = version.into_iter().flatten().find_map(syntax::property).unwrap_or_default();
        let name = match (library["group"].as_str(), library["name"].as_str()) {
            (Some(group), Some(name)) => format!("{group}:{name}"),
            _ => library.as_str().or(library["module"].as_str()).unwrap_or_default().to_owned(),
        };
        contents.wanted.extend(spec::parse(Maven, &format!("{name}:{version}")));
    }
    Ok(())
}
