//! Ended weight in a rolling or aligned bucket.

use std::collections::VecDeque;

use super::rule::SLOTS;
use super::time::Nanos;

#[derive(Debug, Default)]
pub(crate) struct Window {
    /// Our own weight and when it is freed, soonest first.
    pub(crate) releases: VecDeque<(Nanos, i64)>,
    pub(crate) own: i64,
    /// All the weight ever freed. Only differences matter, so it may wrap.
    pub(crate) freed: i64,
    /// When each reading lapses, and its count less the cell's blind total. Later ones are lower.
    readings: VecDeque<(Nanos, i64)>,
}

impl Window {
    /// Makes room for a whole window, so that admission never allocates.
    pub(crate) fn reserve(&mut self, limit: u32) {
        self.releases
            .reserve(u64::from(limit).min(SLOTS + 4) as usize);
    }

    #[inline]
    pub(crate) fn expire(&mut self, now: Nanos) {
        while let Some(&(at, amount)) = self.releases.front()
            && at <= now
        {
            self.releases.pop_front();
            self.own -= amount;
            self.freed = self.freed.wrapping_add(amount);
        }
        while self
            .readings
            .front()
            .is_some_and(|&(until, _)| until <= now)
        {
            self.readings.pop_front();
        }
    }

    /// `max(own, top + blind)`.
    #[inline]
    pub(crate) fn used(&self, blind: i64) -> i64 {
        match self.readings.front() {
            Some(&(_, top)) => self.own.max(top.wrapping_add(blind)),
            None => self.own,
        }
    }

    /// Holds `amount` until `release`, rounded up to a multiple of `slot`.
    #[inline]
    pub(crate) fn add_rounded(&mut self, amount: i64, release: Nanos, slot: Nanos) {
        match self.releases.back_mut() {
            Some((at, held)) if (release..release + slot).contains(at) => {
                *held += amount;
                self.own += amount;
            }
            _ => self.insert(amount, release.next_multiple_of(slot)),
        }
    }

    /// Holds `amount` until a boundary. Each new reading of the server's clock moves that a
    /// little, so it too is rounded once there are many.
    pub(crate) fn add_at_boundary(&mut self, amount: i64, boundary: Nanos, slot: Nanos) {
        if self.releases.len() < SLOTS as usize {
            self.insert(amount, boundary);
        } else {
            self.add_rounded(amount, boundary, slot);
        }
    }

    fn insert(&mut self, amount: i64, release: Nanos) {
        self.own += amount;
        match self.releases.binary_search_by_key(&release, |&(at, _)| at) {
            Ok(index) => self.releases[index].1 += amount,
            Err(index) => self.releases.insert(index, (release, amount)),
        }
    }

    /// Takes the server's count to be at least `count`, plus any later blind weight, until `until`.
    pub(crate) fn observe(&mut self, count: i64, mut until: Nanos, blind: i64) {
        while let Some(&(lapses, earlier)) = self.readings.back() {
            if earlier.wrapping_add(blind) > count {
                if lapses >= until {
                    return;
                }
                break;
            }
            until = until.max(lapses);
            self.readings.pop_back();
        }
        self.readings.push_back((until, count.wrapping_sub(blind)));
    }

    /// When [`used`](Self::used) is down to `target`, which is not negative.
    pub(crate) fn falls_to(&self, target: i64, blind: i64) -> Nanos {
        let mut left = self.own;
        let own = self.releases.iter().take_while(|&&(_, amount)| {
            let above = left > target;
            left -= amount;
            above
        });
        let above = |&&(_, top): &&(Nanos, i64)| top.wrapping_add(blind) > target;
        let readings = self.readings.iter().take_while(above);
        own.chain(readings).map(|&(at, _)| at).max().unwrap_or(0)
    }
}
