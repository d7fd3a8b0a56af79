//! One count: a lane of a bucket, for one key.

use super::fleet::Remote;
use super::level::Level;
use super::line::Line;
use super::rule::{Lane, Rule, Trust};
use super::time::{Nanos, ServerClock};
use super::window::Window;
use crate::bucket::BucketKind;

#[derive(Debug)]
pub(crate) enum Meter {
    Window(Window),
    Level(Level),
    /// An in-flight limit forgets a request as it ends.
    None,
}

/// A cell's running totals at a request's admission. Its reading is judged by what changed since.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mark {
    blind: i64,
    freed: i64,
}

/// What a reply said of a cell.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub(crate) count: i64,
    pub(crate) trust: Trust,
    pub(crate) admitted: Nanos,
    /// The reporting request's own cost, which the count includes.
    pub(crate) cost: i64,
    pub(crate) mark: Mark,
}

#[derive(Debug)]
pub(crate) struct Cell {
    pub(crate) in_flight: i64,
    /// All the weight that ever ended without a reading. Only differences matter, so it may wrap.
    blind: i64,
    pub(crate) meter: Meter,
    pub(crate) line: Option<Box<Line>>,
    pub(crate) remote: Option<Box<Remote>>,
}

impl Cell {
    pub(crate) fn new(rule: &Rule, lane: Lane) -> Self {
        let meter = match rule.bucket.kind {
            BucketKind::Rolling(_) | BucketKind::Aligned(_) => {
                let mut window = Window::default();
                if !rule.bucket.is_keyed() {
                    window.reserve(rule.bucket.limit);
                }
                Meter::Window(window)
            }
            BucketKind::Decaying { .. } => Meter::Level(Level::new(rule.rate(lane))),
            BucketKind::InFlight => Meter::None,
        };
        Self {
            in_flight: 0,
            blind: 0,
            meter,
            line: None,
            remote: None,
        }
    }

    #[inline]
    pub(crate) fn used(&mut self, now: Nanos) -> i64 {
        let ended = match &mut self.meter {
            Meter::Window(window) => {
                window.expire(now);
                window.used(self.blind)
            }
            Meter::Level(level) => level.at(now).ceil() as i64,
            Meter::None => 0,
        };
        ended + self.in_flight
    }

    /// The use without the server's readings, where they can be told apart.
    pub(crate) fn own(&mut self, now: Nanos) -> i64 {
        let used = self.used(now);
        match &self.meter {
            Meter::Window(window) => window.own + self.in_flight,
            _ => used,
        }
    }

    /// When ended weight is down to `target`. `None` if that is negative.
    pub(crate) fn falls_to(&self, target: i64) -> Option<Nanos> {
        (target >= 0).then(|| match &self.meter {
            Meter::Window(window) => window.falls_to(target, self.blind),
            Meter::Level(level) => level.falls_to(target),
            Meter::None => 0,
        })
    }

    #[inline]
    pub(crate) fn mark(&self) -> Mark {
        let freed = match &self.meter {
            Meter::Window(window) => window.freed,
            _ => 0,
        };
        Mark {
            blind: self.blind,
            freed,
        }
    }

    /// Notes weight that ended with no reading to include it.
    #[inline]
    pub(crate) fn add_blind(&mut self, cost: i64) {
        self.blind = self.blind.wrapping_add(cost);
    }

    /// Starts the window, or the decay, of weight that ended at `end`.
    #[inline]
    pub(crate) fn spend(
        &mut self,
        cost: i64,
        end: Nanos,
        rule: &Rule,
        clock: Option<&ServerClock>,
    ) {
        match &mut self.meter {
            Meter::Window(window) => match rule.early_release(end, clock) {
                Some(boundary) => window.add_at_boundary(cost, boundary, rule.slot),
                None => window.add_rounded(cost, end + rule.span, rule.slot),
            },
            Meter::Level(level) => level.add(cost, end),
            Meter::None => {}
        }
    }

    pub(crate) fn observe(&mut self, reading: Reading, limit: i64, now: Nanos) {
        let own = self.own(now);
        // Blind weight that ended before this request was admitted is already in its count.
        let count = reading.count + self.blind.wrapping_sub(reading.mark.blind);
        match (&mut self.meter, reading.trust) {
            (Meter::Window(window), Trust::Window { until }) => {
                window.observe(count, until, self.blind);
            }
            (Meter::Window(window), Trust::Excess { until }) => {
                if reading.count > own + window.freed.wrapping_sub(reading.mark.freed) {
                    window.observe(count, until, self.blind);
                }
            }
            (Meter::Level(level), _) => {
                if reading.count as f64 > own as f64 + level.decay(reading.admitted, now) {
                    // The request's own cost joins the level when it ends.
                    level.raise_to((count.min(limit) - reading.cost) as f64, now);
                }
            }
            (Meter::None, _) => {}
        }
    }
}
