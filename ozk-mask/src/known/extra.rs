//! Finds a secret that is sought too few times to be worth an automaton.

use super::is_hex;
use crate::finding::{Cover, Finding, mark};

pub(super) fn find(secret: &str, text: &[u8], findings: &mut Vec<Finding>) {
    let secret = secret.trim();
    let bytes = secret.as_bytes();
    let Some(&first) = bytes.first() else { return };
    let (lower, upper) = (first.to_ascii_lowercase(), first.to_ascii_uppercase());
    let starts = &text[..(text.len() + 1).saturating_sub(bytes.len())];
    for start in memchr::memchr2_iter(lower, upper, starts) {
        let range = start..start + bytes.len();
        let candidate = &text[range.clone()];
        let form_encoded = || {
            let same = |(&seen, &wanted)| {
                seen == wanted || matches!((seen, wanted), (b'+', b' ') | (b' ', b'+'))
            };
            candidate.iter().zip(bytes).all(same)
        };
        if candidate == bytes
            || (candidate.eq_ignore_ascii_case(bytes) && is_hex(secret))
            || form_encoded()
        {
            mark(findings, range, Cover::All);
        }
    }
}
