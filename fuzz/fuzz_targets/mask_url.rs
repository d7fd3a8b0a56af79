//! No registered secret survives in a URL or a form.

#![no_main]

use ozk_fuzz::MaskCase;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(case) = MaskCase::new(data) else {
        return;
    };
    case.assert_clean(&case.masker.url(&case.text));
    case.assert_clean(&case.masker.form(&case.text));
});
