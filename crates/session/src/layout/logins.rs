//! The user's logins to private registries. The jar's package managers get stand-ins for them.

use std::env;
use std::path::Path;

use belljar_catalog::credentials::{is_registry_settings, is_registry_variable};
use belljar_gateway::{Loan, Usage};
use belljar_policy::config::Recipient;
use belljar_policy::network::Url;
use belljar_secrets::{
    Lender as _, Scrubbed, lend_config, netrc_machines, scrub_config, stand_in_value,
};
use toml::Table;

use super::{Handling, Planner};
use crate::broker::{Lender, split_scheme};

const NETRC: &str = ".netrc";
/// Weakest first.
const CARGO_FILES: [&str; 4] =
    [".cargo/config", ".cargo/config.toml", ".cargo/credentials", ".cargo/credentials.toml"];

/// Lends the logins of one file, or of one variable.
struct Logins<'a> {
    lender: &'a Lender,
    name: &'a str,
    path: Option<String>,
    count: usize,
}

impl belljar_secrets::Lender for Logins<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        env::var(name).ok()
    }

    fn lend(&mut self, address: &str, secret: &str) -> Option<String> {
        let address = match address.starts_with("//") {
            true => Url::parse(&format!("https:{address}"))?,
            false => Url::parse(address)?,
        };
        let recipients = [Recipient::of(&address).filter(|_| !secret.is_empty())?].into();
        let stand_in = stand_in_value(secret, &self.lender.seed);
        self.lender.vault.lend(Loan {
            name: if self.path.is_some() {
                format!("the login to {}", address.host)
            } else {
                self.name.to_owned()
            },
            path: self.path.clone(),
            real: secret.to_owned(),
            stand_in: stand_in.clone(),
            recipients,
            usage: Usage::Registry(address.path),
        });
        self.count += 1;
        Some(stand_in)
    }
}

impl<'a> Planner<'a> {
    /// The jar's copy of a file of settings, and how its secrets were handled, if it had any.
    pub(super) fn copy_of(
        &self,
        usual: &Path,
        format: &str,
        text: &str,
    ) -> (Scrubbed, Option<Handling>) {
        let mut logins = self.logins("", Some(usual));
        let copy = match is_registry_settings(format) && self.may_lend(usual) {
            true => lend_config(format, text, &mut logins),
            false => scrub_config(format, text),
        };
        let scrubbed = (!copy.removed.is_empty()).then_some(Handling::Scrubbed);
        (copy, (logins.count > 0).then_some(Handling::Brokered).or(scrubbed))
    }

    /// A variable that names registries with their logins, with stand-ins for all of its secrets.
    pub(super) fn lend_variable(&self, name: &str, value: &str) -> Option<String> {
        let mut logins = is_registry_variable(name).then(|| self.logins(name, None))?;
        // npm takes any of its settings from a variable.
        let setting = name.get("npm_config_".len()..).filter(|it| it.starts_with("//"));
        let line = format!("{}={value}", setting.unwrap_or(name));
        let copy = lend_config(".npmrc", &line, &mut logins);
        (logins.count > 0).then(|| Some(copy.content.split_once('=')?.1.to_owned()))?
    }

    /// The logins that are kept apart from the addresses that they are for. Call once the settings
    /// are copied.
    pub(super) fn add_separate_logins(&mut self) {
        self.add_cargo_tokens();
        self.add_uv_passwords();
        self.add_netrc();
    }

    fn add_cargo_tokens(&mut self) {
        let in_variables = self.layout.environment.keys().filter_map(|name| {
            name.to_str()?
                .strip_prefix("CARGO_REGISTRIES_")?
                .strip_suffix("_INDEX")
                .map(String::from)
        });
        let in_variables: Vec<_> = in_variables.collect();
        let has_settings = !in_variables.is_empty()
            || CARGO_FILES.iter().any(|file| self.layout.copies(Path::new(file)));
        let files =
            CARGO_FILES.iter().map(Path::new).filter(|it| has_settings && self.may_lend(it));
        let tables: Vec<Table> =
            files.filter_map(|file| self.users_text(file)?.parse().ok()).collect();
        let registries =
            || tables.iter().filter_map(|it| it.get("registries")?.as_table()).flatten();
        let names: Vec<_> =
            registries().map(|(name, _)| as_variable(name)).chain(in_variables).collect();
        for name in names {
            let variable = |key: &str| format!("CARGO_REGISTRIES_{name}_{}", as_variable(key));
            let setting = |key: &str| {
                let written = registries().filter(|(other, _)| as_variable(other) == name);
                let written = written.filter_map(|(_, it)| it.get(key)?.as_str()).next_back();
                env::var(variable(key)).ok().or(written.map(String::from))
            };
            if let Some((index, token)) = setting("index").zip(setting("token")) {
                self.give_variable(&variable("token"), &index, &token);
            }
        }
    }

