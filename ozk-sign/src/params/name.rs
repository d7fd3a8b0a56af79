//! Finding, replacing and adding the parameters that a scheme owns, in encoded text.

use std::fmt;
use std::ops::Range;

use memchr::memmem::Finder;
use ozk_core::{Error, Result};

use super::{Params, escape_into, is_blank, length_bit};

/// A name, encoded and ready to be searched for. `Params` has one spelling for each name, so
/// comparing encoded text is exact.
#[derive(Clone)]
pub(crate) struct ParamName {
    plain: String,
    encoded: String,
    finder: Box<Finder<'static>>,
}

impl ParamName {
    pub(crate) fn new(name: &str) -> Self {
        let mut encoded = String::new();
        escape_into(&mut encoded, name);
        let finder = Box::new(Finder::new(&encoded).into_owned());
        Self {
            plain: name.to_owned(),
            encoded,
            finder,
        }
    }

    /// A name that the user gave for `option`.
    pub(crate) fn of_option(option: &'static str, name: &str) -> Result<Self> {
        if is_blank(name) {
            return Err(Error::invalid_option(option, "must not be blank"));
        }
        Ok(Self::new(name.trim()))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.plain
    }

    /// The bytes that [`append`](Self::append) adds to text that is not empty.
    pub(crate) fn appended_len(&self, value_len: usize) -> usize {
        self.encoded.len() + value_len + "&=".len()
    }

    /// Adds a pair to the list that starts at `list_start` of `out`.
    #[inline]
    pub(crate) fn append(&self, out: &mut String, list_start: usize, encoded_value: &str) {
        if out.len() > list_start {
            out.push('&');
        }
        self.write(out, encoded_value);
    }

    pub(crate) fn is_in(&self, list: &Params) -> bool {
        self.next_pair(list, 0).is_some()
    }

    /// The encoded value of each pair of this name.
    pub(crate) fn values<'a>(&self, list: &'a Params) -> impl Iterator<Item = &'a str> {
        let name_len = self.encoded.len();
        self.pairs(list)
            .map(move |pair| list.as_str()[pair].get(name_len + 1..).unwrap_or_default())
    }

    /// Copies `list` to `out` with `encoded_value` in each pair of this name, and says
    /// whether there was one.
    pub(crate) fn copy_replacing(
        &self,
        out: &mut String,
        list: &Params,
        encoded_value: &str,
    ) -> bool {
        let mut copied = 0;
        for pair in self.pairs(list) {
            out.push_str(&list.as_str()[copied..pair.start]);
            self.write(out, encoded_value);
            copied = pair.end;
        }
        out.push_str(&list.as_str()[copied..]);
        copied > 0
    }

    #[inline]
    fn write(&self, out: &mut String, encoded_value: &str) {
        out.push_str(&self.encoded);
        out.push('=');
        out.push_str(encoded_value);
    }

    fn pairs(&self, list: &Params) -> impl Iterator<Item = Range<usize>> {
        let mut from = 0;
        std::iter::from_fn(move || self.next_pair(list, from).inspect(|pair| from = pair.end))
    }

    #[inline]
    fn next_pair(&self, list: &Params, from: usize) -> Option<Range<usize>> {
        if list.name_lengths & length_bit(self.encoded.len()) == 0 {
            return None;
        }
        self.search(list.as_str().as_bytes(), from)
    }

    fn search(&self, list: &[u8], mut from: usize) -> Option<Range<usize>> {
        while list.len() - from >= self.encoded.len() {
            let start = from + self.finder.find(&list[from..])?;
            let after = start + self.encoded.len();
            let value_len = list[after..].iter().take_while(|&&b| b != b'&').count();
            from = after + value_len;
            let starts_pair = start == 0 || list[start - 1] == b'&';
            if starts_pair && (value_len == 0 || list[after] == b'=') {
                return Some(start..from);
            }
        }
        None
    }
}

impl fmt::Debug for ParamName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.plain.fmt(f)
    }
}
