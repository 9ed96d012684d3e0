//! The shell tool of a tiny agent: each argument is judged and, if it is allowed, run in a jar.
//!
//!     cargo run --example agent -- 'ls' 'cat ~/.ssh/id_ed25519'

use belljar_embed::{Action, Guard, Jar, Verdict};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let project = std::env::current_dir()?;
    let jar = Jar::find(&project)?;
    let guard = Guard::open("example", &project)?;
    guard.prompt("Run the commands that were given as arguments")?;
    for command in std::env::args().skip(1) {
        let judgement = guard.judge("shell", Action::Shell { command: command.clone(), cwd: None });
        if let Some(cause) = &judgement.unrecorded {
            eprintln!("not recorded: {cause}");
        }
        match judgement.verdict {
            Verdict::Allow => println!("{}", jar.command("sh").args(["-c", &command]).status()?),
            Verdict::Ask | Verdict::Deny => println!("{}", judgement.explanation),
        }
    }
    Ok(guard.close()?)
}
