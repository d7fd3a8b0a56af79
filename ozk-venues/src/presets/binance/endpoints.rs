//! What Binance's endpoints cost.

use ozk_pipeline::Call;
use ozk_pipeline::http::Method;

use self::Cost::{Batch, ByLimit, BySymbols, Flat, Orders, Unless};
use super::{Binance, ORDERS_1D, ORDERS_1M, ORDERS_10S, REQUESTS};
use crate::endpoint::Role::{Cancel, Read, Write};
use crate::endpoint::{Endpoint, Price, count, find, param};

const UNLISTED_WEIGHT: u32 = 20;
const MAX: u32 = u32::MAX;

/// Pairs of "up to this many" and the weight.
type Steps = &'static [(u32, u32)];

#[derive(Clone, Copy)]
enum Cost {
    Flat(u32),
    /// A weight, and how many orders are counted.
    Orders(u32, u32),
    /// A futures batch, which weighs 5 and counts 5 orders in ten seconds and 1 in the minute.
    Batch,
    /// A weight, and the one that applies instead when this parameter is given.
    Unless(u32, &'static str, u32),
    /// By `limit`, which has this default.
    ByLimit(u32, Steps),
    /// By the number of symbols asked for. Naming none asks for all.
    BySymbols(Steps),
}

#[rustfmt::skip]
const SPOT: &[Endpoint<Cost>] = &[
    ("POST",   "order",                    Write,  Orders(1, 1)),
    ("DELETE", "order",                    Cancel, Flat(1)),
    ("GET",    "order",                    Read,   Flat(4)),
    ("POST",   "order/test",               Read,   Unless(1, "computeCommissionRates", 20)),
    ("POST",   "order/cancelReplace",      Write,  Orders(1, 1)),
    ("PUT",    "order/amend/keepPriority", Write,  Flat(4)),
    ("GET",    "order/amendments",         Read,   Flat(4)),
    ("POST",   "order/oco",                Write,  Orders(1, 2)),
    ("POST",   "orderList/oco",            Write,  Orders(1, 2)),
    ("POST",   "orderList/oto",            Write,  Orders(1, 2)),
    ("POST",   "orderList/otoco",          Write,  Orders(1, 3)),
    ("POST",   "orderList/opo",            Write,  Orders(1, 2)),
    ("POST",   "orderList/opoco",          Write,  Orders(1, 3)),
    ("POST",   "sor/order",                Write,  Orders(1, 1)),
    ("POST",   "sor/order/test",           Read,   Unless(1, "computeCommissionRates", 20)),
    ("DELETE", "orderList",                Cancel, Flat(1)),
    ("DELETE", "openOrders",               Cancel, Flat(1)),
    ("GET",    "openOrders",               Read,   Unless(80, "symbol", 6)),
    ("GET",    "allOrders",                Read,   Flat(20)),
    ("GET",    "orderList",                Read,   Flat(4)),
    ("GET",    "allOrderList",             Read,   Flat(20)),
    ("GET",    "openOrderList",            Read,   Flat(6)),
    ("GET",    "account",                  Read,   Flat(20)),
    ("GET",    "account/commission",       Read,   Flat(20)),
    ("GET",    "myTrades",                 Read,   Unless(20, "orderId", 5)),
    ("GET",    "myAllocations",            Read,   Flat(20)),
    ("GET",    "myPreventedMatches",       Read,   Unless(20, "preventedMatchId", 2)),
    ("GET",    "myFilters",                Read,   Flat(40)),
    ("GET",    "rateLimit/order",          Read,   Flat(40)),
    ("GET",    "ping",                     Read,   Flat(1)),
    ("GET",    "time",                     Read,   Flat(1)),
    ("GET",    "exchangeInfo",             Read,   Flat(20)),
    ("GET",    "depth",                    Read,   ByLimit(100, &[(100, 5), (500, 25), (1000, 50), (MAX, 250)])),
    ("GET",    "trades",                   Read,   Flat(25)),
    ("GET",    "historicalTrades",         Read,   Flat(25)),
    ("GET",    "historicalBlockTrades",    Read,   Flat(25)),
    ("GET",    "executionRules",           Read,   Unless(40, "symbol", 2)),
    ("GET",    "aggTrades",                Read,   Flat(4)),
    ("GET",    "klines",                   Read,   Flat(2)),
    ("GET",    "uiKlines",                 Read,   Flat(2)),
    ("GET",    "avgPrice",                 Read,   Flat(2)),
    ("GET",    "ticker/price",             Read,   Unless(4, "symbol", 2)),
    ("GET",    "ticker/bookTicker",        Read,   Unless(4, "symbol", 2)),
    ("GET",    "ticker/24hr",              Read,   BySymbols(&[(20, 2), (100, 40), (MAX, 80)])),
    ("GET",    "ticker",                   Read,   BySymbols(FOUR_A_SYMBOL)),
    ("GET",    "ticker/tradingDay",        Read,   BySymbols(FOUR_A_SYMBOL)),
];

/// Rounded up to the next step. Binance caps it at 200.
const FOUR_A_SYMBOL: Steps = &[(1, 4), (2, 8), (5, 20), (10, 40), (25, 100), (MAX, 200)];
const KLINES: Cost = ByLimit(500, &[(99, 1), (499, 2), (1000, 5), (MAX, 10)]);

#[rustfmt::skip]
const USDM: &[Endpoint<Cost>] = &[
    ("POST",   "v1/order",               Write,  Orders(0, 1)),
    ("DELETE", "v1/order",               Cancel, Flat(1)),
    ("GET",    "v1/order",               Read,   Flat(1)),
    ("PUT",    "v1/order",               Write,  Orders(0, 1)),
    ("POST",   "v1/order/test",          Read,   Flat(1)),
    ("POST",   "v1/batchOrders",         Write,  Batch),
    ("PUT",    "v1/batchOrders",         Write,  Batch),
    ("DELETE", "v1/batchOrders",         Cancel, Flat(1)),
    ("DELETE", "v1/allOpenOrders",       Cancel, Flat(1)),
    ("POST",   "v1/countdownCancelAll",  Cancel, Flat(10)),
    ("POST",   "v1/algoOrder",           Write,  Orders(0, 1)),
    ("DELETE", "v1/algoOrder",           Cancel, Flat(1)),
    ("GET",    "v1/algoOrder",           Read,   Flat(1)),
    ("DELETE", "v1/algoOpenOrders",      Cancel, Flat(1)),
    ("GET",    "v1/openAlgoOrders",      Read,   Unless(40, "symbol", 1)),
    ("GET",    "v1/allAlgoOrders",       Read,   Flat(5)),
    ("GET",    "v1/openOrder",           Read,   Flat(1)),
    ("GET",    "v1/openOrders",          Read,   Unless(40, "symbol", 1)),
    ("GET",    "v1/allOrders",           Read,   Flat(5)),
    ("GET",    "v1/userTrades",          Read,   Flat(5)),
    ("GET",    "v1/forceOrders",         Read,   Unless(50, "symbol", 20)),
    ("GET",    "v2/account",             Read,   Flat(5)),
    ("GET",    "v3/account",             Read,   Flat(5)),
    ("GET",    "v2/balance",             Read,   Flat(5)),
    ("GET",    "v3/balance",             Read,   Flat(5)),
    ("GET",    "v2/positionRisk",        Read,   Flat(5)),
    ("GET",    "v3/positionRisk",        Read,   Flat(5)),
    ("GET",    "v1/accountConfig",       Read,   Flat(5)),
    ("GET",    "v1/symbolConfig",        Read,   Flat(5)),
    ("GET",    "v1/income",              Read,   Flat(30)),
    ("GET",    "v1/income/asyn",         Write,  Flat(1000)),
    ("GET",    "v1/order/asyn",          Write,  Flat(1000)),
    ("GET",    "v1/trade/asyn",          Write,  Flat(1000)),
    ("GET",    "v1/commissionRate",      Read,   Flat(20)),
    ("GET",    "v1/leverageBracket",     Read,   Flat(1)),
    ("GET",    "v1/positionSide/dual",   Read,   Flat(30)),
    ("GET",    "v1/multiAssetsMargin",   Read,   Flat(30)),
    ("GET",    "v1/feeBurn",             Read,   Flat(30)),
    ("POST",   "v1/leverage",            Write,  Flat(1)),
    ("POST",   "v1/marginType",          Write,  Flat(1)),
    ("POST",   "v1/positionMargin",      Write,  Flat(1)),
    ("POST",   "v1/positionSide/dual",   Write,  Flat(1)),
    ("POST",   "v1/stock/contract",      Write,  Flat(50)),
    // Starting or extending the stream twice gives the same stream.
    ("POST",   "v1/listenKey",           Read,   Flat(1)),
    ("PUT",    "v1/listenKey",           Read,   Flat(1)),
    ("DELETE", "v1/listenKey",           Write,  Flat(1)),
    ("GET",    "v1/ping",                Read,   Flat(1)),
    ("GET",    "v1/time",                Read,   Flat(1)),
    ("GET",    "v1/exchangeInfo",        Read,   Flat(1)),
    ("GET",    "v1/depth",               Read,   ByLimit(500, &[(50, 2), (100, 5), (500, 10), (MAX, 20)])),
    ("GET",    "v1/trades",              Read,   Flat(5)),
    ("GET",    "v1/historicalTrades",    Read,   Flat(200)),
    ("GET",    "v1/aggTrades",           Read,   Flat(20)),
    ("GET",    "v1/klines",              Read,   KLINES),
    ("GET",    "v1/continuousKlines",    Read,   KLINES),
    ("GET",    "v1/indexPriceKlines",    Read,   KLINES),
    ("GET",    "v1/markPriceKlines",     Read,   KLINES),
    ("GET",    "v1/premiumIndexKlines",  Read,   KLINES),
    ("GET",    "v1/premiumIndex",        Read,   Unless(10, "symbol", 1)),
    ("GET",    "v1/openInterest",        Read,   Flat(1)),
    ("GET",    "v1/ticker/24hr",         Read,   Unless(40, "symbol", 1)),
    ("GET",    "v1/ticker/price",        Read,   Unless(2, "symbol", 1)),
    ("GET",    "v2/ticker/price",        Read,   Unless(2, "symbol", 1)),
    ("GET",    "v1/ticker/bookTicker",   Read,   Unless(5, "symbol", 2)),
];

pub(super) fn price(binance: Binance, call: &Call) -> Price<'_> {
    let (row, longer_window) = match binance {
        Binance::Spot => (find(SPOT, "/api/v3/", call), ORDERS_1D),
        Binance::Usdm => (find(USDM, "/fapi/", call), ORDERS_1M),
    };
    let cost = row.map_or_else(|| unlisted(call), |(_, cost)| cost);
    let (in_ten_seconds, in_longer_window) = match cost {
        Orders(_, orders) => (orders, orders),
        Batch => (5, 1),
        _ => (0, 0),
    };
    Price::new(call, row.map(|(role, _)| role))
        .weight(weight(cost, call))
        .cost(REQUESTS, 1)
        .cost(ORDERS_10S, in_ten_seconds)
        .cost(longer_window, in_longer_window)
}

fn unlisted(call: &Call) -> Cost {
    let writes = matches!(*call.method(), Method::POST | Method::PUT);
    let may_place = writes && call.path().to_ascii_lowercase().contains("order");
    Orders(UNLISTED_WEIGHT, may_place.into())
}

fn weight(cost: Cost, call: &Call) -> u32 {
    let given = |name| param(call, name).filter(|value| !value.is_empty());
    let step = |steps: Steps, amount| {
        let step = steps.iter().find(|(up_to, _)| amount <= *up_to);
        step.map_or(UNLISTED_WEIGHT, |(_, weight)| *weight)
    };
    match cost {
        Flat(weight) | Orders(weight, _) => weight,
        Batch => 5,
        Unless(weight, name, instead) => given(name).map_or(weight, |_| instead),
        ByLimit(default, steps) => step(
            steps,
            given("limit").map_or(default, |limit| limit.parse().unwrap_or(MAX)),
        ),
        BySymbols(steps) => {
            let listed = || count(given("symbols")?.as_bytes()).filter(|symbols| *symbols > 0);
            step(
                steps,
                given("symbol").map(|_| 1).or_else(listed).unwrap_or(MAX),
            )
        }
    }
}
