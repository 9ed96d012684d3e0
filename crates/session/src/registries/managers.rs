//! Each package manager, and how it reveals its registries.

use belljar_event::Ecosystem;
use serde_json::{Deserializer, Map, Value};
use toml::Table;

use super::ask::Tool;
use super::links::Index;
use belljar_policy::network::Url;

pub struct Manager {
    pub name: &'static str,
    pub ecosystem: Ecosystem,
    /// The first that is installed is asked.
    pub programs: &'static [&'static str],
    /// The user's and the system's settings files, weakest first.
    pub settings: &'static [&'static str],
    /// How the names of its variables start.
    pub prefixes: &'static [&'static str],
    /// `None` if the tool did not answer.
    pub registries: fn(&Tool) -> Option<Vec<Url>>,
    pub index: Option<Index>,
}

pub static MANAGERS: &[Manager] = &[
    Manager {
        name: "npm",
        ecosystem: Ecosystem::Npm,
        programs: &["npm"],
        settings: &["~/.npmrc", "$NPM_CONFIG_USERCONFIG", "$npm_config_userconfig"],
        prefixes: &["NPM_CONFIG_"],
        registries: npm_family,
        index: Some(Index::Npm),
    },
    Manager {
        name: "pnpm",
        ecosystem: Ecosystem::Npm,
        programs: &["pnpm"],
        settings: &["~/.npmrc", "$XDG_CONFIG_HOME/pnpm/rc", "$XDG_CONFIG_HOME/pnpm/config.yaml"],
        prefixes: &["NPM_CONFIG_", "PNPM_CONFIG_"],
        registries: npm_family,
        index: Some(Index::Npm),
    },
    Manager {
        name: "yarn",
        ecosystem: Ecosystem::Npm,
        programs: &["yarn"],
        settings: &["~/.npmrc", "~/.yarnrc", "~/.yarnrc.yml"],
        prefixes: &["NPM_CONFIG_", "YARN_"],
        registries: npm_family,
        index: Some(Index::Npm),
    },
    Manager {
        name: "pip",
        ecosystem: Ecosystem::Pypi,
        programs: &["pip3", "pip", "python3"],
        settings: &[
            "/etc/pip.conf",
            "/etc/xdg/pip/pip.conf",
            "~/.pip/pip.conf",
            "$XDG_CONFIG_HOME/pip/pip.conf",
            "$PIP_CONFIG_FILE",
        ],
        prefixes: &["PIP_"],
        registries: pip,
        index: Some(Index::Python),
    },
    Manager {
        name: "uv",
        ecosystem: Ecosystem::Pypi,
        programs: &["uv"],
        settings: &["/etc/uv/uv.toml", "$XDG_CONFIG_HOME/uv/uv.toml", "$UV_CONFIG_FILE"],
        prefixes: &["UV_"],
        registries: uv,
        index: Some(Index::Python),
    },
    Manager {
        name: "cargo",
        ecosystem: Ecosystem::Cargo,
        programs: &["cargo"],
        settings: &["$CARGO_HOME/config.toml", "$CARGO_HOME/config"],
        prefixes: &["CARGO_REGISTRIES_"],
        registries: cargo,
        index: Some(Index::Cargo),
    },
    Manager {
        name: "go",
        ecosystem: Ecosystem::Go,
        programs: &["go"],
        settings: &["$XDG_CONFIG_HOME/go/env", "$GOENV"],
        prefixes: &["GOPROXY", "GOSUMDB"],
        registries: go,
        index: None,
    },
    Manager {
        name: "gem",
        ecosystem: Ecosystem::Rubygems,
        programs: &["gem"],
        settings: &["/etc/gemrc", "~/.gemrc", "$XDG_CONFIG_HOME/gem/gemrc", "~/.bundle/config"],
        prefixes: &["BUNDLE_MIRROR__"],
        registries: gem,
        index: None,
    },
    Manager {
        name: "maven",
        ecosystem: Ecosystem::Maven,
        programs: &["mvn", "java"],
        settings: &["/etc/maven/settings.xml", "~/.m2/settings.xml"],
        prefixes: &[],
        registries: |tool| {
            Some(tool.settings().flat_map(|text| in_elements(&text, "url")).collect())
        },
        index: None,
    },
    Manager {
        name: "nuget",
        ecosystem: Ecosystem::Nuget,
        programs: &["dotnet", "nuget"],
        settings: &["~/.nuget/NuGet/NuGet.Config", "$XDG_CONFIG_HOME/NuGet/NuGet.Config"],
        prefixes: &[],
        registries: |tool| {
            Some(tool.settings().flat_map(|text| in_elements(&text, "packageSources")).collect())
        },
        index: None,
    },
];

/// Every address that a tool's settings and variables hold outside comments, whatever it is for.
pub fn written(tool: &Tool) -> Vec<Url> {
    let texts = tool.settings().chain(tool.variables().map(|(_, value)| value.clone()));
    let in_text = |text: String| {
        let text = without_comments(&text);
        let lines = text.lines().filter(|line| !line.trim_start().starts_with(['#', ';']));
        lines
            .filter(|line| !line.contains("xmlns") && !line.contains("xsi:"))
            .flat_map(Url::all_in)
            .collect::<Vec<_>>()
    };
    texts.flat_map(in_text).collect()
}

