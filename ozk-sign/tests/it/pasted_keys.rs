use ozk_sign::{Encoding, Hash, Key, KeyKind, QuerySigner, Signer, code};
use proptest::prelude::*;

use crate::{API_KEY, BASE64_SECRET, SECRET};

pub(crate) const RSA: &str = include_str!("keys/rsa.pem");
pub(crate) const ED25519: &str = include_str!("keys/ed25519.pem");
pub(crate) const P256: &str = include_str!("keys/p256.pem");
const PRIVATE: [(&str, KeyKind); 5] = [
    (RSA, KeyKind::Rsa),
    (include_str!("keys/rsa-pkcs1.pem"), KeyKind::Rsa),
    (ED25519, KeyKind::Ed25519),
    (P256, KeyKind::P256),
    (include_str!("keys/p256-sec1.pem"), KeyKind::P256),
];
const UNUSABLE: [(&str, &str); 5] = [
    (include_str!("keys/rsa-public.pem"), "public key"),
    (include_str!("keys/ed25519-public.pem"), "public key"),
    (include_str!("keys/p256-public.pem"), "public key"),
    (include_str!("keys/encrypted.pem"), "encrypted"),
    (include_str!("keys/p384.pem"), "P-256"),
];

fn pastings(text: &str) -> Vec<String> {
    let line_ends = [
        "\n", "\r\n", "\r", "\\n", "\\r\\n", "\\\\n", " ", "", "\n    ",
    ];
    let mut all = line_ends
        .map(|end| text.lines().collect::<Vec<_>>().join(end))
        .to_vec();
    all.push(format!("\u{feff}{text}\n\n"));
    all.push(format!("\"{}\"", all[3]));
    all
}

/// The lines of the last section's body.
fn body(pem: &str) -> Vec<&str> {
    let last = pem.rsplit("-----BEGIN").next().unwrap().lines().skip(1);
    last.filter(|line| !line.starts_with('-')).collect()
}

#[track_caller]
fn refusal(text: &str) -> String {
    let error = Key::parse(text).expect_err(text);
    assert_eq!(error.code(), code::INVALID_KEY);
    let shown = format!("{error} {error:?}");
    let mut pieces = text.split(|c: char| !c.is_ascii_alphanumeric());
    assert!(pieces.all(|piece| piece.len() < 12 || !shown.contains(piece)));
    shown
}

#[test]
fn a_private_key_is_read_however_it_was_pasted() {
    for (pem, kind) in PRIVATE {
        for text in pastings(pem) {
            if cfg!(not(feature = "asymmetric")) {
                assert!(refusal(&text).contains("`asymmetric`"));
                continue;
            }
            let (key, clean) = (Key::parse(&text).unwrap(), Key::parse(pem).unwrap());
            assert_eq!(key.kind(), kind);
            let signature = key.sign(b"order").unwrap();
            assert!(clean.verify(b"order", &signature) && !clean.verify(b"other", &signature));
            assert!(key.secrets().contains(&body(pem).concat().into()));
            assert!(key.secrets().contains(&body(pem)[0].into()));
        }
    }
}

#[test]
fn an_unusable_key_is_refused_with_its_cause() {
    for (pem, cause) in UNUSABLE {
        for text in pastings(pem) {
            assert!(refusal(&text).contains(cause) || cfg!(not(feature = "asymmetric")));
        }
    }
    refusal(&[RSA, ED25519].concat());
    refusal("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIDc3Nzc3Nzc3 someone");
    refusal(r#"{"secret":"made-up-secret"}"#);
}

#[test]
fn a_damaged_key_never_becomes_an_hmac_secret() {
    for pem in PRIVATE
        .map(|(pem, _)| pem)
        .into_iter()
        .chain(UNUSABLE.map(|(pem, _)| pem))
    {
        let lines = body(pem);
        let der = Encoding::Base64.decode(&lines.concat()).unwrap();
        let mut damaged = vec![
            lines.join("\n"),
            lines[0][..40].to_owned(),
            pem[..pem.len() / 2].to_owned(),
            pem[pem.len() / 2..].to_owned(),
            pem.replace(lines[0], &lines[0][4..]),
            pem.replace(lines[0], &lines[0].replacen('M', "!", 1)),
            pem.replace("-----", ""),
            pem.replace("-----", "\u{2014}"),
            pem.to_lowercase(),
            Encoding::Base64.encode(pem.as_bytes()),
            Encoding::Hex.encode(&der),
        ];
        damaged.extend((lines.len() > 8).then(|| lines[1..].join("\n")));
        for text in damaged.iter().flat_map(|text| pastings(text)) {
            refusal(&text);
        }
    }
}

#[test]
fn a_key_pair_is_refused_in_the_wrong_place() {
    for text in pastings(ED25519) {
        assert!(QuerySigner::hmac_sha256(API_KEY, &text).check().is_err());
        assert!(Key::hmac_base64(Hash::Sha512, &text).is_err());
        let swapped = QuerySigner::binance(&text, SECRET).check().unwrap_err();
        assert!(swapped.message().contains("swapped"));
    }
    assert!(QuerySigner::binance(API_KEY, P256).check().is_err());
}

#[test]
fn blanks_around_a_secret_are_trimmed() {
    let signature = Key::hmac_bytes(Hash::Sha256, SECRET.as_bytes())
        .unwrap()
        .sign(b"m")
        .unwrap();
    let key = Key::parse(format!("\u{feff} {SECRET}\u{a0}\r\n")).unwrap();
    assert!(key.verify(b"m", &signature));
    assert!(!key.verify(b"m", &signature[..31]) && !key.verify(b"n", &signature));
    assert_eq!(key.secrets(), [SECRET.into()]);
    assert!(Key::hmac_base64(Hash::Sha512, BASE64_SECRET.trim_end_matches('=')).is_ok());
    assert!(Key::hmac_base64(Hash::Sha512, SECRET).is_err());
}

#[test]
fn an_empty_or_garbled_key_is_an_error() {
    let too_long = "k".repeat(16 * 1024 + 1);
    for (text, expected) in [
        ("", code::SECRET_MISSING),
        (" \r\n", code::SECRET_MISSING),
        ("canary\r\nX-Other: 1", code::INVALID_KEY),
        ("canary\0", code::INVALID_KEY),
        ("canary\u{200b}key", code::INVALID_KEY),
        ("'canary'", code::INVALID_KEY),
        (&too_long, code::INVALID_KEY),
    ] {
        for signer in [
            QuerySigner::binance(text, SECRET),
            QuerySigner::binance(API_KEY, text),
        ] {
            let error = signer.check().unwrap_err();
            assert_eq!(error.code(), expected);
            assert!(!format!("{error:?} {signer:?}").contains("canary"));
        }
    }
    assert!(Key::hmac_bytes(Hash::Sha256, b"").is_err());
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_secret_as_venues_issue_them_is_an_hmac_key(
        secret in "M[A-Za-z0-9]{63}|30[0-9a-f]{62}|M[A-Za-z0-9+/]{85}==|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    ) {
        prop_assert_eq!(Key::parse(secret).unwrap().kind(), KeyKind::Hmac(Hash::Sha256));
    }
}
