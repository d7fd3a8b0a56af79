//! Only the venue's own description of an order shows that it exists.

use ozk_sim::{Fault, Reply};
use ozk_venues::{Preset, Settlement};

use crate::support::{open, order};

#[tokio::test(start_paused = true)]
async fn a_200_that_describes_no_order_does_not_find_one() {
    let (exchange, venue) = open(Preset::BinanceUsdm);
    let gateway = ["", "OK", "{}", "[]"].map(|body| Fault::reply(Reply::new(200).body(body)));
    exchange.script("/fapi/v1/order", [Fault::lost_reply().not_executed()]);
    exchange.script("/fapi/v1/order", gateway);

    let error = order(&venue, "lost").send().await.unwrap_err();
    let settlement = venue
        .settler()
        .settle_binance(&error, "BTCUSDT", "lost")
        .await;
    assert!(matches!(settlement, Settlement::Absent), "{settlement:?}");
}