/// The files and variables are read as well, because npm does not list an address that holds a
/// password, and Yarn 1 does not know its successor's file.
fn npm_family(tool: &Tool) -> Option<Vec<Url>> {
    let listed = tool.ask(&["config", "list", "--json"]).map(|json| npm_listing(&json));
    let variables = tool.variables().map(|(name, value)| format!("{name}={value}"));
    let written: Vec<_> = tool.settings().chain(variables).flat_map(|x| npm_settings(&x)).collect();
    (listed.is_some() || !written.is_empty())
        .then(|| [listed.unwrap_or_default(), written].concat())
}

/// npm and pnpm print one object. Yarn prints several, with its settings under `data`.
fn npm_listing(json: &str) -> Vec<Url> {
    let objects = Deserializer::from_str(json).into_iter::<Map<String, Value>>().flatten();
    let settings = objects.flat_map(|mut object| match object.remove("data") {
        Some(Value::Object(data)) => data,
        _ => object,
    });
    let registries = settings.filter(|(key, _)| is_npm_registry(key));
    registries.filter_map(|(_, value)| Url::parse(value.as_str()?)).collect()
}

/// Lines of `key=value`, `key "value"` or `key: value`.
fn npm_settings(text: &str) -> Vec<Url> {
    let settings = text.lines().filter_map(|line| line.trim().split_once(['=', ' ', '\t']));
    let registries = settings.filter(|(key, _)| is_npm_registry(key.trim_matches(['"', ':'])));
    registries.filter_map(|(_, value)| Url::all_in(value).next()).collect()
}

fn is_npm_registry(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let plain =
        ["registry", "npmregistryserver", "npm_config_registry", "yarn_npm_registry_server"];
    plain.contains(&&key[..]) || (key.starts_with('@') && key.ends_with(":registry"))
}

/// Runs the copy of pip that `python3 -m venv` would install, for a system that has no other.
const BUNDLED_PIP: &str = "\
import ensurepip, glob, runpy, sys, sysconfig
for place in sysconfig.get_config_var('WHEEL_PKG_DIR'), ensurepip.__path__[0] + '/_bundled':
    sys.path += glob.glob(f'{place}/pip-*.whl')
runpy.run_module('pip', run_name='__main__')";

fn pip(tool: &Tool) -> Option<Vec<Url>> {
    let start: &[&str] = if tool.program_name() == "python3" { &["-Ic", BUNDLED_PIP] } else { &[] };
    let ask = |args: &[&str]| tool.ask(&[start, args].concat());
    let (listing, help) = std::thread::scope(|scope| {
        let help = scope.spawn(|| ask(&["download", "--help"]));
        (ask(&["config", "list"]), help.join().ok().flatten())
    });
    // The help names the index in force, which is the default unless the user chose another.
    let index = Url::all_in(help?.split_once("--index-url <url>")?.1).next();
    Some(pip_listing(&listing?).into_iter().chain(index).collect())
}

/// Lines of `section.key='value'`, where a value may hold `\n`.
fn pip_listing(listing: &str) -> Vec<Url> {
    let settings = listing.lines().filter_map(|line| line.split_once('='));
    let indexes = settings.filter(|(key, _)| key.ends_with("index-url") || key.ends_with("-links"));
    indexes
        .flat_map(|(_, value)| Url::all_in(&value.replace("\\n", " ")).collect::<Vec<_>>())
        .collect()
}

/// The files are read as well, because uv does not print an index that is marked `explicit`.
fn uv(tool: &Tool) -> Option<Vec<Url>> {
    const PRINT_INDEXES: &str = "pip compile /dev/null --emit-index-url --emit-find-links \
        --no-header --offline --no-cache --no-python-downloads";
    let printed = tool.ask(&PRINT_INDEXES.split(' ').collect::<Vec<_>>())?;
    let written = tables(tool).flat_map(|table| {
        let indexes = table.get("index").and_then(toml::Value::as_array).into_iter().flatten();
        indexes.filter_map(|index| address_at(index, "url")).collect::<Vec<_>>()
    });
    Some(Url::all_in(&printed).chain(written).collect())
}

/// Stable Cargo cannot print its settings, so they are read from its files.
fn cargo(tool: &Tool) -> Option<Vec<Url>> {
    let (mut registries, mut replaced) = (Vec::new(), false);
    for table in tables(tool) {
        for (section, key) in [("source", "registry"), ("registries", "index")] {
            let entries = table.get(section).and_then(toml::Value::as_table).into_iter().flatten();
            for (name, entry) in entries {
                registries.extend(address_at(entry, key));
                replaced |= name == "crates-io" && entry.get("replace-with").is_some();
            }
        }
    }
    let indexes = tool.variables().filter(|(name, _)| name.ends_with("_INDEX"));
    registries.extend(indexes.filter_map(|(_, value)| Url::parse(value)));
    if !replaced {
        // With an empty home and an unusable proxy, it fails at once and names its default.
        let output = tool.run(&["search", "cargo"])?;
        let complaint = String::from_utf8_lossy(&output.stderr).replace("/config.json", "/");
        let tried = complaint.split_once("failed to download from");
        registries.extend(tried.and_then(|(_, rest)| Url::all_in(rest).next()));
    }
    Some(registries)
}

