//! What calls cost.

use futures_util::future::join_all;
use ozk_sim::Fault;
use ozk_venues::http::Method;
use ozk_venues::{
    BoxFuture, Call, Claim, Hook, Idempotency, Preset, RequestBuilder, Result, Venue, json,
};
use tokio::time::{Instant, timeout};

use crate::support::*;

const USDM: Preset = Preset::BinanceUsdm;

/// What one call takes from each bucket, by the client's own count: no reply comes.
async fn charged(
    preset: Preset,
    request: impl FnOnce(&Venue) -> RequestBuilder,
) -> Vec<(String, u32)> {
    let exchange = exchange(preset).build();
    let venue = client(preset, &exchange).stamp_locally().build().unwrap();
    exchange.script_with(|_| Some(Fault::silence()));
    assert!(timeout(millis(20), request(&venue).send()).await.is_err());
    let snapshot = venue.limiter().snapshot();
    let buckets = snapshot.buckets().iter().filter(|bucket| bucket.used() > 0);
    buckets
        .map(|bucket| (bucket.name().into(), bucket.used()))
        .collect()
}

async fn assert_charged(
    preset: Preset,
    expected: &[(&str, u32)],
    request: impl FnOnce(&Venue) -> RequestBuilder,
) {
    let expected: Vec<_> = expected
        .iter()
        .map(|&(name, cost)| (name.to_owned(), cost))
        .collect();
    assert_eq!(charged(preset, request).await, expected);
}

