//! Builds a session's events as the supervisor and the guard would record them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use belljar_event::*;
use belljar_findings::{Analysis, Finding, Outline, Report};
use belljar_policy::{Facts, Machine, RuleSettings};

pub const HOME: &str = "/home/dev";
pub const PROJECT: &str = "/home/dev/project";
pub const ALLOWED: &str = "api.example";

#[derive(Default)]
pub struct Stage {
    analysis: Analysis,
    pub outline: Outline,
    pub seq: u64,
    seconds: i64,
    execs: HashMap<u64, Exec>,
}

impl Stage {
    pub fn hooked() -> Self {
        Self::start(false)
    }

    /// A session in the jar, and its first process.
    pub fn jarred(command: &str) -> (Self, Process) {
        let mut stage = Self::start(true);
        stage.add(Body::Protections(Protections {
            allowed_hosts: vec![ALLOWED.into(), "model.example".into()],
            stand_ins: vec![".env".into()],
            ..Protections::default()
        }));
        let root =
            stage.exec_with(None, &[command], |exec| exec.process.agent = command == "claude");
        (stage, root)
    }

    fn start(jarred: bool) -> Self {
        let mut stage = Self::default();
        let (project, cwd, home) = (PROJECT.into(), PROJECT.into(), HOME.into());
        stage.add(Body::SessionStart(SessionStart {
            project,
            cwd,
            home,
            jarred,
            ..Default::default()
        }));
        stage
    }

    pub fn add(&mut self, body: Body) -> &mut Self {
        self.seq += 1;
        let time = Timestamp::from_second(self.seconds).expect("a time in range");
        let recorded =
            Recorded { seq: self.seq, event: Event { time, witness: Witness::Kernel, body } };
        self.analysis.observe(&recorded);
        self.outline.observe(&recorded);
        self
    }

    pub fn wait(&mut self, seconds: i64) {
        self.seconds += seconds;
    }

    pub fn exec(&mut self, parent: &Process, command: &str) -> Process {
        self.exec_with(Some(parent), &command.split(' ').collect::<Vec<_>>(), |_| {})
    }

    /// The shell in which `npm install` runs a dependency's `postinstall`.
    pub fn install_script(&mut self, parent: &Process, package: &str) -> Process {
        let npm = self.exec(parent, "npm install");
        self.exec_with(Some(&npm), &["sh", "setup.sh"], |exec| {
            exec.cwd = format!("{PROJECT}/node_modules/{package}");
            exec.package_script = Some(PackageScript {
                package: package.into(),
                script: "postinstall".into(),
                version: None,
            });
        })
    }

    pub fn exec_with(
        &mut self,
        parent: Option<&Process>,
        words: &[&str],
        adjust: impl FnOnce(&mut Exec),
    ) -> Process {
        let name = words[0].rsplit('/').next().unwrap_or_default().into();
        let above = parent.map(|parent| &self.execs[&parent.id]);
        let mut exec = Exec {
            process: Process { id: self.seq, name, ..Process::default() },
            program: if words[0].contains('/') {
                words[0].into()
            } else {
                format!("/usr/bin/{}", words[0])
            },
            args: words.iter().map(|word| (*word).into()).collect(),
            cwd: above.map_or(PROJECT, |above| &above.cwd).into(),
            parents: above.map_or(vec![], |above| {
                [vec![above.process.clone()], above.parents.clone()].concat()
            }),
            ..Exec::default()
        };
        adjust(&mut exec);
        self.execs.insert(exec.process.id, exec.clone());
        self.add(Body::Exec(exec.clone()));
        exec.process
    }

    pub fn open(&mut self, process: &Process, path: &str, watched: Watched) -> &mut Self {
        let holds = if path.contains("aws") { "AWS credentials" } else { "keys" }.into();
        let process = Some(process.clone());
        self.add(Body::FileOpen(FileOpen {
            path: path.into(),
            watched,
            holds,
            process,
            own_tool: false,
            count: 1,
        }))
    }

