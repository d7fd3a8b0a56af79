//! This process's side of a quota that a store keeps for a whole fleet.
//!
//! The ledger goes on counting this process's own spending, and ordering its waiters. A request
//! that fits that count then asks the store. One [`Batch`] at a time carries the asks, after
//! any [`News`], and the store's [`Answer`] is applied here. Nothing here does any I/O.

mod answer;
mod batch;
mod news;
mod outage;
mod remote;

use std::collections::{BTreeSet, VecDeque};

use ozk_core::Error;

#[cfg(feature = "redis")]
pub(crate) use self::answer::{Answer, BookState, CellState, Decision, Outcome};
#[cfg(feature = "redis")]
pub(crate) use self::batch::Batch;
pub(crate) use self::news::News;
#[cfg(feature = "redis")]
pub(crate) use self::news::Place;
pub(crate) use self::remote::Remote;
#[cfg(feature = "redis")]
pub(crate) use super::rule::{Lane, Trust};
use super::ticket::{Rank, State, TicketId};
use super::{Ledger, Nanos, Turn};
use crate::errors;

pub(crate) struct Fleet {
    /// The percentage of each limit to use while the store is down.
    local_share: Option<u8>,
    /// How long an ask may go unanswered, should the store's task not be running at all.
    patience: Nanos,
    asks: BTreeSet<Rank>,
    news: VecDeque<News>,
    /// Whether there is something new for the store's task.
    errand: bool,
    outage: Option<Error>,
    /// Whether the store must be told everything again.
    forgotten: bool,
    /// Whether the next batch starts that.
    restoring: bool,
    /// Each bucket's limit as configured, which stays its identity when the limit changes.
    configured: Vec<u32>,
    /// Names one life of the stored state. Zero before first contact.
    epoch: i64,
    /// How many batches the store has answered, and when it last did.
    answered: (u64, Nanos),
    resumes: Option<i64>,
    /// Until when the store holds spending of ours, which we must be ready to put back.
    busy_until: Nanos,
}

impl Ledger {
    pub(crate) fn join_fleet(&mut self, local_share: Option<u8>, patience: Nanos) {
        let books = self.tallies.books.iter();
        self.fleet = Some(Box::new(Fleet {
            local_share,
            patience,
            asks: BTreeSet::new(),
            news: VecDeque::new(),
            errand: false,
            outage: None,
            forgotten: false,
            restoring: false,
            configured: books.map(|book| book.rule.bucket.limit).collect(),
            epoch: 0,
            answered: (0, 0),
            resumes: None,
            busy_until: 0,
        }));
    }

    pub(crate) fn take_errand(&mut self) -> bool {
        self.fleet
            .as_mut()
            .is_some_and(|fleet| std::mem::take(&mut fleet.errand))
    }

    /// Whether there is anything to send.
    pub(crate) fn has_errand(&self) -> bool {
        let pending = |fleet: &Fleet| !fleet.asks.is_empty() || !fleet.news.is_empty();
        self.fleet
            .as_deref()
            .is_some_and(|fleet| pending(fleet) || fleet.forgotten)
    }

    /// Whether this process would have to act if the store lost its state or lifted a pause.
    pub(crate) fn must_watch_fleet(&self) -> bool {
        let busy_until = self.fleet.as_ref().map_or(0, |fleet| fleet.busy_until);
        self.now < busy_until.max(self.last_pause_end)
    }

    /// Puts a request that fits our own count to the store. False if our own count must do.
    pub(super) fn ask_fleet(&mut self, id: TicketId) -> bool {
        if self.local_share().is_some() {
            self.tickets[id].room_kept = false;
            self.share_lease(id);
            return false;
        }
        self.count_asking(id, 1);
        let ticket = &mut self.tickets[id];
        ticket.state = State::Asking;
        if let Some(fleet) = &mut self.fleet {
            fleet.asks.insert(ticket.rank);
            fleet.errand = true;
        }
        true
    }

    pub(super) fn await_fleet(&mut self, id: TicketId) -> Turn {
        let patience = self.fleet.as_ref().map_or(0, |fleet| fleet.patience);
        match self.tickets[id].admitted + patience {
            until if self.now < until => Turn::Wait { until },
            _ => Turn::Refused(errors::store_unavailable("Redis did not answer in time")),
        }
    }

    pub(super) fn abandon(&mut self, id: TicketId) {
        let ticket = &mut self.tickets[id];
        (ticket.state, ticket.waker) = (State::Abandoned, None);
        if self
            .fleet
            .as_mut()
            .is_some_and(|fleet| fleet.asks.remove(&ticket.rank))
        {
            self.retract(id, None);
            self.serve();
        }
    }

    fn count_asking(&mut self, id: TicketId, sign: i64) {
        for charge in &self.tickets[id].charges {
            let remote = self
                .tallies
                .cell(charge.cell)
                .remote
                .get_or_insert_default();
            remote.asking += sign * charge.cost;
        }
    }

    /// Undoes an ask. The request fails with `error`, or else takes its old place in the queue.
    fn retract(&mut self, id: TicketId, error: Option<Error>) {
        self.count_asking(id, -1);
        let ticket = &mut self.tickets[id];
        for charge in &ticket.charges {
            self.tallies.cell(charge.cell).in_flight -= charge.cost;
        }
        self.queue.wakers.extend(ticket.waker.take());
        let abandoned = matches!(ticket.state, State::Abandoned);
        let rejoins = (!abandoned && error.is_none()).then_some(ticket.rank);
        ticket.state = error.map_or(State::Waiting, State::Refused);
        if let Some(rank) = rejoins {
            self.join(rank);
        }
        self.review_cells_of(id);
        if abandoned {
            self.close(id);
        }
    }
}
