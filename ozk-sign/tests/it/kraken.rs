use ozk_sign::http::{HeaderMap, Method};
use ozk_sign::{KrakenSigner, Params, Payload, Result, Signer, Stamp, Unsigned};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{API_KEY, BASE64_SECRET, Sent, assert_not_supported, at, send};

fn kraken() -> KrakenSigner {
    KrakenSigner::new(API_KEY, BASE64_SECRET)
}

fn post_bytes(body: &str) -> Result<Sent> {
    send(&kraken(), Method::POST, "", Payload::Bytes(body.as_bytes()))
}

#[test]
fn query_parameters_become_the_form() {
    for (query, body) in [
        ("", "nonce=42"),
        ("a=1", "nonce=42&a=1"),
        ("a=1&nonce=7", "a=1&nonce=42"),
    ] {
        let sent = send(&kraken(), Method::POST, query, Payload::Empty).unwrap();
        assert_eq!((sent.signed.target(), sent.body()), ("/v1/order", body));
        assert_eq!(
            sent.headers["content-type"],
            "application/x-www-form-urlencoded"
        );
        assert_eq!(sent.signed.valid_until(), None);
    }
}

#[test]
fn the_nonce_goes_into_json_and_the_rest_stays() {
    for (given, expected) in [
        ("{}", r#"{"nonce":"42"}"#),
        (" { }\r\n", " {\"nonce\":\"42\" }\r\n"),
        (r#"{"price":1.10}"#, r#"{"nonce":"42","price":1.10}"#),
        (
            r#"{"a": [1, 2], "nonce": "1" }"#,
            r#"{"a": [1, 2], "nonce": "42" }"#,
        ),
        (r#"{"nonce":1,"a":"é"}"#, r#"{"nonce":42,"a":"é"}"#),
        (r#"{"a":{"nonce":1}}"#, r#"{"nonce":"42","a":{"nonce":1}}"#),
        (
            r#"{"a\"":"\",\"nonce\":1"}"#,
            r#"{"nonce":"42","a\"":"\",\"nonce\":1"}"#,
        ),
    ] {
        let sent = post_bytes(given).unwrap();
        assert_eq!(sent.body(), expected);
        assert_eq!(sent.headers["content-type"], "application/json");
    }
    for bad in ["[]", "a=1", "{", r#"{"a":"}"#, "{}{}"] {
        assert!(post_bytes(bad).is_err(), "{bad}");
    }
}

#[test]
fn what_kraken_would_not_sign_is_refused() {
    let form = Params::new().with("b", 2);
    assert_not_supported(send(&kraken(), Method::POST, "a=1", Payload::Form(&form)));
    assert_not_supported(send(&kraken(), Method::POST, "a=1", Payload::Bytes(b"{}")));
    assert_not_supported(send(&kraken(), Method::GET, "", Payload::Empty));
}

#[test]
fn the_nonce_must_be_there_and_fit_64_bits() {
    let request = Unsigned::new(&Method::POST, "", "/");
    let sign = |stamp| kraken().sign(&request, stamp, &mut HeaderMap::new());
    assert!(sign(Stamp::new(at(0))).is_err());
    assert!(sign(Stamp::new(at(0)).with_nonce(1 << 64)).is_err());
    assert!(sign(Stamp::new(at(0)).with_nonce((1 << 64) - 1)).is_ok());
}

#[test]
fn a_deadline_ends_the_validity() {
    for (deadline, end) in [
        ("2026-01-01T00:00:05Z", Some(1_767_225_605_000)),
        ("2026-01-01T00:00:05.250+00:00", Some(1_767_225_605_250)),
        ("2026-01-01T00:00:05-05:00", None),
        ("soon", None),
    ] {
        let form = Params::new().with("deadline", deadline);
        let in_form = send(&kraken(), Method::POST, "", Payload::Form(&form)).unwrap();
        let in_json = post_bytes(&json!({ "deadline": deadline }).to_string()).unwrap();
        assert_eq!(in_form.signed.valid_until(), end.map(at));
        assert_eq!(in_json.signed.valid_until(), end.map(at));
    }
}

fn awkward_object() -> impl Strategy<Value = Value> {
    const TEXT: &str = r#"nonce|"nonce"|[\\"{}\[\]:,é ]{0,4}"#;
    let object = |values| prop::collection::vec((TEXT, values), 0..4).prop_map(Value::from_iter);
    let values = TEXT
        .prop_map(Value::from)
        .prop_recursive(3, 16, 3, move |inner| {
            let array = prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from);
            prop_oneof![array, object(inner)]
        });
    object(values.boxed())
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_json_parser_sees_only_the_nonce_change(mut object in awkward_object()) {
        let texts = [format!("{object}"), format!("{object:#}")];
        object["nonce"] = "42".into();
        for text in texts {
            let sent: Value = serde_json::from_str(post_bytes(&text).unwrap().body()).unwrap();
            prop_assert_eq!(&sent, &object);
        }
    }

    #[test]
    fn broken_json_is_refused_or_gets_the_nonce(text in r#"\{("nonce"|[\\"{}\[\]:,é 1]){0,10}\}"#) {
        prop_assert!(post_bytes(&text).map_or(true, |sent| sent.body().contains("42")));
    }
}
