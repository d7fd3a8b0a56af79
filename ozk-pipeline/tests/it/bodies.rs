use std::io;

use futures_util::stream;

use crate::support::*;

fn streamed(text: &'static str) -> Body {
    Body::from_stream(stream::iter([io::Result::Ok(Bytes::from(text))]))
}

#[tokio::test(start_paused = true)]
async fn a_body_is_replayed_or_made_again_but_a_stream_goes_once() {
    type With = fn(RequestBuilder) -> RequestBuilder;
    for (with_body, attempts) in [
        ((|request| request.body("text")) as With, 3),
        (|request| request.body_with(|| Ok(streamed("text"))), 3),
        (|request| request.body(streamed("text")), 1),
    ] {
        let venue = venue();
        venue.script_with(|_| Some(Fault::status(503)));
        let request = pipeline(&venue)
            .put("/x")
            .idempotency(Idempotency::Idempotent);
        assert_eq!(failure(with_body(request)).await.code(), "http.status.503");
        let bodies: Vec<_> = venue
            .requests()
            .iter()
            .map(|sent| sent.body().to_vec())
            .collect();
        assert_eq!(bodies, vec![b"text"; attempts]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_scheme_that_signs_the_body_refuses_a_stream() {
    let venue = venue();
    let exchange = unsigned(&venue)
        .signer(HeaderSigner::hmac_sha256(KEY, SECRET))
        .build()
        .unwrap();
    let signed = || exchange.post("/x").signed();
    for request in [
        signed().body(streamed("x")),
        signed().body_with(|| Ok(streamed("x"))),
    ] {
        let error = failure(request).await;
        assert_eq!(
            (error.category(), error.outcome()),
            (Category::NotSupported, Outcome::NotSent)
        );
    }
    assert!(venue.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_streamed_reply_outlasts_the_attempt_and_ends_at_the_deadline_or_the_signal() {
    for (cancel_after, code, ends) in [(99, code::TIMEOUT, 30), (15, code::CANCELLED, 15)] {
        let venue = venue();
        venue.script(TIME, [Fault::status(503), Fault::dripping(secs(1))]);
        let started = Instant::now();
        let request = pipeline(&venue)
            .get(TIME)
            .cancel_on(sleep(secs(cancel_after)));
        let mut response = request.send_streaming().await.unwrap();
        for _ in 0..100 {
            if response.chunk().await.is_err() {
                break;
            }
        }
        let error = response.chunk().await.unwrap_err();
        assert_eq!(
            (error.code(), error.outcome(), started.elapsed()),
            (code, Outcome::Executed, secs(ends))
        );
    }
}

#[test]
fn five_hundred_megabytes_go_each_way_in_bounded_memory() {
    const LENGTH: usize = 500_000_000;
    let transfer = async {
        let exchange = pipeline(&venue());
        let pieces = (0..LENGTH / 100_000).map(|_| io::Result::Ok(vec![7; 100_000].into()));
        let upload = exchange
            .post("/sim/sink")
            .body(Body::from_stream(stream::iter(pieces)));
        assert_eq!(
            upload.send().await.unwrap().text().unwrap(),
            r#"{"bytes":500000000}"#
        );

        let download = exchange.get("/sim/source").param("bytes", LENGTH);
        let (mut response, mut received) = (download.send_streaming().await.unwrap(), 0);
        while let Some(piece) = response.chunk().await.unwrap() {
            received += piece.len();
        }
        assert_eq!(received, LENGTH);
    };
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    // The venue's half of the memory is counted too.
    let peak = allocation_counter::measure(|| runtime.block_on(transfer)).bytes_max;
    assert!(peak < 8 << 20, "{peak}");
}

#[tokio::test(start_paused = true)]
async fn a_classifier_is_not_asked_about_a_body_that_it_cannot_see() {
    let strict = |_: &Reply<'_>| Verdict::failure(Category::RateLimited, Outcome::Unknown);
    let exchange = builder(&venue()).classifier(strict).build().unwrap();
    exchange.get(TIME).send_streaming().await.unwrap();
    assert_eq!(exchange.limiter().snapshot().paused_for(), None);
}