    fn add_uv_passwords(&mut self) {
        let copy = self.layout.home_files.iter().find(|(path, _)| path.ends_with("uv/uv.toml"));
        let table = copy.and_then(|(_, text)| str::from_utf8(text).ok()?.parse::<Table>().ok());
        let indexes = table.iter().filter_map(|table| table.get("index")?.as_array()).flatten();
        let written =
            indexes.filter_map(|it| Some((it.get("name")?.as_str()?, it.get("url")?.as_str()?)));
        let listed =
            ["UV_INDEX", "UV_DEFAULT_INDEX"].map(|name| env::var(name).unwrap_or_default());
        let listed =
            listed.iter().flat_map(|it| it.split_whitespace()).filter_map(|it| it.split_once('='));
        for (name, url) in written.chain(listed) {
            let variable = format!("UV_INDEX_{}_PASSWORD", as_variable(name));
            if let Ok(password) = env::var(&variable) {
                self.give_variable(&variable, url, &password);
            }
        }
    }

    /// A `.netrc` has passwords for all sorts of hosts, so only those of registries are taken.
    fn add_netrc(&mut self) {
        let path = self.inputs.dirs.home.join(NETRC);
        let copies = (self.layout.home_files.iter())
            .filter(|(path, _)| {
                is_registry_settings(&path.to_string_lossy()) && self.may_lend(path)
            })
            .filter_map(|(_, text)| str::from_utf8(text).ok());
        let variables = (self.layout.environment.iter())
            .filter(|(name, _)| name.to_str().is_some_and(is_registry_variable))
            .filter_map(|(_, value)| value.to_str());
        let lines = copies.chain(variables).flat_map(str::lines);
        let addresses: Vec<_> = lines
            .filter(|line| !line.trim_start().starts_with(['#', ';']))
            .flat_map(Url::all_in)
            .collect();
        if addresses.is_empty() || self.is_exposed(&path) || self.is_settled(&path) {
            return;
        }
        let (mut logins, mut copy) = (self.logins("", Some(Path::new(NETRC))), String::new());
        for machine in netrc_machines(&self.users_text(Path::new(NETRC)).unwrap_or_default()) {
            let is_its = |it: &&Url| {
                [it.host.to_string(), format!("{}:{}", it.host, it.port)]
                    .contains(&machine.host.to_lowercase())
            };
            let lent = addresses
                .iter()
                .filter(is_its)
                .filter_map(|address| logins.lend(&address.to_string(), &machine.password));
            if let Some(password) = lent.collect::<Vec<_>>().pop() {
                let login = Some(&machine.login).filter(|it| !it.is_empty());
                let login = login.map(|login| format!(" login {login}")).unwrap_or_default();
                copy += &format!("machine {}{login} password {password}\n", machine.host);
            }
        }
        if !copy.is_empty() {
            self.list(&path, "registries' passwords", Handling::Brokered);
            self.layout.home_files.push((NETRC.into(), copy.into()));
        }
    }

    fn give_variable(&mut self, variable: &str, address: &str, value: &str) {
        let (scheme, secret) = split_scheme(value);
        if !self.passes_variable(variable)
            && let Some(stand_in) = self.logins(variable, None).lend(address, secret)
        {
            self.broker_variable(variable, format!("{scheme}{stand_in}"));
        }
    }

    /// A jar that could write the file could have chosen where a variable's value goes.
    fn may_lend(&self, usual: &Path) -> bool {
        !self.inputs.project.jar_writable().contains(&self.settings_path(usual))
    }

    fn users_text(&self, usual: &Path) -> Option<String> {
        let path = self.settings_path(usual);
        let bytes = self.read_settings(&path).filter(|_| !self.is_settled(&path))?;
        Some(belljar_sys::files::decode(&bytes).into_owned())
    }

    fn logins<'n>(&self, name: &'n str, usual: Option<&Path>) -> Logins<'n>
    where
        'a: 'n,
    {
        let path = usual.map(|usual| format!("~/{}", usual.display()));
        Logins { lender: self.inputs.lender, name, path, count: 0 }
    }
}

fn as_variable(name: &str) -> String {
    name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}
