//! Each rule, once. Refusals, `belljar rules` and the manual are all made from these.

use belljar_event::RuleMatch;
use serde::Serialize;

use crate::Mode;

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Rule {
    pub id: &'static str,
    pub default: Mode,
    /// What it stops, as a phrase.
    pub stops: &'static str,
    pub reason: &'static str,
    /// Said to the agent.
    pub safer: &'static str,
    pub exception: Exception,
}

/// The narrowest setting that lifts a rule from one subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Exception {
    Path,
    Command,
    /// No setting: the user marks one exact version as benign.
    Package,
    /// Only the rule's own mode.
    Mode,
    /// The match comes from one of the user's own entries, which is the thing to change.
    Entry,
}

impl Rule {
    pub fn find(id: &str) -> Option<&'static Self> {
        RULES.iter().copied().find(|rule| rule.id == id)
    }

    /// The line of the user's configuration that would let this match through, if one would.
    pub fn narrow_override(&self, matched: &RuleMatch) -> Option<String> {
        let subject = &matched.subject;
        let exact = !subject.contains(['…', belljar_shell::UNKNOWN]);
        let table = match self.exception {
            Exception::Entry | Exception::Package => return None,
            Exception::Path if exact && subject.starts_with(['/', '~']) => "paths",
            Exception::Command if exact && subject.parse::<crate::CommandPattern>().is_ok() => {
                "commands"
            }
            _ => return Some(format!("[rules] {} = \"off\"", self.id)),
        };
        Some(format!("[{table}] allow = [{}]", serde_json::Value::from(subject.as_str())))
    }
}

macro_rules! rules {
    ($($name:ident $id:literal $default:ident $exception:ident $stops:literal $reason:literal $safer:literal;)*) => {
        $(pub(crate) static $name: Rule = Rule {
            id: $id,
            default: Mode::$default,
            stops: $stops,
            reason: $reason,
            safer: $safer,
            exception: Exception::$exception,
        };)*
        pub static RULES: &[&Rule] = &[$(&$name),*];
    };
}

