//! However a text is split into writes, it comes out as if it were masked whole.

#![no_main]

use std::io::Write;

use ozk_fuzz::MaskCase;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(case) = MaskCase::new(data) else {
        return;
    };
    let chunk = 1 + data.len() % 7;
    let mut out = Vec::new();
    let mut writer = case.masker.writer(&mut out);
    for piece in case.text.as_bytes().chunks(chunk) {
        writer.write_all(piece).unwrap();
    }
    writer.finish().unwrap();

    let out = String::from_utf8(out).unwrap();
    case.assert_clean(&out);
    assert_eq!(out, case.masker.text(&case.text), "{:?}", case.text);
});
