//! `belljar release`: lifting a session's containment.

use std::io::{self, Write};
use std::process::ExitCode;

use belljar_record::Store;
use belljar_session::actions;

use crate::here::Here;

/// Give a contained session its network back
#[derive(clap::Args)]
pub struct Args {
    /// The running session [default: the one running in this project]
    #[arg(value_name = "SESSION")]
    named: Option<String>,
    #[arg(long, hide = true, conflicts_with = "named")]
    session: Option<String>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let here = Here::find()?;
        let name = self.named.or(self.session);
        let session =
            super::one_running(&Store::new(&here.dirs.state), &here, name.as_deref(), "")?;
        writeln!(io::stdout(), "{}", actions::release(&session)?)?;
        Ok(ExitCode::SUCCESS)
    }
}