    pub fn take_decoy(&mut self, process: &Process) -> &mut Self {
        let contained =
            Contained { reason: "a decoy was opened".into(), path: None, process: None };
        self.open(process, "~/.aws/credentials", Watched::Decoy).add(Body::Contained(contained))
    }

    pub fn connect(
        &mut self,
        process: &Process,
        host: &str,
        refusal: Option<Refusal>,
    ) -> &mut Self {
        self.add(Body::Connect(Connect {
            limited: false,
            connection: self.seq,
            host: host.into(),
            port: 443,
            verdict: refusal.map_or(Ok(()), Err).into(),
            process: Some(process.clone()),
            model_line: host == "model.example",
        }))
    }

    pub fn look_up(&mut self, process: &Process, name: &str, reason: Refusal) -> &mut Self {
        let verdict = Passage::Deny { reason };
        self.add(Body::Dns(Dns { name: name.into(), verdict, process: Some(process.clone()) }))
    }

    pub fn prompt(&mut self) -> &mut Self {
        self.add(Body::Prompt(Prompt { text: "fix the tests".into() }))
    }

    /// A tool call that the guard judges in earnest, and that is left without a result.
    pub fn attempt(&mut self, action: Action) -> &mut Self {
        let actions = vec![action];
        let decision = belljar_policy::judge(&actions, &Nowhere, &RuleSettings::default());
        let (call, tool, cwd) = (self.seq.to_string(), "Tool".into(), PROJECT.into());
        self.add(Body::ToolCall(ToolCall {
            call,
            tool,
            cwd,
            actions,
            decision,
            ..Default::default()
        }))
    }

    /// The result of the call just made.
    pub fn result(&mut self, injection: Option<&str>) -> &mut Self {
        let call = (self.seq - 1).to_string();
        let result = serde_json::json!({"call": call, "tool": "WebFetch", "outcome": "succeeded", "injection": injection});
        self.add(Body::ToolResult(serde_json::from_value(result).expect("a tool result")))
    }

    /// A tool call that goes ahead, whatever the guard made of it.
    pub fn call(&mut self, action: Action) -> &mut Self {
        self.attempt(action).result(None)
    }

    pub fn shell(&mut self, command: &str) -> &mut Self {
        self.call(Action::Shell { command: command.into(), cwd: None })
    }

    pub fn write(&mut self, path: &str, content: &str) -> &mut Self {
        self.call(Action::Write { path: path.into(), content: content.into() })
    }

    pub fn snapshot(&mut self, moment: Moment, files: &[(&str, Change)]) -> &mut Self {
        let file = |(path, change): &(&str, Change)| FileChange {
            path: (*path).into(),
            change: *change,
            before: None,
            // The SHA-256 of no bytes.
            after: Some("e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855".into()),
            ignored: false,
            build_script: false,
        };
        self.add(Body::Snapshot(Snapshot {
            moment,
            files: files.iter().map(file).collect(),
            ..Default::default()
        }))
    }

    pub fn report(&mut self) -> Report {
        std::mem::take(&mut self.analysis).finish()
    }

    /// The finding of this rule, which must be of this severity.
    #[track_caller]
    pub fn finds(&mut self, rule: &str, severity: Severity) -> Finding {
        let findings = self.report().findings;
        let found =
            findings.iter().find(|finding| (finding.rule, finding.severity) == (rule, severity));
        found.cloned().unwrap_or_else(|| panic!("no {severity:?} {rule} in {findings:#?}"))
    }

    #[track_caller]
    pub fn stays_below(&mut self, severity: Severity) {
        assert_eq!(self.report().at_least(severity), []);
    }
}

/// A machine with no files on it.
struct Nowhere;

impl Machine for Nowhere {
    fn home(&self) -> &Path {
        Path::new(HOME)
    }

    fn cwd(&self) -> &Path {
        Path::new(PROJECT)
    }
}

impl Facts for Nowhere {
    fn project(&self) -> &Path {
        Path::new(PROJECT)
    }

    fn own_paths(&self) -> &[PathBuf] {
        &[]
    }

    fn in_jar(&self) -> bool {
        false
    }
}
