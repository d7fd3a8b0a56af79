//! The limiter, as the pipeline drives it.

use ozk_pipeline::ratelimit::Usage;
use tokio::task::JoinSet;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_burst_stays_inside_the_venues_window() {
    let limit = ozk_sim::Limit::sliding(20, secs(1));
    let venue = Exchange::builder()
        .weight_limits([limit])
        .latency(millis(10))
        .jitter(millis(30));
    let venue = venue.build();
    let exchange = limited(&venue, [Bucket::new("weight", 20, secs(1))]);
    let burst: JoinSet<_> = (0..200).map(|_| exchange.get(TIME).send()).collect();
    assert!(burst.join_all().await.iter().all(Result::is_ok));
    assert_eq!(venue.counters().limits()[0].peak(), 20);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_cannot_be_admitted_fails_at_once_and_is_not_retried() {
    let venue = venue();
    let exchange = limited(&venue, [Bucket::new("weight", 10, secs(60))]);
    read(&exchange).weight(10).send().await.unwrap();
    let started = Instant::now();
    for (request, code) in [
        (read(&exchange), code::RATE_LIMIT_TIMEOUT),
        (read(&exchange).weight(11), code::WEIGHT_TOO_LARGE),
        (read(&exchange).cost("wieght", 1), code::UNKNOWN_BUCKET),
    ] {
        let error = failure(request).await;
        assert_eq!((error.code(), error.outcome()), (code, Outcome::NotSent));
        assert_eq!(error.attempts().len(), 1);
    }
    read(&exchange).weight(0).send().await.unwrap();
    assert_eq!((venue.requests().len(), started.elapsed()), (2, secs(0)));
}

#[tokio::test(start_paused = true)]
async fn a_wait_ends_by_whichever_timeout_falls_first() {
    for (timeouts, code) in [
        (Timeouts::new().acquire(secs(2)), code::RATE_LIMIT_TIMEOUT),
        (Timeouts::new().overall(secs(2)), code::TIMEOUT),
        (
            Timeouts::new().acquire(secs(2)).overall(secs(2)),
            code::RATE_LIMIT_TIMEOUT,
        ),
    ] {
        let venue = venue();
        let exchange = limited(&venue, [Bucket::in_flight("slot", 1)]);
        venue.script(ORDER, [Fault::late_reply(secs(9))]);
        let holder = tokio::spawn(order(&exchange).send());
        sleep(secs(1)).await;
        let started = Instant::now();
        let error = failure(order(&exchange).timeouts(timeouts)).await;
        assert_eq!((error.code(), error.outcome()), (code, Outcome::NotSent));
        assert_eq!(started.elapsed(), secs(2));
        holder.await.unwrap().unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_passes_five_hundred_queued_polls() {
    let venue = venue();
    let exchange = limited(&venue, [Bucket::new("weight", 100, secs(1)).reserve(10)]);
    let polls: JoinSet<_> = (0..500).map(|_| exchange.get(TIME).send()).collect();
    sleep(millis(100)).await;
    assert_eq!(venue.requests().len(), 90);

    let started = Instant::now();
    order(&exchange)
        .priority(Priority::Urgent)
        .send()
        .await
        .unwrap();
    assert_eq!(started.elapsed(), secs(0));
    drop(polls);
    sleep(secs(10)).await;
    assert_eq!(
        (
            venue.requests().len(),
            exchange.limiter().snapshot().queued()
        ),
        (91, 0)
    );
}

#[tokio::test(start_paused = true)]
async fn two_keys_share_the_weight_and_keep_their_own_orders() {
    let venue = Exchange::builder()
        .account(KEY, SECRET)
        .account("second-api-key", SECRET)
        .build();
    let orders = Bucket::new("orders", 1, secs(60))
        .per(Scope::Account)
        .named_only();
    let first = limited(&venue, [Bucket::new("weight", 10, secs(60)), orders]);
    let second = unsigned(&venue).signer(QuerySigner::binance("second-api-key", SECRET));
    let second = second.limiter(first.limiter().clone());
    let [second, third] =
        [second.clone(), second.account("sub-account")].map(|it| it.build().unwrap());

    for exchange in [&first, &second, &third] {
        order(exchange).cost("orders", 1).send().await.unwrap();
        let error = failure(order(exchange).cost("orders", 1)).await;
        assert_eq!(error.code(), code::RATE_LIMIT_TIMEOUT);
    }
    assert_eq!(used(&first, "weight"), 3);
}

#[tokio::test(start_paused = true)]
async fn endpoint_buckets_are_keyed_by_path_unless_told() {
    let venue = venue();
    let exchange = limited(
        &venue,
        [Bucket::new("each", 1, secs(60)).per(Scope::Endpoint)],
    );
    read(&exchange).send().await.unwrap();
    order(&exchange).send().await.unwrap();
    assert_eq!(
        failure(read(&exchange)).await.code(),
        code::RATE_LIMIT_TIMEOUT
    );
    read(&exchange)
        .key(Scope::Endpoint, "other")
        .send()
        .await
        .unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_servers_count_corrects_ours() {
    let from_body = |_: &Reply<'_>| Verdict::success().usage("weight", Usage::Used(1190));
    for (configure, header) in [
        (Some(UsageHeader::used("X-Count", "weight")), "1190"),
        (Some(UsageHeader::remaining("X-Count", "weight")), " 10"),
        (None, ""),
    ] {
        let venue = venue();
        let limiter = Limiter::new([Bucket::new("weight", 1200, secs(60))]).unwrap();
        let exchange = match configure {
            Some(usage) => builder(&venue).usage_header(usage),
            None => builder(&venue).classifier(from_body),
        };
        let exchange = exchange.limiter(limiter).build().unwrap();
        venue.script(TIME, [reply(200, ("x-count", header))]);
        exchange.get(TIME).weight(10).send().await.unwrap();
        assert_eq!(used(&exchange, "weight"), 1190);
        assert_eq!(
            failure(read(&exchange).weight(20)).await.code(),
            code::RATE_LIMIT_TIMEOUT
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_429_or_418_stops_every_clone_even_with_no_buckets() {
    for (fault, pause) in [
        (reply(429, ("Retry-After", "90")), 90),
        (reply(418, ("Retry-After", "7200")), 7200),
        (Fault::status(418), 120),
    ] {
        let venue = venue();
        let exchange = pipeline(&venue);
        venue.script(ORDER, [fault]);
        failure(order(&exchange)).await;
        let error = failure(read(&exchange.clone()).priority(Priority::Urgent)).await;
        assert_eq!(
            (error.code(), error.retry_after()),
            (code::RATE_LIMIT_TIMEOUT, Some(secs(pause)))
        );
        exchange.limiter().resume();
        read(&exchange).send().await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_429_whose_body_is_lost_still_pauses() {
    let venue = venue();
    let exchange = builder(&venue).max_response_body(4).build().unwrap();
    let long = ozk_sim::Reply::new(429)
        .header("Retry-After", 90)
        .body("slow down");
    venue.script(ORDER, [Fault::reply(long)]);
    assert_eq!(
        failure(order(&exchange)).await.retry_after(),
        Some(secs(90))
    );
    assert_eq!(exchange.limiter().snapshot().paused_for(), Some(secs(90)));
}

#[tokio::test(start_paused = true)]
async fn a_pause_of_the_order_bucket_spares_cancels_and_a_misspelt_one_stops_all() {
    for (bucket, others_pass) in [("orders", true), ("odrers", false)] {
        let venue = venue();
        let classifier = move |reply: &Reply<'_>| {
            Verdict::from_status(reply.status()).pause(Pause::buckets([bucket]).lasting(secs(90)))
        };
        let limiter = Limiter::new([Bucket::new("orders", 10, secs(10)).named_only()]).unwrap();
        let exchange = builder(&venue)
            .limiter(limiter)
            .classifier(classifier)
            .build()
            .unwrap();
        venue.script(ORDER, [Fault::status(429)]);
        failure(order(&exchange).cost("orders", 1)).await;
        let error = failure(order(&exchange).cost("orders", 1)).await;
        assert_eq!(error.retry_after(), Some(secs(90)));
        assert_eq!(read(&exchange).send().await.is_ok(), others_pass);
    }
}
