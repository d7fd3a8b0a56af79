//! What an operator can change and see while requests flow.

use std::time::{Duration, SystemTime};

use ozk_core::Result;

use super::cell::Meter;
use super::rule::{Lane, Rule};
use super::time::{GRACE, ServerClock};
use super::{Ledger, nanos};
use crate::{BucketSnapshot, Snapshot, errors};

impl Ledger {
    pub(crate) fn set_server_time(&mut self, earliest: SystemTime, latest: SystemTime) {
        self.tallies.clock = ServerClock::new(self.now, earliest, latest);
        if self
            .tallies
            .books
            .iter()
            .any(|book| self.now < book.cold_until)
        {
            self.time_cold_start();
            self.review_all();
        }
    }

    /// Shuts each bucket until the last request of an earlier run has left it.
    pub(super) fn time_cold_start(&mut self) {
        let Some(attempt_timeout) = self.settings.cold_start else {
            return;
        };
        for book in &mut self.tallies.books {
            let release = book
                .rule
                .release(nanos(attempt_timeout) + GRACE, self.tallies.clock.as_ref());
            if book.cold_until == 0 || release < book.cold_until {
                book.cold_until = release;
            }
        }
    }

    pub(crate) fn set_limit(&mut self, bucket: &str, limit: u32) -> Result<()> {
        let book = self.tallies.book_named(bucket)?;
        self.change_limit(book, limit)
    }

    pub(super) fn change_limit(&mut self, book: usize, limit: u32) -> Result<()> {
        let mut bucket = self.tallies.books[book].rule.bucket.clone();
        bucket.limit = limit;
        let rule = Rule::new(bucket)?;
        for (_, tally) in self
            .tallies
            .all
            .iter_mut()
            .filter(|(_, tally)| tally.book == book)
        {
            for (cell, lane) in tally.cells.iter_mut().zip(Lane::ALL) {
                if let Meter::Level(level) = &mut cell.meter {
                    level.add(0, self.now);
                    level.rate = rule.rate(lane);
                }
            }
        }
        self.tallies.books[book].rule = rule;

        let too_large = self.queue.waiters.iter().filter_map(|rank| {
            self.tickets[rank.ticket].charges.iter().find_map(|charge| {
                let rule = self.tallies.rule(charge.cell.tally);
                let capacity = rule.capacity(charge.cell.lane);
                let error = || errors::too_large(&rule.bucket.name, charge.cost, capacity);
                (charge.cost > capacity).then(|| (rank.ticket, error()))
            })
        });
        for (id, error) in too_large.collect::<Vec<_>>() {
            self.refuse(id, error);
        }
        self.review_all();
        Ok(())
    }

    pub(crate) fn snapshot(&mut self) -> Snapshot {
        let books = &self.tallies.books;
        let mut peaks: Vec<_> = books.iter().map(|book| (0, book.paused_until)).collect();
        for (_, tally) in &mut self.tallies.all {
            let (used, paused_until) = &mut peaks[tally.book];
            *used = tally.cells[Lane::Whole as usize].used(self.now).max(*used);
            *paused_until = tally.paused_until.max(*paused_until);
        }
        let left = |until| self.time_left(until).map(Duration::from_nanos);
        let buckets = books
            .iter()
            .zip(peaks)
            .map(|(book, (used, paused_until))| BucketSnapshot {
                name: book.rule.bucket.name.clone(),
                limit: book.rule.bucket.limit,
                used: match self.now < book.cold_until {
                    true => book.rule.bucket.limit,
                    false => u32::try_from(used).unwrap_or(u32::MAX),
                },
                keys: book.keys(),
                paused_for: left(paused_until),
            });
        Snapshot {
            buckets: buckets.collect(),
            queued: self.queue.waiters.len(),
            permits: self.permits,
            paused_for: left(self.paused_until),
        }
    }
}
