//! Why a jar could not be built, with the fix.

use serde::{Deserialize, Serialize};

use crate::advice::{self, Denied};

#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub enum JarError {
    #[error("the kernel refused to create the jar's namespaces: {cause}\n{}", advice::here(*denied))]
    Namespaces { cause: String, denied: Denied },
    #[error("cannot mount /proc in the jar: {cause}\n{}", advice::here(Denied::Proc))]
    Proc { cause: String },
    #[error("{program}: command not found\nInstall it, or put its directory on PATH.")]
    CommandNotFound { program: String },
    #[error("cannot run {program}: {cause}\nCheck that it is an executable file.")]
    CommandNotExecutable { program: String, cause: String },
    #[error("cannot {step}: {cause}\n`belljar doctor` checks what the jar needs.")]
    Step { step: String, cause: String },
}
