//! File contents and unified diffs, safe to print.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use belljar_workspace::{FileDiff, History};
use similar::TextDiff;

use crate::text;

/// After this the diff is still right, but may be longer than it need be.
const PATIENCE: Duration = Duration::from_secs(2);

/// A mode as git writes it, and the contents.
pub type Side<'a> = Option<(u32, &'a [u8])>;

pub fn side(owned: &Option<(u32, Vec<u8>)>) -> Side<'_> {
    owned.as_ref().map(|(mode, bytes)| (*mode, bytes.as_slice()))
}

/// Whether output goes to a file, where exact bytes matter and cannot drive a terminal.
pub fn stdout_is_a_file() -> bool {
    let stdout = io::stdout().as_fd().try_clone_to_owned().map(File::from);
    stdout.and_then(|stdout| stdout.metadata()).is_ok_and(|status| status.is_file())
}

/// `None` unless the snapshots hold both sides, each of at most `largest` bytes.
pub fn of_file(
    history: &History,
    file: &FileDiff,
    largest: u64,
) -> anyhow::Result<Option<Vec<u8>>> {
    let mut sides = [None, None];
    for (slot, version) in sides.iter_mut().zip([&file.before, &file.after]) {
        let Some(version) = version else { continue };
        if version.size > largest {
            return Ok(None);
        }
        let Ok(bytes) = history.read(version)? else { return Ok(None) };
        *slot = Some((version.mode, bytes));
    }
    let [before, after] = sides.each_ref().map(side);
    Ok(Some(unified(&file.summary.path, before, after)))
}

/// In the form that `git apply` reads.
pub fn unified(name: &str, before: Side, after: Side) -> Vec<u8> {
    let label = |prefix: &str| match name.contains(['\n', '\t', '"', '\\']) {
        true => format!("{:?}", format!("{prefix}/{name}")),
        false => format!("{prefix}/{name}"),
    };
    let mut patch = format!("diff --git {} {}\n", label("a"), label("b"));
    let modes = [before, after].map(|side| side.map(|(mode, _)| git_mode(mode)));
    patch += &match modes {
        [None, Some(mode)] => format!("new file mode {mode:o}\n"),
        [Some(mode), None] => format!("deleted file mode {mode:o}\n"),
        _ => match before.zip(after).filter(|(old, new)| old.0 != new.0) {
            Some((old, new)) => format!("old mode {:o}\nnew mode {:o}\n", old.0, new.0),
            None => String::new(),
        },
    };
    let [old, new] = [before, after].map(|side| side.map_or(&[][..], |(_, bytes)| bytes));
    let path = |side: Side, prefix| side.map_or("/dev/null".into(), |_| label(prefix));
    if old == new {
        return patch.into();
    }
    let (old_path, new_path) = (path(before, "a"), path(after, "b"));
    if is_binary(old) || is_binary(new) {
        return format!("{patch}Binary files {old_path} and {new_path} differ\n").into();
    }
    [format!("{patch}--- {old_path}\n+++ {new_path}\n").into_bytes(), hunks(old, new)].concat()
}

/// A unified diff without its header.
pub fn text_hunks(old: &str, new: &str) -> String {
    String::from_utf8_lossy(&hunks(old.as_bytes(), new.as_bytes())).into_owned()
}

fn hunks(old: &[u8], new: &[u8]) -> Vec<u8> {
    // Left to split them itself, the library would end a line at a carriage return too.
    let [old, new] =
        [old, new].map(|bytes| Vec::from_iter(bytes.split_inclusive(|&byte| byte == b'\n')));
    let diff = TextDiff::configure().timeout(PATIENCE).diff_slices(&old, &new);
    let mut patch = Vec::new();
    for hunk in diff.unified_diff().iter_hunks() {
        patch.extend(format!("{}\n", hunk.header()).bytes());
        for change in hunk.iter_changes() {
            patch.extend(change.tag().to_string().bytes());
            patch.extend(change.value());
            if !patch.ends_with(b"\n") {
                patch.extend(b"\n\\ No newline at end of file\n");
            }
        }
    }
    patch
}

/// A shell runs a script that has stray bytes in it, so they must not hide it from review.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.iter().take(256).any(|&byte| byte == 0) && !bytes.starts_with(b"#!")
}

pub fn print(out: &mut impl Write, patch: &[u8], raw: bool) -> io::Result<()> {
    if raw {
        return out.write_all(patch);
    }
    let is_coloured = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    for line in String::from_utf8_lossy(patch).split_inclusive('\n') {
        let colour = match line.as_bytes() {
            _ if !is_coloured => None,
            [b'd', ..] => Some(1),
            [b'+', ..] => Some(32),
            [b'-', ..] => Some(31),
            [b'@', ..] => Some(36),
            _ => None,
        };
        match colour {
            Some(colour) => write!(out, "\x1b[{colour}m{}\x1b[m", inert_lines(line))?,
            None => out.write_all(inert_lines(line).as_bytes())?,
        }
    }
    Ok(())
}

/// [`text::inert`], except for tabs and line endings.
pub fn inert_lines(text: &str) -> String {
    let mut inert = String::with_capacity(text.len());
    for piece in text.split_inclusive(['\t', '\n']) {
        let body =
            ["\r\n", "\n", "\t"].iter().find_map(|end| piece.strip_suffix(end)).unwrap_or(piece);
        inert.extend([&*text::inert(body), &piece[body.len()..]]);
    }
    inert
}

fn git_mode(mode: u32) -> u32 {
    match (mode & 0o170_000, mode & 0o100) {
        (0o120_000, _) => 0o120_000,
        (_, 0) => 0o100_644,
        _ => 0o100_755,
    }
}
