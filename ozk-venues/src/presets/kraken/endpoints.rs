//! Kraken has one falling counter for an account's calls, and another for its trading.

use ozk_pipeline::{Bucket, Call, Scope, Security};

use self::Cost::{Calls, HalfEach, Trading};
use crate::endpoint::Role::{Cancel, Read, Write};
use crate::endpoint::{Endpoint, Price, count, find, param};
use crate::presets::SECOND;

pub(super) const CALLS: &str = "calls";
pub(super) const TRADING: &str = "trading";
pub(super) const PUBLIC: &str = "public";
const NONCE: &str = "nonce";

const HISTORY: Cost = Calls(4);
/// The dearest case, of an order under five seconds old. Its age is not known here.
const CANCEL: u32 = 8;
const LARGEST_BATCH: u32 = 15;

#[derive(Clone, Copy)]
enum Cost {
    Calls(u32),
    Trading(u32),
    /// Half a point of trading for each item of `orders`.
    HalfEach,
}

#[rustfmt::skip]
const TABLE: &[Endpoint<Cost>] = &[
    ("POST", "AddOrder",             Write,  Trading(1)),
    ("POST", "AddOrderBatch",        Write,  HalfEach),
    ("POST", "AmendOrder",           Write,  Trading(4)),
    ("POST", "EditOrder",            Write,  Trading(7)),
    ("POST", "CancelOrder",          Cancel, Trading(CANCEL)),
    ("POST", "CancelOrderBatch",     Cancel, Trading(CANCEL)),
    ("POST", "CancelAll",            Cancel, Calls(1)),
    ("POST", "CancelAllOrdersAfter", Cancel, Calls(1)),
    ("POST", "Balance",              Read,   Calls(1)),
    ("POST", "BalanceEx",            Read,   Calls(1)),
    ("POST", "TradeBalance",         Read,   Calls(1)),
    ("POST", "TradeVolume",          Read,   Calls(1)),
    ("POST", "OpenOrders",           Read,   Calls(1)),
    ("POST", "OpenPositions",        Read,   Calls(1)),
    ("POST", "QueryOrders",          Read,   Calls(1)),
    ("POST", "OrderAmends",          Read,   Calls(1)),
    ("POST", "GetWebSocketsToken",   Read,   Calls(1)),
    ("POST", "DepositMethods",       Read,   Calls(1)),
    ("POST", "DepositStatus",        Read,   Calls(1)),
    ("POST", "WithdrawInfo",         Read,   Calls(1)),
    ("POST", "WithdrawStatus",       Read,   Calls(1)),
    ("POST", "ClosedOrders",         Read,   HISTORY),
    ("POST", "TradesHistory",        Read,   HISTORY),
    ("POST", "QueryTrades",          Read,   HISTORY),
    ("POST", "Ledgers",              Read,   HISTORY),
    ("POST", "QueryLedgers",         Read,   HISTORY),
];

/// The limits of the lowest tier.
pub(super) fn buckets() -> Vec<Bucket> {
    let per_account = [
        Bucket::decaying(CALLS, 15, 33, 100 * SECOND)
            .tick(2 * SECOND)
            .reserve(1),
        // Kraken counts by pair, but a cancel does not name its pair.
        Bucket::decaying(TRADING, 60, 1, SECOND)
            .tick(SECOND)
            .reserve(CANCEL)
            .named_only(),
        // The next nonce is made only when the last one has arrived.
        Bucket::in_flight(NONCE, 1).named_only(),
    ];
    let mut buckets = Vec::from(per_account.map(|bucket| bucket.per(Scope::Account)));
    buckets.push(Bucket::new(PUBLIC, 1, SECOND).named_only());
    buckets
}

pub(super) fn price(call: &Call) -> Price<'_> {
    if call.security() != Security::Signed {
        return Price::new(call, None).weight(0).cost(PUBLIC, 1);
    }
    let row = find(TABLE, "/0/private/", call);
    let (calls, trading) = match row.map_or(HISTORY, |(_, cost)| cost) {
        Calls(cost) => (cost, 0),
        Trading(cost) => (0, cost),
        HalfEach => {
            let orders = param(call, "orders").and_then(|orders| count(orders.as_bytes()));
            (0, orders.unwrap_or(LARGEST_BATCH).div_ceil(2))
        }
    };
    Price::new(call, row.map(|(role, _)| role))
        .weight(calls)
        .cost(TRADING, trading)
        .cost(NONCE, 1)
        .instrument(param(call, "pair").as_deref())
}
