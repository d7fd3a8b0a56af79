//! One consistent sight of a masker's rules, which is what masks.

use std::borrow::Cow;

use crate::finding::{Cover, Finding, mark, merge};
use crate::known::Known;
use crate::names::Names;
use crate::scan::{self, Ending};
use crate::style::Style;

#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(crate) style: &'a Style,
    pub(crate) names: &'a Names,
    pub(crate) known: Known<'a>,
}

impl View<'_> {
    pub(crate) fn text(self, text: &str) -> Cow<'_, str> {
        let (findings, _) = self.find_in_text(text.as_bytes());
        self.render(text, text.len(), &findings)
    }

    pub(crate) fn url(self, url: &str) -> Cow<'_, str> {
        self.mask(url, |findings| {
            scan::url(self.names, url.as_bytes(), findings)
        })
    }

    pub(crate) fn form(self, form: &str) -> Cow<'_, str> {
        self.mask(form, |findings| {
            scan::form(self.names, form.as_bytes(), findings)
        })
    }

    pub(crate) fn header<'t>(self, name: &str, value: &'t str) -> Cow<'t, str> {
        match self.names.cover(name.trim().as_bytes()) {
            Some(cover) => self.value(value, cover),
            None => self.text(value),
        }
    }

    /// Masks what is known to be the value of a sensitive name.
    pub(crate) fn value(self, value: &str, cover: Cover) -> Cow<'_, str> {
        self.mask(value, |findings| mark(findings, 0..value.len(), cover))
    }

    pub(crate) fn known_secrets(self, text: &str) -> Cow<'_, str> {
        self.mask(text, |_| ())
    }

    pub(crate) fn find_in_text(self, text: &[u8]) -> (Vec<Finding>, Ending) {
        self.find(text, |findings| scan::text(self.names, text, findings))
    }

    /// The first `len` bytes of `text`, masked.
    pub(crate) fn render<'t>(self, text: &'t str, len: usize, found: &[Finding]) -> Cow<'t, str> {
        if found.is_empty() {
            return Cow::Borrowed(&text[..len]);
        }
        let out = self.style.render(text.as_bytes(), 0..len, found);
        String::from_utf8(out).map_or(Cow::Borrowed(crate::MASKING_FAILED), Cow::Owned)
    }

    fn mask(self, text: &str, name_rules: impl FnOnce(&mut Vec<Finding>)) -> Cow<'_, str> {
        let (findings, ()) = self.find(text.as_bytes(), name_rules);
        self.render(text, text.len(), &findings)
    }

    fn find<T>(
        self,
        text: &[u8],
        name_rules: impl FnOnce(&mut Vec<Finding>) -> T,
    ) -> (Vec<Finding>, T) {
        let mut findings = Vec::new();
        let result = name_rules(&mut findings);
        self.known.find(text, &mut findings);
        merge(&mut findings);
        (findings, result)
    }
}
