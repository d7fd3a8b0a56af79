use ozk_mask::{Extent, Redact};

use crate::{API_KEY, BASE64, SIGNATURE, check, knowing};

#[test]
fn extra_secrets_vanish_in_the_scope_only() {
    let masker = knowing(&[API_KEY]);
    let scoped = masker.scoped(&[SIGNATURE]);
    let (form, masked) = (format!("a={API_KEY}&b={SIGNATURE}"), "a=****&b=****");
    assert_eq!(scoped.text(&form), masked);
    assert_eq!(scoped.redact(&form), masked);
    assert_eq!(scoped.url(&form), masked);
    assert_eq!(scoped.header("Echo", &form), masked);
    assert_eq!(scoped.body(form.as_bytes(), 99), masked);
    assert_eq!(scoped.excerpt(form.as_bytes(), Extent::Whole, 99), masked);
    assert_eq!(masker.text(SIGNATURE), SIGNATURE);
    assert_eq!(
        format!("{scoped:?}"),
        "Scoped { masker: Masker { known: 1, .. }, extra: 1 }"
    );
}

#[test]
fn extra_secrets_vanish_in_their_other_forms() {
    let masker = knowing(&[]);
    let scoped = masker.scoped(&["", " ", "c8db5682", BASE64, "two words"]);
    let cases = [
        "«c8db5682»",
        "c8db568",
        "c8db5683 «C8DB5682» «two+words» TWO WORDS two-words",
        r"«kQH5HW%2f8p1uGOVjb%2BWA7Fu9mAq%3D%3D» «kQH5HW\/8p1uGOVjb WA7Fu9mAq==»",
    ];
    check(&cases, |text| scoped.text(text).into_owned());
}

#[test]
fn a_cut_body_does_not_end_in_part_of_an_extra_secret() {
    let body = format!("{}{}", "-".repeat(10), &SIGNATURE[..63]);
    assert_eq!(
        knowing(&[])
            .scoped(&[SIGNATURE])
            .excerpt(body.as_bytes(), Extent::Cut, 99),
        "-".repeat(9)
    );
}
