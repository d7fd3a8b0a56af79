//! Ended weight in a decaying bucket.

use super::time::Nanos;

#[derive(Debug)]
pub(crate) struct Level {
    level: f64,
    at: Nanos,
    /// Decay a nanosecond.
    pub(crate) rate: f64,
}

impl Level {
    pub(crate) fn new(rate: f64) -> Self {
        Self {
            level: 0.0,
            at: 0,
            rate,
        }
    }

    pub(crate) fn at(&self, time: Nanos) -> f64 {
        (self.level - self.decay(self.at, time)).max(0.0)
    }

    pub(crate) fn decay(&self, from: Nanos, to: Nanos) -> f64 {
        to.saturating_sub(from) as f64 * self.rate
    }

    pub(crate) fn add(&mut self, amount: i64, time: Nanos) {
        self.raise_to(self.at(time) + amount as f64, time);
    }

    pub(crate) fn raise_to(&mut self, level: f64, time: Nanos) {
        self.level = self.at(time).max(level);
        self.at = self.at.max(time);
    }

    /// When the level is down to `target`, which is not negative.
    pub(crate) fn falls_to(&self, target: i64) -> Nanos {
        self.at + ((self.level - target as f64) / self.rate).ceil() as Nanos
    }
}
