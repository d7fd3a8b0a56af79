//! Name rules for free text, which may hold any shape, whole or cut off.

use ozk_core::code;

use super::name::{Name, Quoting, is_name_byte};
use super::value::{self, Reach, Shape};
use super::{is_blank, is_quote, skip, skip_back, skip_colours, skip_padding, url};
use crate::finding::{Cover, Finding, mark};
use crate::names::{Names, contains_any};

/// Whether lines after a text could belong to a sensitive value in it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    Closed,
    Open,
}

pub(crate) fn text(names: &Names, text: &[u8], findings: &mut Vec<Finding>) -> Ending {
    let mut scan = Scan {
        names,
        text,
        findings,
        ending: Ending::Closed,
    };
    let mut resume = 0;
    for at in memchr::memchr3_iter(b':', b'=', b'(', text) {
        if at >= resume {
            resume = scan.after_mark(at).unwrap_or(at);
        }
    }
    scan.ending
}

struct Scan<'a> {
    names: &'a Names,
    text: &'a [u8],
    findings: &'a mut Vec<Finding>,
    ending: Ending,
}

impl Scan<'_> {
    /// Handles the `:`, `=` or `(` at `at`, and says where to go on if not straight after it.
    fn after_mark(&mut self, at: usize) -> Option<usize> {
        let text = self.text;
        let separator = match text[at..] {
            [b'(', ..] => separator_in_brackets(text, at)?,
            [b':', b':', ..] => return Some(at + 2),
            [b':', b'/' | b'\\', ..] => match url::authority_start(text, at) {
                Some(start) => return Some(url::user_info(text, start, self.findings)),
                None => at,
            },
            _ => at,
        };
        let name = Name::before(text, separator);
        let cover = self.names.cover(name.text)?;
        if text[separator] == b':' && is_origin(text, &name) {
            return None;
        }
        let start = self.value_start(&name, separator)?;
        let value = value::read(text, start, reach(text, &name, separator));
        let cover = match value.shape {
            Shape::Bare if &text[value.range.clone()] == b"None" => return None,
            Shape::Quoted => cover,
            Shape::Cut => Cover::All,
            _ if name.quoting == Quoting::Json => Cover::AllQuoted,
            Shape::Bare if !text[value.range.clone()].contains(&b' ') => cover,
            Shape::Bare | Shape::Block | Shape::OpenBlock => Cover::All,
        };
        if value.shape == Shape::OpenBlock || value::is_yet_to_come(text, start) {
            self.ending = Ending::Open;
        }
        let end = value.range.end;
        mark(self.findings, value.range, cover);
        Some(end)
    }

    fn value_start(&self, name: &Name<'_>, separator: usize) -> Option<usize> {
        let text = self.text;
        let arrow = text[separator..].starts_with(b"=> ");
        let after = skip_colours(text, separator + 1 + usize::from(arrow));
        if name.quoting != Quoting::Bare {
            return Some(skip_padding(text, after, |byte| byte.is_ascii_whitespace()));
        }
        let start = skip_padding(text, after, is_blank);
        // In `token= side=BUY` the token is empty.
        let spaced = start > after && text[separator] == b'=' && !is_blank(text[separator - 1]);
        let next_field = || text.get(skip(text, start, is_name_byte)) == Some(&b'=');
        (!(spaced && next_field())).then_some(start)
    }
}

/// The comma of `("name", value)`, or the bracket of `Name("value")`.
fn separator_in_brackets(text: &[u8], bracket: usize) -> Option<usize> {
    let is_backslash = |byte| byte == b'\\';
    let opening = skip(text, bracket + 1, is_backslash);
    let quote = text.get(opening).copied().filter(|&byte| is_quote(byte))?;
    if text[..bracket]
        .last()
        .is_some_and(u8::is_ascii_alphanumeric)
    {
        return Some(bracket);
    }
    let closing = skip(text, skip(text, opening + 1, is_name_byte), is_backslash);
    text[closing..]
        .starts_with(&[quote, b','])
        .then_some(closing + 1)
}

/// `app::session: started` and `src/token.rs:12` say where a line came from, and so does
/// the code that opens an ozk error.
fn is_origin(text: &[u8], name: &Name<'_>) -> bool {
    let codes = [
        code::INVALID_KEY,
        code::SECRET_MISSING,
        code::SECRET_REFUSED,
    ];
    let is_code = codes.iter().any(|code| code.as_bytes() == name.text);
    name.quoting == Quoting::Bare
        && (is_code || text[..name.start].ends_with(b"::") || name.text.ends_with(b".rs"))
}

fn reach(text: &[u8], name: &Name<'_>, separator: usize) -> Reach {
    let colon = text[separator] == b':';
    // `>` and `<` are how curl marks header lines.
    let margin = &text[..name.start];
    let indent = skip_back(margin, margin.len(), |b| {
        is_blank(b) || b == b'>' || b == b'<'
    });
    let opens_line = matches!(margin[..indent], [] | [.., b'\n'] | [.., b'\\', b'n']);
    let in_query = matches!(margin, [.., b'?' | b'&']);
    if name.quoting != Quoting::Bare && text[separator] != b'=' {
        Reach::Scalar
    } else if in_query {
        Reach::Word
    } else if contains_any(name.text, &["authorization", "cookie", "connection"]) {
        Reach::Line
    } else if (colon && opens_line) || contains_any(name.text, &["phrase", "mnemonic", "seed"]) {
        Reach::Words
    } else {
        Reach::Word
    }
}
