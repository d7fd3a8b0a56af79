//! Every error that the limiter makes. They name buckets, and never keys.

use std::fmt::Display;
use std::time::Duration;

use ozk_core::{Category, Error, SafeText, Verbatim, code};

use crate::ledger::Nanos;

fn error(code: &'static str, category: Category, message: impl Display) -> Error {
    Error::new(code, category, SafeText::new(&Verbatim, message))
}

pub(crate) fn invalid_bucket(bucket: &str, option: &str, rule: &str) -> Error {
    let message = format!("`{option}` of bucket `{bucket}` {rule}");
    error(code::INVALID_OPTION, Category::Validation, message)
}

pub(crate) fn unknown_bucket(bucket: &str) -> Error {
    let message = format!("the limiter has no bucket `{bucket}`");
    error(code::UNKNOWN_BUCKET, Category::Validation, message)
}

pub(crate) fn too_large(bucket: &str, cost: i64, capacity: i64) -> Error {
    let message =
        format!("a cost of {cost} can never fit bucket `{bucket}`, which offers {capacity}");
    error(code::WEIGHT_TOO_LARGE, Category::Validation, message)
}

pub(crate) fn full(message: &'static str) -> Error {
    Error::new(code::LIMITER_FULL, Category::RateLimited, message)
}

pub(crate) fn no_room(bucket: Option<&str>, wait: Option<Nanos>) -> Error {
    let message = match bucket {
        Some(bucket) => format!("bucket `{bucket}` has no room within the time allowed"),
        None => "no permit came within the time allowed".to_owned(),
    };
    let refusal = error(code::RATE_LIMIT_TIMEOUT, Category::RateLimited, message);
    match wait {
        Some(wait) => refusal.with_retry_after(Duration::from_nanos(wait)),
        None => refusal,
    }
}

pub(crate) fn paused(left: Nanos) -> Error {
    let message = "the limiter is paused";
    Error::new(code::RATE_LIMIT_TIMEOUT, Category::RateLimited, message)
        .with_retry_after(Duration::from_nanos(left))
}

pub(crate) fn permit_expired() -> Error {
    let message = "the attempt's deadline passed before the request was written";
    Error::new(code::ATTEMPT_TIMEOUT, Category::Timeout, message)
}

pub(crate) fn store_unavailable(message: impl Into<SafeText>) -> Error {
    Error::new(code::STORE_UNAVAILABLE, Category::Unavailable, message)
}

pub(crate) fn bucket_mismatch(bucket: &str) -> Error {
    let message =
        format!("another process of this namespace defines bucket `{bucket}` differently");
    error(code::STORE_MISMATCH, Category::Validation, message)
}

pub(crate) fn format_mismatch() -> Error {
    let message = "this namespace is stored in the format of another version of the limiter";
    Error::new(code::STORE_MISMATCH, Category::Validation, message)
}
