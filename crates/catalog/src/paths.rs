//! Paths as text, which is how commands and the record have them.

/// Where every user can write, on Linux or on macOS.
pub const TEMPORARY_DIRECTORIES: [&str; 5] =
    ["/tmp", "/var/tmp", "/dev/shm", "/private/tmp", "/var/folders"];

pub fn is_temporary(path: &str) -> bool {
    TEMPORARY_DIRECTORIES.iter().any(|directory| under(path, directory).is_some())
}

/// The rest of `path`, if it is `directory` or inside it.
pub fn under<'a>(path: &'a str, directory: &str) -> Option<&'a str> {
    match path.strip_prefix(directory.trim_end_matches('/'))? {
        "" => Some(""),
        rest => rest.strip_prefix('/'),
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
