//! The name rules: finds the values that a sensitive name, or a place in a URL, gives away.

mod name;
mod text;
mod url;
mod value;

pub(crate) use self::text::{Ending, text};
pub(crate) use self::url::{form, url};
pub(crate) use self::value::starts_record;

const ESC: u8 = 0x1b;

/// The first offset from `at` whose byte fails `keep`, or the end.
fn skip(text: &[u8], at: usize, keep: impl Fn(u8) -> bool) -> usize {
    at + text[at..].iter().take_while(|&&byte| keep(byte)).count()
}

/// The start of the run of bytes that pass `keep` and end at `end`.
fn skip_back(text: &[u8], end: usize, keep: impl Fn(u8) -> bool) -> usize {
    end - text[..end].iter().rev().take_while(|&&b| keep(b)).count()
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'')
}

fn is_colour_parameter(byte: u8) -> bool {
    byte.is_ascii_digit() || byte == b';'
}

/// Skips ANSI colour codes.
fn skip_colours(text: &[u8], mut at: usize) -> usize {
    while text[at..].starts_with(&[ESC, b'[']) {
        let last = skip(text, at + 2, is_colour_parameter);
        if text.get(last) != Some(&b'm') {
            break;
        }
        at = last + 1;
    }
    at
}

/// Skips any mix of gaps and ANSI colour codes.
fn skip_padding(text: &[u8], mut at: usize, is_gap: impl Fn(u8) -> bool) -> usize {
    loop {
        let after_gap = skip(text, at, &is_gap);
        at = skip_colours(text, after_gap);
        if at == after_gap {
            return at;
        }
    }
}

/// The start of the ANSI colour codes that end at `end`.
fn skip_colours_back(text: &[u8], mut end: usize) -> usize {
    while text[..end].ends_with(b"m") {
        let first = skip_back(text, end - 1, is_colour_parameter);
        if !text[..first].ends_with(&[ESC, b'[']) {
            break;
        }
        end = first - 2;
    }
    end
}
