//! A small market maker: two accounts quote on a simulated Binance, pull their quotes with urgent
//! cancels, settle the orders whose replies were lost, and shut down with nothing left open.

use std::time::Duration;

use ozk_sim::{Exchange, Fault, Order, OrderStatus, Verdict};
use ozk_venues::{Decimal, Error, Preset, Result, Settlement, Venue};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

const ORDER: &str = "/fapi/v1/order";
const SYMBOL: &str = "BTCUSDT";

/// One account's quotes.
struct Maker {
    name: &'static str,
    venue: Venue,
    stop: watch::Receiver<()>,
}

impl Maker {
    /// Quotes both sides, again and again, until told to stop. Gives the ids of the orders placed.
    async fn run(mut self) -> Result<Vec<String>> {
        let mut placed = Vec::new();
        let tick = Decimal::new(1, 1);
        let mut mid = Decimal::from(60_000);
        for round in 1.. {
            let bid = self.quote(round, "BUY", mid - tick);
            let ask = self.quote(round, "SELL", mid + tick);
            // Both are awaited to their end, so that neither outcome is lost.
            let (bid, ask) = tokio::join!(bid, ask);
            let open: Vec<String> = [bid?, ask?].into_iter().flatten().collect();

            let stopping = timeout(Duration::from_millis(200), self.stop.changed()).await;
            for id in &open {
                self.cancel(id).await?;
            }
            placed.extend(open);
            if stopping.is_ok() {
                break;
            }
            mid += tick;
        }
        Ok(placed)
    }

    /// Places one order, and gives its id if the venue took it. It is never sent twice.
    async fn quote(&self, round: u32, side: &str, price: Decimal) -> Result<Option<String>> {
        let id = format!("{}-{round}-{side}", self.name);
        let mut stop = self.stop.clone();
        let order = self
            .venue
            .post(ORDER)
            .param("symbol", SYMBOL)
            .param("side", side)
            .param("type", "LIMIT")
            .param("timeInForce", "GTX")
            .param("quantity", Decimal::new(2, 3))
            .param("price", price)
            .param("newClientOrderId", &id)
            .signed()
            // At shutdown, this withdraws an order that is still waiting for quota.
            .cancel_on(async move { stop.changed().await });
        match order.send().await {
            Ok(_) => Ok(Some(id)),
            Err(error) => Ok(self.settle(&id, &error).await?.then_some(id)),
        }
    }

    /// Finds out whether an order that failed is on the venue after all.
    async fn settle(&self, id: &str, error: &Error) -> Result<bool> {
        // Keep the default lag of 10 s for a real venue.
        let settler = self.venue.settler().read_lag(Duration::from_millis(100));
        let placed = match settler.settle_binance(error, SYMBOL, id).await {
            Settlement::Found(_) => true,
            Settlement::Absent => false,
            Settlement::StillUnknown(why) => return Err(why),
        };
        let answer = if placed { "found" } else { "absent" };
        println!("{id} is {answer}, after: {error}");
        Ok(placed)
    }

    /// The preset makes a cancel urgent: it passes the queue, and may use the reserve.
    async fn cancel(&self, id: &str) -> Result<()> {
        let cancel = self
            .venue
            .delete(ORDER)
            .param("symbol", SYMBOL)
            .param("origClientOrderId", id);
        cancel.signed().send().await?;
        Ok(())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sim = Exchange::builder()
        .account("alpha-api-key", "alpha-api-secret")
        .account("beta-api-key", "beta-api-secret")
        .build();
    let server = sim.listen().await?;
    // Two orders get no reply. One of them is placed all the same.
    sim.script(
        ORDER,
        [Fault::lost_reply(), Fault::lost_reply().not_executed()],
    );

    let account = |name: &str| {
        Venue::builder(Preset::BinanceUsdm)
            .base_url(server.url())
            .credentials(format!("{name}-api-key"), format!("{name}-api-secret"))
            // The shorter this is, the sooner a lost order is known to be absent.
            .recv_window(Duration::from_secs(2))
    };
    let alpha = account("alpha").build()?;
    // One weight budget for the address, and an order budget for each account.
    let beta = account("beta").share_with(&alpha).build()?;
    alpha.sync_clock().await?;

    let (running, stop) = watch::channel(());
    let makers = [("alpha", alpha), ("beta", beta)].map(|(name, venue)| {
        tokio::spawn(
            Maker {
                name,
                venue,
                stop: stop.clone(),
            }
            .run(),
        )
    });
    sleep(Duration::from_secs(4)).await;

    // To shut down, give the signal and await every task. Each drops its `Venue` as it ends.
    drop(running);
    let mut placed = Vec::new();
    for maker in makers {
        placed.extend(maker.await??);
    }
    check_ledger(&sim, placed);
    Ok(())
}

/// The exchange has the orders that the makers know of, once each, and none is still open.
fn check_ledger(sim: &Exchange, mut placed: Vec<String>) {
    let (orders, counters) = (sim.orders(), sim.counters());
    let mut ledger: Vec<_> = orders.iter().filter_map(Order::client_order_id).collect();
    ledger.sort_unstable();
    placed.sort_unstable();
    assert_eq!(placed, ledger);
    for account in ["alpha-api-key", "beta-api-key"] {
        assert!(orders.iter().any(|it| it.account() == account));
    }
    assert!(
        orders
            .iter()
            .all(|it| it.status() == OrderStatus::Cancelled)
    );
    assert_eq!(counters.repeated_client_ids(), 0);
    assert_eq!(counters.count(Verdict::RateLimited), 0);
    println!("{} orders, each placed once and cancelled", orders.len());
}
