//! A bucket's settings, checked and turned into the figures that the accounting uses.

use std::time::Duration;

use ozk_core::Result;

use super::time::{FOREVER, Nanos, ServerClock, nanos, stretched};
use crate::bucket::BucketKind;
use crate::{Bucket, Claim, errors};

/// Release times are rounded up to this many in a window, which bounds a bucket's memory.
pub(crate) const SLOTS: u64 = 1024;

/// A reserve or a floor is one more count, which only one priority pays into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Lane {
    Whole,
    Normal,
    Urgent,
}

impl Lane {
    pub(crate) const ALL: [Self; 3] = [Self::Whole, Self::Normal, Self::Urgent];
}

/// How far a reading can be trusted, and until when the server may count what it reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trust {
    /// It belongs to a known window.
    Window { until: Nanos },
    /// Its window is unknown, so it matters only if our own spending cannot explain it.
    Excess { until: Nanos },
}

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub(crate) bucket: Bucket,
    /// The longest that ended weight is held: the window, or the time to decay from full.
    pub(crate) span: Nanos,
    pub(crate) slot: Nanos,
    window: Nanos,
    /// Decay a nanosecond, slowed for drift.
    rate: f64,
    ceiling: [i64; Lane::ALL.len()],
    capacity: [i64; Lane::ALL.len()],
    percent: u8,
}

impl Rule {
    pub(crate) fn new(bucket: Bucket) -> Result<Self> {
        let require = |holds: bool, option, rule| match holds {
            true => Ok(()),
            false => Err(errors::invalid_bucket(&bucket.name, option, rule)),
        };
        let sane = |length: Duration| !length.is_zero() && length <= FOREVER;
        let limit = i64::from(bucket.limit);
        require(!bucket.name.trim().is_empty(), "name", "must not be blank")?;
        require(limit > 0, "limit", "must be at least 1")?;

        let (mut window, mut rate, mut step) = (0, 0.0, 0);
        match bucket.kind {
            BucketKind::Rolling(length) | BucketKind::Aligned(length) => {
                require(
                    sane(length),
                    "window",
                    "must be above zero and at most a year",
                )?;
                window = nanos(length);
            }
            BucketKind::Decaying { amount, per } => {
                let drain = per
                    .checked_mul(bucket.limit)
                    .and_then(|all| all.checked_div(amount));
                let rule = "must be a positive amount and time that empty it within a year";
                require(sane(per) && drain.is_some_and(sane), "decay", rule)?;
                window = drain.map_or(0, nanos);
                rate = f64::from(amount) / stretched(nanos(per)) as f64;
                let decay = (bucket.tick.as_nanos() * u128::from(amount)).div_ceil(per.as_nanos());
                step = i64::try_from(decay).unwrap_or(i64::MAX);
            }
            BucketKind::InFlight => {}
        }
        require(
            bucket.tick.is_zero() || step > 0,
            "tick",
            "needs a decaying bucket",
        )?;
        require(step < limit, "tick", "must decay less than the limit")?;
        let (whole, reserve, floor) = (
            limit - step,
            i64::from(bucket.reserve),
            i64::from(bucket.floor),
        );
        require(reserve < whole, "reserve", "must be below the limit")?;
        let fits = floor < whole && floor + reserve <= whole;
        require(
            fits,
            "floor",
            "must be below the limit, and leave room for the reserve",
        )?;

        let ceiling = [whole, whole - reserve, whole - floor];
        Ok(Self {
            span: stretched(window),
            slot: window.div_ceil(SLOTS).max(1),
            window,
            rate,
            ceiling,
            capacity: ceiling,
            percent: 100,
            bucket,
        })
    }

    /// Cuts the capacity and the decay to this process's share of a fleet's.
    pub(crate) fn set_share(&mut self, percent: u8) {
        self.percent = percent;
        self.capacity = self.ceiling.map(|ceiling| self.share_of(ceiling));
    }

    pub(crate) fn share_of(&self, amount: i64) -> i64 {
        amount * i64::from(self.percent) / 100
    }

    /// The largest cost that could ever fit.
    #[inline]
    pub(crate) fn ceiling(&self, lane: Lane) -> i64 {
        self.ceiling[lane as usize]
    }

    #[inline]
    pub(crate) fn check_cost(&self, lane: Lane, cost: i64) -> Result<()> {
        if cost > self.ceiling(lane) {
            return Err(errors::too_large(
                &self.bucket.name,
                cost,
                self.ceiling(lane),
            ));
        }
        Ok(())
    }

    /// The part of the ceiling that this process may fill now.
    #[inline]
    pub(crate) fn capacity(&self, lane: Lane) -> i64 {
        self.capacity[lane as usize]
    }

    /// A lane decays in proportion to its size, or it would take all that the whole frees.
    pub(crate) fn rate(&self, lane: Lane) -> f64 {
        let size = self.ceiling(lane) as f64 / self.ceiling(Lane::Whole) as f64;
        self.rate * size * (f64::from(self.percent) / 100.0)
    }

    /// The lane that a request pays into besides the whole.
    #[inline]
    pub(crate) fn lane_for(&self, urgent: bool) -> Option<Lane> {
        match urgent {
            true => (self.bucket.floor > 0).then_some(Lane::Urgent),
            false => (self.bucket.reserve > 0).then_some(Lane::Normal),
        }
    }

    pub(crate) fn lanes(&self) -> &'static [Lane] {
        match (self.bucket.reserve, self.bucket.floor) {
            (0, 0) => &[Lane::Whole],
            _ => &Lane::ALL,
        }
    }

    #[inline]
    pub(crate) fn cost(&self, claim: &Claim, default_weight: u32) -> i64 {
        i64::from(match claim.cost_in(&self.bucket.name) {
            Some(named) => named,
            None if self.bucket.named_only => 0,
            None if matches!(self.bucket.kind, BucketKind::InFlight) => 1,
            None => claim.weight.unwrap_or(default_weight),
        })
    }

    /// The boundary that frees weight which ended at `end`, if that comes before a whole span.
    #[inline]
    pub(crate) fn early_release(&self, end: Nanos, clock: Option<&ServerClock>) -> Option<Nanos> {
        let boundary = self.aligned_by(clock)?.window_end(end, self.window);
        (boundary < end + self.span).then_some(boundary)
    }

    /// When the server can no longer be counting weight that ended at `end`.
    pub(crate) fn release(&self, end: Nanos, clock: Option<&ServerClock>) -> Nanos {
        self.early_release(end, clock).unwrap_or(end + self.span)
    }

    /// Judges a reading taken between `admitted` and `now`. `None` if it says nothing.
    pub(crate) fn trust(
        &self,
        admitted: Nanos,
        now: Nanos,
        clock: Option<&ServerClock>,
    ) -> Option<Trust> {
        if self.bucket.kind == BucketKind::InFlight {
            return None;
        }
        let sharp =
            |clock: &&ServerClock| clock.latest_at(now) - clock.earliest_at(now) < self.window;
        let Some(clock) = self.aligned_by(clock).filter(sharp) else {
            let until = (now + self.span).next_multiple_of(self.slot);
            return Some(Trust::Excess { until });
        };
        let until = self.release(now, Some(clock));
        let one_window =
            clock.earliest_at(admitted) / self.window == clock.latest_at(now) / self.window;
        one_window.then_some(Trust::Window { until })
    }

    #[inline]
    fn aligned_by<'a>(&self, clock: Option<&'a ServerClock>) -> Option<&'a ServerClock> {
        clock.filter(|_| matches!(self.bucket.kind, BucketKind::Aligned(_)))
    }
}
