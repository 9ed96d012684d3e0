//! Past any of these, a command is not understood, unless it says otherwise.

/// The whole command, here-documents included.
pub const COMMAND_BYTES: usize = 32 << 20;
/// A program given to `python -c` or the like.
pub const INLINE_CODE_BYTES: usize = 1 << 20;
pub const WORDS: usize = 100_000;
/// Commands in one list. The parser's tree is as deep as the list is long.
pub const LIST_LENGTH: usize = 2000;
/// Blocks, quotes and substitutions inside each other.
pub const NESTING: usize = 48;
/// The words that one pair of braces may expand to.
pub const BRACE_WORDS: usize = 1024;
/// The work of following loops, functions and variables, counted in bytes of text handled.
pub(crate) const WORK: usize = 256 << 20;
/// The combinations of branches that are followed. Past this or the next, others are left out.
pub(crate) const WAYS: usize = 64;
/// The work after which only the first and the last of those are followed.
pub(crate) const WORK_ON_WAYS: usize = WORK / 8;
/// What one command, word or effect counts as.
pub(crate) const STEP: usize = 2048;
/// What listing a directory or reading a file counts as.
pub(crate) const LISTING: usize = 1 << 20;
/// Longer text is not searched for braces or trimmed by pattern, both of which take many passes.
pub(crate) const SHORT: usize = 1024;
