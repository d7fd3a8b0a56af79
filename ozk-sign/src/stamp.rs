//! The time and the nonce that a caller puts on one attempt.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ozk_core::{Error, Result};

use crate::failure::invalid_stamp;

/// The first moment of the year 10000, which RFC 3339 cannot write.
const END_OF_TIME: Duration = Duration::from_secs(253_402_300_800);

/// The moment at which a request leaves, and its nonce if the scheme takes one.
///
/// Make a new stamp, and sign again, for every attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    time: SystemTime,
    nonce: Option<u128>,
}

impl Stamp {
    /// A stamp without a nonce. `time` should be on the venue's clock.
    #[inline]
    pub fn new(time: SystemTime) -> Self {
        Self { time, nonce: None }
    }

    /// Sets the nonce, of the kind that [`Signer::nonce`](crate::Signer::nonce) asks for.
    #[inline]
    #[must_use]
    pub fn nonce(mut self, nonce: u128) -> Self {
        self.nonce = Some(nonce);
        self
    }

    /// The time.
    pub fn time(&self) -> SystemTime {
        self.time
    }

    /// The nonce, if one was set.
    pub fn nonce_value(&self) -> Option<u128> {
        self.nonce
    }

    pub(crate) fn unix_millis(&self) -> Result<u64> {
        match self.time.duration_since(UNIX_EPOCH) {
            Ok(age) if age < END_OF_TIME => {
                Ok(age.as_secs() * 1000 + u64::from(age.subsec_millis()))
            }
            _ => Err(invalid_stamp(
                "the stamp's time is before 1970 or after 9999",
            )),
        }
    }

    pub(crate) fn required_nonce(&self) -> Result<u128> {
        self.nonce
            .ok_or_else(|| invalid_stamp("this scheme needs a nonce: set `Stamp::nonce`"))
    }
}

/// The end of a window that opens at `unix_millis`, unless that is too far off to express.
pub(crate) fn window_end(unix_millis: u64, window: Duration) -> Option<SystemTime> {
    UNIX_EPOCH.checked_add(Duration::from_millis(unix_millis).checked_add(window)?)
}

/// The option `recv_window` as it is sent.
pub(crate) fn window_millis(window: Duration) -> Result<String> {
    match window.as_millis() {
        0 => Err(Error::invalid_option(
            "recv_window",
            "must be at least 1 ms",
        )),
        millis => Ok(millis.to_string()),
    }
}

/// The kind of nonce that a scheme needs in its [`Stamp`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Nonce {
    /// None.
    #[default]
    Unused,
    /// A number below 2^64 that rises for each key, in the order in which requests arrive.
    Increasing,
    /// 128 random bits.
    Random,
}
