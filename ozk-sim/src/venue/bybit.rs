//! Bybit v5.

use std::fmt::Display;
use std::time::Duration;

use serde_json::{Value, json};

use super::{
    Action, Call, Credentials, Endpoint, Refusal, Venue, check_stamp, json_body, query_or_json,
    require,
};
use crate::account::Account;
use crate::clock::{MILLISECOND, SECOND, ceil, millis};
use crate::ledger::{Desk, OrderForm, OrderRef, Reuse, Seen};
use crate::params::Params;
use crate::quota::{Counts, Penalty, Per, Reading, Rule};
use crate::{Limit, Order, OrderStatus, Reply, Request};

const CREATE: &str = "/v5/order/create";
const CANCEL: &str = "/v5/order/cancel";
const REALTIME: &str = "/v5/order/realtime";
const HISTORY: &str = "/v5/order/history";
const BALANCE: &str = "/v5/account/wallet-balance";
const POSITIONS: &str = "/v5/position/list";

const FORM: OrderForm = OrderForm {
    client_id: "orderLinkId",
    order_type: "orderType",
    reuse: Reuse::Never,
};
const TICKERS: &str = r#"{"list":[{"symbol":"BTCUSDT","lastPrice":"50000"}]}"#;

pub(super) struct Bybit;

impl Venue for Bybit {
    fn rules(&self) -> Vec<Rule> {
        let mut rules = vec![Rule {
            penalty: Penalty::BanAtOnce(600 * SECOND),
            ..Rule::new(
                Counts::Requests,
                Per::Address,
                Limit::sliding(600, 5 * SECOND),
            )
        }];
        rules.extend(
            [REALTIME, HISTORY, BALANCE, POSITIONS]
                .map(|path| Rule::on_path(path, Per::Account, 50, 1)),
        );
        for (path, counts) in [(CANCEL, Counts::Requests), (CREATE, Counts::Orders)] {
            let rule = |calls| Rule {
                counts,
                ..Rule::on_path(path, Per::Account, calls, 1)
            };
            rules.push(Rule {
                instruments: |category| category != "spot",
                ..rule(10)
            });
            rules.push(Rule {
                instruments: |category| category == "spot",
                ..rule(20)
            });
        }
        rules
    }

