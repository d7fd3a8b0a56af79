//! No registered secret survives in JSON or a logged body, and just what is not JSON is refused.

#![no_main]

use ozk_fuzz::MaskCase;
use ozk_mask::MASKING_FAILED;
use serde_json::Value;
use serde_json::value::RawValue;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(case) = MaskCase::new(data) else {
        return;
    };
    let masked = case.masker.json(&case.text);
    case.assert_clean(&masked);
    case.assert_clean(&case.masker.body(case.text.as_bytes(), usize::MAX));

    // `Value` also refuses huge numbers and lone surrogates, and `RawValue` has no depth limit.
    let json = case.text.strip_prefix('\u{feff}').unwrap_or(&case.text);
    if masked == MASKING_FAILED {
        assert!(
            serde_json::from_str::<Value>(json).is_err(),
            "refused {json:?}"
        );
    } else {
        assert!(
            serde_json::from_str::<&RawValue>(json).is_ok(),
            "took {json:?}"
        );
    }
});
