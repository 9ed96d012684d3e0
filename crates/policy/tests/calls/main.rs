//! Whole tool calls, judged on made-up machines. No command here is ever run.

mod hostile;
mod labelled;
mod machine;
mod one_liners;
mod places;
mod settings;
