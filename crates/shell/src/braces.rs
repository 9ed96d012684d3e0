//! Brace expansion: `a{b,c}` and `{1..9}`.

use crate::limits::{BRACE_WORDS, SHORT};
use crate::syntax::{Part, Word};

#[derive(Clone, Copy)]
pub(crate) enum Piece<'a> {
    Bare(&'a str),
    Other(&'a Part),
}

impl<'a> Piece<'a> {
    pub fn of(part: &'a Part) -> Self {
        if let Part::Bare(text) = part { Self::Bare(text) } else { Self::Other(part) }
    }

    fn is(&self, text: &str) -> bool {
        matches!(self, Self::Bare(bare) if *bare == text)
    }
}

/// `None` if there would be too many words.
pub(crate) fn expand_braces(word: &Word) -> Option<Vec<Vec<Piece<'_>>>> {
    if !word.iter().any(|part| matches!(part, Part::Bare(text) if text.contains('{'))) {
        return Some(vec![word.iter().map(Piece::of).collect()]);
    }
    let mut pieces = Vec::new();
    for part in word {
        let Part::Bare(text) = part else {
            pieces.push(Piece::Other(part));
            continue;
        };
        for run in text.split_inclusive(['{', ',', '}']).take(SHORT + 1) {
            let (text, mark) = run.split_at(run.trim_end_matches(['{', ',', '}']).len());
            pieces
                .extend([text, mark].into_iter().filter(|text| !text.is_empty()).map(Piece::Bare));
        }
    }
    let (mut pending, mut done) = (vec![pieces], Vec::new());
    while let Some(pieces) = pending.pop() {
        if pieces.len() > SHORT || pending.len() + done.len() >= BRACE_WORDS {
            return None;
        }
        let Some(marks) = first_group(&pieces) else {
            done.push(pieces);
            continue;
        };
        let (before, after) = (&pieces[..marks[0]], &pieces[marks[marks.len() - 1] + 1..]);
        if marks.len() == 2 {
            // A range of numbers or letters.
            pending.push([before, &[Piece::Bare("\u{fffd}")], after].concat());
            continue;
        }
        let choices = marks.windows(2).rev().map(|pair| &pieces[pair[0] + 1..pair[1]]);
        pending.extend(choices.map(|choice| [before, choice, after].concat()));
    }
    Some(done)
}

/// Where the braces and commas of the first outermost list or range are.
fn first_group(pieces: &[Piece]) -> Option<Vec<usize>> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut first: Option<Vec<usize>> = None;
    for (at, piece) in pieces.iter().enumerate() {
        if piece.is("{") {
            open.push(vec![at]);
        } else if piece.is(",")
            && let Some(marks) = open.last_mut()
        {
            marks.push(at);
        } else if piece.is("}")
            && let Some(mut marks) = open.pop()
        {
            let is_range = at == marks[0] + 2
                && matches!(pieces[at - 1], Piece::Bare(text) if text.contains(".."));
            if (marks.len() > 1 || is_range) && first.as_ref().is_none_or(|it| marks[0] < it[0]) {
                marks.push(at);
                first = Some(marks);
            }
        }
    }
    first
}
