use std::error::Error as StdError;
use std::fmt;

use crate::{Redact, SafeText};

/// Links kept of a `source()` chain, which a faulty error type can make endless.
const MAX_LINKS: usize = 16;

/// A masked copy of a foreign error: the original could print a secret at any time.
#[derive(Clone, Debug)]
pub(crate) struct MaskedSource {
    message: SafeText,
    source: Option<Box<MaskedSource>>,
}

impl MaskedSource {
    pub(crate) fn copy(
        error: &(dyn StdError + 'static),
        redactor: &(impl Redact + ?Sized),
    ) -> Option<Box<Self>> {
        let links: Vec<_> = std::iter::successors(Some(error), |&link| link.source())
            .take(MAX_LINKS)
            .collect();
        links.into_iter().rev().fold(None, |source, link| {
            let message = SafeText::new(redactor, link);
            Some(Box::new(Self { message, source }))
        })
    }

    pub(crate) fn redact_again(&mut self, redactor: &(impl Redact + ?Sized)) {
        self.message.redact_again(redactor);
        if let Some(source) = &mut self.source {
            source.redact_again(redactor);
        }
    }
}

impl fmt::Display for MaskedSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.fmt(f)
    }
}

impl StdError for MaskedSource {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}
