//! `belljar uninstall --all`: what is left to remove once the hooks are gone.

use std::env;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, ensure};
use belljar_agents::shim::Shims;
use belljar_container::{Engine, SCRATCH};
use belljar_sys::files::remove_tree;
use belljar_workspace::{JarWritable, erase_snapshots};

use crate::apparmor::Profile;
use crate::here::Here;
use crate::install::Setup;
use crate::text::inert;
use crate::{confirm, shim};

const UNIT_FILE: &str = "/etc/systemd/system/belljar-monitor.service";

pub fn leave(
    Here { dirs, .. }: &Here,
    setup: &Setup,
    unhooked: ExitCode,
    delete_data: bool,
    out: &mut impl Write,
) -> anyhow::Result<ExitCode> {
    shim::remove(dirs, &Shims::new(dirs, setup.installer().home), &[], true, out)?;
    let writable = JarWritable::load(dirs)?;
    let binary = env::current_exe()?;
    let is_clean = remove_system_files(&binary, &writable, out)? && unhooked == ExitCode::SUCCESS;
    if !is_clean {
        // A hook that is left would refuse every call without the binary, and refill the data.
        writeln!(
            out,
            "Something is still installed, so the data is kept. Mend that, and run this again."
        )?;
        return Ok(ExitCode::FAILURE);
    }
    writeln!(out, "No hook, shim or unit is left.")?;

    let state = inert(&dirs.display(&dirs.state)).into_owned();
    let question = format!(
        "Delete the data in {state} too? It holds the record, the snapshots for undo, held changes, \
         quarantined packages and each jar's home."
    );
    if !dirs.state.exists() {
        writeln!(out, "There is no data.")?;
    } else if delete_data || io::stdin().is_terminal() && confirm::ask(&question, "")? {
        crate::erase::erase_record(dirs)?;
        erase_snapshots(dirs, None)?;
        if dirs.state.join(SCRATCH).exists() {
            for engine in Engine::installed(&writable).flatten() {
                engine.remove_volumes()?;
            }
        }
        if dirs.state == dirs.config {
            let rest = "BELLJAR_HOME may hold other files, so the rest is yours to delete";
            writeln!(out, "Erased the record and the snapshots in {state}. {rest}.")?;
        } else {
            remove_tree(&belljar_sys::dirs::real_path(&dirs.state))?;
            writeln!(out, "Deleted {state}.")?;
        }
    } else {
        writeln!(out, "The data in {state} is kept; --delete-data removes it.")?;
    }
    let settings = Some(&dirs.config).filter(|config| config.exists());
    let left: Vec<_> = [&binary].into_iter().chain(settings).map(|it| dirs.display(it)).collect();
    writeln!(out, "Yours to delete: {}", inert(&left.join(" and ")))?;
    Ok(ExitCode::SUCCESS)
}

/// Returns whether none is left.
fn remove_system_files(
    binary: &Path,
    writable: &JarWritable,
    out: &mut impl Write,
) -> anyhow::Result<bool> {
    let (own, mut steps) = (binary.to_string_lossy(), Vec::new());
    if Path::new(UNIT_FILE).exists() {
        steps.push(vec!["systemctl", "disable", "--now", "belljar-monitor.service"]);
        steps.push(vec!["rm", UNIT_FILE]);
    }
    if Profile::of(binary).is_ok_and(|profile| profile.file().exists()) {
        steps.push(vec![&own, "apparmor", "--remove"]);
    }
    if !steps.is_empty() && !rustix::process::geteuid().is_root() {
        writeln!(out, "These need root:")?;
        for step in &mut steps {
            step.insert(0, "sudo");
            writeln!(out, "  {}", inert(&shell_words::join(step)))?;
        }
        if !io::stdin().is_terminal() || !confirm::ask("Run them now?", "")? {
            return Ok(false);
        }
    }
    for step in steps {
        let text = shell_words::join(&step);
        let program =
            writable.find_program(step[0]).with_context(|| format!("cannot find {}", step[0]))?;
        let status = Command::new(program).args(&step[1..]).status();
        ensure!(
            status.with_context(|| format!("cannot run `{text}`"))?.success(),
            "`{text}` failed"
        );
        writeln!(out, "Ran `{}`.", inert(&text))?;
    }
    Ok(true)
}
