//! One limit, and the count kept against it.

use std::collections::VecDeque;
use std::time::Duration;

use crate::clock::MILLISECOND;

/// Past this many entries a sliding window merges new ones, which only makes it stricter.
const MAX_ENTRIES: usize = 1 << 20;
const MAX_WINDOW: Duration = Duration::from_secs(366 * 86_400);

/// How much may be spent in how long. A window is held between 1 ms and 366 days.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub(crate) amount: u32,
    pub(crate) window: Duration,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Aligned,
    Sliding,
    Decaying,
}

impl Limit {
    /// Fixed windows that start at multiples of `window` on the exchange's clock, as on Binance.
    pub fn aligned(amount: u32, window: Duration) -> Self {
        Self::new(amount, window, Kind::Aligned)
    }

    /// At most `amount` in any stretch of time of length `window`.
    pub fn sliding(amount: u32, window: Duration) -> Self {
        Self::new(amount, window, Kind::Sliding)
    }

    /// A level capped at `amount` that falls steadily, by `amount` each `window`, as on Kraken.
    pub fn decaying(amount: u32, window: Duration) -> Self {
        Self::new(amount, window, Kind::Decaying)
    }

    fn new(amount: u32, window: Duration, kind: Kind) -> Self {
        Self {
            amount,
            window: window.clamp(MILLISECOND, MAX_WINDOW),
            kind,
        }
    }

    /// How much may be spent.
    pub fn amount(&self) -> u32 {
        self.amount
    }

    /// In how long.
    pub fn window(&self) -> Duration {
        self.window
    }
}

/// What one address, account or instrument has spent against a [`Limit`].
pub(crate) struct Meter {
    limit: Limit,
    now: Duration,
    /// The amount in use times the window's nanoseconds, which keeps decay exact.
    level: u128,
    /// When each cost was spent; for sliding windows only.
    entries: VecDeque<(Duration, u64)>,
}

impl Meter {
    pub(crate) fn new(limit: Limit) -> Self {
        Self {
            limit,
            now: Duration::ZERO,
            level: 0,
            entries: VecDeque::new(),
        }
    }

    fn scaled(&self, cost: impl Into<u128>) -> u128 {
        cost.into() * self.limit.window.as_nanos()
    }

    /// Forgets what has expired by `now`. The other methods answer as of that moment.
    pub(crate) fn advance(&mut self, now: Duration) {
        let Limit {
            amount,
            window,
            kind,
        } = self.limit;
        match kind {
            Kind::Aligned => {
                if now.as_nanos() / window.as_nanos() > self.now.as_nanos() / window.as_nanos() {
                    self.level = 0;
                }
            }
            Kind::Sliding => {
                while let Some(&(_, cost)) = self.entries.front().filter(|e| e.0 + window <= now) {
                    self.level -= self.scaled(cost);
                    self.entries.pop_front();
                }
            }
            Kind::Decaying => {
                let decay = now.saturating_sub(self.now).as_nanos() * u128::from(amount);
                self.level = self.level.saturating_sub(decay);
            }
        }
        self.now = self.now.max(now);
    }

    pub(crate) fn add(&mut self, cost: u32) {
        self.level += self.scaled(cost);
        if self.limit.kind == Kind::Sliding && cost > 0 {
            let full = self.entries.len() >= MAX_ENTRIES;
            match self.entries.back_mut() {
                Some(last) if full || last.0 == self.now => {
                    *last = (self.now, last.1 + u64::from(cost))
                }
                _ => self.entries.push_back((self.now, cost.into())),
            }
        }
    }

    pub(crate) fn used(&self) -> u64 {
        u64::try_from(self.level.div_ceil(self.limit.window.as_nanos())).unwrap_or(u64::MAX)
    }

    /// How long until `cost` fits, or `None` if it fits now. What can never fit waits one window.
    pub(crate) fn wait(&self, cost: u32) -> Option<Duration> {
        let Limit {
            amount,
            window,
            kind,
        } = self.limit;
        let excess = (self.level + self.scaled(cost)).checked_sub(self.scaled(amount));
        let excess = excess.filter(|&excess| excess > 0)?;
        let nanos = match kind {
            Kind::Aligned => Some(window.as_nanos() - self.now.as_nanos() % window.as_nanos()),
            Kind::Sliding => {
                let mut freed = 0;
                let enough = self.entries.iter().find(|(_, cost)| {
                    freed += self.scaled(*cost);
                    freed >= excess
                });
                enough.map(|(spent, _)| (*spent + window - self.now).as_nanos())
            }
            Kind::Decaying => (amount > 0).then(|| excess.div_ceil(amount.into())),
        };
        Some(
            nanos
                .and_then(|nanos| nanos.try_into().ok())
                .map_or(window, Duration::from_nanos),
        )
    }
}
