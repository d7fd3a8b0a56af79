//! Finds where a value ends in free text. In doubt, it ends later.

use std::ops::Range;

use super::name::is_name_byte;
use super::{ESC, is_blank, is_quote, skip, skip_back, skip_colours};

/// How far a value without quotes or brackets runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    /// A number or a constant in JSON or `Debug` output.
    Scalar,
    Word,
    /// Over blanks, up to the next field or the end of the line.
    Words,
    /// Over fields too, as in `Cookie: a=1; b=2`.
    Line,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Bare,
    Quoted,
    /// A string whose closing quote is missing.
    Cut,
    Block,
    /// A block that further lines could continue.
    OpenBlock,
}

pub(super) struct Value {
    pub(super) range: Range<usize>,
    pub(super) shape: Shape,
}

impl Value {
    /// The offset after a string and its closing quote.
    fn after(&self, text: &[u8]) -> usize {
        match self.shape {
            Shape::Quoted => skip(text, self.range.end, |byte| byte == b'\\') + 1,
            _ => self.range.end,
        }
    }
}

const SCHEMES: [&[u8]; 5] = [b"Bearer ", b"Basic ", b"Token ", b"Bot ", b"ApiKey "];

pub(super) fn read(text: &[u8], start: usize, reach: Reach) -> Value {
    let inner = skip_wrappers(text, start);
    if let Some(value) = pem(text, inner).or_else(|| string(text, inner)) {
        return value;
    }
    // A block may follow a type's name, as in `Keys { .. }` and `Some([1, 2])`.
    let after_type = skip_type(text, start);
    let spaced = after_type > start && text[after_type..].starts_with(b" {");
    let opener = after_type + usize::from(spaced);
    if matches!(text.get(opener), Some(b'{' | b'[' | b'(')) {
        let mut value = block(text, opener);
        if text
            .get(value.range.end)
            .is_some_and(|&byte| byte != b',' && byte != b'}')
        {
            // `password=(a)b` only looked like a block.
            value.range.end = bare_end(text, value.range.end, reach.min(Reach::Word));
        }
        value.range.start = start;
        return value;
    }
    let opens_with = |scheme: &&[u8]| {
        let seen = text.get(start..start + scheme.len());
        seen.is_some_and(|seen| seen.eq_ignore_ascii_case(scheme))
    };
    let end = match SCHEMES.into_iter().find(opens_with) {
        Some(scheme) => {
            let credential = skip(text, start + scheme.len(), is_blank);
            match string(text, credential) {
                Some(quoted) => quoted.range.end,
                None => bare_end(text, credential, reach.of_credential(text, credential)),
            }
        }
        None => bare_end(text, start, reach),
    };
    Value {
        range: start..end,
        shape: Shape::Bare,
    }
}

/// Whether the text ends before the value at `start` does more than open its wrappers.
pub(super) fn is_yet_to_come(text: &[u8], start: usize) -> bool {
    skip_wrappers(text, start) == text.len()
}

impl Reach {
    /// A scheme's credential is one word, unless it is a list such as `token="a", b="c"`.
    fn of_credential(self, text: &[u8], at: usize) -> Self {
        let name_end = skip(text, at, is_name_byte);
        match text[name_end..] {
            [b'=', b'"' | b'\\', ..] => self,
            _ => Self::Word,
        }
    }
}

fn skip_type(text: &[u8], at: usize) -> usize {
    match text.get(at) {
        Some(b'A'..=b'Z') => skip(text, at, |byte| byte.is_ascii_alphanumeric()),
        _ => at,
    }
}

/// Skips what `Debug` puts before a string: `Some(`, `String(`, `b`.
fn skip_wrappers(text: &[u8], mut at: usize) -> usize {
    const WRAPPERS: [&[u8]; 3] = [b"Some(", b"Ok(", b"String("];
    while let Some(wrapper) = WRAPPERS.iter().find(|w| text[at..].starts_with(w)) {
        at = skip(text, at + wrapper.len(), |byte| byte.is_ascii_whitespace());
    }
    match text[at..] {
        [b'b', b'"' | b'\'', ..] | [b'b', b'\\', b'"', ..] => at + 1,
        _ => at,
    }
}

/// The inside of a string whose opening quote, escaped to any depth, is at `at`.
fn string(text: &[u8], at: usize) -> Option<Value> {
    let opening = skip(text, at, |byte| byte == b'\\');
    let quote = text.get(opening).copied().filter(|&byte| is_quote(byte))?;
    let (start, depth) = (opening + 1, opening - at);
    for end in memchr::memchr2_iter(quote, b'\n', &text[start..]).map(|end| start + end) {
        if text[end] == b'\n' {
            return Some(cut(start..skip_back(text, end, |byte| byte == b'\r')));
        }
        // Each layer of escaping doubles the backslashes and adds one before a quote.
        let backslashes = end - skip_back(text, end, |byte| byte == b'\\');
        if backslashes < depth {
            return Some(cut(start..end - backslashes));
        }
        if backslashes % (2 * depth + 2) == depth {
            return Some(Value {
                range: start..end - depth,
                shape: Shape::Quoted,
            });
        }
    }
    Some(cut(start..text.len()))
}

