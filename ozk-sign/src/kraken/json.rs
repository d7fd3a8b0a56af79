//! Finds the members of a JSON object by position, so that one can be set while every other
//! byte stays as the caller wrote it. Judging the rest of the JSON is left to the venue.

use std::ops::Range;

pub(super) struct Object<'a> {
    text: &'a str,
    /// Just after the opening brace.
    start: usize,
    /// Each top-level name with its quotes, and where its value lies.
    members: Vec<(&'a str, Range<usize>)>,
}

impl<'a> Object<'a> {
    /// `None` unless `text` is one balanced object.
    pub(super) fn scan(text: &'a str) -> Option<Self> {
        let start = text.len() - text.trim_ascii_start().strip_prefix('{')?.len();
        let mut members = Vec::new();
        let (mut member_start, mut colon) = (start, None);
        let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
        for (at, byte) in text.bytes().enumerate().skip(start) {
            match byte {
                _ if escaped => escaped = false,
                b'\\' => escaped = in_string,
                b'"' => in_string = !in_string,
                _ if in_string => {}
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth > 0 => depth -= 1,
                b':' if depth == 0 => colon = Some(at),
                b',' | b'}' if depth == 0 => {
                    if let Some(colon) = colon.take() {
                        let value = text[colon + 1..at].trim_ascii_start();
                        let place =
                            at - value.len()..at - value.len() + value.trim_ascii_end().len();
                        members.push((text[member_start..colon].trim_ascii(), place));
                    }
                    member_start = at + 1;
                    if byte == b'}' {
                        let is_whole = text[member_start..].trim_ascii().is_empty();
                        return is_whole.then_some(Self {
                            text,
                            start,
                            members,
                        });
                    }
                }
                _ => {}
            }
        }
        None
    }

    /// The values called `name`, without the quotes of a string.
    pub(super) fn values(&self, name: &str) -> impl Iterator<Item = &'a str> {
        self.places(name)
            .map(|place| self.text[place].trim_matches('"'))
    }

    /// The object with the digits `value` in each member called `name`, or in a new first one.
    /// They are a string, unless they replace a number.
    pub(super) fn with_digits(&self, name: &str, value: &str) -> String {
        let mut out = String::with_capacity(self.text.len() + name.len() + value.len() + 6);
        let mut copied = 0;
        for place in self.places(name) {
            let is_number = self.text[place.start..].starts_with(|c: char| c.is_ascii_digit());
            let quote = if is_number { "" } else { "\"" };
            out.extend([&self.text[copied..place.start], quote, value, quote]);
            copied = place.end;
        }
        if copied == 0 {
            let comma = if self.members.is_empty() { "" } else { "," };
            out.extend([
                &self.text[..self.start],
                "\"",
                name,
                "\":\"",
                value,
                "\"",
                comma,
            ]);
            copied = self.start;
        }
        out.push_str(&self.text[copied..]);
        out
    }

    fn places(&self, name: &str) -> impl Iterator<Item = Range<usize>> {
        self.members
            .iter()
            .filter(move |(quoted, _)| quoted.trim_matches('"') == name)
            .map(|(_, place)| place.clone())
    }
}
