//! What can go wrong, in words that name the next step.

use std::path::PathBuf;

use belljar_sys::files::FileError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(
        "the project would be {}, which contains {what} ({}), so the jar could read and change it; \
         start in a directory that holds only the project{}",
        root.display(),
        path.display(),
        if *from_below { ", and run `git init` there to make it a project of its own" } else { "" }
    )]
    Contains { root: PathBuf, what: &'static str, path: PathBuf, from_below: bool },
    #[error(
        "the project would be {}, which lies inside {what} ({}); move the project out of it",
        root.display(),
        path.display()
    )]
    Inside { root: PathBuf, what: &'static str, path: PathBuf },
    #[error(
        "{} leads to {}, which does not name this directory as its work tree, so belljar will not \
         put it in the jar. If you moved this worktree, run `git worktree repair`; if you keep the \
         git directory apart, run `git config core.worktree \"$PWD\"`; if you did not create that \
         .git, delete it",
        dot_git.display(),
        target.display()
    )]
    NoBackLink { dot_git: PathBuf, target: PathBuf },
    #[error(
        "{} leads to {}, which was not part of this project when a jar could last write that file. \
         If you did not create it, delete it; if you did, delete {} and try again",
        dot_git.display(),
        target.display(),
        pin.display()
    )]
    Redirected { dot_git: PathBuf, target: PathBuf, pin: PathBuf },
    #[error("{} is damaged or was written by another version of belljar; move it aside", .0.display())]
    Unreadable(PathBuf),
    #[error("the disk that holds {} is nearly full; free some space", .0.display())]
    DiskFull(PathBuf),
    #[error(
        "this project's snapshots have reached their size limit; `belljar erase` frees a session's"
    )]
    StoreFull,
    #[error("a snapshot is damaged or was written by another version of belljar")]
    DamagedSnapshot,
    #[error(
        "session {0} has no snapshots: only `belljar run` takes them, when the project is \
         writable, and it keeps a project's latest 100 sessions for as long as undo.keep says; \
         `belljar sessions --project .` lists the others"
    )]
    NoSnapshots(String),
    #[error("there is no turn {turn}: the session had {turns}, counted from 1 by its prompts")]
    NoSuchTurn { turn: u32, turns: u32 },
    #[error("a session is running in {}; end it, then try again", .0.display())]
    Live(PathBuf),
    #[error("session {0} has no undo to take back")]
    NothingToRedo(String),
    #[error("too many changes wait for review; accept or drop some with `belljar review`")]
    ShelfFull,
    #[error("no change {0} is held; `belljar review` lists those that are")]
    NotHeld(u64),
    #[error(
        "{} has changed since change {id} was held; add --force to replace it, and the version \
         that it replaces will be held in turn",
        path.display()
    )]
    Conflict { id: u64, path: PathBuf },
    #[error("change {id} could not be stored and is in {}; move it back yourself if you trust it", aside.display())]
    SetAside { id: u64, aside: PathBuf },
}