fn cut(range: Range<usize>) -> Value {
    Value {
        range,
        shape: Shape::Cut,
    }
}

/// A PEM block, which runs over lines that are not indented.
fn pem(text: &[u8], at: usize) -> Option<Value> {
    let start = at + usize::from(text.get(at).is_some_and(|&byte| is_quote(byte)));
    if !text[start..].starts_with(b"-----BEGIN ") {
        return None;
    }
    let is_body = |b: u8| b.is_ascii_alphanumeric() || b"+/=-:, \t\r\n\\".contains(&b);
    let mut at = start;
    while text.get(at).is_some_and(|&byte| is_body(byte)) {
        if text[at..].starts_with(b"-----END ") {
            let label_end = skip(text, at + 9, |b| b.is_ascii_uppercase() || b == b' ');
            return Some(Value {
                range: start..skip(text, label_end, |byte| byte == b'-'),
                shape: Shape::Cut,
            });
        }
        at += 1;
    }
    Some(unclosed(text, start..at))
}

/// From an opening bracket to its match. A line that is not indented ends a block that was cut.
fn block(text: &[u8], start: usize) -> Value {
    let (mut at, mut depth) = (start, 0_usize);
    while let Some(&byte) = text.get(at) {
        match byte {
            b'{' | b'[' | b'(' => depth += 1,
            b'}' | b']' | b')' if depth == 1 => {
                return Value {
                    range: start..at + 1,
                    shape: Shape::Block,
                };
            }
            b'}' | b']' | b')' => depth -= 1,
            b'\n' if text.get(at + 1).is_some_and(|&next| starts_record(next)) => break,
            // A colour code's bracket opens nothing.
            ESC => {
                at = skip_colours(text, at).max(at + 1);
                continue;
            }
            b'"' | b'\'' | b'\\' => {
                at = match string(text, at) {
                    Some(inner) => inner.after(text),
                    None => skip(text, at, |byte| byte == b'\\'),
                };
                continue;
            }
            _ => {}
        }
        at += 1;
    }
    unclosed(text, start..at)
}

/// Whether a line that starts with `byte` is a new log record, and not more of a block.
pub(crate) fn starts_record(byte: u8) -> bool {
    !byte.is_ascii_whitespace() && !matches!(byte, b'"' | b'}' | b']' | b')')
}

fn unclosed(text: &[u8], range: Range<usize>) -> Value {
    let open = range.end == text.len();
    Value {
        range: range.start..skip_back(text, range.end, |byte| matches!(byte, b'\r' | b'\n')),
        shape: if open { Shape::OpenBlock } else { Shape::Block },
    }
}

fn bare_end(text: &[u8], start: usize, reach: Reach) -> usize {
    let mut at = start;
    while let Some(&byte) = text.get(at) {
        let ends = match byte {
            b'\r' | b'\n' | ESC => true,
            b' ' | b'\t' | b',' | b')' | b']' | b'}' if reach == Reach::Scalar => true,
            b' ' | b'\t' if reach == Reach::Word => true,
            // The end of a `tracing` span's fields.
            b'}' => text.get(at + 1) == Some(&b':'),
            b' ' | b'\t' | b',' | b';' | b'&' => reach != Reach::Line && opens_field(text, at + 1),
            b'=' if reach == Reach::Line => {
                at = parameter_end(text, at + 1).unwrap_or(at);
                false
            }
            // A quote or a tag may close the text around the value.
            b'"' | b'\'' => text.get(at + 1).is_none_or(|&next| follows_quote(next)),
            b'<' => text.get(at + 1) == Some(&b'/'),
            _ => false,
        };
        if ends {
            break;
        }
        at += 1;
    }
    let trailing = |byte| is_blank(byte) || b",;&)]}\\".contains(&byte);
    start + skip_back(&text[start..], at - start, trailing)
}

fn follows_quote(byte: u8) -> bool {
    byte <= b' ' || b",;:.)]}>/\\\"'".contains(&byte)
}

/// The last byte of the `"a"` in `nonce="a"`. Base64 padding before a closing quote has none.
fn parameter_end(text: &[u8], at: usize) -> Option<usize> {
    let first = text.get(skip(text, at, |byte| byte == b'\\') + 1)?;
    if *first <= b' ' || b",)]}".contains(first) {
        return None;
    }
    Some(string(text, at)?.after(text) - 1)
}

/// Whether `name=` or `name:` starts at `at`.
fn opens_field(text: &[u8], at: usize) -> bool {
    let end = skip(text, at, |byte| is_name_byte(byte) || is_quote(byte));
    end > at && matches!(text.get(end), Some(b'=' | b':'))
}
