//! Pieces of sentences.

/// Recorded text can be of any length, and a sentence should not be.
pub(crate) fn brief(text: &str) -> String {
    const LONGEST: usize = 160;
    let text = text.trim();
    let end = text.floor_char_boundary(LONGEST);
    let line = text[..end].lines().next().unwrap_or_default();
    let ellipsis = if line.len() < text.len() { "…" } else { "" };
    line.replace(belljar_shell::UNKNOWN, "…") + ellipsis
}

/// "a, b and c", or "a, b, c and 4 more".
pub(crate) fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const SHOWN: usize = 3;
    let mut items = items.into_iter();
    let mut shown: Vec<_> =
        items.by_ref().take(SHOWN + 1).map(|item| brief(item.as_ref())).collect();
    match items.count() {
        0 => {}
        more => shown[SHOWN] = format!("{} more", more + 1),
    }
    match shown.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, rest)) => format!("{} and {last}", rest.join(", ")),
        None => String::new(),
    }
}

/// Capitalises a sentence that begins with an article. A program's name keeps its spelling.
pub(crate) fn sentence(text: String) -> String {
    if ["the ", "a ", "an "].iter().any(|article| text.starts_with(article)) {
        text[..1].to_uppercase() + &text[1..]
    } else {
        text
    }
}
