//! What Kraken's replies mean.

use std::time::Duration;

use ozk_pipeline::http::StatusCode;
use ozk_pipeline::{Category, Pause, Reply, Security, Verdict};

use super::endpoints::{CALLS, PUBLIC, TRADING};
use crate::json::Object;
use crate::meaning::{self, Meaning, ServerTime};

const FIREWALL_PAUSE: Duration = Duration::from_secs(10);
const LOCKOUT: Duration = Duration::from_secs(15 * 60);
/// Long enough for each counter to fall by its dearest call.
const CALLS_PAUSE: Duration = Duration::from_secs(13);
const TRADING_PAUSE: Duration = Duration::from_secs(8);

const TOO_MANY_CALLS: &str = "EAPI:Rate limit exceeded";
const TOO_MANY_ORDERS: &str = "EOrder:Rate limit exceeded";
const THROTTLED: &str = "EService: Throttled";
const LOCKED_OUT: &str = "EGeneral:Temporary lockout";

/// How each error starts. The first row that fits counts.
const ERRORS: &[(&str, Meaning)] = &[
    (TOO_MANY_CALLS, Meaning::Limited),
    (TOO_MANY_ORDERS, Meaning::Limited),
    (THROTTLED, Meaning::Limited),
    (LOCKED_OUT, Meaning::Limited),
    ("EService:Throttled", Meaning::Limited),
    ("EGeneral:Too many requests", Meaning::Limited),
    ("EOrder:Domain rate limit exceeded", Meaning::Limited),
    ("EAPI:Invalid nonce", Meaning::BadStamp),
    ("EAPI:Invalid key", Meaning::BadKey),
    ("EAPI:Invalid signature", Meaning::BadKey),
    ("EAPI:Bad request", Meaning::Rejected),
    ("EAPI:Feature disabled", Meaning::Forbidden),
    ("EGeneral:Permission denied", Meaning::Forbidden),
    ("EGeneral:Invalid arguments", Meaning::Rejected),
    ("EGeneral:Unknown method", Meaning::NotFound),
    ("EGeneral:Internal error", Meaning::Unknown),
    ("EService:Market in", Meaning::Busy),
    ("EService:", Meaning::Unknown),
    ("EOrder:Unknown order", Meaning::NotFound),
    ("EOrder:", Meaning::Rejected),
    ("EQuery:", Meaning::Rejected),
    ("ETrade:", Meaning::Rejected),
];

pub(super) fn classify(reply: &Reply<'_>, time: &ServerTime<'_>) -> Verdict {
    let status = reply.status();
    let object = Object::parse(reply.body()).unwrap_or_default();
    let Ok(messages) = serde_json::from_slice::<Vec<String>>(object.raw("error")) else {
        // Exported reports are the one reply that is not JSON.
        let is_export = reply.call().path() == "/0/private/RetrieveExport";
        return match status {
            StatusCode::FORBIDDEN => meaning::blocked(Category::Forbidden, FIREWALL_PAUSE),
            _ if is_export => Verdict::from_status(status),
            _ => meaning::foreign(status),
        };
    };
    let read = |error: &String| {
        let row = ERRORS.iter().find(|(start, _)| error.starts_with(start));
        Some((row.map_or(Meaning::Unlisted, |row| row.1), error.clone()))
    };
    let is_error = |message: &&String| !message.starts_with('W');
    let mut errors: Vec<_> = messages.iter().filter(is_error).map(read).collect();
    let result = object.raw("result");
    let is_batch = errors.is_empty() && reply.call().path() == "/0/private/AddOrderBatch";
    if is_batch {
        let orders = Object::parse(result).unwrap_or_default().list("orders");
        let failure = |order: &Object<'_>| {
            let error = order.text("error").filter(|error| !error.is_empty());
            read(&error.filter(|_| order.text("txid").is_none())?.into_owned())
        };
        errors = orders.iter().map(failure).collect();
    }
    let limit = meaning::limit_among(&errors).cloned();
    if !is_batch && !matches!(result, b"" | b"null" | b"{}" | b"[]") {
        // An error beside a result: something was done.
        for (meaning, _) in errors.iter_mut().flatten() {
            *meaning = Meaning::Unknown;
        }
    }
    let verdict = match meaning::of_batch(&errors) {
        None => meaning::success(status),
        Some((meaning, error)) => meaning
            .verdict(status)
            .venue_code(error.chars().take(200).collect::<String>()),
    };
    match limit {
        Some(error) => limited(verdict, &error, reply, time),
        None => verdict,
    }
}

fn limited(verdict: Verdict, error: &str, reply: &Reply<'_>, time: &ServerTime<'_>) -> Verdict {
    if error.starts_with(LOCKED_OUT) {
        return verdict.permanent().pause(Pause::all().lasting(LOCKOUT));
    }
    if let Some((_, end)) = error.split_once("Throttled:") {
        let end = end.trim().parse().ok().map(Duration::from_secs);
        return match end.and_then(|end| time.until(end)) {
            Some(left) => verdict.retry_after(left).pause(Pause::all().lasting(left)),
            None => verdict.pause(Pause::all()),
        };
    }
    verdict.pause(if reply.call().security() != Security::Signed {
        Pause::buckets([PUBLIC])
    } else if error.starts_with(TOO_MANY_ORDERS) {
        Pause::buckets([TRADING]).lasting(TRADING_PAUSE)
    } else if error.starts_with(TOO_MANY_CALLS) {
        Pause::buckets([CALLS]).lasting(CALLS_PAUSE)
    } else {
        Pause::all()
    })
}
