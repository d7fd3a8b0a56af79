//! Stamps, nonces, deadlines and the clock that judges them.

use ozk_sim::Verdict::{Accepted, BadKey, BadNonce, BadSignature, BadTimestamp};
use ozk_sim::{Dialect, Exchange, Fault};

use crate::client::*;

#[tokio::test(start_paused = true)]
async fn stamps_are_judged_to_the_millisecond() {
    for (dialect, path, oldest, newest) in [
        (Dialect::BinanceUsdm, "/fapi/v3/account", 5000, 999),
        (Dialect::Bybit, "/v5/account/info", 5000, 999),
        (Dialect::Okx, "/api/v5/account/balance", 30_000, 30_000),
    ] {
        let exchange = builder(dialect).build();
        for (millis, verdict) in [
            (START - oldest - 1, BadTimestamp),
            (START - oldest, Accepted),
            (START + newest, Accepted),
            (START + newest + 1, BadTimestamp),
        ] {
            send(
                &exchange,
                &Signer {
                    millis,
                    ..Signer::new(dialect, &exchange)
                }
                .sign("GET", path, &[]),
            )
            .await;
            let request = exchange.take_requests().remove(0);
            assert_eq!(
                (request.verdict(), request.stamp()),
                (verdict, Some(at_millis(millis))),
                "{dialect:?}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn spot_takes_microseconds_and_windows_up_to_a_minute() {
    let exchange = builder(Dialect::BinanceSpot).build();
    for (millis, window, verdict) in [
        (START * 1000 - 100_500, "100.5", Accepted),
        (START * 1000 - 100_501, "100.5", BadTimestamp),
        (START - 60_000, "60000", Accepted),
        (START, "60001", BadTimestamp),
        (START, "NaN", BadTimestamp),
        (u64::MAX, "5000", BadTimestamp),
    ] {
        let signer = Signer {
            millis,
            ..Signer::new(Dialect::BinanceSpot, &exchange)
        };
        send(
            &exchange,
            &signer.sign("GET", "/api/v3/account", &[("recvWindow", window)]),
        )
        .await;
        assert_eq!(last_verdict(&exchange), verdict, "{millis} {window}");
    }
}

#[tokio::test(start_paused = true)]
async fn kraken_nonces_rise_per_key_in_order_of_arrival() {
    let exchange = builder(Dialect::Kraken).build();
    let signer = Signer::new(Dialect::Kraken, &exchange);
    let balance = |key, nonce| {
        Signer {
            key,
            nonce: Some(nonce),
            ..signer
        }
        .sign("POST", "/0/private/Balance", &[])
    };
    exchange.script("/0/private/Balance", [Fault::late_arrival(ms(50))]);
    let (first, second) = (balance("alice-key", 1), balance("alice-key", 2));
    tokio::join!(biased; send(&exchange, &first), send(&exchange, &second));
    send(&exchange, &second).await;
    send(&exchange, &balance("bob-key", 1)).await;
    let seen: Vec<_> = exchange
        .requests()
        .iter()
        .map(|r| (r.nonce().unwrap(), r.verdict()))
        .collect();
    assert_eq!(
        seen,
        [(2, Accepted), (1, BadNonce), (2, BadNonce), (1, Accepted)]
    );
}

#[tokio::test(start_paused = true)]
async fn a_requests_own_deadline_is_kept() {
    let kraken = builder(Dialect::Kraken).latency(ms(3000)).build();
    for (deadline, verdict) in [
        ("2026-01-01T00:00:02.999Z", BadTimestamp),
        ("2026-01-01T00:00:09Z", Accepted),
    ] {
        let signer = Signer::new(Dialect::Kraken, &kraken);
        send(
            &kraken,
            &signer.sign("POST", "/0/private/AddOrder", &[("deadline", deadline)]),
        )
        .await;
        assert_eq!(last_verdict(&kraken), verdict);
    }
    let okx = builder(Dialect::Okx).build();
    let order = Signer::new(Dialect::Okx, &okx).sign("POST", "/api/v5/trade/order", &[]);
    for (deadline, verdict) in [(START - 1, BadTimestamp), (START, Accepted)] {
        send(
            &okx,
            &order.replacen("\r\n", &format!("\r\nexpTime: {deadline}\r\n"), 1),
        )
        .await;
        assert_eq!(last_verdict(&okx), verdict);
    }
    assert_eq!((kraken.orders().len(), okx.orders().len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn okx_checks_the_passphrase_and_futures_want_the_signature_last() {
    let okx = builder(Dialect::Okx).build();
    let read = Signer::new(Dialect::Okx, &okx).sign("GET", "/api/v5/account/balance", &[]);
    send(&okx, &read.replace("phrase", "wrong")).await;
    assert_eq!(last_verdict(&okx), BadKey);

    for (dialect, path, verdict) in [
        (Dialect::BinanceUsdm, "/fapi/v3/account", BadSignature),
        (Dialect::BinanceSpot, "/api/v3/account", Accepted),
    ] {
        let exchange = builder(dialect).build();
        let stamp = format!("&timestamp={START}");
        let read = Signer::new(dialect, &exchange).sign("GET", path, &[("a", "b")]);
        send(
            &exchange,
            &read
                .replace(&stamp, "")
                .replace(" HTTP", &format!("{stamp} HTTP")),
        )
        .await;
        assert_eq!(last_verdict(&exchange), verdict);
    }
}

#[tokio::test(start_paused = true)]
async fn the_clock_has_an_offset_and_a_drift() {
    let fast = usdm().clock_ahead(ms(45_000)).clock_drift_ppm(100).build();
    let slow = usdm()
        .clock_behind(ms(45_000))
        .clock_drift_ppm(-100)
        .build();
    wait(1_000_000).await;
    assert_eq!(fast.now(), at_millis(START + 45_000 + 1_000_100));
    assert_eq!(slow.now(), at_millis(START - 45_000 + 999_900));
}

#[tokio::test(start_paused = true)]
async fn a_seed_replays_its_latencies() {
    async fn round_trips(exchange: Exchange) -> Vec<std::time::Duration> {
        let mut trips = Vec::new();
        for _ in 0..50 {
            let start = tokio::time::Instant::now();
            send(&exchange, &get(TIME)).await;
            trips.push(start.elapsed());
        }
        trips
    }
    let run = |seed| round_trips(usdm().latency(ms(20)).jitter(ms(10)).seed(seed).build());
    let trips = run(1).await;
    assert!(
        trips.iter().all(|trip| (ms(40)..=ms(60)).contains(trip)),
        "{trips:?}"
    );
    assert_eq!(trips, run(1).await);
    assert_ne!(trips, run(2).await);
}
