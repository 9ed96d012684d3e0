//! Why a jar could not be built, with the fix.

use std::{fs, io};

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub enum JarError {
    #[error("the kernel refused to create the jar's namespaces: {cause}\n{}", namespace_advice())]
    Namespaces { cause: String },
    #[error(
        "cannot mount /proc in the jar: {cause}\nA container hides parts of its /proc; start it \
         with `--security-opt systempaths=unconfined` (Podman: `--security-opt unmask=ALL`)."
    )]
    Proc { cause: String },
    #[error(
        "another program already supervises this process with seccomp, and the kernel allows one\n\
         Start belljar outside any other sandbox or jar. On WSL2, set `networkingMode=NAT`."
    )]
    ListenerTaken,
    #[error("{program}: command not found\nInstall it, or put its directory on PATH.")]
    CommandNotFound { program: String },
    #[error("cannot run {program}: {cause}\nCheck that it is an executable file.")]
    CommandNotExecutable { program: String, cause: String },
    #[error("cannot {step}: {cause}\n`belljar doctor` checks what the jar needs.")]
    Step { step: String, cause: String },
}

impl JarError {
    pub(crate) fn namespaces(cause: impl Into<io::Error>) -> Self {
        Self::Namespaces { cause: cause.into().to_string() }
    }
}

pub(crate) trait During<T> {
    /// Completes "cannot `step`".
    fn during(self, step: impl ToString) -> Result<T, JarError>;
}

impl<T, E: Into<io::Error>> During<T> for Result<T, E> {
    fn during(self, step: impl ToString) -> Result<T, JarError> {
        self.map_err(|cause| JarError::Step {
            step: step.to_string(),
            cause: cause.into().to_string(),
        })
    }
}

fn namespace_advice() -> &'static str {
    let is = |setting: &str, value: &str| {
        fs::read_to_string(format!("/proc/sys/{setting}")).is_ok_and(|text| text.trim() == value)
    };
    if is("user/max_user_namespaces", "0") {
        "User namespaces are switched off. Run `sudo sysctl user.max_user_namespaces=15000`."
    } else if is("user/max_net_namespaces", "0") {
        "Network namespaces are switched off. Run `sudo sysctl user.max_net_namespaces=15000`."
    } else if is("kernel/unprivileged_userns_clone", "0") {
        "Only root may create them here. Run `sudo sysctl kernel.unprivileged_userns_clone=1`."
    } else if is("kernel/apparmor_restrict_unprivileged_userns", "1") {
        "AppArmor restricts user namespaces. Give belljar a profile that allows `userns`; \
         docs/jar.md has one."
    } else {
        "belljar needs unprivileged user namespaces. In a container, start it with `--security-opt \
         seccomp=unconfined --security-opt apparmor=unconfined --security-opt \
         systempaths=unconfined`; in another sandbox, start belljar outside it."
    }
}
