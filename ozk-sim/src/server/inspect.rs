//! The endpoints under `/sim/`, which no venue has.

use serde_json::{Map, Value, json};

use super::deliver::Delivery;
use crate::clock::millis;
use crate::{Counters, Exchange, Order, Reply, Request, Verdict};

const VERDICTS: [(&str, Verdict); 9] = [
    ("accepted", Verdict::Accepted),
    ("rate_limited", Verdict::RateLimited),
    ("banned", Verdict::Banned),
    ("bad_key", Verdict::BadKey),
    ("bad_signature", Verdict::BadSignature),
    ("bad_timestamp", Verdict::BadTimestamp),
    ("bad_nonce", Verdict::BadNonce),
    ("not_found", Verdict::NotFound),
    ("incomplete", Verdict::Incomplete),
];

/// Reports take no fault and leave no record, so that looking changes nothing.
pub(super) fn is_report(path: &str) -> bool {
    matches!(path, "/sim/orders" | "/sim/counters")
}

pub(super) fn report(exchange: &Exchange, path: &str) -> Option<Reply> {
    let json = match path {
        "/sim/orders" => exchange.orders().iter().map(describe_order).collect(),
        "/sim/counters" => describe_counters(&exchange.counters()),
        _ => return None,
    };
    Some(Reply::new(200).json(json))
}

/// Answers `/sim/sink` and `/sim/source`.
pub(super) fn stream(request: &Request, received: u64) -> Delivery {
    let delivery = |reply| Delivery::new(reply, request.time);
    if request.path() == "/sim/sink" {
        return delivery(Reply::new(200).json(json!({ "bytes": received })));
    }
    match request.param("bytes").and_then(|bytes| bytes.parse().ok()) {
        None => delivery(Reply::new(400).body("give the length as ?bytes=N")),
        length => {
            let mut delivery = delivery(Reply::new(200));
            delivery.filler = length;
            delivery
        }
    }
}

/// Accounts go by number, since API keys do not belong on an open endpoint.
fn describe_order(order: &Order) -> Value {
    let params: Map<_, _> = order
        .params()
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    json!({
        "id": order.id,
        "account": order.owner,
        "client_order_id": order.client_order_id,
        "params": params,
        "time_ms": millis(order.time),
        "status": format!("{:?}", order.status()).to_lowercase(),
    })
}

fn describe_counters(counters: &Counters) -> Value {
    let limits = counters.limits().iter().map(|usage| {
        json!({
            "name": usage.name(),
            "amount": usage.limit().amount(),
            "window_ms": millis(usage.limit().window()),
            "peak": usage.peak(),
            "accepted": usage.accepted(),
        })
    });
    let mut json = json!({
        "requests": counters.requests(),
        "orders": counters.orders(),
        "repeated_client_ids": counters.repeated_client_ids(),
        "connections_opened": counters.connections_opened(),
        "connections_open": counters.connections_open(),
        "faults": counters.faults,
        "limits": limits.collect::<Value>(),
    });
    for (name, verdict) in VERDICTS {
        json[name] = counters.count(verdict).into();
    }
    json
}
