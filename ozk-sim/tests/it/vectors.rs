//! Signatures made by others: the venues' published examples, ccxt 4.5.98 and OpenSSL.
//! All credentials are published examples or made up.

use ozk_sim::{Dialect, Exchange, ExchangeBuilder, Verdict};

use crate::client::{at_millis, request, send};

struct Vector {
    millis: u64,
    method: &'static str,
    target: &'static str,
    headers: &'static [(&'static str, &'static str)],
    body: &'static str,
}

impl Vector {
    /// It must pass as it is, and fail once `signed`, a part of what was signed, is in lower case.
    async fn check(&self, builder: ExchangeBuilder, dialect: Dialect, signed: &str) {
        let genuine = request(self.method, self.target, self.headers, self.body);
        let altered = genuine.replacen(signed, &signed.to_lowercase(), 1);
        let exchange = builder
            .dialect(dialect)
            .clock_start(at_millis(self.millis))
            .build();
        send(&exchange, &altered).await;
        send(&exchange, &genuine).await;
        let verdicts: Vec<_> = exchange
            .requests()
            .iter()
            .map(|request| request.verdict())
            .collect();
        assert_eq!(verdicts, [Verdict::BadSignature, Verdict::Accepted]);
    }
}

#[cfg(feature = "asymmetric")]
fn public_key(base64: &str) -> ozk_sim::PublicKey {
    let pem =
        format!("\u{feff}-----BEGIN PUBLIC KEY-----\r\n{base64}\r\n-----END PUBLIC KEY-----\r\n");
    ozk_sim::PublicKey::from_pem(pem).unwrap()
}

#[cfg(feature = "asymmetric")]
const RSA: &str = "MIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8AMIIBCgKCAQEAm5QmCOLwWAz8lYS51GJN1KELtSyfOaqRSKJZGiMoCiy4eQY9tLAAFG2hRews7My81jTcVDvuWGwbhr99VxJRXmI8zmU7EK374C6lymFrGAVbd4LDRQUaJqDpxE/bIpSUArDF3jGbQ0GjA+bNpK+fd3EVptSp7KndDdhNpEhy9yLyD0X8BI2mbldTddoTFIIUHiGO0E+ps5mryccfMljIYh+i5j6hc7SACE8DCHDy6vvaHV+twVe8bM3jJbDixf9M/SYnr1GMk+5/HNFrFX13AT+W0D4wyYnsAo45G0v3+0oPKOGHgk1pbs0mF18fL1pjORdnWHbQ0qW3GE4BAVmFjQIDAQAB";
#[cfg(feature = "asymmetric")]
const ED25519: &str = "MCowBQYDK2VwAyEA9HcAynFS39plzrZj3vSdgLVcbvEehk+LENrHXcgJ8Lo=";

#[cfg(feature = "asymmetric")]
#[test]
fn other_keys_are_refused() {
    let p256 = "MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEWN2OfIYgUj8llLmwH9MmoaEoOFcZp/eK+9eaSI5bq8peYa77oVXd7cPw0lsUFoIZxFhh89TCkK3zyJxZgJrCTQ==";
    for body in [p256, &RSA[..200], "AAAA", "?"] {
        let pem = format!("-----BEGIN PUBLIC KEY-----\n{body}\n-----END PUBLIC KEY-----\n");
        assert!(ozk_sim::PublicKey::from_pem(pem).is_err(), "{body}");
    }
}

#[tokio::test(start_paused = true)]
async fn binance_published_escaped_query() {
    let builder = Exchange::builder().account(
        "vmPUZE6mv9SD5VNHk4HlWFsOr6aKE2zvsw0MuIgwCIPy6utIco14y7Ju91duEh8A",
        "NhqPtmdSJYdKjVHjA7PZj4Mge3R5YNiP1e3UZjInClVN65XAbvqqM6A7H5fATj0j",
    );
    let vector = Vector {
        millis: 1_499_827_319_559,
        method: "POST",
        target: "/api/v3/order?symbol=%EF%BC%91%EF%BC%92%EF%BC%93%EF%BC%94%EF%BC%95%EF%BC%96&side=BUY&type=LIMIT&timeInForce=GTC&quantity=1&price=0.1&recvWindow=5000&timestamp=1499827319559&signature=e1353ec6b14d888f1164ae9af8228a3dbd508bc82eb867db8ab6046442f33ef3",
        headers: &[(
            "X-MBX-APIKEY",
            "vmPUZE6mv9SD5VNHk4HlWFsOr6aKE2zvsw0MuIgwCIPy6utIco14y7Ju91duEh8A",
        )],
        body: "",
    };
    vector.check(builder, Dialect::BinanceSpot, "%EF").await;
}

