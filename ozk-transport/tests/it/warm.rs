use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use ozk_transport::{HttpTransport, Outcome, Transport, code};
use tokio::join;
use tokio::runtime::Handle;
use tokio::time::sleep;

use crate::support::*;

fn tasks() -> usize {
    Handle::current().metrics().num_alive_tasks()
}

#[tokio::test(start_paused = true)]
async fn warming_opens_one_connection_and_starts_no_task() {
    let net = scripted();
    net.transport.warm().await.unwrap();
    net.transport.warm().await.unwrap();
    assert_eq!((net.transport.idle_connections(), tasks()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_warm_connection_is_always_ready_with_or_without_traffic() {
    for with_traffic in [false, true] {
        let (venue, transport) = Venue::start(HttpTransport::builder().keep_warm(2));
        let (first, second) = join!(transport.warm(), transport.warm());
        first.and(second).unwrap();
        assert_eq!(venue.dials(), 2);
        for _ in 0..2000 {
            sleep(Duration::from_millis(293)).await;
            let _other = transport.try_connect().expect("a warm connection");
            let connection = transport.try_connect().expect("a second one");
            if with_traffic {
                send(connection, get()).await.unwrap();
            }
        }
        // Ten minutes, in which each of two is replaced about every 35 seconds at most.
        assert!(venue.dials() <= 36, "{}", venue.dials());
    }
}

#[tokio::test(start_paused = true)]
async fn replacements_stay_within_the_bound() {
    let (venue, transport) = Venue::start(HttpTransport::builder().keep_warm(2).max_connections(2));
    call(&transport, get()).await.unwrap();
    for _ in 0..4000 {
        sleep(Venue::HANDSHAKE / 2).await;
        assert!(transport.open_connections() <= 2);
    }
    assert_eq!((transport.idle_connections(), venue.dials()), (2, 6));
}

#[tokio::test(start_paused = true)]
async fn a_warm_connection_that_the_peer_closes_is_replaced() {
    let mut net = Scripted::new(HttpTransport::builder().keep_warm(1));
    net.transport.warm().await.unwrap();
    drop(net.peer());
    sleep(secs(2)).await;
    assert!(net.transport.try_connect().is_some());
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_reported_dialled_gently_and_outlived() {
    let (venue, transport) = Venue::start(HttpTransport::builder().keep_warm(1));
    venue.down.store(true, SeqCst);
    assert_failure(transport.warm().await, code::NETWORK, Outcome::NotSent);
    sleep(secs(300)).await;
    assert!(venue.dials() < 20);
    venue.down.store(false, SeqCst);
    sleep(secs(31)).await;
    assert_eq!(transport.idle_connections(), 1);
}

#[tokio::test(start_paused = true)]
async fn closing_or_dropping_the_transport_ends_its_task() {
    let (_, transport) = Venue::start(HttpTransport::builder().keep_warm(2));
    transport.warm().await.unwrap();
    transport.close();
    sleep(secs(5)).await;
    assert_eq!((transport.open_connections(), tasks()), (0, 0));
    transport.warm().await.unwrap();
    drop(transport);
    sleep(secs(5)).await;
    assert_eq!(tasks(), 0);
}
