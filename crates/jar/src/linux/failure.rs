//! Turns what the kernel says into a [`JarError`].

use std::io;

use crate::JarError;
use crate::advice::Denied;

impl JarError {
    pub(crate) fn user_namespace(cause: io::Error) -> Self {
        Self::Namespaces { cause: cause.to_string(), denied: Denied::UserNamespace }
    }

    pub(crate) fn namespaces(cause: io::Error) -> Self {
        Self::Namespaces { cause: cause.to_string(), denied: Denied::Privileges }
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
