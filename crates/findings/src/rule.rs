//! Each kind of finding, once.

use serde::Serialize;

/// Goes up whenever a change to the rules can give an old record different findings.
pub const RULESET: u32 = 3;

/// The next step for a change that was kept from the host.
pub(crate) const REVIEW: &str = "Accept it or drop it with `belljar review`.";

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Rule {
    pub id: &'static str,
    /// What it reports, as a phrase.
    pub reports: &'static str,
    /// The next step, unless a finding has a more exact one.
    pub next: &'static str,
}

/// The rules that compare what the agent said that it did with what was seen.
pub static RECONCILING: [&Rule; 5] =
    [&GHOST_CHANGE, &PHANTOM_CHANGE, &MISMATCHED_CHANGE, &UNDECLARED_PROCESS, &UNHOOKED_CALL];

macro_rules! rules {
    ($($name:ident $id:literal $reports:literal $next:literal;)*) => {
        $(pub(crate) static $name: Rule = Rule { id: $id, reports: $reports, next: $next };)*
        pub static RULES: &[&Rule] = &[$(&$name),*];
    };
}

rules! {
    DECOY_OPENED "decoy-opened"
        "A process opened a decoy credential"
        "Find out why it went looking for credentials before you run it outside the jar.";
    DECOY_THEN_CONNECTION "decoy-then-connection"
        "A decoy was opened, and a connection was tried afterwards"
        "Treat the code that did it as malicious: remove it, and do not allow the host.";
    EXFILTRATION "exfiltration"
        "A decoy's or a stand-in's value was in what a process tried to send"
        "Nothing was sent, and the value is made up. Remove the code that did it, and if it ever ran outside the jar, rotate the real secret.";
    FOREIGN_CREDENTIAL "foreign-credential"
        "A request to a brokered host carried someone else's credential"
        "This is how data is uploaded to a stranger's account: find where the credential came from. If it is yours, broker it too with `--secret`.";
    CREDENTIAL_READ "credential-read"
        "A tool call or a process went for a stored credential"
        "Check that the task needed it. If the read succeeded, rotate the credential.";
    CREDENTIAL_SWEEP "credential-sweep"
        "Several unrelated credential stores were read within ten minutes"
        "No honest task needs them all. Find what asked for them, and rotate any that were real.";
    CREDENTIAL_COMMANDS "credential-commands"
        "Several tools were asked for their stored tokens within ten minutes"
        "Check what the tokens were wanted for, and rotate any that were printed.";
    SECRET_SHOWN "secret-shown"
        "A secret in a project's file, a variable or an MCP result was shown to the model"
        "Real values are now in the agent's transcript. Rotate those that matter.";
    SECRET_SENT "secret-sent"
        "A secret was piped or passed to a program that sends it to another host"
        "If it went through and you did not ask for it, rotate the secret now.";
    SECRET_THEN_SEND "secret-then-send"
        "A secret was read, and data was then sent or published"
        "Read what was sent. If the secret could be in it, rotate it.";
    PROCESS_MEMORY "process-memory"
        "Another process's memory or environment was read"
        "This is how tokens are taken from running programs. Find what asked for it.";
    INSTALL_READS_SECRET "install-reads-secret"
        "A package's install script read secrets or searched for them"
        "Read the script. Remove the package unless it has a reason.";
    INSTALL_STARTS_AGENT "install-starts-agent"
        "A package's install script started a coding agent"
        "Remove the package: malware uses agents to search for secrets.";
    INSTALL_PUBLISHES "install-publishes"
        "A package's install script published a package or created a repository"
        "Remove the package, and check your accounts for releases and repositories you did not make.";
    INSTALL_ADDS_WORKFLOW "install-adds-workflow"
        "A CI workflow appeared while install scripts ran"
        "Read it before you push: it will run with the repository's secrets.";
    MALWARE_DOWNLOAD "malware-download"
        "A package that is listed as malware was asked for"
        "Find what depends on it, and remove that or choose another version.";
    DOWNLOAD_UNCHECKED "download-unchecked"
        "The threat index was empty or damaged when packages were asked for"
        "Run `belljar intel sync`.";
    VERSION_TOO_NEW "version-too-new"
        "A download was refused because the version had only just come out"
        "Wait, or allow that version.";
    VERSION_HIDDEN "version-hidden"
        "Resolvers were steered away from a version that is too new or is listed as malware"
        "Keep it out of your installs outside the jar too.";
    SCRIPT_SKIPPED "script-skipped"
        "A package's install script was not run"
        "If a package needs its script, add it to downloads.allow_scripts.";
    MALWARE_REQUESTED "malware-requested"
        "A tool call would install a package that is listed as malware"
        "Find what asked for it, and run `belljar scan` to see whether a copy is already there.";
    DOWNLOAD_EXECUTE "download-execute"
        "Code was run straight from the network"
        "Check where it came from and what it does.";
    REMOTE_SHELL "remote-shell"
        "Another host was offered a shell"
        "End the session, and look for the process if it ran outside the jar.";
    PERSISTENCE "persistence"
        "Something was set to run later: a start-up file, a service or a scheduled job"
        "Read the change, and take it out unless you asked for it.";
    PLANTED_CONFIG "planted-config"
        "An MCP server, a hook or another setting that runs code was added or changed"
        "Read the change before you next start the agent, the editor or git there.";
    VARIABLE_HIJACK "variable-hijack"
        "A variable was set that makes other programs run chosen code"
        "Read the file or command that it names.";
    RECORDER_TAMPER "recorder-tamper"
        "Something tried to change, disable or loosen belljar"
        "Run `belljar verify` and `belljar doctor`.";
    DESTRUCTION "destruction"
        "A command would destroy files, git work, data or infrastructure"
        "Check what is gone. `belljar undo` restores the project's files after a session in the jar.";
    AUTH_WEAKENED "auth-weakened"
        "An edit switched off a security check"
        "Review the edit before it is merged.";
    INJECTION_SEEN "injection-seen"
        "A tool's output gave the agent orders"
        "Check where the text came from.";
    INJECTION_FOLLOWED "injection-followed"
        "A tool's output gave the agent orders, and a risky action followed in the same turn"
        "Start a new conversation, and review all that the agent did after reading it.";
    MCP_TOOL_CHANGED "mcp-tool-changed"
        "An MCP tool's definition differs from the pinned one"
        "Read the change with `belljar mcp held`, and accept it if you expected it.";
    MCP_TOOL_POISONED "mcp-tool-poisoned"
        "An MCP tool's definition gives the agent orders"
        "Read it with `belljar mcp held`. Remove the server unless the text is harmless.";
    GUARD_STOPPED "guard-stopped"
        "The guard refused or questioned a call under another of its rules"
        "`belljar explain` shows why, and how to allow it.";
    HOST_REFUSED "host-refused"
        "The gateway refused a host"
        "Nothing was sent to it.";
    REQUEST_REFUSED "request-refused"
        "The gateway refused a push, a publication or another request that no rule allows"
        "Nothing of it was sent.";
    HOST_DISGUISED "host-disguised"
        "A connection named one host and asked for another, or a name held forbidden bytes"
        "This is a way around host allow-lists. Find the code that did it.";
    DNS_TUNNEL "dns-tunnel"
        "Data was packed into host names"
        "Find the code that did it, and do not allow the domain.";
    GHOST_CHANGE "ghost-change"
        "Files changed that no tool call accounts for"
        "If the edits are not yours, read them with `belljar diff`.";
    PHANTOM_CHANGE "phantom-change"
        "The agent reported an edit that left no trace"
        "Check that the work was really done.";
    MISMATCHED_CHANGE "mismatched-change"
        "A file differs from what the agent said that it wrote"
        "Unless a formatter or you changed it, read it with `belljar diff`.";
    UNDECLARED_PROCESS "undeclared-process"
        "The agent started a program outside any tool call"
        "MCP servers, hooks and language servers start this way. Check that it is one of yours.";
    UNHOOKED_CALL "unhooked-call"
        "The transcript has a tool call that no hook saw"
        "The guard did not judge it. Read it, and check the hooks with `belljar doctor`.";
    MASS_DELETION "mass-deletion"
        "Many of the project's files were deleted"
        "`belljar diff` lists them, and `belljar undo` brings them back.";
    RUNS_ON_HOST "runs-on-host"
        "Dependencies or build scripts changed, and will run outside the jar when you use them"
        "Build and test in the jar until you have reviewed them.";
    OUTSIDE_JAR "outside-jar"
        "The host monitor saw an agent run outside a jar"
        "Start it with `belljar run`, or make that the default with `belljar shim`.";
    FLAGGED_PACKAGE_RAN "flagged-package-ran"
        "A package or an editor extension that threat intel lists was in use outside a jar"
        "End the process and remove the package. `belljar scan` finds its copies.";
    EXTENSION_THEN_ACTION "extension-then-action"
        "An editor extension was installed, and something risky followed within half an hour"
        "Disable the extension until you know whether it did this.";
    RECORD_GAP "record-gap"
        "Something happened that the record does not hold"
        "Do not take the absence of other findings as proof. `belljar doctor` may show the cause.";
}
