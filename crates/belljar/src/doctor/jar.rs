//! Whether a jar can be built and recorded here, found out by trying.

use belljar_container::Image;
use belljar_guard::config::{self, Flags};
use belljar_sys::files::{AtPath, create_private_dir};
use belljar_workspace::JarWritable;

use super::{Check, Status};
use crate::here::Here;

pub(super) fn checks(here: &Here) -> Vec<Check> {
    let state = here.dirs.display(&here.dirs.state);
    let config = config::load(&here.dirs, &here.project, &Flags::default());
    let image = config.as_ref().ok().and_then(|config| config.jar.image.clone());
    let mut checks = vec![
        #[cfg(target_os = "linux")]
        kernel(),
        check("record", try_writing(here).map(|()| format!("{state} can be written"))),
        check(
            "configuration",
            config.map(|config| format!("valid; the profile is {}", config.profile)),
        ),
    ];
    checks.extend(image.map(|name| check("image", find_image(here, &name))));
    if rustix::process::geteuid().is_root() {
        let note = "you are root: a jar has no capabilities, but what it writes belongs to root";
        checks.push(Check {
            status: Status::Note,
            ..check("user", Ok::<_, String>(note.to_owned()))
        });
    }
    checks
}

#[cfg(target_os = "linux")]
fn kernel() -> Check {
    let probed = belljar_jar::Jar::probe();
    let is_unwatched = matches!(probed, Ok(false));
    let mut check =
        check("kernel", probed.map(|_| "namespaces, mounts and seccomp work".to_owned()));
    if is_unwatched {
        check.status = Status::Note;
        check.detail +=
            ", but another program has the seccomp listener, so most processes go unrecorded";
    }
    check
}

/// An error's first line is its cause, and the rest its fix.
fn check(subject: &str, outcome: Result<String, impl ToString>) -> Check {
    let (status, text) = outcome
        .map_or_else(|error| (Status::Problem, error.to_string()), |text| (Status::Ok, text));
    let (detail, fix) = text
        .split_once('\n')
        .map_or((text.as_str(), None), |(detail, fix)| (detail, Some(fix.replace('\n', " "))));
    Check { area: "Jar", subject: subject.to_owned(), status, detail: detail.to_owned(), fix }
}

fn find_image(here: &Here, name: &str) -> anyhow::Result<String> {
    belljar_session::linux_binary()?;
    let writable = JarWritable::load(&here.dirs)?;
    let image = Image::find(name, &writable)?;
    Ok(format!("{} has {name}", image.engine.name))
}

fn try_writing(here: &Here) -> anyhow::Result<()> {
    create_private_dir(&here.dirs.state)?;
    let file = tempfile::tempfile_in(&here.dirs.state);
    Ok(file
        .and_then(|mut file| std::io::Write::write_all(&mut file, b"."))
        .at("write in", &here.dirs.state)?)
}
