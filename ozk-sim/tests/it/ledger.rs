//! Orders and records.

use ozk_sim::{Dialect, Fills, OrderStatus};

use crate::client::*;

#[tokio::test(start_paused = true)]
async fn resending_after_a_fill_places_a_second_order() {
    for (fills, kind, placed) in [
        (Fills::Market, "MARKET", 2),
        (Fills::Market, "LIMIT", 1),
        (Fills::All, "LIMIT", 2),
    ] {
        let exchange = usdm().fills(fills).build();
        let request = order(&exchange, kind, "once");
        send(&exchange, &request).await;
        send(&exchange, &request).await;
        assert_eq!(
            (
                exchange.orders().len(),
                exchange.counters().repeated_client_ids()
            ),
            (placed, 1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn reads_trail_the_ledger() {
    let exchange = usdm().read_lag(ms(2000)).build();
    let read = async || {
        let signer = Signer::usdm(&exchange);
        let one = send(
            &exchange,
            &signer.sign("GET", ORDER, &[("origClientOrderId", "a")]),
        )
        .await
        .json();
        let open = send(&exchange, &signer.sign("GET", "/fapi/v1/openOrders", &[]))
            .await
            .json();
        (
            one["status"].as_str().unwrap_or("absent").to_owned(),
            open.as_array().unwrap().len(),
        )
    };
    send(&exchange, &order(&exchange, "LIMIT", "a")).await;
    wait(1999).await;
    assert_eq!(read().await, ("absent".into(), 0));
    assert!(exchange.fill(1) && !exchange.fill(1) && !exchange.fill(2));
    wait(1).await;
    assert_eq!(read().await, ("NEW".into(), 1));
    wait(1999).await;
    assert_eq!(read().await, ("FILLED".into(), 0));
    assert_eq!(
        exchange.orders()[0].closed_at(),
        Some(at_millis(START + 1999))
    );
}

#[tokio::test(start_paused = true)]
async fn a_batch_is_placed_and_one_symbol_cancelled() {
    let exchange = usdm().build();
    let signer = Signer::usdm(&exchange);
    let batch = r#"[{"symbol":"A"},{"symbol":"B"},{"symbol":"A","newClientOrderId":"no blanks"}]"#;
    let placed = send(
        &exchange,
        &signer.sign("POST", "/fapi/v1/batchOrders", &[("batchOrders", batch)]),
    )
    .await;
    assert_eq!(placed.json()[2]["code"], -4015);
    assert_eq!(placed.header("X-MBX-ORDER-COUNT-10S"), Some("5"));
    assert_eq!(placed.header("X-MBX-ORDER-COUNT-1M"), Some("1"));
    send(
        &exchange,
        &signer.sign("DELETE", "/fapi/v1/allOpenOrders", &[("symbol", "A")]),
    )
    .await;
    let statuses: Vec<_> = exchange
        .orders()
        .iter()
        .map(|order| order.status())
        .collect();
    assert_eq!(statuses, [OrderStatus::Cancelled, OrderStatus::Open]);
}

#[tokio::test(start_paused = true)]
async fn a_kraken_order_is_found_by_txid_and_among_closed_orders() {
    let exchange = builder(Dialect::Kraken).build();
    let call = async |name: &str, params: &[(&str, &str)]| {
        let request = Signer::new(Dialect::Kraken, &exchange).sign(
            "POST",
            &format!("/0/private/{name}"),
            params,
        );
        send(&exchange, &request).await.json()["result"].take()
    };
    let placed = call("AddOrder", &[("ordertype", "market"), ("cl_ord_id", "a")]).await;
    let txid = placed["txid"][0].as_str().unwrap();
    assert_eq!(
        call("QueryOrders", &[("txid", txid)]).await[txid]["status"],
        "closed"
    );
    assert_eq!(
        call("ClosedOrders", &[]).await["closed"][txid]["cl_ord_id"],
        "a"
    );
    assert_eq!(
        call("ClosedOrders", &[("cl_ord_id", "a")]).await["count"],
        1
    );
    assert_eq!(
        call("ClosedOrders", &[("cl_ord_id", "b")]).await["count"],
        0
    );
}

#[tokio::test(start_paused = true)]
async fn records_are_bounded_and_drainable_but_totals_stay() {
    let exchange = usdm().keep_orders(2).keep_requests(3).build();
    for client_id in ["a", "b", "c", "d", "a"] {
        send(&exchange, &order(&exchange, "LIMIT", client_id)).await;
    }
    assert_eq!(
        exchange
            .take_orders()
            .iter()
            .map(|order| order.id())
            .collect::<Vec<_>>(),
        [4, 5]
    );
    assert_eq!(
        exchange.take_requests()[0]
            .param("newClientOrderId")
            .as_deref(),
        Some("c")
    );
    assert!(exchange.orders().is_empty() && exchange.requests().is_empty());
    send(&exchange, &order(&exchange, "LIMIT", "a")).await;
    assert!(exchange.fill(6));
    assert_eq!(
        (exchange.counters().orders(), exchange.counters().requests()),
        (6, 6)
    );
}

#[tokio::test(start_paused = true)]
async fn debug_and_reports_show_no_credential() {
    let exchange = usdm().build();
    send(&exchange, &order(&exchange, "LIMIT", "a")).await;
    let signature = exchange.requests()[0].param("signature").unwrap();
    let report = send(&exchange, &get("/sim/orders")).await;
    assert_eq!(report.json()[0]["client_order_id"], "a");
    let text = format!(
        "{:?} {exchange:?} {:?} {:?} {report:?}",
        usdm(),
        exchange.orders(),
        exchange.requests()
    );
    for credential in ["alice-key", SECRET, "phrase", &signature] {
        assert!(!text.contains(credential), "{text}");
    }
}

#[tokio::test(start_paused = true)]
async fn large_requests_are_kept_only_up_to_64_mib() {
    let exchange = usdm().build();
    let large = request("GET", TIME, &[], &"x".repeat(15 << 20));
    for _ in 0..5 {
        send(&exchange, &large).await;
    }
    assert_eq!(exchange.take_requests().len(), 4);
    send(&exchange, &large).await;
    assert_eq!(exchange.requests().len(), 1);
}
