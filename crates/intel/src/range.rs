//! Where a range of versions starts and ends, in any of the usual notations.

use belljar_event::Ecosystem;
use belljar_policy::packages::End;

const MARKS: [char; 6] = ['<', '>', '=', '!', '^', '~'];

/// The text, if it names one version.
pub(crate) fn version(ecosystem: Ecosystem, text: &str) -> Option<&str> {
    let bare = text.strip_prefix(['v', 'V']).unwrap_or(text);
    let release = bare.split(['-', '+']).next()?;
    let is_partial =
        matches!(ecosystem, Ecosystem::Npm | Ecosystem::Jsr | Ecosystem::Cargo | Ecosystem::Go)
            && release.split('.').count() < 3;
    let is_version = bare.starts_with(|c: char| c.is_ascii_digit())
        && bare.chars().all(|c| c.is_ascii_alphanumeric() || ".-+_!".contains(c))
        && !bare.ends_with('+')
        && !release.split('.').any(|part| part.eq_ignore_ascii_case("x"));
    (is_version && !is_partial).then_some(if ecosystem == Ecosystem::Go { text } else { bare })
}

/// The lowest version, if it is spelled out, and the end. Of alternatives the last counts, which
/// is the highest as people write them.
pub(crate) fn bounds(ecosystem: Ecosystem, range: &str) -> (Option<String>, End) {
    let range = range.rsplit('|').next().unwrap_or(range);
    let clauses = match range.split_once(" - ") {
        // Maven's and NuGet's intervals, in which it is not the highest version that is taken.
        _ if range.contains(['[', '(']) => Vec::new(),
        Some((from, to)) => vec![(">=", from.trim()), ("<=", to.trim())],
        None => clauses(range),
    };
    let (mut floor, mut end) = (None, End::Open);
    for &(mark, text) in &clauses {
        let is_excluded = || clauses.contains(&("!=", text));
        let (exact, numbers) = (version(ecosystem, text), numbers(text));
        if matches!(mark, "^" | "~" | "~>" | "~=" | ">=" | "" | "=") {
            floor = exact.filter(|_| !is_excluded()).map(str::to_owned).or(floor);
        } else if mark == "==" && numbers.len() >= 3 {
            // The wildcard after them takes in little else.
            floor = Some(dotted(&numbers));
        }
        let last = numbers.len().saturating_sub(1);
        // The part of the version that the range holds fixed.
        let fixed = match (mark, exact) {
            _ if numbers.is_empty() => continue,
            ("<", _) => {
                end = End::Before(exact.map_or_else(|| dotted(&numbers), str::to_owned));
                continue;
            }
            ("<=" | "" | "=", Some(exact)) => {
                end = if is_excluded() { End::Before } else { End::Through }(exact.to_owned());
                continue;
            }
            ("<=" | "" | "=" | "==", _) => last,
            ("^", _) => numbers.iter().position(|&number| number > 0).unwrap_or(last),
            ("~", _) if ecosystem != Ecosystem::Packagist => last.min(1),
            ("~" | "~>" | "~=", _) => last.saturating_sub(1),
            _ => continue,
        };
        if end == End::Open {
            let next = numbers[fixed].saturating_add(1);
            end = End::Before(dotted(&[&numbers[..fixed], &[next]].concat()));
        }
    }
    (floor, end)
}

/// Each comparison and its version, which a space may part.
fn clauses(range: &str) -> Vec<(&str, &str)> {
    /// More than anyone writes.
    const MOST: usize = 64;
    let mut words =
        range.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty());
    let next = || {
        let word = words.next()?;
        Some(match word.trim_start_matches(MARKS) {
            "" => (word, words.next()?),
            text => (&word[..word.len() - text.len()], text),
        })
    };
    std::iter::from_fn(next).take(MOST).collect()
}

/// Those that a version starts with, up to a wildcard or a label.
fn numbers(text: &str) -> Vec<u128> {
    let release = text.trim_start_matches(['v', 'V']).split(['-', '+']).next().unwrap_or_default();
    release.split('.').map_while(|part| part.parse().ok()).collect()
}

fn dotted(numbers: &[u128]) -> String {
    Vec::from_iter(numbers.iter().map(u128::to_string)).join(".")
}

#[cfg(test)]
mod tests {
    use super::Ecosystem::*;
    use super::*;

    #[test]
    fn each_notation_has_its_own_end() {
        for (ecosystem, range, expected) in [
            (Npm, "^1.2.3", "1.2.3 <2"),
            (Npm, "^0.2.3", "0.2.3 <0.3"),
            (Npm, "~1.2.3", "1.2.3 <1.3"),
            (Npm, "1.2", " <1.3"),
            (Npm, "1.x.x", " <2"),
            (Npm, ">= 1.0.0 < 1.5", "1.0.0 <1.5"),
            (Npm, "1.0.0 - 1.5.0", "1.0.0 <=1.5.0"),
            (Npm, "^1.0.0 || 2.0.0", "2.0.0 <=2.0.0"),
            (Npm, "latest", " "),
            (Npm, ">1.0.0", " "),
            (Pypi, "~=1.4.2", "1.4.2 <1.5"),
            (Pypi, "==1.4.*", " <1.5"),
            (Pypi, "==1.4.2.*", "1.4.2 <1.4.3"),
            (Pypi, "<=2,>=1,!=1", " <=2"),
            (Pypi, "<=2,!=2", " <2"),
            (Rubygems, "~> 2.1", "2.1 <3"),
            (Packagist, "~2.1", "2.1 <3"),
            (Maven, "1.+", " <2"),
            (Maven, "[1.0,2.5.1)", " "),
        ] {
            let (floor, end) = bounds(ecosystem, range);
            let end = match end {
                End::Open => String::new(),
                End::Before(end) => format!("<{end}"),
                End::Through(end) => format!("<={end}"),
            };
            assert_eq!(format!("{} {end}", floor.unwrap_or_default()), expected, "{range}");
        }
    }
}
