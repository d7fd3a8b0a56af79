//! What each fault does to the wire and to the ledger.

use std::io::ErrorKind;
use std::time::Duration;

use ozk_sim::{ConnectFault, Fault, Limit, Reply, Verdict};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, timeout};

use crate::client::*;

#[derive(Debug, PartialEq)]
enum Seen {
    Status(u16),
    Broken,
    Nothing,
}

async fn observe(reply: impl Future<Output = Option<Response>>) -> Seen {
    match timeout(ms(10_000), reply).await {
        Ok(Some(response)) => Seen::Status(response.status),
        Ok(None) => Seen::Broken,
        Err(_) => Seen::Nothing,
    }
}

#[tokio::test(start_paused = true)]
async fn each_fault_does_what_it_says() {
    use Seen::{Broken, Nothing, Status};
    // The fault; what the order sees; what the connection's next request sees; orders placed.
    for (fault, first, second, placed) in [
        (Fault::none(), Status(200), Status(200), 1),
        (Fault::status(502), Status(502), Status(200), 0),
        (Fault::status(502).executed(), Status(502), Status(200), 1),
        (
            Fault::reply(Reply::new(409).json("{}")),
            Status(409),
            Status(200),
            0,
        ),
        (Fault::rate_limited(ms(1000)), Status(429), Status(200), 0),
        (Fault::order_limited(ms(1000)), Status(429), Status(200), 0),
        (Fault::banned(Duration::MAX), Status(418), Status(200), 0),
        (Fault::firewall(), Status(403), Status(200), 0),
        (Fault::overloaded(), Status(503), Status(200), 0),
        (Fault::bad_timestamp(), Status(400), Status(200), 0),
        (Fault::status_unknown(), Status(503), Status(200), 1),
        (
            Fault::status_unknown().not_executed(),
            Status(503),
            Status(200),
            0,
        ),
        (Fault::echo(400), Status(400), Status(200), 0),
        (Fault::lost_reply(), Broken, Broken, 1),
        (Fault::lost_reply().not_executed(), Broken, Broken, 0),
        (Fault::silence(), Nothing, Nothing, 1),
        (Fault::cut_request(), Broken, Broken, 0),
        (Fault::late_arrival(ms(5000)), Status(200), Status(200), 1),
        (Fault::late_arrival(ms(5001)), Status(400), Status(200), 0),
        (Fault::late_reply(ms(9000)), Status(200), Status(200), 1),
        (Fault::late_reply(Duration::MAX), Nothing, Nothing, 1),
        (Fault::cut_head(), Broken, Broken, 1),
        (Fault::cut_body(), Broken, Broken, 1),
        (Fault::cut_body().not_executed(), Broken, Broken, 0),
        (Fault::malformed(), Broken, Broken, 1),
        (Fault::oversized(200_000), Status(200), Status(200), 1),
        (Fault::close_after_reply(), Status(200), Broken, 1),
        (Fault::close_on_next_request(), Status(200), Broken, 1),
        (Fault::silent_after_reply(), Status(200), Nothing, 1),
    ] {
        let exchange = usdm().build();
        exchange.script(ORDER, [fault.clone()]);
        let mut stream = exchange.connect().await.unwrap();
        assert_eq!(
            observe(call(&mut stream, &order(&exchange, "MARKET", "a"))).await,
            first,
            "{fault:?}"
        );
        assert_eq!(
            observe(call(&mut stream, &get(TIME))).await,
            second,
            "{fault:?}"
        );
        drop(stream);
        wait(1).await;
        let (request, counters) = (&exchange.requests()[0], exchange.counters());
        assert_eq!(
            (exchange.orders().len(), request.was_executed()),
            (placed, placed == 1),
            "{fault:?}"
        );
        assert_eq!(counters.faults().collect::<Vec<_>>(), [(fault.name(), 1)]);
        assert_eq!(
            (counters.connections_opened(), counters.connections_open()),
            (1, 0),
            "{fault:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_order_is_placed_after_its_client_has_gone() {
    let exchange = usdm().build();
    exchange.script(ORDER, [Fault::late_arrival(ms(3000))]);
    let start = Instant::now();
    assert!(
        timeout(ms(1000), send(&exchange, &order(&exchange, "MARKET", "a")))
            .await
            .is_err()
    );
    wait(1999).await;
    assert_eq!(
        (
            exchange.orders().len(),
            exchange.counters().connections_open()
        ),
        (0, 0)
    );
    wait(2).await;
    assert_eq!(exchange.orders()[0].time(), at_millis(START + 3000));
    assert_eq!(exchange.requests()[0].arrived(), start + ms(3000));
}

#[tokio::test(start_paused = true)]
async fn bodies_without_end_last_until_the_client_leaves() {
    for (fault, expected) in [
        (Fault::endless(), 6_000_000..7_000_000),
        (Fault::dripping(ms(10)), 55..70),
    ] {
        let exchange = usdm().build();
        exchange.script(TIME, [fault]);
        let mut stream = exchange.connect().await.unwrap();
        stream.write_all(get(TIME).as_bytes()).await.unwrap();
        assert_eq!(
            read_head(&mut stream)
                .await
                .unwrap()
                .header("Transfer-Encoding"),
            Some("chunked")
        );
        let mut body = Vec::new();
        assert!(
            timeout(ms(100), stream.read_to_end(&mut body))
                .await
                .is_err()
        );
        assert!(expected.contains(&body.len()), "{}", body.len());
        drop(stream);
        wait(1).await;
        assert_eq!(exchange.counters().connections_open(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_faulted_request_is_still_judged_and_counted() {
    let exchange = usdm().weight_limits([Limit::sliding(1, ms(1000))]).build();
    exchange.script(TIME, [Fault::status(500), Fault::echo(500)]);
    send(&exchange, &get(TIME)).await;
    let echoed = request("GET", TIME, &[("X-Key", "canary")], "a=b");
    assert_eq!(send(&exchange, &echoed).await.body, echoed);
    assert_eq!(last_verdict(&exchange), Verdict::RateLimited);
}

#[tokio::test(start_paused = true)]
async fn a_closure_chooses_where_no_script_does_and_may_read_the_exchange() {
    let exchange = usdm().build();
    let seen = exchange.clone();
    exchange.script(TIME, [Fault::status(500)]);
    exchange.script_with(move |request| {
        let base: u16 = request.param("status")?.parse().ok()?;
        Some(Fault::status(base + seen.counters().requests() as u16))
    });
    for (body, status) in [("status=400", 500), (r#"{"status":400}"#, 401), ("", 200)] {
        assert_eq!(
            send(&exchange, &request("GET", TIME, &[], body))
                .await
                .status,
            status
        );
    }
}

#[tokio::test(start_paused = true)]
async fn connects_fail_as_scripted() {
    let exchange = usdm().build();
    exchange.script_connects([
        ConnectFault::dns(),
        ConnectFault::refused(),
        ConnectFault::hang(),
        ConnectFault::delay(ms(700)),
        ConnectFault::garbage(),
    ]);
    exchange.script_connects_with(|| Some(ConnectFault::break_after(20)));
    let handle = exchange.clone();
    let connector = move || handle.connect();
    assert!(tokio::spawn(connector()).await.unwrap().is_err());
    assert_eq!(
        connector().await.err().unwrap().kind(),
        ErrorKind::ConnectionRefused
    );
    assert!(timeout(ms(60_000), connector()).await.is_err());
    let start = Instant::now();
    drop(connector().await.unwrap());
    assert_eq!(start.elapsed(), ms(700));
    assert!(try_send(&exchange, &get(TIME)).await.is_none());

    let mut stream = connector().await.unwrap();
    assert_eq!(stream.write(get(TIME).as_bytes()).await.unwrap(), 20);
    assert_eq!(
        stream.write(b"more").await.unwrap_err().kind(),
        ErrorKind::BrokenPipe
    );
    wait(1).await;
    let counters = exchange.counters();
    assert_eq!(
        (
            counters.requests(),
            counters.connections_opened(),
            counters.connections_open()
        ),
        (0, 3, 0)
    );
}
