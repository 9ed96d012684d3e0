//! Fits the image into the plan, where a native jar has the host's system and toolchains.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use belljar_catalog::toolchains::WRITABLE_PLACE_VARIABLES;
use belljar_catalog::trust::{JAVA_STORES, SYSTEM_BUNDLES, SYSTEM_JAVA_STORES};
use belljar_container::{BINARY, STORE};
use belljar_gateway::PROXY_VARIABLES;
use belljar_jar::{Access, Mount, Source};

use crate::enclosure::Blueprint;
use crate::image::wire::Brief;
use crate::layout::{BUNDLE, OWN_STAGE, with_account};
use crate::trust::java;

/// The jar has its own, or must have none.
const NOT_SHOWN: [&str; 6] = ["/proc", "/dev", "/sys", "/run", "/tmp", "/var/tmp"];
/// The engine sets these for the warden, and they say nothing of the image.
const ENGINE_VARIABLES: [&str; 5] = ["HOME", "HOSTNAME", "PWD", "TERM", "container"];

pub(super) fn fit(brief: &mut Brief, user: (u32, u32)) -> io::Result<()> {
    let Brief { blueprint, inherited, user_name, authority, .. } = brief;
    let mut shown = Vec::new();
    show(Path::new("/"), &mut shown)?;
    blueprint.plan.mounts.splice(..0, shown);

    let variables = environment(std::mem::take(&mut blueprint.plan.environment), inherited);
    if let Some((_, program)) = &mut blueprint.duties.agent {
        let directories = variables.get(&OsString::from("PATH")).cloned().unwrap_or_default();
        let mut candidates = env::split_paths(&directories).map(|it| it.join(&program));
        *program = candidates.find(|path| path.is_file()).unwrap_or_default();
    }
    blueprint.plan.environment = variables.into_iter().collect();

    let accounts = fs::read_to_string("/etc/passwd").unwrap_or_default();
    if let Some(accounts) = with_account(&accounts, user, &blueprint.duties.home, user_name) {
        cover(blueprint, Path::new("/etc/passwd"), accounts.into());
    }
    add_trust(blueprint, authority);
    Mount::parents_first(&mut blueprint.plan.mounts);
    Ok(())
}

fn show(directory: &Path, mounts: &mut Vec<Mount>) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        let hidden = || NOT_SHOWN.iter().map(Path::new);
        if hidden().any(|it| it == path) || Path::new(STORE).starts_with(&path) {
            continue;
        } else if let Ok(text) = fs::read_link(&path) {
            mounts.push(Mount::place(path, Source::Link(text.into())));
        } else if hidden().any(|it| it.starts_with(&path)) {
            show(&path, mounts)?;
        } else {
            mounts.push(Mount::show(path, Access::ReadOnly));
        }
    }
    Ok(())
}

fn environment(
    planned: Vec<(OsString, OsString)>,
    inherited: &[OsString],
) -> BTreeMap<OsString, OsString> {
    let mut variables = BTreeMap::from_iter(planned);
    // The host's locale is seldom in an image.
    variables.retain(|name, _| {
        !(inherited.contains(name) && name.as_encoded_bytes().starts_with(b"LC_"))
    });
    if inherited.contains(&"LANG".into()) {
        variables.insert("LANG".into(), "C.UTF-8".into());
    }
    // The image is read-only, so a tool that it tells to write there must use the home instead.
    let unwanted = [&ENGINE_VARIABLES[..], &PROXY_VARIABLES[..], WRITABLE_PLACE_VARIABLES].concat();
    for (name, value) in env::vars_os().filter(|(name, _)| unwanted.iter().all(|it| name != it)) {
        if inherited.contains(&name) || !variables.contains_key(&name) {
            variables.insert(name, value);
        }
    }
    let own = Path::new(BINARY).parent().unwrap_or(Path::new("/"));
    variables.entry("PATH".into()).and_modify(|path| path.extend([":".as_ref(), own.as_os_str()]));
    variables
}

/// The image's authorities stay trusted, beside the host's and the session's.
fn add_trust(blueprint: &mut Blueprint, authority: &[u8]) {
    let read = |path: &Path| {
        let real = fs::canonicalize(path).ok()?;
        Some((fs::read(&real).ok()?, real))
    };
    let staged = Path::new(OWN_STAGE).join(BUNDLE);
    let bundle = blueprint.staged.iter_mut().find(|(path, _)| *path == staged);
    if let Some((_, bundle)) = bundle
        && let Some((own, path)) = SYSTEM_BUNDLES.iter().find_map(|it| read(it.as_ref()))
    {
        bundle.extend(own);
        blueprint
            .plan
            .mounts
            .push(Mount::cover(path, Source::Stage(staged.into(), Access::ReadOnly)));
    }
    let home = env::var_os("JAVA_HOME").map(PathBuf::from);
    let stores = home.iter().flat_map(|home| JAVA_STORES.iter().map(|store| home.join(store)));
    for store in stores.chain(SYSTEM_JAVA_STORES.iter().map(PathBuf::from)) {
        if let Some((own, path)) = read(&store)
            && let Some(extended) = java::extend(&own, authority)
        {
            cover(blueprint, &path, extended);
        }
    }
}

fn cover(blueprint: &mut Blueprint, path: &Path, content: Vec<u8>) {
    let staged = PathBuf::from(format!("image-{}", blueprint.staged.len()));
    blueprint.staged.push((staged.clone(), content));
    blueprint.plan.mounts.push(Mount::cover(path, Source::Stage(staged.into(), Access::ReadOnly)));
}