    fn instrument(&self) -> &'static str {
        "category"
    }

    fn params(&self, request: &Request) -> Params {
        query_or_json(request)
    }

    fn endpoint(&self, call: &Call<'_>) -> Endpoint {
        use Action::{Fixed, NotFound, Time, Trade};
        match (call.request.method(), call.request.path()) {
            ("GET", "/v5/market/time") => Endpoint::public(Time, 1),
            ("GET", "/v5/market/tickers") => Endpoint::public(Fixed(TICKERS), 1),
            ("GET", "/v5/account/info") => {
                Endpoint::signed(Fixed(r#"{"marginMode":"REGULAR_MARGIN"}"#), 1)
            }
            ("GET", BALANCE | POSITIONS) => Endpoint::signed(Fixed(r#"{"list":[]}"#), 1),
            ("POST", CREATE) => Endpoint::signed(Trade(place), 1).placing(1),
            ("POST", CANCEL) => Endpoint::signed(Trade(cancel), 1),
            ("GET", REALTIME | HISTORY) => Endpoint::signed(Trade(list), 1),
            _ => Endpoint::public(NotFound, 1),
        }
    }

    fn credentials<'a>(&self, call: &Call<'a>) -> Credentials<'a> {
        Credentials {
            api_key: call.request.header("X-BAPI-API-KEY"),
            signature: call.request.header("X-BAPI-SIGN").unwrap_or_default(),
            stamp: call
                .request
                .header("X-BAPI-TIMESTAMP")
                .and_then(parse_millis),
            nonce: None,
        }
    }

    fn verify(
        &self,
        call: &Call<'_>,
        claims: &Credentials<'_>,
        account: &mut Account,
    ) -> Result<(), Refusal> {
        let request = call.request;
        let window = request.header("X-BAPI-RECV-WINDOW");
        let prefix = [request.header("X-BAPI-TIMESTAMP"), claims.api_key, window]
            .map(Option::unwrap_or_default);
        let payload = if request.method() == "GET" {
            request.query().as_bytes()
        } else {
            request.body()
        };
        let message = [prefix.concat().as_bytes(), payload].concat();
        require(
            account.key.verifies(&message, claims.signature),
            Refusal::BadSignature,
        )?;
        check_stamp(
            claims.stamp,
            window.map_or(Some(5 * SECOND), parse_millis),
            call.now,
        )
    }

    fn time(&self, call: &Call<'_>) -> Reply {
        let (seconds, nanos) = (
            call.now.as_secs().to_string(),
            call.now.as_nanos().to_string(),
        );
        success(
            json!({ "timeSecond": seconds, "timeNano": nanos }),
            call.now,
        )
    }

    fn fixed(&self, json: &str, now: Duration) -> Reply {
        success(json, now)
    }

    fn refuse(&self, refusal: Refusal, now: Duration) -> Reply {
        match refusal {
            Refusal::RateLimited(wait) | Refusal::OrderLimited(wait) => {
                error(10006, "Too many visits!", now)
                    .header("X-Bapi-Limit-Status", 0)
                    .header(
                        "X-Bapi-Limit-Reset-Timestamp",
                        ceil(now.saturating_add(wait), MILLISECOND),
                    )
            }
            Refusal::Banned(_) => Reply::new(403)
                .header("Content-Type", "text/html")
                .body("access too frequent"),
            Refusal::BadKey => error(10003, "API key is invalid.", now),
            Refusal::BadSignature => error(10004, "error sign!", now),
            Refusal::BadTimestamp | Refusal::Expired | Refusal::BadNonce => error(
                10002,
                "invalid request, please check your server timestamp or recv_window param",
                now,
            ),
            Refusal::NotFound => Reply::new(404),
            Refusal::Overloaded => error(
                429,
                "The trading service is experiencing a high server load.",
                now,
            ),
            Refusal::StatusUnknown => error(10000, "Server Timeout", now),
        }
    }

    fn report_usage(
        &self,
        reply: Reply,
        readings: &[Reading],
        refusal: Option<Refusal>,
        now: Duration,
    ) -> Reply {
        let left =
            |reading: &Reading| u64::from(reading.rule.limit.amount).saturating_sub(reading.used);
        let of_account = readings
            .iter()
            .filter(|reading| reading.rule.per != Per::Address);
        let Some(tightest) = of_account.min_by_key(|reading| left(reading)) else {
            return reply;
        };
        let limit = tightest.rule.limit.amount;
        match refusal {
            None => reply
                .header("X-Bapi-Limit", limit)
                .header("X-Bapi-Limit-Status", left(tightest))
                .header("X-Bapi-Limit-Reset-Timestamp", millis(now)),
            Some(Refusal::RateLimited(_) | Refusal::OrderLimited(_)) => {
                reply.header("X-Bapi-Limit", limit)
            }
            Some(_) => reply,
        }
    }
}

fn parse_millis(text: &str) -> Option<Duration> {
    text.parse().ok().map(Duration::from_millis)
}

/// Errors too come inside a 200.
fn envelope(code: u32, message: &str, result: impl Display, now: Duration) -> Reply {
    let (message, time) = (Value::from(message), millis(now));
    Reply::new(200).json(format_args!(
        r#"{{"retCode":{code},"retMsg":{message},"result":{result},"retExtInfo":{{}},"time":{time}}}"#
    ))
}

fn success(result: impl Display, now: Duration) -> Reply {
    envelope(0, "OK", result, now)
}

fn error(code: u32, message: &str, now: Duration) -> Reply {
    envelope(code, message, "{}", now)
}

/// Spot has codes of its own for the same failure.
fn acknowledge(
    call: &Call<'_>,
    order: Option<Seen<'_>>,
    code: u32,
    spot_code: u32,
    message: &str,
) -> Reply {
    match order {
        Some((order, _)) => success(
            json!({ "orderId": order.id.to_string(), "orderLinkId": order.text("orderLinkId") }),
            call.now,
        ),
        None if call.params.get("category") == Some("spot") => error(spot_code, message, call.now),
        None => error(code, message, call.now),
    }
}

fn describe((order, status): Seen<'_>) -> Value {
    json!({
        "orderId": order.id.to_string(),
        "orderLinkId": order.text("orderLinkId"),
        "symbol": order.text("symbol"),
        "side": order.text("side"),
        "orderType": order.text("orderType"),
        "price": order.text("price"),
        "qty": order.text("qty"),
        "orderStatus": match status {
            OrderStatus::Open => "New",
            OrderStatus::Filled => "Filled",
            OrderStatus::Cancelled => "Cancelled",
        },
        "createdTime": millis(order.time).to_string(),
    })
}

fn place(call: &Call<'_>, desk: &mut Desk<'_>) -> Reply {
    if json_body(call.request).is_none() {
        return error(10001, "Request parameter error", call.now);
    }
    acknowledge(
        call,
        desk.place(&FORM, call.params),
        110_072,
        170_141,
        "OrderLinkedID is duplicate",
    )
}

fn named<'a>(call: &Call<'a>) -> Option<OrderRef<'a>> {
    OrderRef::from_params(call.params, "orderId", "orderLinkId")
}

fn cancel(call: &Call<'_>, desk: &mut Desk<'_>) -> Reply {
    let cancelled = named(call).and_then(|order| desk.cancel(order));
    acknowledge(call, cancelled, 110_001, 170_213, "Order does not exist")
}

/// An order that is not found gives an empty list, not an error.
fn list(call: &Call<'_>, desk: &mut Desk<'_>) -> Reply {
    let wanted = |order: &Order| {
        call.params
            .get("symbol")
            .is_none_or(|symbol| order.text("symbol") == symbol)
    };
    let orders = match named(call) {
        Some(order) => desk.look_up(order).into_iter().collect(),
        None if call.request.path() == REALTIME => desk.open(wanted),
        None => desk.closed(),
    };
    let list: Value = orders
        .into_iter()
        .filter(|(order, _)| wanted(order))
        .map(describe)
        .collect();
    success(json!({ "list": list, "nextPageCursor": "" }), call.now)
}
