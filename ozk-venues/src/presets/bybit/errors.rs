//! What Bybit's replies mean.

use std::time::Duration;

use ozk_pipeline::http::StatusCode;
use ozk_pipeline::ratelimit::Usage;
use ozk_pipeline::{Category, Pause, Reply, Verdict};

use super::endpoints::charge;
use crate::json::Object;
use crate::meaning::{self, Codes, Meaning, ServerTime};
use crate::presets::SECOND;

/// Bybit asks for silence this long after passing its limit by address.
const BAN: Duration = Duration::from_secs(600);
const ADDRESS_LIMIT: i64 = 10018;

const CODES: &Codes = &[
    (429..=429, Meaning::Busy),
    (10000..=10000, Meaning::Unknown),
    (10001..=10001, Meaning::Rejected),
    (10002..=10002, Meaning::BadStamp),
    (10003..=10004, Meaning::BadKey),
    (10005..=10005, Meaning::Forbidden),
    (10006..=10006, Meaning::Limited),
    (10007..=10007, Meaning::BadKey),
    (10008..=10010, Meaning::Forbidden),
    (10016..=10016, Meaning::Unknown),
    (10017..=10017, Meaning::NotFound),
    (ADDRESS_LIMIT..=ADDRESS_LIMIT, Meaning::Limited),
    (10024..=10024, Meaning::Forbidden),
    (10027..=10028, Meaning::Forbidden),
    (10029..=10029, Meaning::Rejected),
    (33004..=33004, Meaning::BadKey),
    (110_001..=110_001, Meaning::NotFound),
    (110_072..=110_072, Meaning::Duplicate),
    (110_079..=110_079, Meaning::Unknown),
    (170_001..=170_001, Meaning::Unknown),
    (170_005..=170_005, Meaning::Limited),
    (170_007..=170_007, Meaning::Unknown),
    (170_032..=170_032, Meaning::Unknown),
    (170_035..=170_035, Meaning::Unknown),
    (170_141..=170_141, Meaning::Duplicate),
    (170_146..=170_147, Meaning::Unknown),
    (170_212..=170_212, Meaning::Unknown),
    (170_213..=170_213, Meaning::NotFound),
    (170_222..=170_222, Meaning::Limited),
    (170_234..=170_234, Meaning::Unknown),
    (170_310..=170_310, Meaning::Unknown),
    (110_000..=110_199, Meaning::Rejected),
    (170_000..=170_399, Meaning::Rejected),
];

pub(super) fn classify(reply: &Reply<'_>, time: &ServerTime<'_>) -> Verdict {
    let limiter = reply.call().pipeline().limiter();
    let bucket = charge(reply.call()).map(|(bucket, _)| bucket);
    let bucket = bucket.filter(|bucket| limiter.bucket(bucket).is_some());
    let verdict = judge(reply, time, bucket);
    // "Remaining" alone would be misread where the account's limit is not the bucket's.
    let used = || {
        let used =
            header(reply, "x-bapi-limit")?.checked_sub(header(reply, "x-bapi-limit-status")?);
        used?.try_into().ok()
    };
    match bucket.zip(used()) {
        Some((bucket, used)) => verdict.usage(bucket, Usage::Used(used)),
        None => verdict,
    }
}

fn judge(reply: &Reply<'_>, time: &ServerTime<'_>, bucket: Option<&'static str>) -> Verdict {
    let status = reply.status();
    let object = Object::parse(reply.body()).unwrap_or_default();
    let failures = match object.number("retCode") {
        None if status == StatusCode::FORBIDDEN => {
            return meaning::blocked(Category::RateLimited, BAN);
        }
        None => return meaning::foreign(status),
        Some(0) => {
            let items = Object::parse(object.raw("retExtInfo"))
                .unwrap_or_default()
                .list("list");
            let read = |item| meaning::failure_in(item, ["code", "msg"], CODES);
            items.iter().map(read).collect()
        }
        Some(_) => vec![meaning::failure_in(&object, ["retCode", "retMsg"], CODES)],
    };
    let verdict = match meaning::of_batch(&failures) {
        None => meaning::success(status),
        Some((meaning, code)) => meaning.verdict(status).venue_code(code),
    };
    let Some(&code) = meaning::limit_among(&failures) else {
        return verdict;
    };
    let Some(bucket) = bucket.filter(|_| code != ADDRESS_LIMIT) else {
        return verdict.pause(Pause::all());
    };
    let reset = header(reply, "x-bapi-limit-reset-timestamp").map(Duration::from_millis);
    let wait = reset.and_then(|reset| time.until(reset));
    let verdict = verdict.pause(Pause::buckets([bucket]).lasting(wait.unwrap_or(SECOND)));
    wait.into_iter().fold(verdict, Verdict::retry_after)
}

fn header(reply: &Reply<'_>, name: &str) -> Option<u64> {
    reply.headers().get(name)?.to_str().ok()?.parse().ok()
}
