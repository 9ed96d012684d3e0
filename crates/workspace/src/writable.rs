//! The places that some jar, now or earlier, could write. Nothing there is trusted.

use std::env;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use belljar_sys::Dirs;
use belljar_sys::case::is_same_place;
use belljar_sys::dirs::real_path;
use belljar_sys::files::{self, AtPath, create_private_dir};
use belljar_sys::paths::resolve;
use rustix::fs::Access;

use crate::Result;
use crate::disk::path_from;

type Links = Vec<(PathBuf, PathBuf)>;

#[derive(Debug)]
pub struct JarWritable {
    /// Holds every jar's home.
    projects: PathBuf,
    places: Vec<PathBuf>,
}

impl JarWritable {
    /// Reads one small file and creates nothing.
    pub fn load(dirs: &Dirs) -> Result<Self> {
        let projects = real_path(&dirs.state).join("projects");
        let bytes = files::read(&projects.join("writable"))?.unwrap_or_default();
        let places = bytes.split(|&byte| byte == 0).filter(|place| !place.is_empty());
        Ok(Self { places: places.map(path_from).collect(), projects })
    }

    /// Notes, for good, that a jar is about to be given `place`, a path without links.
    pub fn remember(&mut self, place: &Path) -> Result<()> {
        if !self.places.iter().any(|known| known == place) {
            create_private_dir(&self.projects)?;
            let list = self.projects.join("writable");
            let entry = [b"\0", place.as_os_str().as_bytes(), b"\0"].concat();
            files::open_log(&list)?.write_all(&entry).at("write", &list)?;
            self.places.push(place.to_owned());
        }
        Ok(())
    }

    /// Whether a jar could have chosen what `path` leads to: it lies in such a place, or is
    /// reached through one. A relative path counts, since it depends on where it is used.
    pub fn contains(&self, path: &Path) -> bool {
        self.follow_trusted(path).is_none()
    }

    /// Where `path` leads, and each link on the way with its text, unless a jar had a say in it.
    pub fn follow_trusted(&self, path: &Path) -> Option<(PathBuf, Links)> {
        let mut links = Vec::new();
        let admit = |place: &Path, link: Option<&Path>| {
            links.extend(link.map(|text| (place.to_owned(), text.to_owned())));
            !self.places.iter().chain([&self.projects]).any(|it| is_same_place(it, place))
        };
        let real = path.is_absolute().then(|| resolve(path, admit))??;
        Some((real, links))
    }

    /// The first program of this name on PATH that no jar could have put there.
    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(name)).find(|program| {
            rustix::fs::access(program, Access::EXEC_OK).is_ok()
                && program.is_file()
                && !self.contains(program)
        })
    }

    /// PATH, without the directories that a jar could have put a program in.
    pub fn safe_path(&self) -> std::ffi::OsString {
        let path = env::var_os("PATH").unwrap_or_default();
        env::join_paths(env::split_paths(&path).filter(|dir| !self.contains(dir)))
            .unwrap_or_default()
    }

    pub(crate) fn projects_dir(&self) -> &Path {
        &self.projects
    }
}
