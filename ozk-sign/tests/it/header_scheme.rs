use std::time::Duration;

use ozk_sign::http::Method;
use ozk_sign::{Hash, HeaderSigner, Key, Nonce, Params, Part, Payload, Signer, Unsigned};

use crate::{
    API_KEY, BASE64_SECRET, NOW_MS, PASSPHRASE, SECRET, assert_not_supported, at, send, stamp,
};

const JSON: Payload<'static> = Payload::Bytes(br#"{"x":1}"#);

fn own(recipe: &[Part]) -> HeaderSigner {
    let key = Key::hmac(Hash::Sha256, SECRET).unwrap();
    HeaderSigner::new(API_KEY, key, recipe.to_vec())
}

#[test]
fn the_general_scheme_agrees_with_openssl() {
    let signer = HeaderSigner::hmac_sha256(API_KEY, SECRET);
    let sent = send(&signer, Method::POST, "a=b c", JSON).unwrap();
    assert_eq!(
        sent.headers["x-signature"],
        "644018fde8ed2ecaad6fe33e6b7bdd61027f5ada721f2125a2ff2f4ab8af4d24"
    );
    assert_eq!(sent.headers["x-timestamp"], "1767225600");
    assert_eq!(sent.headers["content-type"], "application/json");
    assert_eq!(
        (sent.signed.target(), sent.signed.body()),
        ("/v1/order?a=b%20c", None)
    );
}

#[test]
fn a_recipe_of_ones_own_is_followed() {
    let recipe = [
        Part::Text(format!("v{}", 2).into()),
        Part::Host,
        Part::Nonce,
        Part::Query,
        Part::Body,
    ];
    let signer = own(&recipe)
        .separator("|")
        .nonce_header("N", Nonce::Increasing);
    let (query, form) = (Params::new().with("a", "/"), Params::new().with("b", 2));
    let request = Unsigned::new(&Method::PUT, "venue.test", "/").with_query(&query);
    let prehash = signer.prehash(&request.with_body(Payload::Form(&form)), stamp());
    assert_eq!(prehash.unwrap(), b"v2|venue.test|42|a=%2F|b=2");
    let sent = send(&signer, Method::PUT, "", Payload::Form(&form)).unwrap();
    assert_eq!(
        (sent.body(), sent.headers["n"].to_str().unwrap()),
        ("b=2", "42")
    );
    assert_eq!(
        sent.headers["content-type"],
        "application/x-www-form-urlencoded"
    );
}

#[test]
fn what_the_recipe_would_not_cover_is_refused() {
    let bybit = HeaderSigner::bybit(API_KEY, SECRET);
    assert_not_supported(send(&bybit, Method::POST, "a=1", JSON));
    assert_not_supported(send(&bybit, Method::POST, "a=1", Payload::Empty));
    assert_not_supported(send(&bybit, Method::GET, "", JSON));

    let bare = || own(&[Part::Timestamp, Part::Path]);
    assert_not_supported(send(
        &bare().allow_unsigned_body(),
        Method::POST,
        "a=1",
        JSON,
    ));
    assert_not_supported(send(
        &bare().allow_unsigned_query(),
        Method::POST,
        "a=1",
        JSON,
    ));
    let lenient = bare().allow_unsigned_body().allow_unsigned_query();
    assert!(send(&lenient, Method::POST, "a=1", Payload::Stream).is_ok());
    let signs_body = own(&[Part::Body]).allow_unsigned_body();
    assert_not_supported(send(&signs_body, Method::POST, "", Payload::Stream));
}

#[test]
fn validity_is_given_only_where_the_venue_documents_it() {
    let bybit = || HeaderSigner::bybit(API_KEY, SECRET);
    let next_second = 1_767_225_601_000;
    for (signer, end) in [
        (
            HeaderSigner::okx(API_KEY, SECRET, PASSPHRASE),
            Some(NOW_MS + 30_000),
        ),
        (bybit(), Some(NOW_MS + 5000)),
        (
            bybit().recv_window(Duration::from_secs(20)),
            Some(NOW_MS + 20_000),
        ),
        (
            HeaderSigner::gate(API_KEY, SECRET),
            Some(next_second + 60_000),
        ),
        (
            HeaderSigner::coinbase_exchange(API_KEY, BASE64_SECRET, PASSPHRASE),
            Some(next_second + 30_000),
        ),
        (HeaderSigner::kucoin(API_KEY, SECRET, PASSPHRASE), None),
        (HeaderSigner::bitget(API_KEY, SECRET, PASSPHRASE), None),
    ] {
        let sent = send(&signer, Method::GET, "", Payload::Empty).unwrap();
        assert_eq!(sent.signed.valid_until(), end.map(at));
    }
}

#[test]
fn kucoin_declares_both_forms_of_its_passphrase() {
    let signer = HeaderSigner::kucoin(API_KEY, SECRET, PASSPHRASE);
    let sent = send(&signer, Method::GET, "", Payload::Empty).unwrap();
    let proof = sent.headers["kc-api-passphrase"].to_str().unwrap();
    assert_ne!(proof, PASSPHRASE);
    assert!(
        signer.secrets().contains(&proof.into()) && signer.secrets().contains(&PASSPHRASE.into())
    );

    let version_1 = signer
        .header("KC-API-KEY-VERSION", "1")
        .passphrase_header("KC-API-PASSPHRASE", PASSPHRASE);
    let sent = send(&version_1, Method::GET, "", Payload::Empty).unwrap();
    assert_eq!(sent.headers["kc-api-passphrase"], PASSPHRASE);
    assert_eq!(sent.headers["kc-api-key-version"], "1");
}

#[test]
fn a_bad_option_is_named() {
    let okx = |passphrase| HeaderSigner::okx(API_KEY, SECRET, passphrase);
    for (signer, cause) in [
        (own(&[]), "`recipe`"),
        (own(&[Part::Nonce]), "`nonce_header`"),
        (own(&[Part::RecvWindow]), "`recv_window`"),
        (
            own(&[Part::Path]).signature_header("x-api-key"),
            "`signature_header`",
        ),
        (own(&[Part::Path]).header("a", "b\nc"), "`header`"),
        (
            okx(PASSPHRASE).recv_window(Duration::from_secs(1)),
            "`recv_window`",
        ),
        (okx(" "), "the passphrase is empty"),
        (okx("a\r\nb"), "the passphrase holds a control character"),
    ] {
        assert!(
            signer.check().unwrap_err().message().starts_with(cause),
            "{cause}"
        );
        assert!(send(&signer, Method::GET, "", Payload::Empty).is_err());
    }
}
