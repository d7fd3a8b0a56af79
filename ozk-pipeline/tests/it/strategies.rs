//! The breaker, the retry budget and hedging, as the pipeline places them.

use ozk_pipeline::retry::BreakerState;

use crate::support::*;

fn breaker() -> Breaker {
    Breaker::builder().min_throughput(2).build().unwrap()
}

async fn opened(venue: &Exchange) -> (Pipeline, Breaker) {
    let (exchange, breaker) = (pipeline(venue), breaker());
    exchange.set_breaker(Some(breaker.clone()));
    venue.script(ACCOUNT, [Fault::status(503), Fault::status(503)]);
    // The third attempt meets the open breaker, which must not hide the peer's error.
    assert_eq!(failure(read(&exchange)).await.code(), "http.status.503");
    assert_eq!(
        (breaker.state(), venue.take_requests().len()),
        (BreakerState::Open, 2)
    );
    (exchange, breaker)
}

#[tokio::test(start_paused = true)]
async fn an_open_breaker_lets_only_urgent_requests_pass() {
    let venue = venue();
    let (exchange, _) = opened(&venue).await;
    let error = failure(order(&exchange)).await;
    assert_eq!(
        (error.code(), error.outcome()),
        (code::CIRCUIT_OPEN, Outcome::NotSent)
    );
    order(&exchange)
        .priority(Priority::Urgent)
        .send()
        .await
        .unwrap();
    sole_request(&venue);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_trial_lets_the_next_call_try() {
    let venue = venue();
    let (exchange, breaker) = opened(&venue).await;
    sleep(secs(5)).await;
    venue.script(ACCOUNT, [Fault::silence()]);
    tokio::time::timeout(secs(1), read(&exchange).send())
        .await
        .unwrap_err();
    read(&exchange).send().await.unwrap();
    assert_eq!(breaker.state(), BreakerState::Closed);
}

#[tokio::test(start_paused = true)]
async fn a_4xx_and_a_wait_in_our_own_queue_do_not_open_it() {
    let (venue, breaker) = (venue(), breaker());
    let limiter = Limiter::new([Bucket::in_flight("slot", 1)]).unwrap();
    let exchange = builder(&venue)
        .limiter(limiter)
        .breaker(breaker.clone())
        .build()
        .unwrap();
    venue.script(
        ORDER,
        [Fault::status(400), Fault::status(404), Fault::silence()],
    );
    failure(order(&exchange)).await;
    failure(order(&exchange)).await;
    let _holder = tokio::spawn(order(&exchange).send());
    sleep(secs(1)).await;
    for _ in 0..3 {
        let request = read(&exchange).timeouts(Timeouts::new().overall(secs(1)));
        assert_eq!(failure(request).await.outcome(), Outcome::NotSent);
    }
    assert_eq!(breaker.state(), BreakerState::Closed);
}

#[tokio::test(start_paused = true)]
async fn a_budget_keeps_an_outage_from_tripling_the_load() {
    let venue = venue();
    venue.script_with(|_| Some(Fault::status(503)));
    let budget = RetryBudget::new(0.1, 0, secs(600)).unwrap();
    let exchange = builder(&venue).retry_budget(budget).build().unwrap();
    for _ in 0..100 {
        failure(read(&exchange)).await;
    }
    assert_eq!(venue.take_requests().len(), 110);
    exchange.set_retry_budget(None);
    assert_eq!(failure(read(&exchange)).await.attempts().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_hedge_is_paid_for_and_signed_afresh() {
    let (venue, log) = (venue(), Log::capture());
    let exchange = limited(&venue, [Bucket::new("weight", 10, secs(60))]);
    venue.script(ACCOUNT, [Fault::silence()]);
    let started = Instant::now();
    let response = read(&exchange)
        .hedge_after(millis(50))
        .send()
        .await
        .unwrap();
    assert_eq!(
        (response.attempt_count(), started.elapsed()),
        (2, millis(50))
    );
    assert_eq!(
        (
            used(&exchange, "weight"),
            exchange.limiter().snapshot().permits()
        ),
        (2, 0)
    );
    let requests = venue.requests();
    assert!(requests[0].stamp() < requests[1].stamp());
    assert!(!log.take().contains("ERROR"), "the loser's end is routine");
}

#[tokio::test(start_paused = true)]
async fn nothing_is_hedged_without_idempotency_spare_quota_and_budget() {
    let roomy = || Bucket::new("weight", 10, secs(60));
    let no_retries = RetryBudget::new(0.0, 0, secs(10)).unwrap();
    type Request = fn(&Pipeline) -> RequestBuilder;
    for (request, bucket, budget) in [
        (order as Request, roomy(), None),
        (read, Bucket::new("weight", 2, secs(1)), None),
        (
            |exchange| read(exchange).priority(Priority::Urgent),
            roomy().reserve(9),
            None,
        ),
        (read, roomy(), Some(no_retries)),
    ] {
        let venue = venue();
        let exchange = limited(&venue, [bucket]);
        exchange.set_retry_budget(budget);
        venue.script_with(|_| Some(Fault::late_reply(secs(5))));
        let response = request(&exchange)
            .weight(2)
            .hedge_after(millis(50))
            .send()
            .await
            .unwrap();
        assert_eq!(
            (response.attempt_count(), used(&exchange, "weight")),
            (1, 2)
        );
        sole_request(&venue);
    }
}

#[tokio::test(start_paused = true)]
async fn a_hedge_that_fails_counts_as_an_attempt() {
    let venue = venue();
    venue.script(ACCOUNT, [Fault::status(400), Fault::lost_reply()]);
    venue.script_connects([ConnectFault::delay(secs(1))]);
    let request = read(&pipeline(&venue)).retry_policy(RetryPolicy::none());
    let error = failure(request.hedge_after(millis(50))).await;
    assert_eq!(
        (error.attempts().len(), error.outcome()),
        (2, Outcome::Unknown)
    );
}

#[tokio::test(start_paused = true)]
async fn a_new_key_signs_the_next_attempt_and_the_old_one_stays_masked() {
    let (key, secret) = ("rotated-api-key", "rotated-api-secret");
    let venue = Exchange::builder()
        .account(KEY, SECRET)
        .account(key, secret)
        .build();
    let exchange = pipeline(&venue);
    venue.script(ACCOUNT, [reply(503, ("Retry-After", "2"))]);
    let retried = tokio::spawn(read(&exchange).send());
    sleep(secs(1)).await;
    exchange
        .set_signer(QuerySigner::binance("bad\nkey", secret))
        .unwrap_err();
    exchange
        .set_signer(QuerySigner::binance(key, secret))
        .unwrap();
    retried.await.unwrap().unwrap();

    assert_eq!(venue.requests()[1].account(), Some(key));
    let text = format!("{KEY} {SECRET} {key} {secret}");
    assert_eq!(exchange.masker().text(&text), "**** **** **** ****");
}