#[tokio::test(start_paused = true)]
async fn binance_published_query_and_body() {
    let builder = Exchange::builder().account(
        "vmPUZE6mv9SD5VNHk4HlWFsOr6aKE2zvsw0MuIgwCIPy6utIco14y7Ju91duEh8A",
        "NhqPtmdSJYdKjVHjA7PZj4Mge3R5YNiP1e3UZjInClVN65XAbvqqM6A7H5fATj0j",
    );
    let vector = Vector {
        millis: 1_499_827_319_559,
        method: "POST",
        target: "/api/v3/order?symbol=LTCBTC&side=BUY&type=LIMIT&timeInForce=GTC",
        headers: &[(
            "X-MBX-APIKEY",
            "vmPUZE6mv9SD5VNHk4HlWFsOr6aKE2zvsw0MuIgwCIPy6utIco14y7Ju91duEh8A",
        )],
        body: "quantity=1&price=0.1&recvWindow=5000&timestamp=1499827319559&signature=0fd168b8ddb4876a0358a8d14d0c9f3da0e9b20c5d52b2a00fcf7d1c602f9a77",
    };
    vector.check(builder, Dialect::BinanceSpot, "BUY").await;
}

#[tokio::test(start_paused = true)]
async fn binance_published_futures_body() {
    let builder = Exchange::builder().account(
        "dbefbc809e3e83c283a984c3a1459732ea7db1360ca80c5c2c8867408d28cc83",
        "2b5eb11e18796d12d88f13dc27dbbd02c2cc51ff7059765ed9821957d82bb4d9",
    );
    let vector = Vector {
        millis: 1_591_702_613_943,
        method: "POST",
        target: "/fapi/v1/order",
        headers: &[(
            "X-MBX-APIKEY",
            "dbefbc809e3e83c283a984c3a1459732ea7db1360ca80c5c2c8867408d28cc83",
        )],
        body: "symbol=BTCUSDT&side=BUY&type=LIMIT&quantity=1&price=9000&timeInForce=GTC&recvWindow=5000&timestamp=1591702613943&signature=3c661234138461fcc7a7d8746c6558c9842d4e10870d2ecbedf7777cad694af9",
    };
    vector.check(builder, Dialect::BinanceUsdm, "BUY").await;
}

#[cfg(feature = "asymmetric")]
#[tokio::test(start_paused = true)]
async fn binance_rsa_by_openssl() {
    let builder =
        Exchange::builder().account_with_public_key("made-up-binance-key", public_key(RSA));
    let vector = Vector {
        millis: 1_671_090_801_999,
        method: "POST",
        target: "/fapi/v1/order?timestamp=1671090801999&recvWindow=9999999&symbol=BTCUSDT&side=SELL&type=MARKET&quantity=1.23&signature=H%2BAXS9ErC%2BLrpJctdpSC3O3rfBp63eLQ2Kyr61OqEfT16lTQYyfZfsDYkXSBpXmkHFwtR427AMEDW6Hgp5UulxhKjGu98VbJtKt3ttpVZot20FiKONc7leUOom4fEoNh1wnSmZTgONzZIcY%2B1T00BGu4LNJyribFixxLj1CYmWwLWpS%2BXz1sKbwWisCYhsRHd91ENFhGS%2FIcsbrj7p5rQOvd8NkbkS4BCv4Yr%2Fqm5ci%2FdO1ziZgDMNU22YZDn%2BeLnOkRqxRdxZFhXXAP2tO8nEa3J92SHdjeQJVfqISsfsLmZQkbvwZZqA8dE9M%2F64if4Lf4w2cMdeiIAw%2FA%2Bkdf4A%3D%3D",
        headers: &[("X-MBX-APIKEY", "made-up-binance-key")],
        body: "",
    };
    vector.check(builder, Dialect::BinanceUsdm, "SELL").await;
}

