//! Kraken spot.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::Hmac;
use serde_json::{Value, json};
use sha2::{Digest, Sha256, Sha512};

use super::{Action, Call, Credentials, Endpoint, Refusal, Venue, json_body, require};
use crate::account::{Account, is_mac};
use crate::clock::{SECOND, ceil, since_epoch};
use crate::ledger::{Desk, OrderForm, OrderRef, Reuse, Seen};
use crate::params::Params;
use crate::quota::{Counts, Per, Rule};
use crate::{Limit, Order, OrderStatus, Reply, Request};

const FORM: OrderForm = OrderForm {
    client_id: "cl_ord_id",
    order_type: "ordertype",
    reuse: Reuse::OnceClosed,
};
const TXID_PREFIX: &str = "OSIMUL-ATED0-";
const HISTORY_COST: u32 = 4;
/// What cancelling adds to a pair's counter, by the order's age in seconds.
const CANCEL_COSTS: [(u64, u32); 6] = [(5, 8), (10, 6), (15, 5), (45, 4), (90, 2), (300, 1)];

pub(super) struct Kraken;

impl Venue for Kraken {
    fn rules(&self) -> Vec<Rule> {
        vec![
            // A cap of 15 that falls by 0.33 a second.
            Rule::new(
                Counts::Weight,
                Per::Account,
                Limit::decaying(15, 1500 * SECOND / 33),
            ),
            Rule::new(
                Counts::Transactions,
                Per::Instrument,
                Limit::decaying(60, 60 * SECOND),
            ),
        ]
    }

    fn instrument(&self) -> &'static str {
        "pair"
    }

    fn params(&self, request: &Request) -> Params {
        json_body(request).unwrap_or_else(|| Params::from_forms(&[request.body()]))
    }

    fn endpoint(&self, call: &Call<'_>) -> Endpoint {
        use Action::{Fixed, NotFound, Time, Trade};
        let path = call.request.path();
        match (call.request.method(), path.strip_prefix("/0/private/")) {
            ("POST", Some(name)) => match name {
                "Balance" | "TradeBalance" | "OpenPositions" => Endpoint::signed(Fixed("{}"), 1),
                "Ledgers" | "TradesHistory" => {
                    Endpoint::signed(Fixed(r#"{"count":0}"#), HISTORY_COST)
                }
                "AddOrder" => Endpoint::signed(Trade(place), 0).placing(1),
                "CancelOrder" => Endpoint::signed(Trade(cancel), 0),
                "OpenOrders" => Endpoint::signed(Trade(open), 1),
                "ClosedOrders" => Endpoint::signed(Trade(closed), HISTORY_COST),
                "QueryOrders" => Endpoint::signed(Trade(query), 1),
                _ => Endpoint::signed(NotFound, 1),
            },
            ("GET", None) if path == "/0/public/Time" => Endpoint::public(Time, 1),
            ("GET", None) if path == "/0/public/Ticker" => {
                Endpoint::public(Fixed(r#"{"XXBTZUSD":{"c":["50000.0","1.0"]}}"#), 1)
            }
            _ => Endpoint::public(NotFound, 1),
        }
    }

    fn credentials<'a>(&self, call: &Call<'a>) -> Credentials<'a> {
        Credentials {
            api_key: call.request.header("API-Key"),
            signature: call.request.header("API-Sign").unwrap_or_default(),
            stamp: None,
            nonce: call.params.number("nonce"),
        }
    }

    fn verify(
        &self,
        call: &Call<'_>,
        claims: &Credentials<'_>,
        account: &mut Account,
    ) -> Result<(), Refusal> {
        let nonce = call.params.get("nonce").unwrap_or_default();
        let digest = Sha256::new()
            .chain_update(nonce)
            .chain_update(call.request.body())
            .finalize();
        let message = [call.request.path().as_bytes(), &digest].concat();
        let decode = |text| BASE64_STANDARD.decode(text).ok();
        let keyed = account
            .key
            .secret()
            .and_then(decode)
            .zip(decode(claims.signature));
        let signed = keyed.is_some_and(|(key, tag)| is_mac::<Hmac<Sha512>>(&key, &message, &tag));
        require(signed, Refusal::BadSignature)?;

        // A missing nonce is `None`, which is above nothing.
        require(claims.nonce > account.last_nonce, Refusal::BadNonce)?;
        account.last_nonce = claims.nonce;

        let in_time =
            |text| humantime::parse_rfc3339(text).is_ok_and(|time| call.now <= since_epoch(time));
        require(
            call.params.get("deadline").is_none_or(in_time),
            Refusal::Expired,
        )
    }

    fn time(&self, call: &Call<'_>) -> Reply {
        success(json!({ "unixtime": call.now.as_secs() }))
    }

    fn fixed(&self, json: &str, _now: Duration) -> Reply {
        success(json)
    }

    fn refuse(&self, refusal: Refusal, now: Duration) -> Reply {
        error(&match refusal {
            Refusal::RateLimited(_) => "EAPI:Rate limit exceeded".to_owned(),
            Refusal::OrderLimited(_) => "EOrder:Rate limit exceeded".to_owned(),
            Refusal::Banned(left) => format!(
                "EService: Throttled: {}",
                ceil(now.saturating_add(left), SECOND)
            ),
            Refusal::BadKey => "EAPI:Invalid key".to_owned(),
            Refusal::BadSignature => "EAPI:Invalid signature".to_owned(),
            Refusal::BadTimestamp | Refusal::BadNonce => "EAPI:Invalid nonce".to_owned(),
            Refusal::Expired | Refusal::StatusUnknown => "EService:Deadline elapsed".to_owned(),
            Refusal::NotFound => "EGeneral:Unknown method".to_owned(),
            Refusal::Overloaded => "EService:Busy".to_owned(),
        })
    }
}

fn success(result: impl std::fmt::Display) -> Reply {
    Reply::new(200).json(format_args!(r#"{{"error":[],"result":{result}}}"#))
}

/// Errors too come inside a 200.
fn error(message: &str) -> Reply {
    Reply::new(200).json(json!({ "error": [message] }))
}

fn txid(order: &Order) -> String {
    format!("{TXID_PREFIX}{:06}", order.id)
}

fn by_txid(txid: &str) -> Option<OrderRef<'_>> {
    txid.strip_prefix(TXID_PREFIX)?
        .parse()
        .ok()
        .map(OrderRef::Id)
}

/// An object with a member for each order, named by its txid.
fn describe<'a>(orders: impl IntoIterator<Item = Seen<'a>>) -> Value {
    let member = |(order, status): Seen<'_>| {
        let description = json!({
            "cl_ord_id": order.client_order_id,
            "status": match status {
                OrderStatus::Open => "open",
                OrderStatus::Filled => "closed",
                OrderStatus::Cancelled => "canceled",
            },
            "opentm": order.time.as_secs_f64(),
            "vol": order.text("volume"),
            "descr": {
                "pair": order.text("pair"),
                "type": order.text("type"),
                "ordertype": order.text("ordertype"),
                "price": order.text("price"),
            },
        });
        (txid(order), description)
    };
    orders.into_iter().map(member).collect()
}

