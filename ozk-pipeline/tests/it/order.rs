//! The order of the stages, as the venue sees it.

use ozk_sim::Verdict::Accepted;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn each_attempt_pays_and_is_signed_afresh() {
    let venue = venue();
    let exchange = limited(&venue, [Bucket::new("weight", 100, secs(60))]);
    venue.script(ACCOUNT, [Fault::status(503), Fault::status(503)]);
    assert_eq!(
        read(&exchange)
            .weight(5)
            .send()
            .await
            .unwrap()
            .attempt_count(),
        3
    );
    assert_eq!(used(&exchange, "weight"), 15);

    let requests = venue.requests();
    assert!(requests.iter().all(|request| request.verdict() == Accepted));
    assert!(
        requests
            .windows(2)
            .all(|pair| pair[0].stamp() < pair[1].stamp())
    );
    assert!(
        requests
            .iter()
            .all(|request| request.query().matches("timestamp=").count() == 1)
    );
}

#[tokio::test(start_paused = true)]
async fn backing_off_holds_no_permit() {
    let venue = venue();
    let exchange = limited(&venue, [Bucket::in_flight("slot", 1)]);
    venue.script(ACCOUNT, [reply(503, ("Retry-After", "5"))]);
    let retried = tokio::spawn(read(&exchange).send());
    sleep(secs(1)).await;

    let started = Instant::now();
    order(&exchange).send().await.unwrap();
    assert_eq!(started.elapsed(), secs(0));
    retried.await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_stamp_follows_the_queue_and_the_connect() {
    let venue = venue();
    let exchange = limited(&venue, [Bucket::new("weight", 1, secs(20))]);
    venue.script(TIME, [Fault::close_after_reply()]);
    exchange.get(TIME).send().await.unwrap();
    venue.take_requests();
    venue.script_connects([ConnectFault::delay(secs(8))]);

    // Either wait alone outlasts the 5 s receive window, and both outlast the attempt timeout.
    let started = Instant::now();
    order(&exchange).send().await.unwrap();
    assert!(started.elapsed() >= secs(28));
    let sent = sole_request(&venue);
    assert!(sent.time().duration_since(sent.stamp().unwrap()).unwrap() < millis(1));
}

#[tokio::test(start_paused = true)]
async fn a_pause_that_begins_while_connecting_holds_the_request_back() {
    let venue = venue();
    let exchange = limited(&venue, [Bucket::new("weight", 10, secs(60))]);
    venue.script_connects([ConnectFault::delay(secs(2))]);
    let started = Instant::now();
    let placed = tokio::spawn(order(&exchange).send());
    sleep(secs(1)).await;
    exchange
        .limiter()
        .pause(&Pause::all().lasting(secs(15)))
        .unwrap();

    assert_eq!(placed.await.unwrap().unwrap().attempt_count(), 1);
    assert!(sole_request(&venue).arrived() >= started + secs(16));
    assert_eq!(used(&exchange, "weight"), 1);
}

#[tokio::test(start_paused = true)]
async fn nonces_rise_while_the_clock_stands() {
    let venue = Exchange::builder().dialect(ozk_sim::Dialect::Kraken);
    let venue = venue
        .account(KEY, "c2VjcmV0LWZvci1rcmFrZW4tdGVzdHM=")
        .build();
    let signer = sign::KrakenSigner::new(KEY, "c2VjcmV0LWZvci1rcmFrZW4tdGVzdHM=");
    let exchange = unsigned(&venue).signer(signer).build().unwrap();
    for clone in vec![exchange; 5] {
        clone
            .post("/0/private/Balance")
            .signed()
            .send()
            .await
            .unwrap();
    }
    assert_eq!(venue.counters().count(Accepted), 5);
}

#[test]
fn handles_and_futures_cross_threads() {
    fn shared<T: Send + Sync + 'static>(_: &T) {}
    fn sent<T: Send>(_: T) {}
    let exchange = Pipeline::builder("http://localhost").build().unwrap();
    shared(&exchange);
    sent(exchange.warm());
    sent((exchange.get("/").send(), exchange.get("/").send_raw()));
    sent(async move { exchange.get("/").send_streaming().await?.chunk().await });
}
