use std::sync::Arc;
use std::time::Duration;

use ozk_core::{Error, Result};

use crate::driver::Driver;
use crate::ledger::{Ledger, Settings};
use crate::pause::MAX_PAUSE;
use crate::{Bucket, Limiter};

/// Every admission looks at every bucket, so their number is bounded.
const MAX_BUCKETS: usize = 256;

/// The options of a [`Limiter`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LimiterBuilder {
    buckets: Vec<Bucket>,
    settings: Settings,
    #[cfg(feature = "redis")]
    redis: Option<crate::Redis>,
}

impl LimiterBuilder {
    /// Adds a bucket. Two of one name are an error, as are more than 256.
    pub fn bucket(self, bucket: Bucket) -> Self {
        self.buckets([bucket])
    }

    /// Adds several buckets.
    pub fn buckets(mut self, buckets: impl IntoIterator<Item = Bucket>) -> Self {
        self.buckets.extend(buckets);
        self
    }

    /// The weight of a claim that sets none. Default: 1.
    pub fn default_weight(mut self, weight: u32) -> Self {
        self.settings.default_weight = weight;
        self
    }

    /// How many requests of each priority may wait. Default: 10,000.
    pub fn max_queue(mut self, requests: usize) -> Self {
        self.settings.max_queue = requests;
        self
    }

    /// How many keys each keyed bucket may count at once. Idle keys are dropped.
    /// Default: 100,000.
    pub fn max_keys(mut self, keys: usize) -> Self {
        self.settings.max_keys = keys;
        self
    }

    /// The length of a [`Pause`](crate::Pause) that sets none. Default: 5 seconds.
    pub fn default_pause(mut self, duration: Duration) -> Self {
        self.settings.default_pause = duration;
        self
    }

    /// Assumes that an earlier run, with this attempt timeout, has just spent the whole quota.
    ///
    /// Each bucket stays shut, to urgent requests too, for that timeout, two seconds more,
    /// and then its window.
    pub fn cold_start(mut self, attempt_timeout: Duration) -> Self {
        self.settings.cold_start = Some(attempt_timeout);
        self
    }

    /// Shares the buckets, readings and pauses with every process that uses the same namespace.
    #[cfg(feature = "redis")]
    pub fn redis(mut self, redis: crate::Redis) -> Self {
        self.redis = Some(redis);
        self
    }

    /// Builds the limiter. This needs no runtime and opens no connection.
    ///
    /// # Errors
    ///
    /// [`INVALID_OPTION`](crate::code::INVALID_OPTION), naming the option and its bucket.
    pub fn build(self) -> Result<Limiter> {
        if self.buckets.len() > MAX_BUCKETS {
            return Err(Error::invalid_option("buckets", "must number at most 256"));
        }
        if self.settings.max_keys == 0 {
            return Err(Error::invalid_option("max_keys", "must be at least 1"));
        }
        if self.settings.default_pause.is_zero() || self.settings.default_pause > MAX_PAUSE {
            let rule = "must be above zero and at most three days";
            return Err(Error::invalid_option("default_pause", rule));
        }
        let ledger = Ledger::new(&self.buckets, self.settings)?;
        let driver = Driver::new(self.buckets, ledger);
        #[cfg(feature = "redis")]
        if let Some(redis) = self.redis {
            return crate::redis::attach(driver, redis).map(Limiter::driven_by);
        }
        Ok(Limiter::driven_by(Arc::new(driver)))
    }
}
