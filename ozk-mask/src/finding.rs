//! Every rule marks ranges of the original text, and the marks are merged before anything is
//! replaced. So no rule can cut a secret in two before another has seen it.

use std::ops::Range;

/// How much of a finding is hidden.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cover {
    /// An API key's ends may stay.
    Middle,
    All,
    /// A JSON value that is no string: the mask is quoted, so that the JSON stays valid.
    AllQuoted,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Finding {
    pub(crate) start: usize,
    pub(crate) end: usize,
    pub(crate) cover: Cover,
}

/// Records a finding, unless it is empty.
pub(crate) fn mark(findings: &mut Vec<Finding>, range: Range<usize>, cover: Cover) {
    let Range { start, end } = range;
    match findings.last_mut() {
        _ if start >= end => {}
        // A secret that overlaps itself matches at every byte; this keeps the list short.
        Some(last) if (last.start..last.end).contains(&start) => last.absorb(end),
        _ => findings.push(Finding { start, end, cover }),
    }
}

/// Sorts the findings and joins those that overlap.
pub(crate) fn merge(findings: &mut Vec<Finding>) {
    findings.sort_by_key(|finding| finding.start);
    findings.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.absorb(next.end);
        }
        overlaps
    });
}

impl Finding {
    fn absorb(&mut self, end: usize) {
        if self.cover == Cover::Middle || end > self.end {
            self.cover = Cover::All;
        }
        self.end = self.end.max(end);
    }
}
