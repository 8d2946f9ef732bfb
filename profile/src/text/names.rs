//! Shortening C++ names to what tells them apart.

use std::borrow::Cow;

/// Template arguments up to this long say more than they cost.
const KEPT_ARGUMENTS: usize = 16;
/// The most that is kept of the one word that stands for longer arguments.
const KEPT_WORD: usize = 48;
/// A kernel's name keeps its namespaces if it is no longer than this.
const KEPT_KERNEL_NAME: usize = 32;

/// A C++ name without its return type and parameters, and with long template arguments as `<…>`.
///
/// Any other name, and one whose brackets do not pair up, comes back unchanged.
pub fn short_name(name: &str) -> Cow<'_, str> {
    shorten(name, |_| "")
}

/// The same for a kernel, whose template arguments often say more than its name: the most telling word of
/// them is kept, as in `vectorized_elementwise_kernel<MulFunctor…>`, and a long name loses its namespaces.
pub fn short_kernel_name(name: &str) -> String {
    let short = shorten(name, telling_word);
    let stem = short.split('<').next().unwrap_or("");
    let long = short.len() > KEPT_KERNEL_NAME;
    short[stem.rfind("::").filter(|_| long).map_or(0, |at| at + 2)..].to_owned()
}

/// The innermost functor among template arguments, or else the first class or function with a name to speak of.
fn telling_word(arguments: &str) -> &str {
    const MIN_LENGTH: usize = 9;
    let is_letter = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let pieces = arguments.split_inclusive(|c| !is_letter(c)).filter(|piece| !piece.ends_with(':'));
    let words = pieces.map(|piece| piece.trim_end_matches(|c| !is_letter(c)));
    // PyTorch wraps most operators in a function of that name.
    let mut words = words.filter(|word| word.len() >= MIN_LENGTH && !word.starts_with("gpu_kernel_impl"));
    let word = words.clone().rfind(|word| word.contains("Functor")).or_else(|| words.next()).unwrap_or("");
    &word[..word.len().min(KEPT_WORD)]
}

fn shorten(name: &str, stand_in: fn(&str) -> &str) -> Cow<'_, str> {
    if !name.contains(['(', '<']) || !(name.contains("::") || name.ends_with([')', '>'])) {
        return Cow::Borrowed(name);
    }
    let plain = name.replace("(anonymous namespace)::", "");
    let mut short = String::new();
    let mut rest = plain.as_str();
    let mut templated = false;
    while let Some(c) = rest.chars().next() {
        let is_operator = (short.strip_suffix("operator"))
            .is_some_and(|before| !before.ends_with(|c: char| c.is_alphanumeric() || c == '_'));
        let taken = match c {
            _ if is_operator => operator_length(rest),
            '<' | '(' | '{' => match group_length(rest) {
                Some(length) => length,
                None => return Cow::Borrowed(name),
            },
            _ => c.len_utf8(),
        };
        let (piece, after) = rest.split_at(taken);
        let attached = !short.is_empty() && !short.ends_with([' ', ':']);
        rest = after;
        match c {
            _ if is_operator => short.push_str(piece),
            '(' if attached => rest = rest.strip_prefix(" const").unwrap_or(rest),
            '<' if attached => {
                templated = true;
                if piece.len() > KEPT_ARGUMENTS + 2 {
                    short.extend(["<", stand_in(piece), "…>"]);
                } else {
                    short.push_str(piece);
                }
            }
            '{' if piece.starts_with("{lambda") => short.push_str("{lambda}"),
            ' ' if plain.ends_with(')') || templated => {
                // Only a template's name carries a return type, and a space can only follow that type.
                if rest.contains('<') && rest.contains('(') { short.clear() } else { short.push(' ') }
            }
            _ => short.push_str(piece),
        }
    }
    Cow::Owned(short)
}

/// The length of the symbol that `text` starts with, where it follows the word `operator`.
fn operator_length(text: &str) -> usize {
    if text.starts_with("()") {
        return 2;
    }
    let symbol = text.find(|c| !"<>=!+-*/%&|^~[]".contains(c)).unwrap_or(text.len());
    symbol.max(text.chars().next().map_or(0, char::len_utf8))
}

/// The length of the bracketed group that `text` starts with.
fn group_length(text: &str) -> Option<usize> {
    // Inside round brackets, and right after them, `<` may be an operator.
    let (mut round, mut angle) = (0usize, 0usize);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'(' | b'{' => round += 1,
            b')' | b'}' => round = round.checked_sub(1)?,
            b'<' if round == 0 && !text[..at].trim_end_matches('<').ends_with(')') => angle += 1,
            b'>' if round == 0 && !text[..at].ends_with('-') => angle = angle.checked_sub(1)?,
            _ => {}
        }
        if round == 0 && angle == 0 {
            return Some(at + 1);
        }
    }
    None
}
