//! OKX limits each endpoint apart, so endpoints of one rate share a bucket that is keyed by path.

use std::time::Duration;

use ozk_pipeline::{Bucket, Call, Scope, Security};

use self::Cost::{Batch, Per2s, Single};
use crate::endpoint::Role::{Cancel, Read, Write};
use crate::endpoint::{Endpoint, Price, count, find, param};
use crate::json::Object;

pub(super) const WINDOW: Duration = Duration::from_secs(2);
/// New and amended orders of a sub-account, over all instruments.
pub(super) const ORDERS: &str = "orders";
const PLACE: &str = "place";
const AMEND: &str = "amend";
const CANCEL: &str = "cancel";
const LOOK_UP: &str = "look_up";
const BATCH: &str = "batch";
const LARGEST_BATCH: u32 = 20;

/// Calls in two seconds, and the bucket for those by account and for those by address.
const RATES: [(u32, &str, &str); 6] = [
    (2, "private_2", "public_2"),
    (5, "private_5", "public_5"),
    (10, "private_10", "public_10"),
    (20, "private_20", "public_20"),
    (40, "private_40", "public_40"),
    (60, "private_60", "public_60"),
];

#[derive(Clone, Copy)]
enum Cost {
    Per2s(u32),
    /// One order, in this bucket of its instrument.
    Single(&'static str),
    /// An array of orders. OKX counts a batch of one as a single order, in this bucket.
    Batch(&'static str),
}

#[rustfmt::skip]
const TABLE: &[Endpoint<Cost>] = &[
    ("POST", "trade/order",                  Write,  Single(PLACE)),
    ("POST", "trade/cancel-order",           Cancel, Single(CANCEL)),
    ("POST", "trade/amend-order",            Write,  Single(AMEND)),
    ("GET",  "trade/order",                  Read,   Single(LOOK_UP)),
    ("POST", "trade/batch-orders",           Write,  Batch(PLACE)),
    ("POST", "trade/cancel-batch-orders",    Cancel, Batch(CANCEL)),
    ("POST", "trade/amend-batch-orders",     Write,  Batch(AMEND)),
    ("POST", "trade/close-position",         Write,  Per2s(20)),
    ("POST", "trade/mass-cancel",            Cancel, Per2s(5)),
    ("POST", "trade/cancel-all-after",       Cancel, Per2s(2)),
    ("POST", "trade/order-algo",             Write,  Per2s(20)),
    ("POST", "trade/amend-algos",            Write,  Per2s(20)),
    ("POST", "trade/cancel-algos",           Cancel, Per2s(20)),
    ("POST", "trade/cancel-advance-algos",   Cancel, Per2s(20)),
    ("GET",  "trade/order-algo",             Read,   Per2s(20)),
    ("GET",  "trade/orders-algo-pending",    Read,   Per2s(20)),
    ("GET",  "trade/orders-algo-history",    Read,   Per2s(20)),
    ("GET",  "trade/orders-pending",         Read,   Per2s(60)),
    ("GET",  "trade/orders-history",         Read,   Per2s(40)),
    ("GET",  "trade/orders-history-archive", Read,   Per2s(20)),
    ("GET",  "trade/fills",                  Read,   Per2s(60)),
    ("GET",  "trade/fills-history",          Read,   Per2s(10)),
    ("GET",  "account/balance",              Read,   Per2s(10)),
    ("GET",  "account/positions",            Read,   Per2s(10)),
    ("GET",  "account/instruments",          Read,   Per2s(20)),
    ("GET",  "account/config",               Read,   Per2s(5)),
    ("GET",  "account/bills",                Read,   Per2s(5)),
    ("GET",  "account/trade-fee",            Read,   Per2s(5)),
    ("GET",  "account/leverage-info",        Read,   Per2s(20)),
    ("GET",  "account/max-size",             Read,   Per2s(20)),
    ("GET",  "account/max-avail-size",       Read,   Per2s(20)),
    ("POST", "account/set-leverage",         Write,  Per2s(20)),
    ("GET",  "public/time",                  Read,   Per2s(10)),
    ("GET",  "public/instruments",           Read,   Per2s(20)),
    ("GET",  "public/mark-price",            Read,   Per2s(10)),
    ("GET",  "public/funding-rate",          Read,   Per2s(10)),
    ("GET",  "public/open-interest",         Read,   Per2s(20)),
    ("GET",  "market/ticker",                Read,   Per2s(20)),
    ("GET",  "market/tickers",               Read,   Per2s(20)),
    ("GET",  "market/books",                 Read,   Per2s(40)),
    ("GET",  "market/candles",               Read,   Per2s(40)),
    ("GET",  "market/history-candles",       Read,   Per2s(20)),
    ("GET",  "market/trades",                Read,   Per2s(60)),
];

pub(super) fn buckets() -> Vec<Bucket> {
    let by_address = |name, limit| Bucket::new(name, limit, WINDOW).named_only();
    let by_account = |name, limit| by_address(name, limit).per(Scope::Account);
    let mut buckets = vec![
        by_account(ORDERS, 1000),
        by_account(BATCH, 300).per(Scope::Endpoint),
    ];
    buckets.extend(
        [PLACE, AMEND, CANCEL, LOOK_UP].map(|name| by_account(name, 60).per(Scope::Instrument)),
    );
    for (limit, private, public) in RATES {
        buckets.push(by_account(private, limit).per(Scope::Endpoint));
        buckets.push(by_address(public, limit).per(Scope::Endpoint));
    }
    buckets
}

pub(super) fn price(call: &Call) -> Price<'_> {
    let row = find(TABLE, "/api/v5/", call);
    let price = Price::new(call, row.map(|(role, _)| role));
    let (bucket, amount) = charge(call);
    let (price, instrument) = match row {
        Some((role, Single(_) | Batch(_))) => {
            let in_batch = || Object::parse_list(call.body()?)?.first()?.text("instId");
            let orders = if role == Write { amount } else { 0 };
            (
                price.cost(ORDERS, orders),
                param(call, "instId").or_else(in_batch),
            )
        }
        _ => (price, None),
    };
    price
        .cost(bucket, amount)
        .instrument(instrument.as_deref().map(family))
}

/// The endpoint's own bucket, and the cost there. An unlisted endpoint gets the lowest rate.
pub(super) fn charge(call: &Call) -> (&'static str, u32) {
    match find(TABLE, "/api/v5/", call).map_or(Per2s(0), |(_, cost)| cost) {
        Single(bucket) => (bucket, 1),
        Batch(single) => match call.body().and_then(count).unwrap_or(LARGEST_BATCH) {
            ..=1 => (single, 1),
            orders => (BATCH, orders),
        },
        Per2s(calls) => {
            let (_, private, public) = *RATES
                .iter()
                .find(|rate| rate.0 == calls)
                .unwrap_or(&RATES[0]);
            let by_address = ["/api/v5/public/", "/api/v5/market/"]
                .iter()
                .any(|prefix| call.path().starts_with(prefix));
            let by_address = by_address || call.security() == Security::Public;
            (if by_address { public } else { private }, 1)
        }
    }
}

/// Options, such as `BTC-USD-270326-50000-C`, are counted by family: `BTC-USD`.
fn family(instrument: &str) -> &str {
    let is_option = instrument.ends_with("-C") || instrument.ends_with("-P");
    instrument
        .rsplitn(4, '-')
        .nth(3)
        .filter(|_| is_option)
        .unwrap_or(instrument)
}