fn go(tool: &Tool) -> Option<Vec<Url>> {
    tool.ask(&["env", "GOPROXY", "GOSUMDB"]).map(|values| go_settings(&values))
}

/// A list of proxies, then `NAME[+KEY] [URL]` for the checksum database. A scheme is optional.
fn go_settings(values: &str) -> Vec<Url> {
    let (proxies, checksums) = values.split_once('\n').unwrap_or((values, ""));
    let checksums = checksums.split_whitespace().last().and_then(|last| last.split('+').next());
    let places = proxies.split([',', '|']).chain(checksums).filter(|place| place.contains('.'));
    let address = |place: &str| match place.contains("://") {
        true => Url::parse(place),
        false => Url::parse(&format!("https://{place}")),
    };
    places.filter_map(address).collect()
}

/// Bundler's mirrors are the values of settings whose names hold addresses too.
fn gem(tool: &Tool) -> Option<Vec<Url>> {
    let variables = tool.variables().map(|(name, value)| format!("{name}: {value}"));
    let text = tool.settings().chain(variables).collect::<Vec<_>>().join("\n");
    let mirrors = text.lines().filter(|line| line.starts_with("BUNDLE_MIRROR__"));
    let mirrors = mirrors.filter_map(|line| Url::all_in(line.split_once(": ")?.1).next());
    Some(Url::all_in(&tool.ask(&["sources", "--list"])?).chain(mirrors).collect())
}

/// The addresses inside XML elements of this name.
fn in_elements(xml: &str, name: &str) -> Vec<Url> {
    let (xml, start, end) = (without_comments(xml), format!("<{name}>"), format!("</{name}>"));
    let elements = xml.split(&start).skip(1).filter_map(|rest| Some(rest.split_once(&end)?.0));
    // Maven ships with a mirror at the unspecified address, which stands for a refusal.
    elements.flat_map(Url::all_in).filter(|url| url.host.to_string() != "0.0.0.0").collect()
}

fn without_comments(xml: &str) -> String {
    let mut parts = xml.split("<!--");
    let first = parts.next();
    first.into_iter().chain(parts.filter_map(|part| Some(part.split_once("-->")?.1))).collect()
}

fn tables(tool: &Tool) -> impl Iterator<Item = Table> {
    tool.settings().filter_map(|text| text.parse().ok())
}

fn address_at(table: &toml::Value, key: &str) -> Option<Url> {
    Url::parse(table.get(key)?.as_str()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(addresses: Vec<Url>) -> String {
        let mut hosts: Vec<_> = addresses.iter().map(|address| address.host.to_string()).collect();
        hosts.sort();
        hosts.join(" ")
    }

    #[test]
    fn only_registry_settings_of_the_npm_family_count() {
        let npm = r#"{"registry": "https://a.example/", "@s:registry": "https://b.example/",
            "proxy": "http://no.example", "replace-registry-host": "https://no.example"}"#;
        assert_eq!(hosts(npm_listing(npm)), "a.example b.example");
        let yarn = r#"{"type":"info","data":"yarn config"}
            {"type":"inspect","data":{"registry":"https://a.example"}}"#;
        assert_eq!(hosts(npm_listing(yarn)), "a.example");
        let files = "registry = https://me:pw@a.example/\r\n; registry=https://no.example\n\
            #registry=https://no.example\n\"@s:registry\" \"https://b.example\"\n\
            npmPublishRegistry: https://no.example\n    npmRegistryServer: 'https://c.example'\n";
        assert_eq!(hosts(npm_settings(files)), "a.example b.example c.example");
    }

    #[test]
    fn pip_may_list_several_indexes_in_one_value() {
        let listing = ":env:.index-url='https://a.example/simple'\nglobal.proxy='http://no.example'\n\
            install.extra-index-url='\\nhttps://b.example\\nhttps://c.example'\n";
        assert_eq!(hosts(pip_listing(listing)), "a.example b.example c.example");
    }

    #[test]
    fn only_live_elements_of_xml_settings_count() {
        let maven = "<settings xmlns='http://no.example'><!-- <url>https://no.example</url> -->\
            <url>\n https://a.example/m2</url><url>http://0.0.0.0/</url></settings>";
        assert_eq!(hosts(in_elements(maven, "url")), "a.example");
    }

    #[test]
    fn go_names_proxies_and_a_checksum_database() {
        let values = "https://a.example|b.example/go,direct\nc.example+key\n";
        assert_eq!(hosts(go_settings(values)), "a.example b.example c.example");
        assert_eq!(hosts(go_settings("off\nno.example https://c.example\n")), "c.example");
        assert_eq!(hosts(go_settings("direct\noff\n")), "");
    }
}
