//! What OKX's replies mean.

use std::time::Duration;

use ozk_pipeline::http::StatusCode;
use ozk_pipeline::{Category, Pause, Reply, Verdict};

use super::endpoints::{ORDERS, WINDOW, charge};
use crate::json::Object;
use crate::meaning::{self, Codes, Meaning};

const FIREWALL_PAUSE: Duration = Duration::from_secs(10);
const ALL_FAILED: i64 = 1;
const SOME_FAILED: i64 = 2;
const SUB_ACCOUNT_LIMIT: i64 = 50061;

const CODES: &Codes = &[
    (50000..=50000, Meaning::Rejected),
    (50001..=50001, Meaning::Unknown),
    (50002..=50002, Meaning::Rejected),
    (50004..=50004, Meaning::Unknown),
    (50011..=50011, Meaning::Limited),
    (50013..=50013, Meaning::Busy),
    (50014..=50016, Meaning::Rejected),
    (50026..=50026, Meaning::Unknown),
    (50036..=50037, Meaning::Rejected),
    (50040..=50040, Meaning::Limited),
    (SUB_ACCOUNT_LIMIT..=SUB_ACCOUNT_LIMIT, Meaning::Limited),
    (50102..=50102, Meaning::BadStamp),
    (50112..=50112, Meaning::BadStamp),
    (50110..=50110, Meaning::Forbidden),
    (50120..=50121, Meaning::Forbidden),
    (50100..=50119, Meaning::BadKey),
    (51016..=51016, Meaning::Duplicate),
    (51054..=51054, Meaning::Unknown),
    (51113..=51113, Meaning::Limited),
    (51149..=51149, Meaning::Unknown),
    (51412..=51412, Meaning::Unknown),
    (51400..=51400, Meaning::NotFound),
    (51603..=51603, Meaning::NotFound),
    (51000..=51699, Meaning::Rejected),
];

pub(super) fn classify(reply: &Reply<'_>) -> Verdict {
    let status = reply.status();
    let object = Object::parse(reply.body()).unwrap_or_default();
    let Some(code) = object.number("code") else {
        return match status {
            StatusCode::FORBIDDEN => meaning::blocked(Category::Forbidden, FIREWALL_PAUSE),
            _ => meaning::foreign(status),
        };
    };
    let has_items = code != 0 || !reply.call().method().is_safe();
    let mut items = if has_items {
        object.list("data")
    } else {
        Vec::new()
    };
    items.retain(|item| item.number("sCode").is_some());
    let read = |item| meaning::failure_in(item, ["sCode", "sMsg"], CODES);
    let items: Vec<_> = items.iter().map(read).collect();
    let some_succeeded = items.iter().any(Option::is_none);

    let failure = match code {
        0 => meaning::of_batch(&items),
        ALL_FAILED if !items.is_empty() && !some_succeeded => meaning::of_batch(&items),
        SOME_FAILED if some_succeeded => meaning::of_batch(&items),
        _ if some_succeeded || code == SOME_FAILED => Some((Meaning::Unknown, code)),
        _ => meaning::failure_in(&object, ["code", "msg"], CODES),
    };
    let verdict = match failure {
        None => meaning::success(status),
        // Only the 429 that is documented for it says that nothing was done.
        Some((Meaning::Busy, code)) if status.is_success() => {
            Meaning::Unknown.verdict(status).venue_code(code)
        }
        Some((meaning, code)) => meaning.verdict(status).venue_code(code),
    };
    let bucket = match meaning::limit_among(items.iter().chain([&failure])) {
        None => return verdict,
        Some(&SUB_ACCOUNT_LIMIT) => ORDERS,
        Some(_) => charge(reply.call()).0,
    };
    verdict.pause(Pause::buckets([bucket]).lasting(WINDOW))
}
