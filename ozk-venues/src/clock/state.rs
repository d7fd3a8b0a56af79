//! When to read the server's clock, and who waits for it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ozk_pipeline::{Error, Result};
use tokio::sync::RwLock;
use tokio::time::Instant;

use super::interval::Interval;

/// At this age, drift may have taken over a second out of a receive window.
pub(super) const TOO_OLD: Duration = Duration::from_secs(600);
/// The whole of one sync, with its retries and further samples.
pub(super) const SYNC_TIMEOUT: Duration = Duration::from_secs(8);
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// The monotonic clock stands still while the machine sleeps, and the wall clock does not.
const SLEEP_SHOWS_AFTER: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct State {
    pub(super) known: Option<Known>,
    /// Counts the syncs that have ended.
    pub(super) version: u64,
    pub(super) failure: Option<(Instant, Error)>,
    /// The venue refused a stamp of this version, and no sync has ended since.
    pub(super) refused: bool,
    pub(super) flight: Option<Flight>,
}

#[derive(Clone, Copy)]
pub(super) struct Known {
    pub(super) interval: Interval,
    /// The local wall clock when the interval was learnt.
    pub(super) local: SystemTime,
}

/// A sync that was started. It ends with no result if its task is stopped.
#[derive(Clone)]
pub(super) struct Flight {
    pub(super) started: Instant,
    /// Locked until it ends. Unlike a `watch` channel, it wakes calls in their order of arrival.
    pub(super) result: Arc<RwLock<Option<Result<()>>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    Nothing,
    /// A sync is due, and calls carry on meanwhile.
    Refresh,
    /// A stamp made now is likely to be refused.
    Wait,
}

impl State {
    pub(super) fn need(&self, now: Instant, local: SystemTime, refresh_after: Duration) -> Need {
        if self.refused {
            return Need::Wait;
        }
        // A time endpoint that is down must not slow every call.
        if let Some((failed_at, _)) = self.failure {
            return if now < failed_at + RETRY_AFTER {
                Need::Nothing
            } else {
                Need::Refresh
            };
        }
        match self.known.and_then(|known| known.age(now, local)) {
            Some(age) if age < refresh_after => Need::Nothing,
            Some(age) if age < TOO_OLD => Need::Refresh,
            _ => Need::Wait,
        }
    }

    /// The sync in progress. One whose runtime has stopped turning does not count for ever.
    pub(super) fn flight_in_progress(&self, now: Instant) -> Option<&Flight> {
        self.flight.as_ref().filter(|flight| {
            flight.result.try_read().is_err() && now <= flight.started + SYNC_TIMEOUT
        })
    }

    pub(super) fn learn(&mut self, sample: Interval, local: SystemTime) {
        let trusted = |known: &Known| !self.refused && known.age(sample.at, local).is_some();
        let interval = match self.known.filter(trusted) {
            Some(known) => known.interval.narrowed_by(sample),
            None => sample,
        };
        self.known = Some(Known { interval, local });
    }
}

impl Known {
    /// `None` if the machine seems to have slept. A wall clock that steps forward looks the
    /// same, and costs one needless sync.
    fn age(&self, now: Instant, local: SystemTime) -> Option<Duration> {
        let age = now.saturating_duration_since(self.interval.at);
        let on_the_wall = local.duration_since(self.local).unwrap_or_default();
        (on_the_wall < age + SLEEP_SHOWS_AFTER).then_some(age)
    }
}
