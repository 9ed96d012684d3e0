//! Environment variables that hold secrets or can make a program run other code.

mod hijacking;
mod secret;

pub use hijacking::{Hijack, hijacking_variable};
pub use secret::{CREDENTIAL_POINTERS, SecretName, is_secret_name, secret_name};
