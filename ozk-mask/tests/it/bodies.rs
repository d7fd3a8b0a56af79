use ozk_mask::{Extent, MASKING_FAILED, Masker};

use crate::{API_KEY, BASE64, knowing};

#[test]
fn an_excerpt_is_masked_and_then_cut() {
    let body = format!("é <b>{API_KEY}</b> pin=1 end");
    let masked = "é <b>****</b> pin=**** end";
    let masker = knowing(&[API_KEY]);
    for max in (0..30).chain([usize::MAX]) {
        let expected: String = masked.chars().take(max).collect();
        assert_eq!(
            masker.excerpt(body.as_bytes(), Extent::Whole, max),
            expected
        );
    }
    assert_eq!(
        masker.excerpt(b"\xff pin=\xfe\xfd x", Extent::Whole, 99),
        "\u{fffd} pin=**** x"
    );
}

#[test]
fn an_excerpt_of_a_large_body_is_the_start_of_the_whole_masked() {
    let masker = knowing(&[API_KEY]);
    for unit in [
        API_KEY.to_owned(),
        "語".to_owned(),
        format!("apiKey={} ", "k".repeat(900)),
    ] {
        let body = unit.repeat(100_000 / unit.len());
        for max in [1, 100, 512] {
            let expected: String = masker.text(&body).chars().take(max).collect();
            assert_eq!(
                masker.excerpt(body.as_bytes(), Extent::Whole, max),
                expected
            );
        }
    }
}

#[test]
fn an_excerpt_does_not_read_to_the_end_of_a_huge_value() {
    let body = |len| format!("apiKey={} after", "k".repeat(len));
    let excerpt = |len| Masker::new().excerpt(body(len).as_bytes(), Extent::Whole, 512);
    assert_eq!(excerpt(1_000_000), "apiKey=kkkk****kkkk after");
    assert_eq!(excerpt(1_100_000), "apiKey=****");
}

#[test]
fn a_body_cut_anywhere_shows_no_part_of_a_secret() {
    let masker = knowing(&[BASE64]);
    let start = "語".repeat(40);
    for form in [
        BASE64,
        r"kQH5HW\\\\u002F8p1uGOVjb\\\\u002BWA7Fu9mAq\\\\u003D\\\\u003D",
    ] {
        let body = format!("{start}{form}{start}");
        for cut in 100..body.len() {
            let excerpt = masker.excerpt(&body.as_bytes()[..cut], Extent::Cut, 512);
            assert!(excerpt.starts_with("語語語語語語語語語語語語"), "{excerpt}");
            assert!(excerpt.chars().all(|c| c == '語' || c == '*'), "{excerpt}");
        }
    }
}

#[test]
fn a_cut_allows_for_the_longest_form_of_a_line_break() {
    let masker = knowing(&["first\nsecond"]);
    let body = br"-first\\\\u000D\\\\u000Asecon";
    assert_eq!(masker.excerpt(body, Extent::Cut, 99), "");
}

#[test]
fn nothing_in_the_dropped_end_of_a_cut_body_comes_back() {
    let excerpt = |body: &str| knowing(&["12345678"]).excerpt(body.as_bytes(), Extent::Cut, 99);
    assert_eq!(excerpt("shown- pin=1 x"), "shown-");
    assert_eq!(excerpt("ab語1234567"), "ab");
    assert_eq!(excerpt(&format!("key={API_KEY} x")), "key=****");
}

#[test]
fn a_cut_key_keeps_no_ends() {
    let body = format!("key={API_KEY}&key={API_KEY}");
    let excerpt = |extent| Masker::new().excerpt(body.as_bytes(), extent, 99);
    assert_eq!(excerpt(Extent::Cut), "key=vmPU****Eh8A&key=****");
    assert_eq!(excerpt(Extent::Whole), "key=vmPU****Eh8A&key=vmPU****Eh8A");
}

#[test]
fn a_logged_body_is_json_a_form_or_the_marker() {
    let masker = knowing(&[API_KEY]);
    let json = format!(r#"{{ "é": "{API_KEY}", "pin": 1 }}"#);
    assert_eq!(
        masker.body(json.as_bytes(), 99),
        r#"{"é":"****","pin":"****"}"#
    );
    assert_eq!(masker.body(json.as_bytes(), 8), r#"{"é":"**"#);
    assert_eq!(
        masker.body(b"a_b=%20&pin=1&c=\r\n", 99),
        "a_b=%20&pin=****&c="
    );
    assert_eq!(masker.body(b"", 99), "");
    for other in [
        &b"<html>"[..],
        b"{\"pin\":1",
        b"\xff",
        b"a=b c",
        b"a b=c",
        b"a=<b>",
        b"=b",
        b"dG9rZQ==",
        b"a=1&b",
    ] {
        assert_eq!(masker.body(other, 5), MASKING_FAILED);
    }
}
