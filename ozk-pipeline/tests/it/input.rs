//! Bad input gets a clear error, with nothing sent.

use crate::support::*;

#[test]
fn an_invalid_option_fails_the_build_by_name() {
    let at = |url: &str| Pipeline::builder(url);
    let good = || at("http://localhost");
    let signer = || QuerySigner::binance(KEY, SECRET);
    let remote_proxy = HttpTransport::builder().proxy(Proxy::url("http://proxy.test"));
    for (builder, named) in [
        (at("venue.test"), "base_url"),
        (at("ftp://venue.test"), "base_url"),
        (at("https://venue.test:99999"), "base_url"),
        (at("https://venue.test/?a=1"), "base_url"),
        (at("https://venue.test/a/../b"), "base_url"),
        (at(&format!("https://me:{SECRET}@venue.test")), "base_url"),
        (
            at("http://venue.test").signer(signer()),
            "dangerous_allow_plain_http",
        ),
        (
            good().connections(|_| remote_proxy).signer(signer()),
            "dangerous_allow_plain_http",
        ),
        (
            good().signer(QuerySigner::binance(format!("{KEY}\nx"), SECRET)),
            "control character",
        ),
        (good().known_secret("short"), "known_secret"),
        (good().header("x", format!("{SECRET}\n")), "header"),
        (good().header("host", "other.test"), "header"),
        (good().max_response_body(0), "max_response_body"),
        (good().max_logged_body(0), "max_logged_body"),
        (
            good().timeouts(Timeouts::new().acquire(secs(0))),
            "timeouts.acquire",
        ),
        (
            good().timeouts(Timeouts::new().attempt(secs(u64::MAX))),
            "timeouts.attempt",
        ),
        (
            good().timeouts(Timeouts::new().attempt(secs(9)).overall(secs(8))),
            "timeouts.overall",
        ),
        (
            good().usage_header(UsageHeader::used("x-used", "wieght")),
            "wieght",
        ),
        (
            good().usage_header(UsageHeader::used("x used", "weight")),
            "usage_header",
        ),
    ] {
        let error = builder.build().unwrap_err();
        assert_eq!(error.category(), Category::Validation, "{error}");
        assert!(error.message().contains(named), "{error}");
        let shown = format!("{error:?}");
        assert!(!shown.contains(SECRET) && !shown.contains(KEY), "{shown}");
    }
    at("http://venue.test")
        .signer(signer())
        .dangerous_allow_plain_http()
        .build()
        .unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_bad_request_is_never_sent() {
    let venue = venue();
    let exchange = builder(&venue)
        .base_url("http://localhost/api")
        .build()
        .unwrap();
    let get = |path: &str| exchange.get(path).signed();
    let many_headers = (0..300).fold(get("/x"), |request, n| {
        request.header(format!("x-{n}"), "1")
    });
    for request in [
        get("/../admin"),
        get("/%2e%2E/admin"),
        get("/a/..;/b"),
        get("/a\\b"),
        get("/a\r\nHost: other.test"),
        get("/a#b"),
        get("//other.test/api/x"),
        get("http://other.test/api/x"),
        get("https://localhost/api/x"),
        get("http://localhost/apiary"),
        get("/orders").segment(""),
        get("/orders").segment(".."),
        get("/x?symbol=BTC").param("limit", 5),
        get("/x").param("big", "x".repeat(70_000)),
        get("/x").header("x", format!("{SECRET}\r\n")),
        get("/x").header(format!("{SECRET} "), "x"),
        get("/x").header("host", "other.test"),
        get("/x").body("a").form_param("b", 1),
        many_headers,
    ] {
        let described = format!("{request:?}");
        let error = failure(request).await;
        let judged = (error.category(), error.outcome());
        assert_eq!(
            judged,
            (Category::Validation, Outcome::NotSent),
            "{described}: {error}"
        );
        assert!(!format!("{error:?}").contains(SECRET));
    }
    assert!(venue.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_request_that_needs_a_signer_is_not_sent_without_one() {
    let venue = venue();
    let exchange = unsigned(&venue).build().unwrap();
    for request in [read(&exchange), exchange.get(TIME).key_only()] {
        assert_eq!(failure(request).await.code(), code::SECRET_MISSING);
    }
    assert_eq!(venue.counters().connections_opened(), 0);
}

#[tokio::test(start_paused = true)]
async fn credentials_put_in_by_hand_do_not_cross_plain_http() {
    let venue = venue();
    let exchange = unsigned(&venue)
        .base_url("http://venue.test")
        .known_secret(SECRET);
    let exchange = exchange.build().unwrap();
    for request in [
        exchange.get("/bot").segment(SECRET),
        exchange.get(TIME).param("t", SECRET),
        exchange.get(TIME).header("x-t", SECRET),
        exchange.get(TIME).header("authorization", "Basic eDp5"),
        exchange.post(TIME).body(SECRET),
    ] {
        assert!(failure(request).await.message().contains("plain HTTP"));
    }
    exchange
        .set_signer(QuerySigner::binance(KEY, SECRET))
        .unwrap_err();
    exchange.get(TIME).send().await.unwrap();
    sole_request(&venue);
}
