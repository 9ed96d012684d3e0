//! The web pages, and the same pages as one file.
//!
//! Each view is a struct that is rendered through a template or serialised as JSON. What it says
//! comes from `belljar-reading`, and what it does from `belljar-session`, as on the command line.

mod actions;
mod app;
mod case;
mod catalog;
mod digest;
mod escape;
mod export;
mod gate;
mod links;
mod report;
mod row;
mod server;
mod views;
mod visit;
mod words;

pub use report::html_report;
pub use server::Server;

const STYLE: &str = concat!(
    include_str!("../assets/base.css"),
    include_str!("../assets/session.css"),
    include_str!("../assets/events.css"),
);