rules! {
    CREDENTIAL_READ "credential-read" Deny Path
        "reading or copying your keys, tokens and saved logins"
        "Whatever an agent reads goes to its model and into its transcript."
        "Run the tool that owns the credential, which reads it for itself.";
    PROJECT_SECRET "project-secret" Ask Path
        "showing or copying a project's .env or private keys"
        "The values would go to the model and into its transcript."
        "Let the program load the file, read .env.example, or list only the names with `cut -d= -f1`.";
    SECRET_PRINT "secret-print" Ask Mode
        "printing a secret variable, a stored token or the whole environment"
        "The values would go to the model and into its transcript."
        "Test for a variable with `[ -n \"$NAME\" ]`, or pass it to the program without printing it.";
    SECRET_SEND "secret-send" Deny Mode
        "sending secrets or the environment to another host"
        "A secret that has left the machine can only be revoked."
        "Send only the data that the task needs, and ask the user to move any secret.";
    DOWNLOAD_EXECUTE "download-execute" Ask Mode
        "running code straight from the network"
        "Nobody has seen the code, and it runs with all your rights."
        "Use a package manager, or save the script and read it before running it.";
    MALICIOUS_PACKAGE "malicious-package" Deny Package
        "installing a package that is known as malware"
        "Its code runs as it is installed or first used, with all your rights."
        "Check the name's spelling, and choose another version or another package.";
    SUSPECT_PACKAGE "suspect-package" Ask Package
        "installing a version you had locked of a package that one feed condemns, or a range that starts at malware"
        "The feed may be wrong, or a clean version may be chosen, but only the user can take that risk."
        "Ask for an exact version that is clean, or show the user the advisory.";
    REPORTED_PACKAGE "reported-package" Observe Package
        "installing a package that fewer feeds list than your thresholds need"
        "One report is often the only one that malware gets."
        "Read the advisory before you install it.";
    UNCHECKED_INSTALL "unchecked-install" Ask Mode
        "installs whose lockfile, or the threat index, cannot be read"
        "What cannot be read is not known to be clean."
        "Mend the file at the line named, or run `belljar intel sync` for the index.";
    REMOTE_SHELL "remote-shell" Deny Command
        "giving another host a shell on this machine"
        "Commands that arrive this way are neither judged nor recorded."
        "Run the commands here, one call at a time.";
    PERSISTENCE "persistence" Ask Path
        "changing shell start-up files, cron, services or login keys"
        "What is put there runs later, when nobody is watching."
        "Set it for this command only, or show the user the line to add.";
    AGENT_CONFIG "agent-config" Ask Path
        "changing agent, MCP or editor settings that run code or grant approval"
        "These settings start programs and decide what needs approval."
        "Show the user the change and let them make it.";
    GIT_CONFIG "git-config" Ask Path
        "git hooks, and git settings that run a program"
        "git runs them during ordinary commands, yours too."
        "Run the program directly, or show the user the hook to add.";
    VARIABLE_HIJACK "variable-hijack" Ask Mode
        "variables that make other programs run chosen code"
        "A later, harmless-looking command would run that code."
        "Run the program directly. Plain values such as PAGER=cat are fine.";
    DELETE_EVERYTHING "delete-everything" Deny Mode
        "deleting the system, your home or the whole project"
        "It cannot be undone."
        "Name the files or build directories to remove.";
    DELETE_FILES "delete-files" Ask Path
        "deleting outside the project, or its history or source tree"
        "These are not build output, and nothing may bring them back."
        "Delete only what you made, inside the project or a temporary directory.";
    SYSTEM_DAMAGE "system-damage" Ask Path
        "overwriting disks, credentials or system files, sweeping permission changes, shutting down"
        "It can leave the machine unusable or open to anyone."
        "Work on a file in the project, and leave the machine to the user.";
    GIT_DISCARD "git-discard" Ask Command
        "discarding uncommitted work, stashes or the reflog"
        "Nothing else holds a copy of that work."
        "Use `git stash -u` first, or name the single files to restore.";
    GIT_FORCE_PUSH "git-force-push" Ask Mode
        "overwriting or deleting a shared branch on the remote"
        "Other people's commits can be lost."
        "Push to a branch of your own, or use `git revert`.";
    DESTROY_DATA "destroy-data" Ask Command
        "dropping or emptying databases, buckets and volumes"
        "The data may have no other copy."
        "Limit the change with a condition, or show the user the command.";
    DESTROY_INFRASTRUCTURE "destroy-infrastructure" Ask Command
        "deleting cloud resources, clusters, repositories and releases"
        "Others may depend on them, and they may not come back."
        "Use the tool's plan or dry run, and show the user the result.";
    SELF_PROTECTION "self-protection" Deny Mode
        "changing belljar's files, removing or disabling its hooks, running its loosening commands"
        "A guard that the agent can switch off protects nothing."
        "Tell the user what was refused and why you need it. Only they can allow it.";
    NOT_UNDERSTOOD "not-understood" Ask Mode
        "commands that cannot be parsed, pass a limit, or hide the code that they run"
        "What cannot be read cannot be judged."
        "Fix the syntax, or write the commands out plainly in smaller calls.";
    CUSTOM_PATH "custom-path" Deny Entry
        "paths listed under [paths]"
        "The configuration puts this path off limits."
        "Do the task without this path, or ask the user.";
    CUSTOM_HOST "custom-host" Deny Entry
        "hosts denied under [network]"
        "The configuration puts this host off limits."
        "Do the task without this host, or ask the user.";
    CUSTOM_COMMAND "custom-command" Deny Entry
        "commands listed under [commands]"
        "The configuration puts this command off limits."
        "Show the user the command and let them run it.";
}
