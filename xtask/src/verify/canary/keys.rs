//! Made-up credentials, and a signer of every family.

use std::sync::Arc;

use ozk_pipeline::sign::{CoinbaseJwtSigner, KrakenSigner, Placement, Signer};
use ozk_pipeline::{HeaderSigner, QuerySigner};

use super::{MARK, SECRET};

pub(super) const API_KEY: &str = "Qz7Kc4Wm9Xt2Hb6V-api/0rLp8sYd3NfE";
pub(super) const BASE64_SECRET: &str = "Qz7Kc4Wm9Xt2Hb6V/+Jg5uTa1oRi0eYs8nDl3pMv7wA=";
pub(super) const PASSPHRASE: &str = "open \"Qz7Kc4Wm9Xt2Hb6V\" & enter";
pub(super) const RSA: &str = include_str!("../../../../ozk-sign/tests/it/keys/rsa.pem");
pub(super) const ED25519: &str = include_str!("../../../../ozk-sign/tests/it/keys/ed25519.pem");
pub(super) const P256: &str = include_str!("../../../../ozk-sign/tests/it/keys/p256.pem");

/// What a scheme takes as the body of a POST.
#[derive(Clone, Copy)]
pub(super) enum Posts {
    Form,
    Json,
}

pub(super) fn signers() -> Vec<(&'static str, Arc<dyn Signer>, Posts)> {
    use Posts::{Form, Json};
    fn one(signer: impl Signer) -> Arc<dyn Signer> {
        Arc::new(signer)
    }
    let (key, secret, phrase) = (API_KEY, BASE64_SECRET, PASSPHRASE);
    let oddly_named = QuerySigner::hmac_sha256(key, SECRET)
        .key_header("x-who")
        .signature("s")
        .placement(Placement::Form);
    let key_name = format!("organizations/{MARK}/apiKeys/5d1e");
    vec![
        ("query, HMAC", one(QuerySigner::binance(key, MARK)), Form),
        ("query, RSA", one(QuerySigner::binance(key, RSA)), Form),
        (
            "query, Ed25519",
            one(QuerySigner::binance(key, ED25519)),
            Form,
        ),
        ("form, with names on no list", one(oddly_named), Form),
        ("header", one(HeaderSigner::hmac_sha256(key, SECRET)), Json),
        ("OKX", one(HeaderSigner::okx(key, SECRET, phrase)), Json),
        ("Bybit", one(HeaderSigner::bybit(key, SECRET)), Json),
        (
            "Coinbase Exchange",
            one(HeaderSigner::coinbase_exchange(key, secret, phrase)),
            Json,
        ),
        (
            "KuCoin",
            one(HeaderSigner::kucoin(key, SECRET, phrase)),
            Json,
        ),
        ("Gate", one(HeaderSigner::gate(key, SECRET)), Json),
        (
            "Bitget",
            one(HeaderSigner::bitget(key, SECRET, phrase)),
            Json,
        ),
        ("Kraken", one(KrakenSigner::new(key, secret)), Form),
        (
            "Coinbase JWT",
            one(CoinbaseJwtSigner::new(key_name, P256)),
            Json,
        ),
    ]
}
