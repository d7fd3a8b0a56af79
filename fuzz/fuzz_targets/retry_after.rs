//! A number of seconds is read as itself, nonsense names no wait, and no retry waits past its cap.

#![no_main]

use std::time::{Duration, SystemTime};

use http::header::{DATE, HeaderMap, HeaderValue, RETRY_AFTER};
use ozk_retry::{Error, Idempotency, Retries, RetryPolicy, parse_retry_after};

const DEFAULT_CAP: Duration = Duration::from_secs(60);

// The first line is `Retry-After`, and the second is `Date`.
libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let lines = data.split(|&byte| byte == b'\n');
    let values = lines.map_while(|line| HeaderValue::from_bytes(line).ok());
    let headers: HeaderMap = [RETRY_AFTER, DATE].into_iter().zip(values).collect();
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000);
    let wait = parse_retry_after(&headers, now);

    let text = headers.get(RETRY_AFTER).and_then(|it| it.to_str().ok());
    let text = text.unwrap_or_default().trim();
    match whole_seconds(text) {
        Some(seconds) => {
            let read = wait.expect("a number names a wait").as_secs();
            assert!(read.abs_diff(seconds) <= 1 + seconds / 1_000_000, "{text}");
        }
        // All three forms of a date hold a time of day.
        None => assert!(wait.is_none() || text.matches(':').count() == 2, "{text}"),
    }

    if let Some(wait) = wait {
        let (policy, error) = (RetryPolicy::default(), Error::from_status(503));
        let mut retries = Retries::new(&policy, Idempotency::Idempotent);
        let waited = retries.after(error.with_retry_after(wait), None);
        assert_eq!(waited.unwrap(), wait.min(DEFAULT_CAP));
    }
});

/// The whole part of a plain decimal, worked out without floats.
fn whole_seconds(text: &str) -> Option<u64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut digits = whole.bytes().chain(fraction.bytes()).peekable();
    let is_decimal = digits.peek().is_some() && digits.all(|byte| byte.is_ascii_digit());
    is_decimal.then(|| format!("0{whole}").parse().unwrap_or(u64::MAX))
}
