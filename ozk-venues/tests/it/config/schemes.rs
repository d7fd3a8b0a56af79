//! Each name leads to its signing scheme.

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ozk_sim::{Dialect, Request};

use super::*;

const WITH_PASSPHRASE: &str = "passphrase = { env = 'PASSPHRASE' }\n";

async fn signed_get(rest: &str) -> Request {
    let exchange = exchange();
    let pipeline = open(&[CREDENTIALS, rest].concat(), &exchange);
    let request = pipeline.get("/fapi/v3/account").signed();
    request.send_raw().await.unwrap();
    exchange.requests().pop().unwrap()
}

#[tokio::test(start_paused = true)]
async fn credentials_alone_sign_as_binance_does() {
    let request = signed_get("").await;
    assert_eq!(request.account(), Some(KEY));
    assert!(request.was_executed() && request.param("recvWindow").is_none());
    for venue in ["", "venue = 'binance-usdm'\n"] {
        let exchange = exchange();
        let pipeline = open(
            &[venue, CREDENTIALS, "[signing]\nrecv_window = '1.5s'"].concat(),
            &exchange,
        );
        pipeline
            .get("/fapi/v3/account")
            .signed()
            .send()
            .await
            .unwrap();
        assert_eq!(
            exchange
                .requests()
                .pop()
                .unwrap()
                .param("recvWindow")
                .unwrap(),
            "1500"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_named_scheme_sends_its_venues_headers() {
    for (scheme, passphrase, header) in [
        ("okx", WITH_PASSPHRASE, "OK-ACCESS-SIGN"),
        ("bybit", "", "X-BAPI-SIGN"),
        ("kraken", "", "API-Sign"),
        ("coinbase-exchange", WITH_PASSPHRASE, "CB-ACCESS-SIGN"),
        ("KuCoin", WITH_PASSPHRASE, "KC-API-SIGN"),
        ("gate", "", "SIGN"),
        ("bitget", WITH_PASSPHRASE, "ACCESS-SIGN"),
        ("header", "", "X-Signature"),
        ("query", "", "X-API-Key"),
    ] {
        let exchange = exchange();
        let file = format!("{CREDENTIALS}{passphrase}[signing]\nscheme = '{scheme}'");
        open(&file, &exchange)
            .post("/x")
            .signed()
            .send_raw()
            .await
            .unwrap();
        assert!(exchange.requests()[0].header(header).is_some(), "{scheme}");
    }
}

#[tokio::test(start_paused = true)]
async fn coinbase_advanced_sends_a_token_that_the_public_key_verifies() {
    let pair = Ed25519KeyPair::generate().unwrap();
    let pem = crate::keys::pem(pair.to_pkcs8v1().unwrap().as_ref());
    let file = [BASE, CREDENTIALS, "[signing]\nscheme = 'coinbase-advanced'"].concat();
    let config = Config::parse(file, |source| match source {
        Source::Env("SECRET") => Ok(pem.clone().into()),
        _ => Ok(KEY.into()),
    });
    let exchange = exchange();
    let request = connect(config.unwrap(), &exchange).get("/x").signed();
    request.send_raw().await.unwrap();

    let requests = exchange.requests();
    let header = requests[0].header("authorization").unwrap();
    let token = header.strip_prefix("Bearer ").unwrap();
    let (message, signature) = token.rsplit_once('.').unwrap();
    let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).unwrap();
    let public = UnparsedPublicKey::new(&ED25519, pair.public_key());
    assert!(public.verify(message.as_bytes(), &signature).is_ok());
}

#[tokio::test(start_paused = true)]
async fn the_general_schemes_can_spell_out_binance_and_okx() {
    let binance =
        "[signing]\nscheme = 'query'\nkey_header = 'X-MBX-APIKEY'\ntimestamp = 'timestamp'";
    assert!(signed_get(binance).await.was_executed());

    let okx = "[signing]\nscheme = 'header'\nkey_type = 'hmac-sha256'\nencoding = 'base64'\n\
        recipe = ['timestamp', 'method', 'target', 'body']\nkey_header = 'OK-ACCESS-KEY'\n\
        signature_header = 'OK-ACCESS-SIGN'\npassphrase_header = 'OK-ACCESS-PASSPHRASE'\n\
        timestamp_header = 'OK-ACCESS-TIMESTAMP'\ntime_format = 'rfc3339-millis'\n\
        headers = { x-simulated-trading = '1' }";
    let exchange = Exchange::builder().dialect(Dialect::Okx);
    let exchange = exchange
        .account_with_passphrase(KEY, SECRET, PASSPHRASE)
        .build();
    let pipeline = open(&[CREDENTIALS, WITH_PASSPHRASE, okx].concat(), &exchange);
    pipeline
        .get("/api/v5/account/balance?ccy=BTC")
        .signed()
        .send()
        .await
        .unwrap();
    let request = &exchange.requests()[0];
    assert!(request.was_executed());
    assert_eq!(request.header("x-simulated-trading"), Some("1"));
}

#[tokio::test(start_paused = true)]
async fn the_query_scheme_takes_its_options() {
    let options = "[signing]\nkey_header = false\nsignature = 'sig'\nencoding = 'upper-hex'";
    let request = signed_get(options).await;
    assert!(!request.head().contains(KEY));
    let signature = request.param("sig").unwrap();
    assert_eq!((signature.len(), signature.to_uppercase()), (64, signature));
}
