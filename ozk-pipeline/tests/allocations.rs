//! Holds the number of allocations in a signed order. The peer has a thread of its own, so
//! that only the client's are counted.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use ozk_pipeline::{Bucket, Decimal, Limiter, Pipeline, QuerySigner};

/// The call, its path and its query; two for the headers; the signed target and its counter;
/// and the transport's five. Each header in a reply whose name is not standard adds one.
const ALLOCATIONS: u64 = 12 + if cfg!(feature = "metrics") { LABELS } else { 0 };
/// A list of labels for each of four series, two of which spell out the status.
const LABELS: u64 = 6;

/// Answers every request on one connection, and returns its URL.
fn serve() -> String {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (peer, _) = listener.accept().unwrap();
        let lines = BufReader::new(&peer).lines().map_while(Result::ok);
        for _ in lines.filter(String::is_empty) {
            let reply = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}";
            (&peer).write_all(reply).unwrap();
        }
    });
    url
}

#[test]
fn a_signed_order_through_two_buckets_keeps_its_allocation_count() {
    let buckets = [
        Bucket::new("minute", 2400, Duration::from_secs(60)),
        Bucket::new("second", 300, Duration::from_secs(1)),
    ];
    let exchange = Pipeline::builder(serve())
        .signer(QuerySigner::binance("an-api-key", "an-api-secret"))
        .limiter(Limiter::new(buckets).unwrap())
        .build()
        .unwrap();
    let order = async || {
        let order = exchange
            .post("/fapi/v1/order")
            .param("symbol", "BTCUSDT")
            .param("side", "BUY")
            .param("type", "LIMIT")
            .param("timeInForce", "GTC")
            .param("quantity", Decimal::new(1, 3))
            .param("price", Decimal::new(6_425_010, 2))
            .param("newClientOrderId", "grid-7f3a9c21d04b");
        assert_eq!(order.signed().send().await.unwrap().bytes(), "{}");
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    // Pinned, because `block_on` would box so large a future in a debug build.
    let count = |_| {
        let order = std::pin::pin!(order());
        allocation_counter::measure(|| runtime.block_on(order)).count_total
    };
    let counts: Vec<_> = (0..200).map(count).collect();
    // Now and then a call also grows a queue, or samples the gauges.
    let usual = counts.iter().filter(|&&count| count == ALLOCATIONS).count();
    assert!(usual >= 180, "{counts:?}");
}
