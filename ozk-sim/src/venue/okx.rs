//! OKX v5.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::Hmac;
use serde_json::{Value, json};
use sha2::Sha256;

use super::{
    Action, Call, Credentials, Endpoint, Refusal, Venue, json_body, query_or_json, require,
};
use crate::account::{Account, is_mac};
use crate::clock::{millis, since_epoch};
use crate::ledger::{Desk, OrderForm, OrderRef, Reuse, Seen};
use crate::params::Params;
use crate::quota::{Counts, Per, Rule};
use crate::{Limit, OrderStatus, Reply, Request};

const TIME: &str = "/api/v5/public/time";
const TICKER: &str = "/api/v5/market/ticker";
const BALANCE: &str = "/api/v5/account/balance";
const POSITIONS: &str = "/api/v5/account/positions";
const CONFIG: &str = "/api/v5/account/config";
const ORDER: &str = "/api/v5/trade/order";
const CANCEL: &str = "/api/v5/trade/cancel-order";
const PENDING: &str = "/api/v5/trade/orders-pending";

const FORM: OrderForm = OrderForm {
    client_id: "clOrdId",
    order_type: "ordType",
    reuse: Reuse::OnceClosed,
};
const STAMP_TOLERANCE: Duration = Duration::from_secs(30);

pub(super) struct Okx;

impl Venue for Okx {
    fn rules(&self) -> Vec<Rule> {
        vec![
            Rule::on_path(TIME, Per::Address, 10, 2),
            Rule::on_path(TICKER, Per::Address, 20, 2),
            Rule::on_path(BALANCE, Per::Account, 10, 2),
            Rule::on_path(POSITIONS, Per::Account, 10, 2),
            Rule::on_path(CONFIG, Per::Account, 5, 2),
            Rule::on_path(PENDING, Per::Account, 60, 2),
            Rule::on_path(CANCEL, Per::Instrument, 60, 2),
            // Looking up and placing share a path but not a limit; only the first has weight.
            Rule {
                counts: Counts::Weight,
                ..Rule::on_path(ORDER, Per::Instrument, 60, 2)
            },
            Rule {
                counts: Counts::Orders,
                ..Rule::on_path(ORDER, Per::Instrument, 60, 2)
            },
            Rule::new(
                Counts::Orders,
                Per::Account,
                Limit::sliding(1000, Duration::from_secs(2)),
            ),
        ]
    }

