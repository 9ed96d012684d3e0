//! The command line: arguments in, text out.

#[macro_use(eprint, eprintln)]
extern crate belljar_sys;

mod allow;
mod anchor;
mod apparmor;
mod changes;
mod confirm;
mod demo;
mod doctor;
mod erase;
mod events;
mod explain;
mod export;
mod grants;
mod here;
mod hook;
mod image;
mod import;
mod init;
mod install;
mod intel;
mod leave;
mod mcp;
#[cfg(target_os = "linux")]
mod monitor;
mod output;
mod prune;
mod quarantine;
mod reading;
mod redactions;
mod reference;
mod rules;
mod run;
mod scan;
mod search;
mod secrets;
mod sessions;
mod shim;
mod suggest;
mod trust;
mod ui;
mod verify;
mod vet;
#[cfg(target_os = "linux")]
mod warden;

use std::io;
use std::process::ExitCode;

use belljar_reading::{summary, text, when};
use clap::{Parser, Subcommand};

/// The status of any command but `run` that could not do its job.
const COULD_NOT_TELL: u8 = 2;

/// Seals a coding agent in a jar, judges what it does and keeps a record.
#[derive(Parser)]
#[command(version, help_template = include_str!("help.txt"), term_width = 0)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Demo(demo::Args),
    Secrets(secrets::Args),
    Allow(allow::Args),
    Release(allow::release::Args),
    Suggest(suggest::Args),
    Shim(shim::Args),
    Explain(explain::Args),
    Rules(rules::Args),
    Init(init::Args),
    Trust(trust::Args),
    Intel(intel::Args),
    Hook(hook::Args),
    Mcp(mcp::Args),
    Install(install::Install),
    Uninstall(install::Uninstall),
    Diff(changes::diff::Args),
    Undo(changes::undo::Args),
    Review(changes::review::Args),
    File(changes::file::Args),
    Import(import::Args),
    Image(image::Args),
    Doctor(doctor::Args),
    Apparmor(apparmor::Args),
    Completions(reference::Completions),
    #[cfg(target_os = "linux")]
    #[command(hide = true, name = belljar_session::WARDEN)]
    Warden(warden::Args),
    #[command(hide = true)]
    Manual(reference::Manual),
    Scan(scan::Args),
    Vet(vet::Args),
    Quarantine(quarantine::Args),
    #[cfg(target_os = "linux")]
    Monitor(monitor::Args),
    /// Record what agents and editors do outside the jar. Linux only
    #[cfg(target_os = "macos")]
    Monitor {
        #[arg(hide = true, allow_hyphen_values = true)]
        flags: Vec<String>,
    },
    Sessions(sessions::Args),
    Show(reading::show::Args),
    Ui(ui::Args),
    Findings(reading::findings::Args),
    Blast(reading::blast::Args),
    Report(reading::report::Args),
    Check(reading::check::Args),
    Mark(reading::mark::Args),
    Tick(reading::tick::Args),
    Rescore(reading::rescore::Args),
    Events(events::Args),
    Search(search::Args),
    Redactions(redactions::Args),
    Verify(verify::Args),
    Anchor(anchor::Args),
    Export(export::Args),
    Prune(prune::Args),
    Erase(erase::Args),
}

fn main() -> ExitCode {
    let status = execute();
    anchor::deliver_if_due();
    status
}

fn execute() -> ExitCode {
    if let Some(hook) = hook::Args::shortcut() {
        return hook.run();
    }
    // The monitor is root, and the environment may name a user's directories.
    let is_monitor = std::env::args_os().nth(1).is_some_and(|command| command == "monitor");
    if !is_monitor {
        scan::rescan::tell();
    }
    if let Some(run) = run::Args::shortcut() {
        return run.run();
    }
    match dispatch(Cli::try_parse().unwrap_or_else(|error| exit_on_usage(&error)), is_monitor) {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            report(&error);
            ExitCode::from(COULD_NOT_TELL)
        }
    }
}

