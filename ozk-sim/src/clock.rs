//! The exchange's own clock. Inside the crate, its times are durations since the Unix epoch.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::time::Instant;

/// The last second of the year 9999, past which dates cannot be written.
const LATEST: Duration = Duration::from_secs(253_402_300_799);

pub(crate) struct Clock {
    origin: Instant,
    start: Duration,
    /// Microseconds that pass on this clock in a true second.
    rate: u32,
}

impl Clock {
    pub(crate) fn new(start: Duration, drift_ppm: i32) -> Self {
        let rate = 1_000_000_u32.saturating_add_signed(drift_ppm);
        Self {
            origin: Instant::now(),
            start,
            rate,
        }
    }

    pub(crate) fn at(&self, instant: Instant) -> Duration {
        let elapsed = instant.saturating_duration_since(self.origin);
        let passed = elapsed.saturating_mul(self.rate) / 1_000_000;
        self.start.saturating_add(passed).min(LATEST)
    }

    pub(crate) fn now(&self) -> Duration {
        self.at(Instant::now())
    }
}

pub(crate) fn system_time(time: Duration) -> SystemTime {
    UNIX_EPOCH + time.min(LATEST)
}

pub(crate) fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

pub(crate) fn millis(time: Duration) -> u64 {
    u64::try_from(time.as_millis()).unwrap_or(u64::MAX)
}

/// Rounds up, so that a client which waits as long as it is told has waited long enough.
pub(crate) fn ceil(time: Duration, unit: Duration) -> u64 {
    u64::try_from(time.as_nanos().div_ceil(unit.as_nanos())).unwrap_or(u64::MAX)
}

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const MILLISECOND: Duration = Duration::from_millis(1);
