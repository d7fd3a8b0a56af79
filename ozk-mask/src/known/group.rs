//! A bounded, immutable batch of secrets and the means to find them.

use std::sync::{Arc, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use ozk_core::Secret;
use zeroize::Zeroizing;

use super::sieve::Sieve;
use super::{longest_form, spellings};
use crate::finding::{Cover, Finding, mark};

/// A DFA is the fastest automaton, but takes up to a kilobyte for each byte of its patterns.
const MAX_DFA_BYTES: usize = 2048;

/// One registered secret.
pub(crate) struct Entry {
    secret: Secret,
    spellings: Vec<Zeroizing<String>>,
    longest_form: usize,
}

impl Entry {
    pub(super) fn new(secret: &str) -> Arc<Self> {
        Arc::new(Self {
            secret: secret.into(),
            spellings: spellings(secret),
            longest_form: longest_form(secret),
        })
    }

    pub(super) fn text(&self) -> &str {
        self.secret.expose()
    }
}

pub(crate) struct Group {
    entries: Vec<Arc<Entry>>,
    /// The entries that span lines.
    multi_line: Vec<Arc<Entry>>,
    longest_form: usize,
    sieve: Sieve,
    /// Built when the sieve first suspects something, which for most groups is never.
    automaton: OnceLock<Option<AhoCorasick>>,
}

impl Group {
    pub(super) fn new(entries: Vec<Arc<Entry>>) -> Arc<Self> {
        let multi_line = entries.iter().filter(|entry| entry.text().contains('\n'));
        Arc::new(Self {
            multi_line: multi_line.cloned().collect(),
            longest_form: entries.iter().map(|e| e.longest_form).max().unwrap_or(0),
            sieve: Sieve::new(&patterns(&entries)),
            automaton: OnceLock::new(),
            entries,
        })
    }

    pub(super) fn entries(&self) -> &[Arc<Entry>] {
        &self.entries
    }

    pub(super) fn longest_form(&self) -> usize {
        self.longest_form
    }

    pub(super) fn holds(&self, secret: &str) -> bool {
        self.sieve.may_be(secret.as_bytes()) && self.entries.iter().any(|e| e.text() == secret)
    }

    pub(super) fn find(&self, text: &[u8], findings: &mut Vec<Finding>) {
        self.sieve.suspects(text, |range| {
            let Some(automaton) = self.automaton.get_or_init(|| self.build()) else {
                return mark(findings, range, Cover::All);
            };
            let base = range.start;
            for found in automaton.find_overlapping_iter(&text[range]) {
                mark(
                    findings,
                    base + found.start()..base + found.end(),
                    Cover::All,
                );
            }
        });
    }

    pub(super) fn spans_lines(&self) -> bool {
        !self.multi_line.is_empty()
    }

    /// Whether `lines` ends with the first lines of a secret that has more.
    pub(super) fn continues_after(&self, lines: &[u8]) -> bool {
        let mut spellings = self.multi_line.iter().flat_map(|entry| &entry.spellings);
        spellings.any(|spelling| {
            let spelling = spelling.as_bytes();
            memchr::memchr_iter(b'\n', spelling).any(|at| lines.ends_with(&spelling[..=at]))
        })
    }

    fn build(&self) -> Option<AhoCorasick> {
        let patterns = patterns(&self.entries);
        let kind = match patterns.iter().map(|pattern| pattern.len()).sum() {
            0..=MAX_DFA_BYTES => AhoCorasickKind::DFA,
            _ => AhoCorasickKind::ContiguousNFA,
        };
        let mut builder = AhoCorasick::builder();
        builder
            .kind(Some(kind))
            .prefilter(false)
            .build(patterns)
            .ok()
    }
}

fn patterns(entries: &[Arc<Entry>]) -> Vec<&[u8]> {
    let spellings = entries.iter().flat_map(|entry| &entry.spellings);
    spellings.map(|spelling| spelling.as_bytes()).collect()
}
