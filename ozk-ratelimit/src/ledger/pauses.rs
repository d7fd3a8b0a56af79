//! Pauses: on everything, on a bucket, or on one key of a bucket.

use ozk_core::Result;

use super::fleet::News;
use super::rule::Lane;
use super::tallies::{CellId, TallyId};
use super::ticket::TicketId;
use super::{Ledger, Nanos, nanos};
use crate::{Claim, Pause, errors};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Target {
    All,
    Book(usize),
    Tally(TallyId),
}

impl Ledger {
    /// Starts a pause. Keyed buckets are paused for the keys of `cause`, or else for all keys.
    pub(crate) fn pause(&mut self, pause: &Pause, cause: Option<TicketId>) -> Result<()> {
        let until = self.now + nanos(pause.duration().unwrap_or(self.settings.default_pause));
        let mut result = Ok(());
        if pause.buckets.is_none() {
            self.start_pause(Target::All, until);
        }
        for name in pause.buckets.iter().flatten() {
            match self.tallies.book_named(name) {
                Ok(book) => self.pause_book(book, cause, until),
                Err(unknown) => result = Err(unknown),
            }
        }
        self.refuse_the_outlasted();
        result
    }

    fn pause_book(&mut self, book: usize, cause: Option<TicketId>, until: Nanos) {
        // With no room for another key, pausing them all is the safe way out.
        match cause.and_then(|id| self.tallies.hold(book, &self.tickets[id].keys).ok()) {
            Some(tally) => {
                self.start_pause(Target::Tally(tally), until);
                self.tallies.let_go(tally);
            }
            None => self.start_pause(Target::Book(book), until),
        }
    }

    fn start_pause(&mut self, target: Target, until: Nanos) {
        self.extend_pause(target, until);
        self.share_pause(target, until);
    }

    /// Says whether the pause grew.
    pub(super) fn extend_pause(&mut self, target: Target, until: Nanos) -> bool {
        self.last_pause_end = self.last_pause_end.max(until);
        let end = match target {
            Target::All => &mut self.paused_until,
            Target::Book(book) => &mut self.tallies.books[book].paused_until,
            Target::Tally(tally) => &mut self.tallies.all[tally].paused_until,
        };
        let grew = std::mem::replace(end, until.max(*end)) < until;
        if grew && !self.queue.waiters.is_empty() {
            let cells = match target {
                Target::All => Vec::new(),
                Target::Book(book) => self.tallies.cells(|tally| tally.book == book),
                Target::Tally(tally) => vec![CellId {
                    tally,
                    lane: Lane::Whole,
                }],
            };
            cells.into_iter().for_each(|cell| self.review(cell));
        }
        grew
    }

    pub(super) fn refuse_the_outlasted(&mut self) {
        self.refuse_where(|ledger, id| {
            let left = ledger.pause_on_ticket(id)?;
            (!ledger.tickets[id].can_wait_for(ledger.now + left)).then(|| errors::paused(left))
        });
        self.serve();
    }

    pub(crate) fn resume(&mut self) {
        self.share(News::Resume);
        self.lift_pauses();
        self.review_all();
    }

    pub(super) fn lift_pauses(&mut self) {
        (self.paused_until, self.last_pause_end) = (0, 0);
        for book in &mut self.tallies.books {
            book.paused_until = 0;
        }
        for (_, tally) in &mut self.tallies.all {
            tally.paused_until = 0;
        }
    }

    #[inline]
    pub(crate) fn last_pause_end(&self) -> Nanos {
        self.last_pause_end
    }

    pub(crate) fn pause_on_ticket(&self, id: TicketId) -> Option<Nanos> {
        let charges = self.tickets[id].charges.iter();
        let ends = charges.map(|charge| self.tallies.paused_until(charge.cell.tally));
        self.time_left(ends.fold(self.paused_until, Nanos::max))
    }

    pub(crate) fn pause_on_claim(&self, claim: &Claim) -> Option<Nanos> {
        let books = self.tallies.books.iter();
        let ends = books
            .filter(|book| book.rule.cost(claim, self.settings.default_weight) > 0)
            .map(|book| {
                let tally = book.find(&claim.keys);
                tally.map_or(book.paused_until, |tally| self.tallies.paused_until(tally))
            });
        self.time_left(ends.fold(self.paused_until, Nanos::max))
    }

    pub(super) fn time_left(&self, until: Nanos) -> Option<Nanos> {
        (until > self.now).then(|| until - self.now)
    }
}