#[cfg(feature = "asymmetric")]
#[tokio::test(start_paused = true)]
async fn binance_ed25519_by_openssl() {
    let builder =
        Exchange::builder().account_with_public_key("made-up-binance-key", public_key(ED25519));
    let vector = Vector {
        millis: 1_668_481_559_918,
        method: "POST",
        target: "/api/v3/order?symbol=BTCUSDT&side=SELL&type=LIMIT&timeInForce=GTC&quantity=1&price=0.2&timestamp=1668481559918&recvWindow=5000&signature=Ln0opEGEjE32szZk%2BBYPgRNR3myBwVbL31vt25BkZ82Srth2js2XMzob2uvDogtTBdYUl%2BHXhGVI9a6pkDYhCQ%3D%3D",
        headers: &[("X-MBX-APIKEY", "made-up-binance-key")],
        body: "",
    };
    vector.check(builder, Dialect::BinanceSpot, "SELL").await;
}

#[tokio::test(start_paused = true)]
async fn kraken_published_order() {
    let builder = Exchange::builder().account(
        "made-up-kraken-key",
        "kQH5HW/8p1uGOVjbgWA7FunAmGO8lsSUXNsu3eow76sz84Q18fWxnyRzBHCd3pd5nE9qa99HAZtuZuj6F1huXg==",
    );
    let vector = Vector {
        millis: 0,
        method: "POST",
        target: "/0/private/AddOrder",
        headers: &[
            ("API-Key", "made-up-kraken-key"),
            (
                "API-Sign",
                "4/dpxb3iT4tp/ZCVEwSnEsLxx0bqyhLpdfOpc6fn7OR8+UClSV5n9E6aSS8MPtnRfp32bAb0nmbRn6H8ndwLUQ==",
            ),
        ],
        body: "nonce=1616492376594&ordertype=limit&pair=XBTUSD&price=37500&type=buy&volume=1.25",
    };
    vector.check(builder, Dialect::Kraken, "XBT").await;
}

#[tokio::test(start_paused = true)]
async fn okx_order_by_ccxt() {
    let builder = Exchange::builder().account_with_passphrase(
        "made-up-okx-key-a8c3da",
        "made-up-secret-65043669b5864e0226fef855c60dfb9b",
        "made-up Pass+/=f7a9",
    );
    let vector = Vector {
        millis: 1_767_225_661_000,
        method: "POST",
        target: "/api/v5/trade/order",
        headers: &[
            ("OK-ACCESS-KEY", "made-up-okx-key-a8c3da"),
            ("OK-ACCESS-PASSPHRASE", "made-up Pass+/=f7a9"),
            ("OK-ACCESS-TIMESTAMP", "2026-01-01T00:01:01.000Z"),
            (
                "OK-ACCESS-SIGN",
                "nEQiUDeF2ptUwAEOCzAgDSx7pgfczfpuFwtorhslpPI=",
            ),
        ],
        body: r#"{"instId":"BTC-USDT","tdMode":"cash","clOrdId":"grid1","side":"buy","ordType":"limit","px":"30000","sz":"0.001"}"#,
    };
    vector.check(builder, Dialect::Okx, "BTC-").await;
}

#[tokio::test(start_paused = true)]
async fn okx_escaped_query_by_ccxt() {
    let builder = Exchange::builder().account_with_passphrase(
        "made-up-okx-key-a8c3da",
        "made-up-secret-65043669b5864e0226fef855c60dfb9b",
        "made-up Pass+/=f7a9",
    );
    let vector = Vector {
        millis: 1_767_312_000_007,
        method: "GET",
        target: "/api/v5/account/balance?ccy=BTC%2CETH&x=a%20b%2Bc%26d%3De%2Ff%3Ag%25h",
        headers: &[
            ("OK-ACCESS-KEY", "made-up-okx-key-a8c3da"),
            ("OK-ACCESS-PASSPHRASE", "made-up Pass+/=f7a9"),
            ("OK-ACCESS-TIMESTAMP", "2026-01-02T00:00:00.007Z"),
            (
                "OK-ACCESS-SIGN",
                "tG4907lzr/B+J3GtDWX4fRUH6rVYWGxX0MwnMN/K7aM=",
            ),
        ],
        body: "",
    };
    vector.check(builder, Dialect::Okx, "%2C").await;
}

