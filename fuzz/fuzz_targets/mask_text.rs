//! No registered secret survives in text, in a header or in an excerpt.

#![no_main]

use ozk_fuzz::MaskCase;
use ozk_mask::{Extent, MASKING_FAILED};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(case) = MaskCase::new(data) else {
        return;
    };
    let masked = case.masker.text(&case.text);
    case.assert_clean(&masked);
    // Only a cut in the middle of a character would make text fail closed.
    assert!(masked != MASKING_FAILED || case.text.contains("masking-failed"));
    case.assert_clean(&case.masker.header("apiKey", &case.text));
    case.assert_clean(&case.masker.excerpt(case.text.as_bytes(), Extent::Cut, 100));
});
