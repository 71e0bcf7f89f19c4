//! Lists of numbers as people type them, and as Python and NumPy print them.

/// The items of `1,2`, `1 2`, `1;2`, `[1, 2]` or `(1, 2,)`, each a trimmed slice of `text`.
///
/// A list has one kind of separator. So in lines of `0,5`, with decimal commas, an item is no number, where
/// splitting at both would quietly give other numbers.
pub(crate) fn items(text: &str) -> impl Iterator<Item = &str> {
    let mut list = text.trim();
    while let Some(inner) = [('[', ']'), ('(', ')'), ('{', '}')]
        .iter()
        .find_map(|&(open, close)| list.strip_prefix(open)?.strip_suffix(close))
    {
        list = inner.trim();
    }
    let separator = [';', ','].into_iter().find(|&separator| list.contains(separator));
    let list = list.trim_end_matches(|c: char| Some(c) == separator || c.is_whitespace());
    list.split(move |c: char| separator.map_or(c.is_whitespace(), |separator| c == separator))
        .map(str::trim)
        .filter(move |item| separator.is_some() || !item.is_empty())
}
