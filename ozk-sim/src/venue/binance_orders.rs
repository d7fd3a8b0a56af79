//! Binance's order endpoints, spot and USD-M.

use serde_json::{Value, json};

use super::Call;
use super::binance::error;
use crate::clock::millis;
use crate::ledger::{Desk, OrderForm, OrderRef, Reuse, Seen};
use crate::params::Params;
use crate::{Order, OrderStatus, Reply};

const MAX_BATCH: usize = 5;
const ORDER: OrderForm = form("newClientOrderId", "type");
const OCO_LEGS: [OrderForm; 2] = [
    form("aboveClientOrderId", "aboveType"),
    form("belowClientOrderId", "belowType"),
];

type Rejection = (i32, &'static str);

const fn form(client_id: &'static str, order_type: &'static str) -> OrderForm {
    OrderForm {
        client_id,
        order_type,
        reuse: Reuse::OnceClosed,
    }
}

fn is_spot(call: &Call<'_>) -> bool {
    call.request.path().starts_with("/api/")
}

fn describe((order, status): Seen<'_>) -> Value {
    json!({
        "orderId": order.id,
        "clientOrderId": order.client_order_id.clone().unwrap_or_else(|| format!("sim-{}", order.id)),
        "symbol": order.text("symbol"),
        "side": order.text("side"),
        "type": order.text("type"),
        "price": order.param("price").unwrap_or("0"),
        "origQty": order.text("quantity"),
        "executedQty": if status == OrderStatus::Filled { order.text("quantity") } else { "0" },
        "status": match status {
            OrderStatus::Open => "NEW",
            OrderStatus::Filled => "FILLED",
            OrderStatus::Cancelled => "CANCELED",
        },
        "time": millis(order.time),
    })
}

fn respond(result: Result<Value, Rejection>) -> Reply {
    result.map_or_else(
        |(code, message)| error(400, code, message),
        |json| Reply::new(200).json(json),
    )
}

fn place_one(
    call: &Call<'_>,
    desk: &mut Desk<'_>,
    form: &OrderForm,
    params: &Params,
) -> Result<Value, Rejection> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b".:/_-".contains(&byte);
    let bad_id = params
        .get(form.client_id)
        .is_some_and(|id| id.len() > 36 || !id.bytes().all(allowed));
    let (malformed, duplicate) = if is_spot(call) {
        (
            (-1100, "Illegal characters found in a parameter."),
            (-2010, "Duplicate order sent."),
        )
    } else {
        (
            (-4015, "Client order id is not valid."),
            (-4116, "ClientOrderId is duplicated."),
        )
    };
    if bad_id {
        return Err(malformed);
    }
    desk.place(form, params).map(describe).ok_or(duplicate)
}

pub(super) fn place(call: &Call<'_>, desk: &mut Desk<'_>) -> Reply {
    respond(place_one(call, desk, &ORDER, call.params))
}

pub(super) fn place_oco(call: &Call<'_>, desk: &mut Desk<'_>) -> Reply {
    let legs = OCO_LEGS
        .iter()
        .map(|leg| place_one(call, desk, leg, call.params));
    let legs: Result<Vec<_>, _> = legs.collect();
    respond(legs.map(|legs| json!({ "contingencyType": "OCO", "orderReports": legs })))
}

/// Each order of a batch succeeds or fails by itself, inside a 200.
pub(super) fn place_batch(call: &Call<'_>, desk: &mut Desk<'_>) -> Reply {
    let batch =
        serde_json::from_str::<Vec<Value>>(call.params.get("batchOrders").unwrap_or_default());
    let Some(batch) = batch
        .ok()
        .filter(|batch| (1..=MAX_BATCH).contains(&batch.len()))
    else {
        return error(
            400,
            -1130,
            "Data sent for parameter 'batchOrders' is not valid.",
        );
    };
    let results = batch.iter().map(|order| {
        place_one(call, desk, &ORDER, &Params::from_json(order))
            .unwrap_or_else(|(code, message)| json!({ "code": code, "msg": message }))
    });
    respond(Ok(results.collect()))
}

fn named<'a>(call: &Call<'a>) -> Result<OrderRef<'a>, Rejection> {
    OrderRef::from_params(call.params, "orderId", "origClientOrderId")
        .ok_or((-1102, "Either orderId or origClientOrderId must be sent."))
}

fn in_symbol(call: &Call<'_>, order: &Order) -> bool {
    call.params
        .get("symbol")
        .is_none_or(|symbol| order.text("symbol") == symbol)
}

pub(super) fn cancel(call: &Call<'_>, desk: &mut Desk<'_>) -> Reply {
    respond(named(call).and_then(|order| {
        desk.cancel(order)
            .map(describe)
            .ok_or((-2011, "Unknown order sent."))
    }))
}

pub(super) fn cancel_all(call: &Call<'_>, desk: &mut Desk<'_>) -> Reply {
    let cancelled = desk.cancel_all(|order| in_symbol(call, order));
    respond(Ok(if is_spot(call) {
        cancelled.into_iter().map(describe).collect()
    } else {
        json!({ "code": 200, "msg": "The operation of cancel all open order is done." })
    }))
}

pub(super) fn look_up(call: &Call<'_>, desk: &mut Desk<'_>) -> Reply {
    respond(named(call).and_then(|order| {
        let found = desk
            .look_up(order)
            .filter(|(order, _)| in_symbol(call, order));
        found.map(describe).ok_or((-2013, "Order does not exist."))
    }))
}

pub(super) fn open(call: &Call<'_>, desk: &mut Desk<'_>) -> Reply {
    let open = desk.open(|order| in_symbol(call, order));
    respond(Ok(open.into_iter().map(describe).collect()))
}
