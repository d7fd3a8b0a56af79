//! What Binance's replies mean.

use std::time::Duration;

use ozk_pipeline::http::{Method, StatusCode};
use ozk_pipeline::{Category, Outcome, Pause, Reply, Verdict};

use super::{Binance, ORDERS_10S};
use crate::json::Object;
use crate::meaning::{self, Codes, Meaning, ServerTime};

const FIREWALL_PAUSE: Duration = Duration::from_secs(60);
const SHORTEST_BAN: Duration = Duration::from_secs(120);
/// A read's reply beyond this size is data, and is not searched for an error.
const LARGEST_ERROR: usize = 2048;

const TOO_MANY_ORDERS: i64 = -1015;
const OVERLOADED: i64 = -1008;
/// Spot's cancel-replace. Futures use these numbers for plain rejections.
const HALF_REPLACED: i64 = -2021;
const NOT_REPLACED: i64 = -2022;

const CODES: &Codes = &[
    (-1001..=-1000, Meaning::Unknown),
    (-1002..=-1002, Meaning::BadKey),
    (-1003..=-1003, Meaning::Limited),
    (-1007..=-1006, Meaning::Unknown),
    (OVERLOADED..=OVERLOADED, Meaning::Busy),
    (TOO_MANY_ORDERS..=TOO_MANY_ORDERS, Meaning::Limited),
    (-1014..=-1013, Meaning::Rejected),
    (-1021..=-1021, Meaning::BadStamp),
    (-1022..=-1022, Meaning::BadKey),
    (-2013..=-2013, Meaning::NotFound),
    (-2015..=-2014, Meaning::BadKey),
    (-4116..=-4116, Meaning::Duplicate),
    (-5028..=-5028, Meaning::BadStamp),
    (-1199..=-1100, Meaning::Rejected),
    (-2099..=-2010, Meaning::Rejected),
    (-5099..=-4000, Meaning::Rejected),
];

#[derive(Clone)]
struct Failure {
    code: i64,
    message: String,
}

pub(super) fn classify(binance: Binance, reply: &Reply<'_>, time: &ServerTime<'_>) -> Verdict {
    let (status, body) = (reply.status(), reply.body().trim_ascii_start());
    let is_read = reply.call().method() == Method::GET;
    if status.is_success() && is_read && body.len() > LARGEST_ERROR && !body.starts_with(b"<") {
        return Verdict::success();
    }
    let verdict_on = |failure: Option<(Meaning, Failure)>| match failure {
        Some((meaning, failure)) => {
            judge(binance, reply, time, meaning, &failure).venue_code(failure.code)
        }
        None if status == StatusCode::FORBIDDEN => {
            meaning::blocked(Category::RateLimited, FIREWALL_PAUSE)
        }
        None if status == StatusCode::TOO_MANY_REQUESTS => {
            Verdict::from_status(status).pause(out_of_weight(time))
        }
        None => Verdict::from_status(status),
    };
    if let Some(object) = Object::parse(body) {
        verdict_on(failure_in(&object))
    } else if let Some(items) = Object::parse_list(body).filter(|_| status.is_success()) {
        let items: Vec<_> = items.iter().map(failure_in).collect();
        let verdict = verdict_on(meaning::of_batch(&items));
        match meaning::limit_among(&items) {
            None => verdict,
            Some(limit) if limit.code == TOO_MANY_ORDERS => {
                verdict.pause(out_of_orders(&limit.message, time))
            }
            Some(_) => verdict.pause(out_of_weight(time)),
        }
    } else if status.is_success() && (!is_read || body.starts_with(b"<")) {
        meaning::foreign(status)
    } else {
        verdict_on(None)
    }
}

/// Some successes have a `code` too, of 200.
fn failure_in(object: &Object<'_>) -> Option<(Meaning, Failure)> {
    let code = object.number("code").filter(|code| *code < 0)?;
    let message = object.text("msg").unwrap_or_default().into_owned();
    let meaning = match &*message {
        "Duplicate order sent." => Meaning::Duplicate,
        "Unknown order sent." => Meaning::NotFound,
        message => Meaning::of(code, message, CODES),
    };
    Some((meaning, Failure { code, message }))
}

fn judge(
    binance: Binance,
    reply: &Reply<'_>,
    time: &ServerTime<'_>,
    meaning: Meaning,
    Failure { code, message }: &Failure,
) -> Verdict {
    let status = reply.status();
    // The futures documents name the 503s after which nothing was done. Spot's name none.
    let nothing_done = *code == OVERLOADED
        || message == "Service Unavailable."
        || message.starts_with("Internal error; unable to process your request");
    if binance == Binance::Usdm && status == StatusCode::SERVICE_UNAVAILABLE && nothing_done {
        return Verdict::failure(Category::Unavailable, Outcome::Refused);
    }
    let is_limit = meaning == Meaning::Limited || status == StatusCode::TOO_MANY_REQUESTS;
    let is_replace = binance == Binance::Spot && matches!(*code, HALF_REPLACED | NOT_REPLACED);
    let verdict = match (is_replace && *code == HALF_REPLACED, is_limit) {
        (true, true) => Verdict::failure(Category::RateLimited, Outcome::Unknown),
        (true, false) => Verdict::failure(Category::Conflict, Outcome::Unknown),
        (false, _) => meaning.verdict(status),
    };
    if !is_limit {
        return verdict;
    }
    if let Some((_, end)) = message.split_once("banned until ") {
        let digits = end.split(|c: char| !c.is_ascii_digit()).next();
        let end = digits.and_then(|digits| digits.parse().ok());
        let verdict = verdict
            .permanent()
            .pause(Pause::all().lasting(SHORTEST_BAN));
        return match end.and_then(|end| time.until(Duration::from_millis(end))) {
            Some(left) => verdict.retry_after(left),
            None => verdict,
        };
    }
    if status == StatusCode::IM_A_TEAPOT {
        return verdict;
    }
    if *code != TOO_MANY_ORDERS && !is_replace {
        return verdict.pause(out_of_weight(time));
    }
    verdict.pause(out_of_orders(message, time))
}

/// Every order pays into this bucket, and no cancel does. Fills lower spot's count for
/// the day, so that too is tried again within a minute.
fn out_of_orders(message: &str, time: &ServerTime<'_>) -> Pause {
    let longer = message.contains("MINUTE") || message.contains("DAY");
    let rest = time.rest_of_window(if longer { 60 } else { 10 });
    Pause::buckets([ORDERS_10S]).lasting(rest)
}

/// Futures send no `Retry-After`, and pressing on before the minute ends earns a ban.
fn out_of_weight(time: &ServerTime<'_>) -> Pause {
    Pause::all().lasting(time.rest_of_window(60))
}
