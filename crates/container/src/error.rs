//! Why a container could not be started, with the fix.

use belljar_catalog::toolchains::DEFAULT_IMAGE;
use belljar_sys::files::FileError;

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("found no container engine\nAn image needs `podman` or `docker` on PATH.")]
    NoEngine,
    #[error(
        "you have no permission to use {engine}: {said}\nInstall Podman, which needs none, or set \
         up rootless Docker. Joining the `docker` group works too, but makes your account root."
    )]
    NoPermission { engine: &'static str, said: String },
    #[error(
        "{engine} is installed, but its engine does not answer: {said}\nStart it, and try again."
    )]
    NotRunning { engine: &'static str, said: String },
    #[error("{engine} has no image {image}\n{}", how_to_get(engine, image))]
    NoImage { engine: &'static str, image: String },
    #[error("{0:?} is not the name of an image")]
    BadName(String),
    #[error(
        "the image {image} is for {platform}, and a jar cannot be built under emulation\n\
         Pull or build it for linux/{wanted}."
    )]
    Platform { image: String, platform: String, wanted: &'static str },
    #[error("the container ended before its command did ({status}), and {engine} said: {said}")]
    Ended { engine: &'static str, status: std::process::ExitStatus, said: String },
    #[error("`{engine} {verb}` failed: {said}")]
    Failed { engine: &'static str, verb: String, said: String },
    #[error(transparent)]
    File(#[from] FileError),
}

fn how_to_get(engine: &str, image: &str) -> String {
    match image {
        DEFAULT_IMAGE => "`belljar image` builds it.".to_owned(),
        _ => format!(
            "belljar pulls nothing by itself. Check the name, or run `{engine} pull {image}`."
        ),
    }
}