#[tokio::test(start_paused = true)]
async fn bybit_order_by_ccxt() {
    let builder = Exchange::builder().account(
        "made-up-bybit-key-f8c734",
        "made-up-secret-bb54aaad1a51e7e1950ca06160a9e2c1",
    );
    let vector = Vector {
        millis: 1_767_225_661_000,
        method: "POST",
        target: "/v5/order/create",
        headers: &[
            ("X-BAPI-API-KEY", "made-up-bybit-key-f8c734"),
            ("X-BAPI-TIMESTAMP", "1767225661000"),
            ("X-BAPI-RECV-WINDOW", "5000"),
            (
                "X-BAPI-SIGN",
                "6bb23f26d1350e849c63968ad5f50019f650400890b69245e5450a2122621ba8",
            ),
        ],
        body: r#"{"category":"spot","symbol":"BTCUSDT","side":"Buy","orderType":"Limit","qty":"0.001","price":"30000","orderLinkId":"grid-1"}"#,
    };
    vector.check(builder, Dialect::Bybit, "Buy").await;
}

#[tokio::test(start_paused = true)]
async fn bybit_escaped_query_by_ccxt() {
    let builder = Exchange::builder().account(
        "made-up-bybit-key-f8c734",
        "made-up-secret-bb54aaad1a51e7e1950ca06160a9e2c1",
    );
    let vector = Vector {
        millis: 1_767_312_000_007,
        method: "GET",
        target: "/v5/order/history?category=spot&cursor=a%20b%2Bc%26d%3De%2Ff%3Ag%25h",
        headers: &[
            ("X-BAPI-API-KEY", "made-up-bybit-key-f8c734"),
            ("X-BAPI-TIMESTAMP", "1767312000007"),
            ("X-BAPI-RECV-WINDOW", "5000"),
            (
                "X-BAPI-SIGN",
                "d5c75b8ca522a2c09e533704e867a15ffcd741f28251b129f92f78e64d5ed1af",
            ),
        ],
        body: "",
    };
    vector.check(builder, Dialect::Bybit, "%2B").await;
}

#[cfg(feature = "asymmetric")]
#[tokio::test(start_paused = true)]
async fn bybit_rsa_by_ccxt() {
    let builder =
        Exchange::builder().account_with_public_key("made-up-bybit-key-5dcbf8", public_key(RSA));
    let vector = Vector {
        millis: 1_767_225_600_123,
        method: "GET",
        target: "/v5/order/realtime?symbol=BTCUSDT&category=linear",
        headers: &[
            ("X-BAPI-API-KEY", "made-up-bybit-key-5dcbf8"),
            ("X-BAPI-TIMESTAMP", "1767225600123"),
            ("X-BAPI-RECV-WINDOW", "5000"),
            (
                "X-BAPI-SIGN",
                "bTj0VWEQ813DTxMS2Su6WCXyRJBpyKI31FlnznHmp7Herp0HZWtSPVqpew9qbRehXXyHTzO4pIxSZK+6XFPQm+nUoL0JPwo6qtMbqpvHr524T2B7I4N71ZrrF3jYnQo3z0t6NOn5zQ6UWOPwJ3n6BofDxyNpMA3VmhJ6Poh0FRv+J2ZsWlsziCaVYWQFjEEhZQlpHb62KQNFHMVboOMRlI4tsGvoF1g53rdw0K5UtSCNEPXEuuT8YXz4TGBokdCzfTgFe9OnhMdWMyTbb2+wddzFlro0an+SSOVGaTMfqBQ62l+3kubNpoIuoVFC1qY1stsxBEJytB6sOn81VtsTPw==",
            ),
        ],
        body: "",
    };
    vector.check(builder, Dialect::Bybit, "BTCUSDT").await;
}
