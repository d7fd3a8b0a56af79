use std::time::{Duration, SystemTime};

use http::HeaderMap;
use http::header::{DATE, RETRY_AFTER};

/// The wait that a reply's `Retry-After` names: seconds, with or without a fraction, or a date.
///
/// A date is measured against the reply's `Date`, or else against `now`; a past one
/// is zero. A number too large to hold is [`Duration::MAX`]. Anything else, such as
/// `-1`, `NaN` or nothing, is `None`. Of several values, the longest counts.
///
/// ```
/// # use std::time::{Duration, SystemTime};
/// let mut headers = http::HeaderMap::new();
/// headers.insert("retry-after", "1.5".parse().unwrap());
/// let wait = ozk_retry::parse_retry_after(&headers, SystemTime::now());
/// assert_eq!(wait, Some(Duration::from_millis(1500)));
/// ```
pub fn parse_retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let until = |text| {
        let sent = headers
            .get(DATE)
            .and_then(|value| date(value.to_str().ok()?));
        Some(
            date(text)?
                .duration_since(sent.unwrap_or(now))
                .unwrap_or_default(),
        )
    };
    let values = headers.get_all(RETRY_AFTER).iter();
    values
        .filter_map(|value| Some(value.to_str().ok()?.trim()))
        .filter_map(|text| seconds(text).or_else(|| until(text)))
        .max()
}

fn seconds(text: &str) -> Option<Duration> {
    // A float parser alone would also take signs, exponents, "inf" and "NaN".
    if !text
        .bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b'.')
    {
        return None;
    }
    Some(Duration::try_from_secs_f64(text.parse().ok()?).unwrap_or(Duration::MAX))
}

fn date(text: &str) -> Option<SystemTime> {
    httpdate::parse_http_date(text).ok()
}
