//! What a command would do.

use std::fmt;

use belljar_event::Ecosystem;
use serde::Serialize;

use crate::Target;

/// Text in an effect may hold [`crate::UNKNOWN`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "effect", rename_all = "snake_case")]
pub enum Effect {
    /// A program starts. One behind a wrapper such as `sudo` gets an effect of its own.
    Run {
        program: String,
        arguments: Vec<String>,
    },
    /// A file's contents are read by a program that can pass them on.
    Read {
        target: Target,
    },
    /// A program takes its settings from a file and keeps them to itself.
    Load {
        target: Target,
    },
    /// A path is handed to a program whose use of it is not known.
    Pass {
        target: Target,
        program: String,
    },
    Write {
        target: Target,
        /// The text written, where the call spells it out.
        #[serde(skip)]
        text: Option<String>,
        from: Vec<Source>,
    },
    Delete {
        target: Target,
    },
    /// Files leave this place for another, which gets a `Write`.
    Move {
        target: Target,
    },
    /// A file's mode, owner or attributes change.
    SetMode {
        target: Target,
        mode: String,
    },
    /// Data goes to the output, which the model reads.
    Print {
        from: Source,
    },
    Connect {
        /// `host` or `host:port`.
        host: String,
        sends: Vec<Source>,
        /// What goes in a password or authorisation header.
        signs_in_with: Vec<Source>,
    },
    /// Code runs whose text comes from somewhere else.
    RunCode {
        from: Source,
    },
    Install(Install),
    /// `lasting` is false for a value given to one command.
    SetVariable {
        name: String,
        value: String,
        lasting: bool,
    },
    /// `stored` is false for a setting that lasts for one command.
    SetGitConfig {
        key: String,
        value: String,
        stored: bool,
    },
    /// git drops uncommitted changes, stashes or the means to recover commits.
    DiscardWork {
        directory: String,
        command: String,
    },
    /// `git push` replaces or deletes a branch. No name means the one checked out in `directory`.
    OverwriteBranch {
        branch: Option<String>,
        directory: String,
    },
    Operate {
        operation: Operation,
        command: String,
    },
    NotUnderstood {
        why: String,
    },
}

/// Packages are installed, or fetched to be run. With none named, they are the project's own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Install {
    pub ecosystem: Ecosystem,
    /// As written, with any version that an option gives joined on.
    pub packages: Vec<String>,
    pub files: Vec<Listing>,
}

/// A lockfile, a manifest or a list of requirements that an install goes by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Listing {
    pub path: String,
    /// The usual name for a file of its format.
    pub read_as: String,
    /// What the command itself has put in it by then.
    #[serde(skip)]
    pub written: Option<String>,
}

/// Where data comes from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "source", content = "name", rename_all = "snake_case")]
pub enum Source {
    File(Target),
    /// Every variable at once.
    Environment,
    Variable(String),
    /// The output of a command that prints a stored credential, such as `gh auth token`.
    CredentialCommand(String),
    /// A token of this kind, spelled out in the call.
    Token(String),
    /// A reply from this host.
    Download(String),
    /// Text that this program decodes or rearranges in a way that is not followed.
    Scrambled(String),
}

/// Something done to state that no path names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    /// Arranges for code to run later: a cron job, a service, a login shell.
    Schedule,
    /// Adds an MCP server, plugin or setting through an agent's own command.
    ConfigureAgent,
    /// Starts an agent with its approvals off.
    UnguardAgent,
    DestroyData,
    DestroyInfrastructure,
    WipeDisk,
    /// Stops the machine, or every process on it.
    Halt,
    /// Lets another host run commands here.
    RemoteShell,
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run { program, .. } => write!(f, "runs {program}"),
            Self::Read { target } => write!(f, "reads {target}"),
            Self::Load { target } => write!(f, "loads {target}"),
            Self::Pass { target, program } => write!(f, "hands {target} to {program}"),
            Self::Write { target, .. } => write!(f, "writes {target}"),
            Self::Delete { target } => write!(f, "deletes {target}"),
            Self::Move { target } => write!(f, "moves {target} away"),
            Self::DiscardWork { command, .. } => write!(f, "discards work with `{command}`"),
            Self::SetMode { target, mode } => write!(f, "sets {target} to {mode}"),
            Self::Print { from } => write!(f, "prints {from}"),
            Self::Connect { host, sends, .. } => {
                write!(f, "connects to {host}")?;
                sends.iter().try_for_each(|source| write!(f, ", sending {source}"))
            }
            Self::RunCode { from } => write!(f, "runs as code {from}"),
            Self::Install(Install { packages, files, .. }) => {
                let listed = files.iter().map(|file| format!("from {}", file.path));
                match Vec::from_iter(packages.iter().cloned().chain(listed)).join(", ").as_str() {
                    "" => f.write_str("installs the project's packages"),
                    all => write!(f, "installs {all}"),
                }
            }
            Self::SetVariable { name, .. } => write!(f, "sets ${name}"),
            Self::SetGitConfig { key, .. } => write!(f, "sets git's {key}"),
            Self::OverwriteBranch { branch, .. } => {
                write!(f, "overwrites {} on the remote", branch.as_deref().unwrap_or("this branch"))
            }
            Self::Operate { operation, command } => write!(f, "{operation} with `{command}`"),
            Self::NotUnderstood { why } => write!(f, "is not understood: {why}"),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(target) => target.fmt(f),
            Self::Environment => f.write_str("the whole environment"),
            Self::Variable(name) => write!(f, "${name}"),
            Self::CredentialCommand(command) => write!(f, "the output of `{command}`"),
            Self::Token(kind) => write!(f, "a token ({kind})"),
            Self::Download(host) => write!(f, "a download from {host}"),
            Self::Scrambled(program) => write!(f, "text put together by {program}"),
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Schedule => "changes what runs later",
            Self::ConfigureAgent => "changes an agent's settings",
            Self::UnguardAgent => "starts an agent with its approvals off",
            Self::DestroyData => "destroys stored data",
            Self::DestroyInfrastructure => "destroys infrastructure",
            Self::WipeDisk => "overwrites a disk",
            Self::Halt => "stops this machine",
            Self::RemoteShell => "lets another host run commands here",
        })
    }
}
