use crate::support::*;

fn failing(status: u16) -> Exchange {
    let venue = venue();
    venue.script_with(move |_| Some(Fault::status(status)));
    venue
}

#[tokio::test(start_paused = true)]
async fn only_safe_methods_are_retried_unless_declared() {
    use Idempotency::{Idempotent, NonIdempotent};
    for (method, declared, attempts) in [
        ("GET", None, 3),
        ("HEAD", None, 3),
        ("POST", None, 1),
        ("PUT", None, 1),
        ("PATCH", None, 1),
        ("DELETE", None, 1),
        ("POST", Some(Idempotent), 3),
        ("GET", Some(NonIdempotent), 1),
    ] {
        let venue = failing(503);
        let request = pipeline(&venue).request(method.parse().unwrap(), TIME);
        failure(
            declared
                .into_iter()
                .fold(request, RequestBuilder::idempotency),
        )
        .await;
        assert_eq!(venue.requests().len(), attempts, "{method} {declared:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn spent_retries_are_exhausted_and_keep_the_peers_code() {
    let error = failure(read(&pipeline(&failing(503)))).await;
    assert_eq!(
        (error.category(), error.code()),
        (Category::Exhausted, "http.status.503")
    );
    assert!(!error.is_transient());
}

#[tokio::test(start_paused = true)]
async fn a_requests_own_policy_decides_but_cannot_resend_an_order() {
    let venue = failing(400);
    let exchange = pipeline(&venue);
    let policy = RetryPolicy::builder()
        .max_attempts(5)
        .predicate(|_| true)
        .build()
        .unwrap();
    assert_eq!(failure(read(&exchange)).await.attempts().len(), 1);
    assert_eq!(
        failure(read(&exchange).retry_policy(policy.clone()))
            .await
            .attempts()
            .len(),
        5
    );
    assert_eq!(
        failure(order(&exchange).retry_policy(policy))
            .await
            .attempts()
            .len(),
        1
    );
}

#[tokio::test(start_paused = true)]
async fn retry_after_is_obeyed_and_nonsense_does_not_mean_now() {
    let backoff = millis(160)..=millis(241);
    for (value, wait) in [
        ("2", secs(2)..=secs(2)),
        ("0.5", millis(500)..=millis(500)),
        ("-1", backoff.clone()),
        ("NaN", backoff.clone()),
        ("", backoff),
    ] {
        let venue = venue();
        venue.script(ACCOUNT, [reply(503, ("Retry-After", value))]);
        let started = Instant::now();
        read(&pipeline(&venue)).send().await.unwrap();
        assert!(
            wait.contains(&started.elapsed()),
            "{value:?}: {:?}",
            started.elapsed()
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_past_the_deadline_returns_the_peers_error_at_once() {
    for value in ["45", "99999999999999999999"] {
        let venue = venue();
        venue.script(ACCOUNT, [reply(429, ("Retry-After", value))]);
        let started = Instant::now();
        let error = failure(read(&pipeline(&venue))).await;
        assert_eq!(
            (error.code(), started.elapsed()),
            ("http.status.429", secs(0))
        );
        assert!(error.retry_after() >= Some(secs(45)));
    }
}

#[tokio::test(start_paused = true)]
async fn the_overall_timeout_cuts_the_last_attempt_short() {
    let venue = venue();
    venue.script_with(|_| Some(Fault::silence()));
    let timeouts = Timeouts::new().attempt(secs(4)).overall(secs(6));
    let started = Instant::now();
    let error = failure(read(&pipeline(&venue)).timeouts(timeouts)).await;
    let codes: Vec<_> = error.attempts().iter().map(Fate::code).collect();
    assert_eq!(codes, [code::ATTEMPT_TIMEOUT, code::TIMEOUT]);
    assert_eq!((error.code(), started.elapsed()), (code::TIMEOUT, secs(6)));
}

#[tokio::test(start_paused = true)]
async fn a_long_attempt_timeout_stretches_the_overall_one() {
    let venue = venue();
    venue.script(ORDER, [Fault::late_reply(secs(50))]);
    let timeouts = Timeouts::new().attempt(secs(60));
    order(&pipeline(&venue))
        .timeouts(timeouts)
        .send()
        .await
        .unwrap();
}

#[tokio::test(start_paused = true)]
async fn cancelling_a_backoff_keeps_the_earlier_attempts_doubt() {
    let venue = venue();
    venue.script(ACCOUNT, [reply(503, ("Retry-After", "9"))]);
    let error = failure(read(&pipeline(&venue)).cancel_on(sleep(secs(1)))).await;
    assert_eq!(
        (error.code(), error.outcome()),
        (code::CANCELLED, Outcome::Unknown)
    );
    assert_eq!(error.attempts().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn policies_change_at_run_time_for_every_clone() {
    let venue = venue();
    venue.script_with(|_| Some(Fault::silence()));
    let exchange = pipeline(&venue);
    exchange.clone().set_retry_policy(RetryPolicy::none());
    exchange
        .clone()
        .set_timeouts(Timeouts::new().attempt(secs(2)))
        .unwrap();
    exchange
        .set_timeouts(Timeouts::new().attempt(secs(0)))
        .unwrap_err();
    let started = Instant::now();
    failure(read(&exchange)).await;
    assert_eq!((venue.requests().len(), started.elapsed()), (1, secs(2)));
}

#[tokio::test(start_paused = true)]
async fn when_both_deadlines_fall_together_the_call_is_over() {
    let venue = venue();
    venue.script(ACCOUNT, [Fault::silence()]);
    let timeouts = Timeouts::new().attempt(secs(4)).overall(secs(4));
    let error = failure(read(&pipeline(&venue)).timeouts(timeouts)).await;
    assert_eq!(
        (error.code(), error.message()),
        (code::TIMEOUT, "the call ran out of time")
    );
}

#[tokio::test(start_paused = true)]
async fn a_write_that_outlasts_the_overall_deadline_is_reported_as_that() {
    let stalled = futures_util::stream::pending::<std::io::Result<Bytes>>();
    let request = pipeline(&venue())
        .post("/sim/sink")
        .body(Body::from_stream(stalled));
    let error = failure(request.timeouts(Timeouts::new().overall(secs(2)))).await;
    assert_eq!(
        (error.code(), error.outcome()),
        (code::TIMEOUT, Outcome::Unknown)
    );
}
