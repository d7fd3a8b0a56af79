use std::borrow::Cow;

use ozk_mask::{MASKING_FAILED, Masker};
use serde_json::Value;

use crate::{API_KEY, BASE64, check, knowing, random_text};

#[test]
fn output_is_compact_and_keeps_order_repeats_and_digits() {
    let json = "\u{feff} { \"z\" : [ 1.10 , -0e+1, { } , [ ] ],\r\n\t\"a\" : \"x \\u0079\", \"z\": true } ";
    assert_eq!(
        Masker::new().json(json),
        r#"{"z":[1.10,-0e+1,{},[]],"a":"x \u0079","z":true}"#
    );
    assert!(matches!(
        Masker::new().json(r#"{"a":[1,"b"]}"#),
        Cow::Borrowed(_)
    ));
}

#[test]
fn any_value_under_a_sensitive_name_becomes_a_string() {
    let json = r#"[{"pin":12,"otp":false,"jwt":null,"keys":[ {"pin" : 1} ] ,"auth":{ },"token":"","key":123456789012,"n":1}]"#;
    let expected = r#"[{"pin":"****","otp":"****","jwt":"****","keys":"****","auth":"****","token":"","key":"12****12","n":1}]"#;
    assert_eq!(Masker::new().json(json), expected);
}

#[test]
fn strings_and_names_are_masked_inside() {
    let masker = knowing(&[API_KEY, BASE64, "12345678", r#"{"a":"b"}"#]);
    let cases = [
        &format!(r#"{{"«{API_KEY}»":"bad «{API_KEY}»","apiKey":"«{API_KEY}»"}}"#),
        r#"["\"\\\n\u0001 «kQH5HW\/8p1uGOVjb\u002bWA7Fu9mAq==»"]"#,
        r#"{"body":"{\"pin\":\"«1»\"}","\u0070in":"«2»","url":"/x?token=«t»&a=1"}"#,
        r#"[«{"a":"b"}»]"#,
    ];
    check(&cases, |json| masker.json(json).into_owned());
    assert_eq!(masker.json("[12345678]"), r#"["****"]"#);
}

#[test]
fn depth_is_bounded() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(Masker::new().json(&nested(128)), nested(128));
    assert_eq!(Masker::new().json(&nested(129)), MASKING_FAILED);
    assert_eq!(
        Masker::new().json(&nested(1_000_000)),
        "<redacted:masking-failed>"
    );
}

#[test]
fn it_fails_closed_on_exactly_what_serde_json_refuses() {
    let pieces = [
        "{",
        "}",
        "[",
        "]",
        ",",
        ":",
        " ",
        "\"",
        "\"a\"",
        "\"a\":",
        "{\"pin\":",
        "0",
        "1",
        "-",
        "+",
        ".",
        "e",
        "true",
        "null",
        "x",
        "\\",
        "\\n",
        "\\u00e9",
        "\\u00g9",
        "\n",
        "é",
    ];
    let masker = Masker::new();
    let mut rng = fastrand::Rng::with_seed(4);
    let mut valid = 0;
    for _ in 0..60_000 {
        let (open, close) =
            [("", ""), ("[", "]"), ("{\"pin\":", "}"), ("\"", "\"")][rng.usize(..4)];
        let json = format!("{open}{}{close}", random_text(&mut rng, &pieces, 4));
        let masked = masker.json(&json);
        let is_json = serde_json::from_str::<Value>(&json).is_ok();
        assert_eq!(masked != MASKING_FAILED, is_json, "{json:?}");
        assert_eq!(
            serde_json::from_str::<Value>(&masked).is_ok(),
            is_json,
            "{json:?}"
        );
        valid += usize::from(is_json);
    }
    assert!(valid > 5000, "{valid}");
}