fn dispatch(cli: Cli, is_monitor: bool) -> anyhow::Result<ExitCode> {
    // The first two refuse in their own ways, and the rest are how the user recovers.
    use Command::{Doctor, Hook, Intel, Run, Uninstall};
    if !matches!(cli.command, Run(_) | Hook(_) | Intel(_) | Doctor(_) | Uninstall(_))
        && !is_monitor
        && let Ok(dirs) = belljar_sys::Dirs::from_env()
    {
        intel::refuse_if_recalled(&dirs)?;
    }
    match cli.command {
        Command::Run(args) => Ok(args.run()),
        Command::Demo(args) => args.run(),
        Command::Secrets(args) => args.run(),
        Command::Allow(args) => args.run(),
        Command::Release(args) => args.run(),
        Command::Suggest(args) => args.run(),
        Command::Shim(args) => args.run(),
        Command::Explain(args) => args.run(),
        Command::Rules(args) => args.run(),
        Command::Init(args) => args.run(),
        Command::Trust(args) => args.run(),
        Command::Intel(args) => args.run(),
        Command::Import(args) => args.run(),
        Command::Hook(args) => Ok(args.run()),
        Command::Mcp(args) => args.run(),
        Command::Install(args) => args.run(),
        Command::Uninstall(args) => args.run(),
        Command::Diff(args) => args.run(),
        Command::Undo(args) => args.run(),
        Command::Review(args) => args.run(),
        Command::File(args) => args.run(),
        Command::Image(args) => args.run(),
        Command::Doctor(args) => args.run(),
        Command::Apparmor(args) => args.run(),
        Command::Completions(args) => args.run(),
        #[cfg(target_os = "linux")]
        Command::Warden(args) => args.run(),
        Command::Manual(args) => args.run(),
        Command::Scan(args) => args.run(),
        Command::Vet(args) => args.run(),
        Command::Quarantine(args) => args.run(),
        #[cfg(target_os = "linux")]
        Command::Monitor(args) => args.run(),
        #[cfg(target_os = "macos")]
        Command::Monitor { .. } => anyhow::bail!(
            "the host monitor needs Linux's eBPF; on macOS, `belljar install` records what agents do outside the jar"
        ),
        Command::Sessions(args) => args.run(),
        Command::Show(args) => args.run(),
        Command::Ui(args) => args.run(),
        Command::Findings(args) => args.run(),
        Command::Blast(args) => args.run(),
        Command::Report(args) => args.run(),
        Command::Check(args) => args.run(),
        Command::Mark(args) => args.run(),
        Command::Tick(args) => args.run(),
        Command::Rescore(args) => args.run(),
        Command::Events(args) => args.run(),
        Command::Search(args) => args.run(),
        Command::Redactions(args) => args.run(),
        Command::Verify(args) => args.run(),
        Command::Anchor(args) => args.run(),
        Command::Export(args) => args.run(),
        Command::Prune(args) => args.run(),
        Command::Erase(args) => args.run(),
    }
}

/// `run` and `mcp` exit as their command does, so a mistake in their flags must not look like that.
fn exit_on_usage(error: &clap::Error) -> ! {
    let command = std::env::args_os().nth(1).unwrap_or_default();
    if error.use_stderr() && (command == "run" || command == "mcp") {
        eprint!("{}", error.render());
        std::process::exit(run::FAILED.into());
    }
    error.exit()
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn report(error: &anyhow::Error) {
    let message = format!("{error:#}");
    let lines: Vec<_> = message.lines().map(text::inert).collect();
    eprintln!("belljar: {}", lines.join("\n"));
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_help_lists_exactly_the_commands() {
        let rows =
            include_str!("help.txt").lines().filter_map(|line| match line.strip_prefix("  ") {
                Some(described) => described.split(' ').next(),
                None => Some(line.split_once("  ")?.1),
            });
        let mut listed: Vec<&str> = rows.flat_map(|row| row.split(',')).map(str::trim).collect();
        let cli = super::Cli::command();
        let mut commands: Vec<&str> =
            cli.get_subcommands().filter(|it| !it.is_hide_set()).map(|it| it.get_name()).collect();
        listed.sort_unstable();
        commands.sort_unstable();
        assert_eq!(listed, commands);
    }

    #[test]
    fn every_help_fits_one_screen_and_explains_each_argument() {
        let mut cli = super::Cli::command().disable_help_subcommand(true);
        cli.build();
        let (mut commands, mut faults) = (vec![cli], Vec::new());
        while let Some(mut command) = commands.pop() {
            let help = command.render_help().to_string();
            if help.lines().count() > 24 {
                faults.push(help.clone());
            }
            faults.extend(help.lines().filter(|line| line.len() > 100).map(String::from));
            let bare =
                command.get_arguments().filter(|it| !it.is_hide_set() && it.get_help().is_none());
            faults.extend(bare.map(|it| format!("{command} {it} has no help")));
            commands.extend(command.get_subcommands().filter(|it| !it.is_hide_set()).cloned());
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}
