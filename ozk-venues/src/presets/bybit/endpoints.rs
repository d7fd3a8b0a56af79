//! Bybit limits each address, and each account on each endpoint apart.

use ozk_pipeline::{Bucket, Call, Scope, Security};

use self::Cost::{Batch, CancelAll, PerSecond, Trade};
use crate::endpoint::Role::{Cancel, Read, Write};
use crate::endpoint::{Endpoint, Price, count, find, param};
use crate::presets::SECOND;

const REQUESTS: &str = "requests";
const TRADE: &str = "trade";
const TRADE_SPOT: &str = "trade_spot";
const LARGEST_BATCH: u32 = 10;

/// Calls a second, and their bucket.
const RATES: [(u32, &str); 4] = [
    (1, "private_1"),
    (5, "private_5"),
    (10, "private_10"),
    (50, "private_50"),
];

#[derive(Clone, Copy)]
enum Cost {
    PerSecond(u32),
    /// One order. Spot has a rate of its own.
    Trade,
    /// Each order in `request`.
    Batch,
    /// As one order, but once a second for options.
    CancelAll,
}

#[rustfmt::skip]
const TABLE: &[Endpoint<Cost>] = &[
    ("POST", "order/create",                  Write,  Trade),
    ("POST", "order/cancel",                  Cancel, Trade),
    ("POST", "order/amend",                   Write,  PerSecond(10)),
    ("POST", "order/cancel-all",              Cancel, CancelAll),
    ("POST", "order/create-batch",            Write,  Batch),
    ("POST", "order/amend-batch",             Write,  Batch),
    ("POST", "order/cancel-batch",            Cancel, Batch),
    ("POST", "order/disconnected-cancel-all", Cancel, PerSecond(5)),
    ("GET",  "order/realtime",                Read,   PerSecond(50)),
    ("GET",  "order/history",                 Read,   PerSecond(50)),
    ("GET",  "execution/list",                Read,   PerSecond(50)),
    ("GET",  "position/list",                 Read,   PerSecond(50)),
    ("GET",  "position/closed-pnl",           Read,   PerSecond(50)),
    ("POST", "position/set-leverage",         Write,  PerSecond(10)),
    ("POST", "position/trading-stop",         Write,  PerSecond(10)),
    ("GET",  "account/wallet-balance",        Read,   PerSecond(50)),
    ("GET",  "account/info",                  Read,   PerSecond(50)),
    ("GET",  "account/fee-rate",              Read,   PerSecond(5)),
    ("GET",  "user/query-api",                Read,   PerSecond(10)),
];

pub(super) fn buckets() -> Vec<Bucket> {
    let private = |(limit, name)| {
        let bucket = Bucket::new(name, limit, SECOND).named_only();
        bucket.per(Scope::Account).per(Scope::Endpoint)
    };
    let mut buckets = vec![Bucket::new(REQUESTS, 600, 5 * SECOND).reserve(20)];
    buckets.extend(
        [(10, TRADE), (20, TRADE_SPOT)]
            .into_iter()
            .chain(RATES)
            .map(private),
    );
    buckets
}

pub(super) fn price(call: &Call) -> Price<'_> {
    let role = find(TABLE, "/v5/", call).map(|(role, _)| role);
    let price = Price::new(call, role).weight(1);
    match charge(call) {
        Some((bucket, cost)) => price.cost(bucket, cost),
        None => price,
    }
}

/// The account's bucket for this endpoint, and the cost there. An unlisted endpoint gets the
/// lowest rate, and market data is limited by address alone.
pub(super) fn charge(call: &Call) -> Option<(&'static str, u32)> {
    let category = || param(call, "category").unwrap_or_default();
    let trade = || {
        if category() == "spot" {
            TRADE_SPOT
        } else {
            TRADE
        }
    };
    let rate = |calls| {
        RATES
            .iter()
            .find(|rate| rate.0 == calls)
            .unwrap_or(&RATES[0])
            .1
    };
    Some(match find(TABLE, "/v5/", call).map(|(_, cost)| cost) {
        None if call.security() == Security::Public || call.path().starts_with("/v5/market/") => {
            return None;
        }
        None => (rate(1), 1),
        Some(PerSecond(calls)) => (rate(calls), 1),
        Some(CancelAll) if category() == "option" => (rate(1), 1),
        Some(Trade | CancelAll) => (trade(), 1),
        Some(Batch) => {
            let orders = param(call, "request").and_then(|orders| count(orders.as_bytes()));
            (trade(), orders.unwrap_or(LARGEST_BATCH).max(1))
        }
    })
}
