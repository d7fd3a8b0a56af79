use serde_json::Value;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_body_that_will_not_decode_is_executed_and_masked() {
    let venue = venue();
    serve(&venue, "/x", r#"{"password":"unregistered-word"}"#);
    venue.route("/binary", |_| ozk_sim::Reply::new(200).body([0xff, 0xfe]));
    venue.route("/deep", |_| {
        ozk_sim::Reply::new(200).body("[".repeat(100_000))
    });
    let exchange = pipeline(&venue);
    let get = async |path| exchange.get(path).send().await.unwrap();

    assert_eq!(
        get("/x").await.json::<Value>().unwrap()["password"],
        "unregistered-word"
    );
    for error in [
        get("/x")
            .await
            .json::<std::collections::HashMap<String, u32>>()
            .unwrap_err(),
        get("/binary").await.text().unwrap_err(),
        get("/deep").await.json::<Value>().unwrap_err(),
    ] {
        assert_eq!(
            (error.code(), error.outcome()),
            (code::DECODE, Outcome::Executed)
        );
        assert!(
            !format!("{error:?}").contains("unregistered-word"),
            "{error:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_half_successful_409_can_be_read_whole() {
    let venue = venue();
    let body = format!(r#"{{"cancelled":true,"pad":"{}"}}"#, "x".repeat(5000));
    let conflict = ozk_sim::Reply::new(409)
        .header("x-id", 7)
        .body(body.clone());
    venue.script(ORDER, [Fault::reply(conflict), Fault::lost_reply()]);
    let exchange = pipeline(&venue);

    let response = order(&exchange).send_raw().await.unwrap();
    assert_eq!(
        (
            response.text().unwrap(),
            response.headers()["x-id"].as_bytes()
        ),
        (&*body, &b"7"[..])
    );
    let error = response.error().unwrap();
    assert_eq!(
        (error.category(), error.outcome()),
        (Category::Conflict, Outcome::Unknown)
    );
    assert!(error.body().unwrap().len() < 600);
    assert_eq!(
        response.json::<u32>().unwrap_err().outcome(),
        Outcome::Unknown
    );

    order(&exchange).send_raw().await.unwrap_err();
    assert!(order(&exchange).send_raw().await.unwrap().error().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_reply_becomes_a_plain_http_response() {
    let venue = venue();
    let missing = ozk_sim::Reply::new(404).header("x-id", "7");
    venue.script(ACCOUNT, [Fault::reply(missing.body("gone"))]);
    let plain = http::Response::from(read(&pipeline(&venue)).send_raw().await.unwrap());
    assert_eq!(plain.status(), 404);
    assert_eq!(plain.headers()["x-id"], "7");
    assert_eq!(plain.body().as_bytes().unwrap(), "gone");
}

#[tokio::test(start_paused = true)]
async fn the_failed_reply_that_comes_back_is_the_last() {
    let venue = venue();
    let numbered = |n| reply(503, ("x-id", n));
    venue.script(
        ACCOUNT,
        ["1", "2", "3", "4", "5"]
            .map(numbered)
            .into_iter()
            .chain([Fault::lost_reply()]),
    );
    let exchange = pipeline(&venue);
    let response = read(&exchange).send_raw().await.unwrap();
    assert_eq!(
        (
            response.headers()["x-id"].as_bytes(),
            response.attempt_count()
        ),
        (&b"3"[..], 3)
    );
    assert_eq!(
        read(&exchange).send_raw().await.unwrap_err().code(),
        code::NETWORK
    );
}

#[tokio::test(start_paused = true)]
async fn a_classifier_finds_failures_inside_a_200_and_cannot_resend_an_order() {
    let venue = venue();
    serve(&venue, "/slow", "slow down");
    serve(&venue, "/busy", "busy");
    let classifier = |reply: &Reply<'_>| match reply.body() {
        b"busy" => Verdict::failure(Category::Unavailable, Outcome::Refused).venue_code(SECRET),
        _ => Verdict::failure(Category::RateLimited, Outcome::Refused)
            .retry_after(secs(99))
            .permanent(),
    };
    let exchange = builder(&venue).classifier(classifier).build().unwrap();

    let error = failure(exchange.post("/busy")).await;
    assert_eq!(
        (error.code(), error.venue_code(), error.is_transient()),
        (code::VENUE_ERROR, Some("****"), true)
    );
    sole_request(&venue);

    let error = failure(exchange.get("/slow")).await;
    assert_eq!(
        (error.code(), error.status(), error.is_transient()),
        (code::RATE_LIMITED, Some(200), false)
    );
    assert_eq!(exchange.limiter().snapshot().paused_for(), Some(secs(99)));
}

#[tokio::test(start_paused = true)]
async fn a_body_may_reach_the_limit_but_not_pass_it() {
    let venue = venue();
    venue.route("/sized", |request| {
        ozk_sim::Reply::new(200).body(vec![b'x'; request.param("bytes").unwrap().parse().unwrap()])
    });
    let exchange = builder(&venue).max_response_body(200_000).build().unwrap();
    for path in ["/sized", "/sim/source"] {
        let response = exchange
            .get(path)
            .param("bytes", 200_000)
            .send()
            .await
            .unwrap();
        assert_eq!(response.bytes(), &vec![b'x'; 200_000]);
        let error = failure(exchange.get(path).param("bytes", 200_001)).await;
        assert_eq!(
            (error.code(), error.attempts().len()),
            (code::RESPONSE_TOO_LARGE, 1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_reply_speaks_for_the_whole_call() {
    let venue = venue();
    let exchange = limited(&venue, [Bucket::new("weight", 2, secs(60))]);
    venue.script(
        ACCOUNT,
        [Fault::lost_reply(), reply(429, ("Retry-After", "1"))],
    );
    // The third attempt finds no quota, so the second one's reply is the last.
    let response = read(&exchange).send_raw().await.unwrap();
    assert_eq!(
        (response.status().as_u16(), response.attempt_count()),
        (429, 3)
    );
    assert_eq!(response.error().unwrap().outcome(), Outcome::Unknown);
}