fn place(call: &Call<'_>, desk: &mut Desk<'_>) -> Reply {
    let Some((order, _)) = desk.place(&FORM, call.params) else {
        return error("EGeneral:Invalid arguments:cl_ord_id not unique");
    };
    let summary = ["type", "volume", "pair"]
        .map(|name| order.text(name))
        .join(" ");
    success(json!({ "descr": { "order": summary }, "txid": [txid(order)] }))
}

fn cancel(call: &Call<'_>, desk: &mut Desk<'_>) -> Reply {
    let client_id = call.params.get("cl_ord_id").map(OrderRef::ClientId);
    let named = call.params.get("txid").and_then(by_txid).or(client_id);
    let Some((order, _)) = named.and_then(|order| desk.cancel(order)) else {
        return error("EOrder:Unknown order");
    };
    let age = call.now.saturating_sub(order.time).as_secs();
    let cost = CANCEL_COSTS
        .into_iter()
        .find(|(younger_than, _)| age < *younger_than);
    desk.surcharge = cost.map(|(_, cost)| (order.text("pair").to_owned(), cost));
    success(json!({ "count": 1 }))
}

fn open(call: &Call<'_>, desk: &mut Desk<'_>) -> Reply {
    let client_id = call.params.get("cl_ord_id");
    let open = desk.open(|order| client_id.is_none() || order.client_order_id() == client_id);
    success(json!({ "open": describe(open) }))
}

fn closed(call: &Call<'_>, desk: &mut Desk<'_>) -> Reply {
    let closed = match call.params.get("cl_ord_id") {
        Some(client_id) => {
            let found = desk.look_up(OrderRef::ClientId(client_id));
            found
                .into_iter()
                .filter(|(_, status)| *status != OrderStatus::Open)
                .collect()
        }
        None => desk.closed(),
    };
    success(json!({ "count": closed.len(), "closed": describe(closed) }))
}

fn query(call: &Call<'_>, desk: &mut Desk<'_>) -> Reply {
    let txids = call.params.get("txid").unwrap_or_default().split(',');
    let found: Option<Vec<_>> = txids.map(|txid| desk.look_up(by_txid(txid)?)).collect();
    found.map_or_else(
        || error("EOrder:Invalid order"),
        |orders| success(describe(orders)),
    )
}