#[tokio::test(start_paused = true)]
async fn binances_weights_are_those_that_the_exchange_counts() {
    let shared = "GET ping,GET exchangeInfo,GET depth,GET depth?limit=50,GET depth?limit=100,GET depth?limit=101,\
        GET depth?limit=1000,GET depth?limit=5000,GET klines,GET klines?limit=99,GET klines?limit=100,\
        GET klines?limit=1001,GET ticker/price,GET ticker/price?symbol=A,GET openOrders,GET openOrders?symbol=A,\
        GET order,POST order,DELETE order";
    for (preset, prefix, own) in [
        (
            USDM,
            "/fapi/v1/",
            "POST batchOrders,DELETE allOpenOrders,GET userTrades",
        ),
        (
            Preset::BinanceSpot,
            "/api/v3/",
            "GET account,GET myTrades,GET myTrades?orderId=1,POST orderList/oco",
        ),
    ] {
        for line in shared.split(',').chain(own.split(',')) {
            let (method, path) = line.split_once(' ').unwrap();
            let method: Method = method.parse().unwrap();
            let request = |venue: &Venue| {
                venue
                    .request(method.clone(), format!("{prefix}{path}"))
                    .signed()
            };
            let (exchange, venue) = open(preset);
            let _ = request(&venue).send().await;
            let ours = charged(preset, request)
                .await
                .into_iter()
                .find(|(name, _)| name == "weight");
            assert_eq!(
                ours.map_or(0, |(_, cost)| cost),
                exchange.requests()[1].weight(),
                "{preset} {line}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn costs_follow_parameters_wherever_they_are() {
    use Preset::{BinanceSpot, Bybit, Kraken, Okx};
    let symbols = json!(vec!["A"; 21]).to_string();
    assert_charged(BinanceSpot, &[("weight", 40), ("requests", 1)], |v| {
        v.get("/api/v3/ticker/24hr").param("symbols", &*symbols)
    })
    .await;
    assert_charged(BinanceSpot, &[("weight", 20), ("requests", 1)], |v| {
        v.post("/api/v3/order/test")
            .form_param("computeCommissionRates", "true")
    })
    .await;
    assert_charged(
        USDM,
        &[("weight", 5), ("orders_10s", 5), ("orders_1m", 1)],
        |v| v.post("/fapi/v1/batchOrders").signed(),
    )
    .await;

    let batch = |size| json!(vec![json!({"instId": "BTC-USDT"}); size]);
    assert_charged(Okx, &[("orders", 3), ("batch", 3)], |v| {
        v.post("/api/v5/trade/batch-orders")
            .json(&batch(3))
            .signed()
    })
    .await;
    assert_charged(Okx, &[("cancel", 1)], |v| {
        v.post("/api/v5/trade/cancel-batch-orders")
            .json(&batch(1))
            .signed()
    })
    .await;
    let spot = json!({"category": "spot", "request": batch(4)});
    assert_charged(Bybit, &[("requests", 1), ("trade_spot", 4)], |v| {
        v.post("/v5/order/create-batch").json(&spot).signed()
    })
    .await;
    let orders = json!({"pair": "XBTUSD", "orders": batch(5)});
    assert_charged(Kraken, &[("trading", 3), ("nonce", 1)], |v| {
        v.post("/0/private/AddOrderBatch").json(&orders).signed()
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_unlisted_endpoint_takes_the_cautious_default_and_is_sent_once() {
    use Preset::{Bybit, Kraken, Okx};
    assert_charged(USDM, &[("weight", 20)], |v| v.get("/fapi/v9/new")).await;
    assert_charged(
        USDM,
        &[("weight", 20), ("orders_10s", 1), ("orders_1m", 1)],
        |v| v.post("/fapi/v9/newOrder").signed(),
    )
    .await;
    assert_charged(Okx, &[("private_2", 1)], |v| v.get("/api/v5/new").signed()).await;
    assert_charged(Okx, &[("public_2", 1)], |v| v.get("/api/v5/new")).await;
    assert_charged(Bybit, &[("requests", 1), ("private_1", 1)], |v| {
        v.get("/v5/new").signed()
    })
    .await;
    assert_charged(Kraken, &[("calls", 4), ("nonce", 1)], |v| {
        v.post("/0/private/New").signed()
    })
    .await;
    for preset in VENUES {
        let (exchange, venue) = open(preset);
        exchange.script("/new", [Fault::lost_reply()]);
        assert_eq!(
            venue
                .post("/new")
                .signed()
                .send()
                .await
                .unwrap_err()
                .attempts()
                .len(),
            1
        );
    }
}

struct Pricey;

impl Hook for Pricey {
    fn before_call<'a>(&'a self, call: &'a mut Call) -> BoxFuture<'a, Result<()>> {
        call.set_default_claim(&Claim::new().weight(77));
        Box::pin(async { Ok(()) })
    }
}

#[tokio::test(start_paused = true)]
async fn what_the_caller_sets_wins() {
    assert_charged(USDM, &[("weight", 7), ("orders_1m", 1)], |v| {
        order(v, "a1").weight(7).cost("orders_10s", 0)
    })
    .await;

    let (exchange, venue) = open(Preset::Kraken);
    exchange.script("/0/private/Balance", [Fault::lost_reply()]);
    assert!(
        read(&venue)
            .idempotency(Idempotency::NonIdempotent)
            .send()
            .await
            .is_err()
    );

    let (exchange, _) = open(USDM);
    let lenient = |_: &ozk_venues::Reply<'_>| ozk_venues::Verdict::success();
    let venue = client(USDM, &exchange)
        .pipeline(move |pipeline| pipeline.hook(Pricey).classifier(lenient))
        .build()
        .unwrap();
    assert_eq!(venue.get("/nothing").send().await.unwrap().status(), 404);
    assert_eq!(used(&venue, "weight"), 77);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_leaves_at_once_when_reads_have_spent_the_quota() {
    for (preset, calls) in [
        (USDM, 600),
        (Preset::BinanceSpot, 400),
        (Preset::Bybit, 700),
    ] {
        let (exchange, venue) = open(preset);
        order(&venue, "a1").send().await.unwrap();
        let heavy = || match preset {
            Preset::Bybit => venue.get("/v5/market/tickers"),
            _ => read(&venue),
        };
        let flood = join_all((0..calls).map(|_| heavy().send()));
        let urgent = async {
            tokio::time::sleep(secs(2)).await;
            let began = Instant::now();
            cancel(&venue, "a1").send().await.unwrap();
            began.elapsed()
        };
        let (reads, waited) = tokio::join!(flood, urgent);
        assert!(waited < millis(50), "{preset}");
        assert!(
            reads.iter().any(Result::is_err) || exchange.now() > start() + secs(5),
            "the quota was never spent"
        );
    }
}
