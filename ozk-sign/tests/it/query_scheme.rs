use std::time::Duration;

use ozk_sign::http::{HeaderMap, Method};
use ozk_sign::{
    Algorithm, Encoding, Key, Params, Payload, Placement, QuerySigner, Result, Secret, Signer,
    Unsigned,
};

use crate::{API_KEY, NOW_MS, SECRET, assert_not_supported, at, send, stamp};

/// Its signature is the signed text, which shows what was signed.
struct Echo;

impl Algorithm for Echo {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>> {
        Ok(message.to_vec())
    }

    fn secrets(&self) -> Vec<Secret> {
        Vec::new()
    }
}

fn binance() -> QuerySigner {
    QuerySigner::binance(API_KEY, SECRET)
}

#[test]
fn the_defaults_agree_with_openssl() {
    let signer = QuerySigner::hmac_sha256(API_KEY, SECRET);
    for (query, before, signature) in [
        (
            "a=1",
            "a=1&",
            "2e54f3a40c89ce87e5645c0fc4b2bdf5f8e910d4b6dda84b46b842dc88501c3a",
        ),
        (
            "",
            "",
            "704e197e05f4a3af2a38f0ba9e83d295003b69cc61b929e4f615abdafb73e92b",
        ),
    ] {
        let sent = send(&signer, Method::GET, query, Payload::Empty).unwrap();
        assert_eq!(
            sent.signed.target(),
            format!("/v1/order?{before}signature={signature}")
        );
        assert_eq!(sent.signed.signature(), signature);
        assert_eq!(sent.headers["x-api-key"], API_KEY);
        assert_eq!(
            (sent.signed.body(), sent.signed.valid_until()),
            (None, None)
        );
    }
}

#[test]
fn the_timestamp_is_replaced_in_place_or_appended() {
    let signer = QuerySigner::new(API_KEY, Key::custom(Echo)).timestamp("t");
    for (query, expected) in [
        ("", "t=NOW"),
        ("t=1&a=2&t=3", "t=NOW&a=2&t=NOW"),
        ("a=1&t", "a=1&t=NOW"),
        ("at=1&tt=t&T=2&a=t%3D1", "at=1&tt=t&T=2&a=t%3D1&t=NOW"),
    ] {
        let expected = expected.replace("NOW", &NOW_MS.to_string());
        let signature = Encoding::Hex.encode(expected.as_bytes());
        let sent = send(&signer, Method::GET, query, Payload::Empty).unwrap();
        assert_eq!(
            sent.signed.target(),
            format!("/v1/order?{expected}&signature={signature}")
        );
    }
}

#[test]
fn with_a_form_both_are_signed_and_the_signature_ends_the_body() {
    let signer = QuerySigner::new(API_KEY, Key::custom(Echo)).timestamp("t");
    let form = Params::new().with("b", 2);
    let sent = send(&signer, Method::POST, "t=0&a=1", Payload::Form(&form)).unwrap();
    let signature = Encoding::Hex.encode(format!("t={NOW_MS}&a=1b=2").as_bytes());
    assert_eq!(sent.signed.target(), format!("/v1/order?t={NOW_MS}&a=1"));
    assert_eq!(sent.body(), format!("b=2&signature={signature}"));
    assert_eq!(
        sent.headers["content-type"],
        "application/x-www-form-urlencoded; charset=utf-8"
    );
}

#[test]
fn form_placement_moves_the_parameters_except_for_a_get() {
    let in_query = send(&binance(), Method::POST, "a=1", Payload::Empty).unwrap();
    let signer = binance().placement(Placement::Form);
    let in_form = send(&signer, Method::POST, "a=1", Payload::Empty).unwrap();
    assert_eq!(in_form.signed.target(), "/v1/order");
    assert_eq!(
        format!("/v1/order?{}", in_form.body()),
        in_query.signed.target()
    );
    assert_eq!(
        in_form.signed.with_body("x").signature(),
        in_query.signed.signature()
    );
    let get = send(&signer, Method::GET, "a=1", Payload::Empty).unwrap();
    assert_eq!(
        (get.signed.target(), get.signed.body()),
        (in_query.signed.target(), None)
    );
}

