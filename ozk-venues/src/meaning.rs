//! What the venues' error codes come down to, and the rules that hold for all of their replies.

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ozk_pipeline::http::{StatusCode, header};
use ozk_pipeline::{Category, Classifier, Clock, Outcome, Pause, Reply, Verdict, code};

use crate::ServerClock;
use crate::json::Object;
use crate::presets::Dialect;

const DOUBTFUL: [&str; 3] = ["timeout", "timed out", "status unknown"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    Rejected,
    NotFound,
    Duplicate,
    BadKey,
    Forbidden,
    BadStamp,
    /// Overloaded or closed, and nothing was done.
    Busy,
    Limited,
    /// The venue itself cannot say whether it acted.
    Unknown,
    /// A code that is in no table. Only the HTTP status can then vouch for a refusal.
    Unlisted,
}

/// A venue's codes. The first row that holds a code counts, so ranges come last.
pub(crate) type Codes = [(RangeInclusive<i64>, Meaning)];

/// The failure in an object that has a code, where 0 is success, and a message.
pub(crate) fn failure_in(
    object: &Object<'_>,
    [code, message]: [&str; 2],
    table: &Codes,
) -> Option<(Meaning, i64)> {
    let code = object.number(code).filter(|code| *code != 0)?;
    let message = object.text(message).unwrap_or_default();
    Some((Meaning::of(code, &message, table), code))
}

impl Meaning {
    /// A range may gain codes, so a message that speaks of a timeout outweighs a rejection.
    pub(crate) fn of(code: i64, message: &str, table: &Codes) -> Self {
        let in_doubt = || {
            let message = message.to_ascii_lowercase();
            DOUBTFUL.iter().any(|words| message.contains(words))
        };
        match table.iter().find(|(codes, _)| codes.contains(&code)) {
            Some((_, Self::Rejected)) | None if in_doubt() => Self::Unknown,
            Some((_, meaning)) => *meaning,
            None => Self::Unlisted,
        }
    }

    /// A status that leaves the outcome open, such as a 5xx, outweighs a refusal in the body.
    pub(crate) fn verdict(self, status: StatusCode) -> Verdict {
        let by_status = Outcome::from_status(status.as_u16());
        let refusal = if status.is_success() {
            Outcome::Refused
        } else {
            by_status
        };
        let refused = |category| Verdict::failure(category, refusal);
        let is_limit = matches!(status.as_u16(), 418 | 429);
        match self {
            Self::Unknown if is_limit => Verdict::failure(Category::RateLimited, Outcome::Unknown),
            Self::Unknown => Verdict::failure(Category::Unavailable, Outcome::Unknown),
            Self::Unlisted if status.is_success() => {
                Verdict::failure(Category::Unexpected, Outcome::Unknown)
            }
            Self::Limited => refused(Category::RateLimited),
            Self::Busy => refused(Category::Unavailable),
            _ if is_limit => Verdict::from_status(status),
            Self::Unlisted => Verdict::from_status(status),
            Self::BadStamp => refused(Category::Timeout).code(code::STAMP_REFUSED),
            _ if refusal == Outcome::Unknown => Verdict::from_status(status),
            Self::Rejected => refused(Category::Validation),
            Self::NotFound => refused(Category::NotFound),
            Self::Duplicate => refused(Category::Conflict),
            Self::BadKey => refused(Category::Unauthorized),
            Self::Forbidden => refused(Category::Forbidden),
        }
    }

    fn leaves_doubt(self) -> bool {
        matches!(self, Self::Unknown | Self::Unlisted)
    }
}

/// The failure that speaks for a batch, given each item's, with `None` for one that succeeded.
///
/// Any item in doubt puts the batch in doubt. Otherwise a batch fails only if every item did.
pub(crate) fn of_batch<C: Clone>(items: &[Option<(Meaning, C)>]) -> Option<(Meaning, C)> {
    let first = |wanted: fn(Meaning) -> bool| {
        let mut failures = items.iter().flatten();
        failures.find(|(meaning, _)| wanted(*meaning)).cloned()
    };
    first(Meaning::leaves_doubt).or_else(|| {
        items.iter().all(Option::is_some).then_some(())?;
        first(|meaning| meaning == Meaning::Limited).or_else(|| first(|_| true))
    })
}

/// The first of `failures` that met a rate limit. It calls for a pause, whatever became of the rest.
pub(crate) fn limit_among<'a, C: 'a>(
    failures: impl IntoIterator<Item = &'a Option<(Meaning, C)>>,
) -> Option<&'a C> {
    let mut failures = failures.into_iter().flatten();
    failures.find_map(|(meaning, cause)| (*meaning == Meaning::Limited).then_some(cause))
}

/// For a body that reports success. A status that says otherwise cannot make that a refusal.
pub(crate) fn success(status: StatusCode) -> Verdict {
    if status.is_success() {
        return Verdict::success();
    }
    Meaning::Unknown.verdict(status)
}

/// For a body that is not in the venue's format, such as a proxy's page inside a 200.
pub(crate) fn foreign(status: StatusCode) -> Verdict {
    Meaning::Unlisted.verdict(status)
}

/// A firewall's 403, which turned the request away and will do so to the next ones.
pub(crate) fn blocked(category: Category, pause: Duration) -> Verdict {
    Verdict::failure(category, Outcome::Refused)
        .pause(Pause::all().lasting(pause))
        .permanent()
}

/// The server's time at a reply, read only when a verdict needs it.
pub(crate) struct ServerTime<'a> {
    reply: &'a Reply<'a>,
    clock: &'a ServerClock,
}

impl ServerTime<'_> {
    /// From the synced clock, or else from the reply's `Date`.
    fn bounds(&self) -> Option<RangeInclusive<SystemTime>> {
        self.clock.bounds().or_else(|| {
            let date = self.reply.headers().get(header::DATE)?.to_str().ok()?;
            let date = httpdate::parse_http_date(date).ok()?;
            Some(date..=date + Duration::from_secs(1))
        })
    }

    /// The time left until a moment that the server named. `None` if that has passed.
    pub(crate) fn until(&self, unix_time: Duration) -> Option<Duration> {
        let now = self
            .bounds()
            .map_or_else(|| self.clock.now(), |bounds| *bounds.start());
        let left = unix_time.checked_sub(since_epoch(now))?;
        (!left.is_zero()).then(|| allowing_for_drift(left))
    }

    /// The time left of the current clock-aligned window of so many seconds.
    pub(crate) fn rest_of_window(&self, seconds: u64) -> Duration {
        let whole = allowing_for_drift(Duration::from_secs(seconds));
        let rest = self.bounds().and_then(|bounds| {
            let end = (since_epoch(*bounds.end()).as_secs() / seconds + 1) * seconds;
            self.until(Duration::from_secs(end))
        });
        rest.map_or(whole, |rest| rest.min(whole))
    }
}

fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

fn allowing_for_drift(wait: Duration) -> Duration {
    wait.saturating_add(wait / 1000)
}

/// A dialect as a [`Classifier`].
pub(crate) struct Judge {
    dialect: &'static dyn Dialect,
    clock: ServerClock,
}

impl Judge {
    pub(crate) fn new(dialect: &'static dyn Dialect, clock: ServerClock) -> Self {
        Self { dialect, clock }
    }
}

impl Classifier for Judge {
    fn classify(&self, reply: &Reply<'_>) -> Verdict {
        let clock = &self.clock;
        self.dialect.classify(reply, &ServerTime { reply, clock })
    }
}
