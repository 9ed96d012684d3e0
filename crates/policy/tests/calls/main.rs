//! Whole tool calls, judged on made-up machines. No command here is ever run.

mod labelled;
mod machine;
