use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use ozk_transport::{HttpTransport, Transport};
use tokio::join;
use tokio::time::{Instant, sleep, timeout};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn one_connection_serves_a_long_run_of_calls() {
    let (venue, transport) = Venue::start(HttpTransport::builder());
    *venue.name.lock().unwrap() = "A";
    for _ in 0..300 {
        assert_eq!(call(&transport, get()).await.unwrap(), "A");
    }
    assert_eq!(venue.dials(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_task_out_of_budget_still_gets_its_reply_and_keeps_its_connection() {
    let (venue, transport) = Venue::start(HttpTransport::builder());
    *venue.name.lock().unwrap() = "A";
    for spent in 120..=128 {
        let mut call = Box::pin(call(&transport, get()));
        let mut polls = 0;
        let starved = std::future::poll_fn(|cx| {
            polls += 1;
            for _ in 0..spent * (polls % 3).min(1) {
                let _ = tokio::task::coop::consume_budget().now_or_never();
            }
            call.as_mut().poll(cx)
        });
        let started = Instant::now();
        timeout(secs(5), starved).await.unwrap().unwrap();
        assert!(started.elapsed() < secs(1), "a wake-up was lost");
    }
    assert_eq!(venue.dials(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_task_out_of_budget_still_notices_a_close() {
    let mut net = scripted();
    drop(net.dial().await);
    for _ in 0..1000 {
        let _ = tokio::task::coop::consume_budget().now_or_never();
    }
    assert!(net.transport.try_connect().is_none());
}

#[tokio::test(start_paused = true)]
async fn steady_traffic_follows_a_name_that_moves() {
    let (venue, transport) = Venue::start(HttpTransport::builder());
    *venue.name.lock().unwrap() = "A";
    call(&transport, get()).await.unwrap();
    *venue.name.lock().unwrap() = "B";
    let moved = Instant::now();
    let mut last_call_to_a = moved;
    while moved.elapsed() < secs(125) {
        let started = Instant::now();
        if call(&transport, get()).await.unwrap() == "A" {
            last_call_to_a = started;
        }
        sleep(Duration::from_millis(100)).await;
    }
    assert!((secs(119)..secs(120)).contains(&(last_call_to_a - moved)));
}

#[tokio::test(start_paused = true)]
async fn a_call_in_flight_outlives_the_lifetime() {
    let mut net = scripted();
    let (connection, mut peer) = net.dial().await;
    let late = async {
        sleep(secs(200)).await;
        answer(&mut peer, OK).await
    };
    assert_eq!(join!(send(connection, get()), late).0.unwrap(), "ok");
    assert_eq!(net.transport.open_connections(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_connection_rests_no_longer_than_either_side_allows() {
    let announced = OK.replace("OK\r\n", "OK\r\nKeep-Alive: max=100, Timeout=5\r\n");
    for (reply, rest, usable) in [
        (OK, 44, true),
        (OK, 45, false),
        (&announced, 3, true),
        (&announced, 4, false),
    ] {
        let mut net = scripted();
        let (connection, mut peer) = net.dial().await;
        join!(send(connection, get()), answer(&mut peer, reply))
            .0
            .unwrap();
        sleep(secs(rest)).await;
        assert_eq!(net.transport.try_connect().is_some(), usable, "{rest}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_pool_is_bounded_and_serves_in_order_of_arrival() {
    let (venue, transport) = Venue::start(HttpTransport::builder().max_connections(3));
    let served = std::sync::Mutex::new(Vec::new());
    join_all((0..30).map(async |caller| {
        let connection = transport.connect().await.unwrap();
        served.lock().unwrap().push(caller);
        send(connection, get()).await.unwrap();
        assert!(transport.open_connections() <= 3);
        assert!(
            caller >= 27 || transport.try_connect().is_none(),
            "the queue was jumped"
        );
    }))
    .await;
    assert_eq!(*served.lock().unwrap(), Vec::from_iter(0..30));
    assert_eq!(venue.dials(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_call_dropped_at_any_moment_frees_its_slot() {
    let (_, transport) = Venue::start(HttpTransport::builder().max_connections(1));
    for millis in 0..80 {
        let hasty = || timeout(Duration::from_millis(millis), call(&transport, get()));
        let _ = join!(hasty(), hasty());
        assert_eq!(transport.open_connections(), transport.idle_connections());
        timeout(secs(1), call(&transport, get()))
            .await
            .unwrap()
            .unwrap();
        transport.close();
    }
}

#[tokio::test(start_paused = true)]
async fn silence_condemns_the_idle_connections_not_heard_from_since() {
    for reply_so_far in ["", "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\npart"] {
        let mut net = scripted();
        let (silent, mut silent_peer) = net.dial().await;
        let (lively, mut lively_peer) = net.dial().await;
        let (sibling, mut sibling_peer) = net.dial().await;
        drop(sibling);
        let meanwhile = async {
            answer(&mut silent_peer, reply_so_far).await;
            sleep(secs(1)).await;
            join!(send(lively, get()), answer(&mut lively_peer, OK))
                .0
                .unwrap();
        };
        assert!(
            join!(timeout(secs(10), send(silent, get())), meanwhile)
                .0
                .is_err()
        );
        assert_eq!(net.transport.open_connections(), 1);
        assert!(read_rest(&mut sibling_peer).now_or_never().is_some());
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_request_condemns_them_too_but_a_quick_cancel_does_not() {
    let mut net = scripted();
    let (cancelled, _peer) = net.dial().await;
    let (lost, mut peer) = net.dial().await;
    let (sibling, _peer) = net.dial().await;
    drop(sibling);
    assert!(
        timeout(Duration::from_millis(20), cancelled.send(get()))
            .await
            .is_err()
    );
    assert_eq!(net.transport.idle_connections(), 1);
    assert!(
        join!(lost.send(get()), async move { read_head(&mut peer).await })
            .0
            .is_err()
    );
    assert_eq!(net.transport.open_connections(), 0);
}

#[tokio::test(start_paused = true)]
async fn close_lets_calls_finish_and_leaves_nothing_open() {
    let (_, transport) = Venue::start(HttpTransport::builder());
    let busy = transport.connect().await.unwrap();
    call(&transport, get()).await.unwrap();
    transport.close();
    assert_eq!(transport.open_connections(), 1);
    send(busy, get()).await.unwrap();
    assert_eq!(transport.open_connections(), 0);
    call(&transport, get()).await.unwrap();
    assert_eq!(transport.idle_connections(), 1);
}
