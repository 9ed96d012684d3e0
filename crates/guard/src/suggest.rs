//! From what a session was refused to the smallest grants that would lift it.

mod mentions;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use belljar_event::{
    Body, Layer, Passage, Process, Protections, Refusal, Request, ToolCall, Verdict, command_line,
};
use belljar_policy::config::{Config, Mount};
use belljar_policy::network::{Host, RequestRule, risk};
use belljar_policy::{Mode, Rule};
use belljar_record::Session;
use belljar_sys::Dirs;
use serde::Serialize;

use crate::grant::Grant;

const HTTPS: u16 = 443;

#[derive(Debug, Default)]
pub struct Suggestions {
    /// Something opened a decoy, so what the session asked for deserves suspicion.
    pub was_contained: bool,
    pub lines: Vec<Suggestion>,
    /// Where each grant is in `lines`.
    index: HashMap<String, usize>,
}

#[derive(Debug, Serialize)]
pub struct Suggestion {
    pub kind: Kind,
    pub subject: String,
    /// A command, a flag of `run` or a line of configuration, as suits the kind.
    pub grant: String,
    pub risk: String,
    /// How often it was refused. What the project only mentions never was.
    pub count: u64,
    /// The programs that asked for it, or the file that mentions it.
    pub by: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Host,
    Rule,
    Secret,
}

/// Leaves out what `config` has come to allow since.
pub fn suggest(
    dirs: &Dirs,
    session: &Session,
    project: &Path,
    config: &Config,
) -> belljar_record::Result<Suggestions> {
    let mut found = Suggestions::default();
    let mut protections = Protections::default();
    let (mut looked_up, mut dialled) = (Vec::new(), BTreeSet::new());
    for recorded in session.events()?.without_bodies() {
        match recorded?.event.body {
            Body::Protections(given) => protections = given,
            Body::Contained(_) => found.was_contained = true,
            Body::Dns(dns) if wants_grant(&dns.verdict) => looked_up.push(dns),
            Body::Connect(connect) if wants_grant(&connect.verdict) => {
                found.add_host(&connect.host, connect.port, connect.process, config);
                dialled.insert(connect.host);
            }
            Body::Request(Request {
                verdict: Passage::Deny { reason: Refusal::RequestNotAllowed(rule) },
                process,
                ..
            }) => found.add_request(&rule, process, config),
            Body::ToolCall(call) if call.decision.verdict == Verdict::Deny => found.add_call(&call),
            _ => {}
        }
    }
    for dns in looked_up.into_iter().filter(|dns| !dialled.contains(&dns.name)) {
        found.add_host(&dns.name, HTTPS, dns.process, config);
    }
    for mention in mentions::find(dirs, project, &protections) {
        let (subject, is_file) = match &mention.mount {
            Mount::Variable(name) => (name.clone(), false),
            Mount::Path(path) => (dirs.display(path), true),
        };
        if !config.jar.mounts.contains(&mention.mount) {
            let what = if is_file { "file" } else { "value" };
            let risk = format!("High risk: every program in the jar can read the real {what}.");
            let grant =
                command_line(&["--mount".to_owned(), subject.clone()]).replace("'~/", "~/'");
            found.line(Kind::Secret, subject, grant, risk).by.insert(mention.file);
        }
    }
    Ok(found)
}

impl Suggestions {
    /// A refusal that could not have been a host's name is not offered as one.
    fn add_host(&mut self, host: &str, port: u16, process: Option<Process>, config: &Config) {
        let Ok(host) = host.parse::<Host>() else { return };
        if !wants_grant(&config.network.judge(&host, Some(port)).into()) {
            return;
        }
        let risk = risk(&host, port);
        self.add_grant(&Grant::for_destination(host, port), risk, process);
    }

    fn add_request(&mut self, rule: &str, process: Option<Process>, config: &Config) {
        let Ok(rule) = rule.parse::<RequestRule>() else { return };
        let (risk, grant) = (rule.risk(), Grant::Request(rule));
        if !grant.is_in(config) {
            self.add_grant(&grant, risk, process);
        }
    }

    fn add_grant(&mut self, grant: &Grant, risk: &str, process: Option<Process>) {
        let (subject, risk) = (grant.to_string(), risk.to_owned());
        let grant = command_line(&["belljar", "allow", "--project", &subject].map(String::from));
        let line = self.line(Kind::Host, subject, grant, risk);
        line.count += 1;
        line.by.extend(process.map(|process| process.name));
    }

    /// Only what a rule would have asked about: a flat refusal is not a grant waiting to be made.
    fn add_call(&mut self, call: &ToolCall) {
        for matched in call.decision.matches.iter().filter(|it| it.layer == Layer::BuiltIn) {
            let rule = Rule::find(&matched.rule).filter(|rule| rule.default == Mode::Ask);
            if let Some((rule, grant)) =
                rule.and_then(|rule| Some((rule, rule.narrow_override(matched)?)))
            {
                let risk = format!("Risk ({}): {}", rule.id, rule.reason);
                let line = self.line(Kind::Rule, matched.subject.clone(), grant, risk);
                line.count += 1;
                line.by.insert(call.tool.clone());
            }
        }
    }

    fn line(
        &mut self,
        kind: Kind,
        subject: String,
        grant: String,
        risk: String,
    ) -> &mut Suggestion {
        let index = *self.index.entry(grant.clone()).or_insert(self.lines.len());
        if index == self.lines.len() {
            self.lines.push(Suggestion {
                kind,
                subject,
                grant,
                risk,
                count: 0,
                by: BTreeSet::new(),
            });
        }
        &mut self.lines[index]
    }
}

fn wants_grant(verdict: &Passage) -> bool {
    matches!(verdict, Passage::Deny { reason: Refusal::NotAllowed | Refusal::HostPortNotOffered })
}