#[test]
fn bytes_declared_to_be_a_form_are_signed_as_one() {
    let request = Unsigned::new(&Method::POST, "", "/").with_body(Payload::Bytes(b"a=x+y"));
    let mut headers = HeaderMap::new();
    let declared = "Application/X-WWW-Form-Urlencoded; charset=utf-8";
    headers.insert("content-type", declared.parse().unwrap());
    let signed = binance().sign(&request, stamp(), &mut headers).unwrap();
    assert!(signed.body().unwrap().starts_with(b"a=x%20y&timestamp="));
}

#[test]
fn a_base64_signature_is_escaped() {
    let signer = QuerySigner::new(API_KEY, Key::custom(Echo)).encoding(Encoding::Base64);
    let sent = send(
        &signer.signature("sig"),
        Method::GET,
        "a=~~",
        Payload::Empty,
    )
    .unwrap();
    assert_eq!(sent.signed.signature(), "YT1+fg==");
    assert_eq!(sent.signed.target(), "/v1/order?a=~~&sig=YT1%2Bfg%3D%3D");
}

#[test]
fn a_body_goes_unsigned_only_on_request() {
    for payload in [Payload::Bytes(b"{}"), Payload::Stream] {
        assert_not_supported(send(&binance(), Method::POST, "", payload));
        let lenient = binance().placement(Placement::Form).allow_unsigned_body();
        assert!(!lenient.signs_body());
        assert_eq!(
            send(&lenient, Method::POST, "", payload)
                .unwrap()
                .signed
                .body(),
            None
        );
    }
}

#[test]
fn a_second_signature_is_refused() {
    assert!(send(&binance(), Method::GET, "signature=old", Payload::Empty).is_err());
}

#[test]
fn validity_follows_the_window_that_the_venue_sees() {
    let asking = binance().recv_window(Duration::from_secs(2));
    for (signer, query, window) in [
        (binance(), "", Some(5000)),
        (binance(), "recvWindow=60000", Some(60_000)),
        (binance(), "recvWindow=6000.346", Some(6001)),
        (binance(), "recvWindow=9000&recvWindow=1", Some(9000)),
        (binance(), "recvWindow=soon", None),
        (binance(), "recvWindow=0", None),
        (binance().window(Duration::MAX), "", None),
        (asking.clone(), "", Some(2000)),
        (asking.clone(), "recvWindow=7000", Some(7000)),
    ] {
        let sent = send(&signer, Method::GET, query, Payload::Empty).unwrap();
        assert_eq!(
            sent.signed.valid_until(),
            window.map(|ms| at(NOW_MS + ms)),
            "{query}"
        );
    }
    let sent = send(&asking, Method::GET, "a=1", Payload::Empty).unwrap();
    assert!(
        sent.signed
            .target()
            .contains("?a=1&recvWindow=2000&timestamp=")
    );
    let form = Params::new().with("recvWindow", 8000);
    let sent = send(&asking, Method::POST, "", Payload::Form(&form)).unwrap();
    assert_eq!(sent.signed.valid_until(), Some(at(NOW_MS + 8000)));
    assert_eq!(sent.body().matches("recvWindow").count(), 1);
}

#[test]
fn a_bad_option_is_named_by_check_and_by_sign() {
    let plain = || QuerySigner::hmac_sha256(API_KEY, SECRET);
    for (signer, option) in [
        (plain().key_header("X Key").timestamp(""), "`key_header`"),
        (plain().timestamp(" "), "`timestamp`"),
        (plain().timestamp("signature"), "`timestamp`"),
        (plain().window(Duration::from_secs(1)), "`timestamp`"),
        (plain().signature(""), "`signature`"),
        (binance().recv_window(Duration::ZERO), "`recv_window`"),
    ] {
        assert!(signer.check().unwrap_err().message().starts_with(option));
        assert!(send(&signer, Method::GET, "", Payload::Empty).is_err());
    }
}

#[test]
fn an_order_is_signed_in_one_allocation() {
    let signer = binance();
    let query = Params::new().with("symbol", "BTCUSDT").with("side", "BUY");
    let request = Unsigned::new(&Method::POST, "", "/v1/order").with_query(&query);
    let mut headers = HeaderMap::new();
    let mut sign = || drop(signer.sign(&request, stamp(), &mut headers).unwrap());
    sign();
    assert_eq!(allocation_counter::measure(sign).count_total, 1);
}
