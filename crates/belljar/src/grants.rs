//! The flags that shape a jar, for `run` and `mcp --jar`.

use std::env;

use belljar_guard::config::Flags;

#[derive(clap::Args)]
pub struct Grants {
    /// dev (default), ci, review, offline, observe, or your own
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Allow a host or *.domain, by default on ports 80 and 443
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<String>,
    /// Allow a repository (HOST/OWNER/NAME) or 'POST HOST/PATH'
    #[arg(long, value_name = "RULE")]
    allow_request: Vec<String>,
    /// Let the jar reach this port of your machine
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    host_port: Vec<u16>,
    /// Let your machine reach this port of the jar
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    publish: Vec<u16>,
    /// Pass in a variable, or a file or directory read-only
    #[arg(long, value_name = "PATH|VARIABLE")]
    mount: Vec<String>,
    /// Let the jar use a secret with HOST, and never hold it
    #[arg(long, value_name = "VARIABLE=HOST")]
    secret: Vec<String>,
    /// Take that secret from a file, not the environment
    #[arg(long, value_name = "VARIABLE=PATH")]
    secret_file: Vec<String>,
    /// Take it from a command, as in 'GH_TOKEN=gh auth token'
    #[arg(long, value_name = "VARIABLE=COMMAND")]
    secret_command: Vec<String>,
    /// Use this Podman or Docker image [env: BELLJAR_IMAGE]
    #[arg(long, value_name = "IMAGE")]
    image: Option<String>,
}

impl Grants {
    pub fn into_flags(self) -> Flags {
        Flags {
            image: self.image.or_else(|| env::var("BELLJAR_IMAGE").ok()),
            profile: self.profile,
            allow_hosts: self.allow_host,
            allow_requests: self.allow_request,
            host_ports: self.host_port,
            publish: self.publish,
            mounts: self.mount,
            secrets: self.secret,
            secret_files: self.secret_file,
            secret_commands: self.secret_command,
        }
    }

    /// As arguments for `belljar run`.
    pub fn words(&self) -> Vec<String> {
        fn given(flag: &str, values: &[impl std::fmt::Display]) -> Vec<String> {
            values.iter().map(|value| format!("--{flag}={value}")).collect()
        }
        let Self {
            profile,
            allow_host,
            allow_request,
            host_port,
            publish,
            mount,
            secret,
            secret_file,
            secret_command,
            image,
        } = self;
        [
            given("profile", profile.as_slice()),
            given("allow-host", allow_host),
            given("allow-request", allow_request),
            given("host-port", host_port),
            given("publish", publish),
            given("mount", mount),
            given("secret", secret),
            given("secret-file", secret_file),
            given("secret-command", secret_command),
            given("image", image.as_slice()),
        ]
        .concat()
    }
}
