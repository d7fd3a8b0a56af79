use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tokio::task::JoinSet;

use crate::support::*;

/// Each token lasts 100 s, takes `delay` to fetch, and fails where `fails` says so.
fn with_tokens(
    venue: &Exchange,
    delay: Duration,
    fails: fn(u32) -> bool,
) -> (Pipeline, Arc<AtomicU32>) {
    let fetches = Arc::new(AtomicU32::new(0));
    let counter = fetches.clone();
    let source = move || {
        let number = counter.fetch_add(1, SeqCst) + 1;
        async move {
            sleep(delay).await;
            if fails(number) {
                return Err(Error::from_status(503));
            }
            Ok(Token::new(format!("bearer-token-{number}\n"), secs(100)))
        }
    };
    (unsigned(venue).bearer(source).build().unwrap(), fetches)
}

async fn token_sent(venue: &Exchange, exchange: &Pipeline) -> String {
    exchange.get(TIME).send().await.unwrap();
    let request = venue.take_requests().pop().unwrap();
    request.header("authorization").unwrap().to_owned()
}

#[tokio::test(start_paused = true)]
async fn many_calls_share_one_fetch_outside_the_attempt_clock() {
    let venue = venue();
    let (exchange, fetches) = with_tokens(&venue, secs(15), |_| false);
    // The call that started the fetch is dropped, and the fetch goes on.
    tokio::time::timeout(secs(1), exchange.post(TIME).send())
        .await
        .unwrap_err();
    let calls: JoinSet<_> = (0..50).map(|_| exchange.get(TIME).send()).collect();
    assert!(
        calls
            .join_all()
            .await
            .into_iter()
            .all(|call| call.unwrap().attempt_count() == 1)
    );
    assert_eq!(fetches.load(SeqCst), 1);
    assert_eq!(exchange.masker().text("a bearer-token-1"), "a ****");
}

#[tokio::test(start_paused = true)]
async fn a_token_is_refreshed_ahead_of_expiry_and_nobody_waits() {
    let venue = venue();
    let (exchange, _) = with_tokens(&venue, secs(2), |_| false);
    assert_eq!(token_sent(&venue, &exchange).await, "Bearer bearer-token-1");
    sleep(secs(80)).await;
    let started = Instant::now();
    assert_eq!(token_sent(&venue, &exchange).await, "Bearer bearer-token-1");
    assert_eq!(started.elapsed(), secs(0));
    sleep(secs(3)).await;
    assert_eq!(token_sent(&venue, &exchange).await, "Bearer bearer-token-2");
}

#[tokio::test(start_paused = true)]
async fn a_failed_refresh_keeps_the_old_token_until_it_expires() {
    let venue = venue();
    let (exchange, fetches) = with_tokens(&venue, secs(0), |number| number > 1);
    token_sent(&venue, &exchange).await;
    sleep(secs(80)).await;
    for _ in 0..10 {
        assert_eq!(token_sent(&venue, &exchange).await, "Bearer bearer-token-1");
        sleep(millis(10)).await;
    }
    assert_eq!(fetches.load(SeqCst), 2);

    sleep(secs(20)).await;
    // The source's own 503 was unknown, but this request never left.
    assert_eq!(
        failure(exchange.post(TIME)).await.outcome(),
        Outcome::NotSent
    );
    assert!(venue.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_401_discards_the_token() {
    let venue = venue();
    let (exchange, _) = with_tokens(&venue, secs(0), |_| false);
    venue.script(TIME, [Fault::status(403), Fault::echo(401)]);
    failure(exchange.get(TIME)).await;
    let error = failure(exchange.get(TIME)).await;
    assert!(!format!("{error:?}").contains("bearer-token"));
    assert_eq!(token_sent(&venue, &exchange).await, "Bearer bearer-token-2");
}

#[tokio::test(start_paused = true)]
async fn a_token_that_runs_out_in_the_queue_is_not_sent() {
    let venue = venue();
    let (exchange, _) = with_tokens(&venue, secs(0), |_| false);
    exchange
        .set_timeouts(Timeouts::new().acquire(secs(200)).overall(secs(200)))
        .unwrap();
    exchange
        .limiter()
        .pause(&Pause::all().lasting(secs(150)))
        .unwrap();
    assert_eq!(token_sent(&venue, &exchange).await, "Bearer bearer-token-2");
}

#[tokio::test(start_paused = true)]
async fn dropping_the_pipeline_ends_its_fetch() {
    let (exchange, _) = with_tokens(&venue(), secs(20), |_| false);
    tokio::time::timeout(secs(1), exchange.get(TIME).send())
        .await
        .unwrap_err();
    drop(exchange);
    sleep(millis(1)).await;
    assert_eq!(
        tokio::runtime::Handle::current()
            .metrics()
            .num_alive_tasks(),
        0
    );
}
