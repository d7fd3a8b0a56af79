//! What reaches the wire.

use crate::support::*;

async fn sent(venue: &Exchange, request: RequestBuilder) -> ozk_sim::Request {
    request.send_raw().await.unwrap();
    sole_request(venue)
}

#[tokio::test(start_paused = true)]
async fn awkward_values_are_signed_as_sent_in_the_query_and_the_form() {
    let venue = venue();
    let awkward = "a b+c&d=e/é%2F#?\r\n";
    let request = order(&pipeline(&venue))
        .param("q", awkward)
        .form_param("f", awkward);
    request
        .param("absent", None::<u32>)
        .form_param("g", 1)
        .send()
        .await
        .unwrap();
    let placed = &venue.orders()[0];
    let values = ["q", "f", "g", "absent", "quantity"].map(|name| placed.param(name));
    assert_eq!(
        values,
        [Some(awkward), Some(awkward), Some("1"), None, Some("0.001")]
    );
}

#[tokio::test(start_paused = true)]
async fn a_request_carries_only_the_credentials_it_asks_for() {
    let venue = venue();
    let exchange = unsigned(&venue).signer(QuerySigner::binance(
        format!(" {KEY}\r\n"),
        format!("{SECRET}\n"),
    ));
    let exchange = exchange.build().unwrap();
    let public = sent(&venue, exchange.get(TIME).param("a", 1)).await;
    assert_eq!(
        (public.query(), public.header("x-mbx-apikey")),
        ("a=1", None)
    );
    let key_only = sent(&venue, exchange.get(TIME).param("a", 1).key_only()).await;
    assert_eq!(
        (key_only.query(), key_only.header("x-mbx-apikey")),
        ("a=1", Some(KEY))
    );
    read(&exchange).send().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_unsigned_pipeline_sends_its_parameters() {
    let venue = venue();
    let request = unsigned(&venue)
        .build()
        .unwrap()
        .post("/x")
        .params(&Params::new().with("b", 2));
    let sent = sent(
        &venue,
        request.param("a", 1).param("b", 3).form_param("c", "x y"),
    )
    .await;
    assert_eq!(
        (sent.target(), sent.body()),
        ("/x?b=2&a=1&b=3", &b"c=x%20y"[..])
    );
    assert_eq!(
        sent.header("content-type"),
        Some("application/x-www-form-urlencoded")
    );
}

#[tokio::test(start_paused = true)]
async fn paths_lie_below_the_base_url() {
    let venue = venue();
    let exchange = unsigned(&venue)
        .base_url(" http://LOCALHOST:80/api/ ")
        .build()
        .unwrap();
    for (request, target) in [
        (exchange.get("/time"), "/api/time"),
        (exchange.get("time"), "/api/time"),
        (exchange.get(""), "/api"),
        (exchange.get("/a b/é%20"), "/api/a%20b/%C3%A9%20"),
        (exchange.get("/time?symbol=A%2FB"), "/api/time?symbol=A%2FB"),
        (exchange.get("http://localhost/api/time"), "/api/time"),
        (
            exchange.get("/orders").segment("a/b?c#d"),
            "/api/orders/a%2Fb%3Fc%23d",
        ),
    ] {
        let sent = sent(&venue, request).await;
        assert_eq!(
            (sent.target(), sent.header("host")),
            (target, Some("localhost"))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_requests_header_replaces_the_pipelines() {
    let venue = venue();
    let exchange = unsigned(&venue)
        .header("x-desk", "one")
        .header("x-zone", "eu")
        .build()
        .unwrap();
    let request = exchange
        .post("/x")
        .header("X-Desk", "two")
        .header("content-length", "999");
    let sent = sent(&venue, request.json(&[1, 2])).await;
    assert_eq!(sent.head().matches("x-desk").count(), 1);
    let values = ["x-desk", "x-zone", "content-type"].map(|name| sent.header(name).unwrap());
    assert_eq!(
        (values, sent.body()),
        (["two", "eu", "application/json"], &b"[1,2]"[..])
    );
}

#[tokio::test(start_paused = true)]
async fn a_ready_made_request_takes_its_options_from_its_extensions() {
    let venue = venue();
    let exchange = limited(&venue, [Bucket::new("weight", 100, secs(60))]);
    let request = || http::Request::get(format!("{ACCOUNT}?old=1")).extension(Security::Signed);

    let kept = sent(
        &venue,
        exchange.prepare(request().body(Body::empty()).unwrap()),
    )
    .await;
    assert!(kept.query().starts_with("old=1&timestamp="));
    assert_eq!(kept.verdict(), ozk_sim::Verdict::Accepted);

    venue.script(ACCOUNT, [Fault::status(503)]);
    let request = request()
        .extension(Params::new().with("new", 2))
        .extension(Claim::new().weight(9))
        .extension(Idempotency::NonIdempotent);
    let replaced = sent(&venue, exchange.prepare(request.body("").unwrap())).await;
    assert!(replaced.query().starts_with("new=2&timestamp="));
    assert_eq!(used(&exchange, "weight"), 10);
}

#[cfg(feature = "tower")]
#[tokio::test(start_paused = true)]
async fn the_pipeline_is_a_tower_service() {
    use tower_service::Service;
    let venue = venue();
    venue.script(ACCOUNT, [Fault::status(503)]);
    let mut service = pipeline(&venue);
    let request = http::Request::get(ACCOUNT)
        .extension(Security::Signed)
        .body("")
        .unwrap();
    std::future::poll_fn(|context| {
        Service::<http::Request<&str>>::poll_ready(&mut service, context)
    })
    .await
    .unwrap();
    assert_eq!(service.call(request).await.unwrap().attempt_count(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_warm_connection_spares_the_order_its_handshake() {
    let venue = venue();
    let exchange = pipeline(&venue);
    venue.script_connects([ConnectFault::hang(), ConnectFault::delay(secs(1))]);
    assert_eq!(
        exchange.warm().await.unwrap_err().code(),
        code::ATTEMPT_TIMEOUT
    );
    exchange.warm().await.unwrap();
    let started = Instant::now();
    order(&exchange).send().await.unwrap();
    assert_eq!(
        (started.elapsed(), venue.counters().connections_opened()),
        (secs(0), 1)
    );

    exchange.close();
    sleep(millis(1)).await;
    assert_eq!(venue.counters().connections_open(), 0);
}