    fn instrument(&self) -> &'static str {
        "instId"
    }

    fn params(&self, request: &Request) -> Params {
        query_or_json(request)
    }

    fn endpoint(&self, call: &Call<'_>) -> Endpoint {
        use Action::{Fixed, NotFound, Time, Trade};
        match (call.request.method(), call.request.path()) {
            ("GET", TIME) => Endpoint::public(Time, 1),
            ("GET", TICKER) => {
                Endpoint::public(Fixed(r#"[{"instId":"BTC-USDT","last":"50000"}]"#), 1)
            }
            ("GET", BALANCE) => Endpoint::signed(Fixed(r#"[{"totalEq":"0","details":[]}]"#), 1),
            ("GET", POSITIONS) => Endpoint::signed(Fixed("[]"), 1),
            ("GET", CONFIG) => Endpoint::signed(Fixed(r#"[{"posMode":"net_mode"}]"#), 1),
            ("POST", ORDER) => Endpoint::signed(Trade(place), 0).placing(1),
            ("POST", CANCEL) => Endpoint::signed(Trade(cancel), 1),
            ("GET", ORDER) => Endpoint::signed(Trade(look_up), 1),
            ("GET", PENDING) => Endpoint::signed(Trade(open), 1),
            _ => Endpoint::public(NotFound, 1),
        }
    }

    fn credentials<'a>(&self, call: &Call<'a>) -> Credentials<'a> {
        let stamp = call
            .request
            .header("OK-ACCESS-TIMESTAMP")
            .unwrap_or_default();
        Credentials {
            api_key: call.request.header("OK-ACCESS-KEY"),
            signature: call.request.header("OK-ACCESS-SIGN").unwrap_or_default(),
            stamp: humantime::parse_rfc3339(stamp).ok().map(since_epoch),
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
        let passphrase = request.header("OK-ACCESS-PASSPHRASE");
        let known = |sent| {
            account
                .passphrase
                .as_ref()
                .is_none_or(|expected| expected == sent)
        };
        require(passphrase.is_some_and(known), Refusal::BadKey)?;

        let stamp = request.header("OK-ACCESS-TIMESTAMP").unwrap_or_default();
        let text = [stamp, request.method(), request.target()].concat();
        let message = [text.as_bytes(), request.body()].concat();
        let keyed = account
            .key
            .secret()
            .zip(BASE64_STANDARD.decode(claims.signature).ok());
        let signed = keyed
            .is_some_and(|(secret, tag)| is_mac::<Hmac<Sha256>>(secret.as_bytes(), &message, &tag));
        require(signed, Refusal::BadSignature)?;

        let fresh = claims
            .stamp
            .is_some_and(|stamp| stamp.abs_diff(call.now) <= STAMP_TOLERANCE);
        require(fresh, Refusal::BadTimestamp)?;
        // Of the endpoints here, only placing heeds a deadline.
        let deadline = request
            .header("expTime")
            .filter(|_| (request.method(), request.path()) == ("POST", ORDER));
        let in_time = |deadline: &str| {
            deadline
                .parse()
                .is_ok_and(|deadline: u64| millis(call.now) <= deadline)
        };
        require(deadline.is_none_or(in_time), Refusal::Expired)
    }

    fn time(&self, call: &Call<'_>) -> Reply {
        success(json!([{ "ts": millis(call.now).to_string() }]))
    }

    fn fixed(&self, json: &str, _now: Duration) -> Reply {
        success(json)
    }

    fn refuse(&self, refusal: Refusal, _now: Duration) -> Reply {
        match refusal {
            Refusal::RateLimited(_) | Refusal::Banned(_) => {
                error(429, "50011", "Too Many Requests")
            }
            Refusal::OrderLimited(_) => error(200, "50061", "Sub-account rate limit exceeded"),
            Refusal::BadKey => error(401, "50111", "Invalid OK-ACCESS-KEY"),
            Refusal::BadSignature => error(401, "50113", "Invalid Sign"),
            Refusal::BadTimestamp | Refusal::BadNonce => {
                error(401, "50102", "Timestamp request expired")
            }
            Refusal::Expired => error(200, "50036", "expTime is earlier than the system time"),
            Refusal::NotFound => error(404, "404", "Not Found"),
            Refusal::Overloaded => error(429, "50013", "Systems are busy. Please try again later."),
            Refusal::StatusUnknown => error(
                400,
                "50004",
                "API endpoint request timeout; please check the request result.",
            ),
        }
    }
}

fn success(data: impl std::fmt::Display) -> Reply {
    Reply::new(200).json(format_args!(r#"{{"code":"0","msg":"","data":{data}}}"#))
}

fn error(status: u16, code: &str, message: &str) -> Reply {
    Reply::new(status).json(json!({ "code": code, "msg": message, "data": [] }))
}

/// A trade's own result is in `sCode`, inside a 200.
fn acknowledge(order: Option<Seen<'_>>, (code, message): (&str, &str)) -> Reply {
    match order {
        Some((order, _)) => success(json!([{
            "ordId": order.id.to_string(), "clOrdId": order.text("clOrdId"), "sCode": "0", "sMsg": "",
        }])),
        None => Reply::new(200).json(json!({
            "code": "1",
            "msg": "All operations failed",
            "data": [{ "ordId": "", "sCode": code, "sMsg": message }],
        })),
    }
}

fn describe((order, status): Seen<'_>) -> Value {
    json!({
        "ordId": order.id.to_string(),
        "clOrdId": order.text("clOrdId"),
        "instId": order.text("instId"),
        "side": order.text("side"),
        "ordType": order.text("ordType"),
        "px": order.text("px"),
        "sz": order.text("sz"),
        "state": match status {
            OrderStatus::Open => "live",
            OrderStatus::Filled => "filled",
            OrderStatus::Cancelled => "canceled",
        },
        "cTime": millis(order.time).to_string(),
    })
}

fn place(call: &Call<'_>, desk: &mut Desk<'_>) -> Reply {
    if json_body(call.request).is_none() {
        return error(400, "50002", "JSON syntax error");
    }
    acknowledge(
        desk.place(&FORM, call.params),
        ("51016", "Duplicated clOrdId"),
    )
}

fn named<'a>(call: &Call<'a>) -> Option<OrderRef<'a>> {
    OrderRef::from_params(call.params, "ordId", "clOrdId")
}

fn cancel(call: &Call<'_>, desk: &mut Desk<'_>) -> Reply {
    let cancelled = named(call).and_then(|order| desk.cancel(order));
    acknowledge(
        cancelled,
        (
            "51400",
            "The order has been filled, canceled or does not exist",
        ),
    )
}

fn look_up(call: &Call<'_>, desk: &mut Desk<'_>) -> Reply {
    match named(call).map(|order| desk.look_up(order)) {
        Some(Some(order)) => success(json!([describe(order)])),
        Some(None) => error(200, "51603", "Order does not exist"),
        None => error(
            400,
            "51003",
            "Either client order ID or order ID is required",
        ),
    }
}

fn open(call: &Call<'_>, desk: &mut Desk<'_>) -> Reply {
    let open = desk.open(|order| {
        call.params
            .get("instId")
            .is_none_or(|id| order.text("instId") == id)
    });
    success(open.into_iter().rev().map(describe).collect::<Value>())
}
