//! Whose budget pays, how it is corrected, and the options that set it.

use std::time::SystemTime;

use futures_util::future::join_all;
use ozk_sim::{Fault, Limit, Reply, Verdict};
use ozk_venues::{Bucket, Category, Limiter, Preset, Scope, Venue, VenueBuilder, code};

use crate::support::*;

const USDM: Preset = Preset::BinanceUsdm;

fn limit(venue: &Venue, bucket: &str) -> u32 {
    venue.limiter().snapshot().bucket(bucket).unwrap().limit()
}

#[tokio::test(start_paused = true)]
async fn usage_headers_count_what_others_spend() {
    let (exchange, venue) = open(USDM);
    exchange.spend(1000);
    read(&venue).send().await.unwrap();
    assert!(used(&venue, "weight") >= 1006);

    let other_window = client(USDM, &exchange)
        .bucket(Bucket::new("weight", 100, secs(1)))
        .build()
        .unwrap();
    read(&other_window).send().await.unwrap();
    assert_eq!(used(&other_window, "weight"), 6);

    let (exchange, venue) = open(Preset::Bybit);
    let other_program = client(Preset::Bybit, &exchange).build().unwrap();
    join_all(["a1", "a2", "a3"].map(|id| order(&other_program, id).send())).await;
    order(&venue, "b1").send().await.unwrap();
    assert_eq!(used(&venue, "trade"), 4);
}

#[tokio::test(start_paused = true)]
async fn binances_limits_are_refreshed_on_request() {
    for preset in [USDM, Preset::BinanceSpot] {
        let weight = [Limit::aligned(900, secs(60)), Limit::aligned(50, secs(1))];
        let exchange = exchange(preset)
            .weight_limits(weight)
            .order_limits([Limit::aligned(7, secs(10))])
            .build();
        let venue = client(preset, &exchange).build().unwrap();
        venue.refresh_limits().await.unwrap();
        assert_eq!(
            (limit(&venue, "weight"), limit(&venue, "orders_10s")),
            (900, 7)
        );

        let damaged = r#"{"rateLimits":[{"rateLimitType":"REQUEST_WEIGHT","interval":"MINUTE","intervalNum":1,"limit":-5}]}"#;
        for body in ["{}", damaged] {
            exchange.script_with(move |_| Some(Fault::reply(Reply::new(200).json(body))));
            assert_eq!(
                venue.refresh_limits().await.unwrap_err().code(),
                code::DECODE
            );
        }
        assert_eq!(limit(&venue, "weight"), 900);
    }
    let (_, okx) = open(Preset::Okx);
    assert_eq!(
        okx.refresh_limits().await.unwrap_err().category(),
        Category::NotSupported
    );
}

#[tokio::test(start_paused = true)]
async fn two_accounts_share_the_weight_and_the_clock_but_not_their_orders() {
    const OTHER: &str = "made-up-api-key-2";
    let exchange = exchange(USDM)
        .account(OTHER, SECRET)
        .order_limits([Limit::aligned(5, secs(10))])
        .build();
    let orders = Bucket::aligned("orders_10s", 5, secs(10))
        .per(Scope::Account)
        .named_only();
    let first = client(USDM, &exchange).bucket(orders).build().unwrap();
    let second = wired(USDM, &exchange)
        .credentials(OTHER, SECRET)
        .share_with(&first)
        .build()
        .unwrap();

    let place = async |venue: &Venue, n| order(venue, &format!("a{n}")).send().await.unwrap();
    join_all((0..5).flat_map(|n| [place(&first, n), place(&second, n)])).await;
    assert!(exchange.now() < start() + secs(1));
    place(&second, 5).await;
    assert!(exchange.now() > start() + secs(10));

    tokio::try_join!(read(&first).send(), read(&second).send()).unwrap();
    assert!(used(&first, "weight") >= 11 && used(&first, "weight") == used(&second, "weight"));
    assert_eq!(requests_to(&exchange, "/fapi/v1/time").len(), 1);
    assert_eq!(exchange.counters().count(Verdict::RateLimited), 0);
}

#[tokio::test(start_paused = true)]
async fn a_limiter_of_your_own_needs_none_of_the_presets_buckets() {
    for preset in VENUES {
        let exchange = exchange(preset).build();
        let limiter = Limiter::new([Bucket::new("mine", 100, secs(1))]).unwrap();
        let venue = client(preset, &exchange).limiter(limiter).build().unwrap();
        read(&venue).send().await.unwrap();
        order(&venue, "a1").send().await.unwrap();
        assert!(used(&venue, "mine") > 0);
    }
}

#[test]
fn options_that_cannot_hold_are_named() {
    let keyed = |preset| Venue::builder(preset).credentials(KEY, SECRET);
    let spot = Venue::builder(Preset::BinanceSpot).build().unwrap();
    let cases: [(VenueBuilder, &str); 10] = [
        (keyed(Preset::Okx), "passphrase"),
        (keyed(USDM).passphrase(PASSPHRASE), "passphrase"),
        (
            Venue::builder(Preset::Okx).passphrase(PASSPHRASE),
            "credentials",
        ),
        (keyed(Preset::Kraken).recv_window(secs(5)), "recv_window"),
        (keyed(USDM).recv_window(secs(61)), "recv_window"),
        (keyed(USDM).share_with(&spot), "share_with"),
        (
            keyed(USDM)
                .bucket(Bucket::in_flight("a", 1))
                .limiter(spot.limiter().clone()),
            "bucket",
        ),
        (
            keyed(USDM)
                .server_clock(spot.clock().clone())
                .clock_options(|c| c.local_clock(SystemTime::now)),
            "clock_options",
        ),
        (
            keyed(USDM).clock_options(|clock| clock.refresh_after(secs(0))),
            "refresh_after",
        ),
        (
            keyed(USDM).clock_options(|clock| clock.endpoint("/time", "serverTime")),
            "pointer",
        ),
    ];
    for (builder, option) in cases {
        let error = builder.build().unwrap_err();
        assert!(
            error.code() == code::INVALID_OPTION && error.message().contains(option),
            "{error}"
        );
    }
}
