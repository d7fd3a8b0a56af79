//! The accounting: a state machine that reads no clock and never waits.
//!
//! The caller [advances](Ledger::advance) it to the present, makes a change, and wakes the
//! [wakers](Ledger::take_wakers) that it hands back.

mod cell;
mod control;
mod feedback;
#[cfg_attr(not(feature = "redis"), allow(dead_code))]
pub(crate) mod fleet;
mod level;
mod line;
mod pauses;
mod queue;
mod refusal;
mod rule;
mod shortcut;
mod tallies;
#[cfg(test)]
mod tests;
mod ticket;
mod time;
mod waiting;
mod window;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use ozk_core::Result;

use self::fleet::Fleet;
use self::queue::{Queue, Verdict};
use self::rule::Lane;
use self::tallies::{CellId, Tallies};
pub(crate) use self::ticket::TicketId;
use self::ticket::{Charge, State, Tickets};
#[cfg(feature = "redis")]
pub(crate) use self::time::FOREVER;
use self::time::GRACE;
pub(crate) use self::time::{Nanos, nanos};
pub(crate) use self::waiting::Turn;
use crate::claim::Keys;
use crate::{Bucket, Claim, errors};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) default_weight: u32,
    pub(crate) max_queue: usize,
    pub(crate) max_keys: usize,
    pub(crate) default_pause: Duration,
    pub(crate) cold_start: Option<Duration>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            default_weight: 1,
            max_queue: 10_000,
            max_keys: 100_000,
            default_pause: Duration::from_secs(5),
            cold_start: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    Admitted(TicketId),
    /// Ask for its [turn](Ledger::turn) until admitted, or [withdraw](Ledger::withdraw) it.
    Queued(TicketId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Unsent,
    Answered,
    Unanswered,
}

pub(crate) struct Ledger {
    now: Nanos,
    settings: Settings,
    tallies: Tallies,
    tickets: Tickets,
    queue: Queue,
    /// Unanswered requests, which stay in flight until they can no longer arrive.
    unanswered: BinaryHeap<Reverse<(Nanos, TicketId)>>,
    permits: usize,
    /// The end of a pause on all requests.
    paused_until: Nanos,
    /// The end of the longest pause of any kind.
    last_pause_end: Nanos,
    fleet: Option<Box<Fleet>>,
    /// Whether any bucket is keyed.
    keyed: bool,
}

impl Ledger {
    pub(crate) fn new(buckets: &[Bucket], settings: Settings) -> Result<Self> {
        let mut ledger = Self {
            now: 0,
            settings,
            tallies: Tallies::new(buckets, settings.max_keys)?,
            tickets: Tickets::default(),
            queue: Queue::default(),
            unanswered: BinaryHeap::new(),
            permits: 0,
            paused_until: 0,
            last_pause_end: 0,
            fleet: None,
            keyed: buckets.iter().any(Bucket::is_keyed),
        };
        for book in &ledger.tallies.books {
            if book.rule.cost(&Claim::new(), settings.default_weight)
                > book.rule.capacity(Lane::Normal)
            {
                let (name, rule) = (
                    &book.rule.bucket.name,
                    "must leave room for `default_weight`",
                );
                return Err(errors::invalid_bucket(name, "limit", rule));
            }
        }
        ledger.time_cold_start();
        Ok(ledger)
    }

    /// Moves to `now`. Threads can arrive out of order, so an earlier time changes nothing.
    #[inline]
    pub(crate) fn advance(&mut self, now: Nanos) {
        self.now = self.now.max(now);
        while let Some(&Reverse((end, id))) = self.unanswered.peek()
            && end <= self.now
        {
            self.unanswered.pop();
            self.land(id, Some(end));
        }
        self.serve();
        self.tallies.drop_idle(self.now);
    }

    /// Admits, queues or refuses a claim. With no `max_wait` it is never queued.
    #[inline]
    pub(crate) fn enter(
        &mut self,
        claim: &Claim,
        max_wait: Option<Nanos>,
        attempt_timeout: Nanos,
    ) -> Result<Entry> {
        for (bucket, _) in &claim.costs {
            self.tallies.book_named(bucket)?;
        }
        let id = self.tickets.open(claim.is_urgent());
        self.tickets[id].attempt_timeout = attempt_timeout;
        if self.take_shortcut(id, claim) {
            return Ok(Entry::Admitted(id));
        }
        self.take_turn(id, claim, max_wait)
    }

    #[inline(never)]
    fn take_turn(&mut self, id: TicketId, claim: &Claim, max_wait: Option<Nanos>) -> Result<Entry> {
        let ticket = &mut self.tickets[id];
        ticket.arrived = self.now;
        ticket.wait_until = max_wait.map(|wait| self.now + wait);

        let entry = self.price(id, claim).and_then(|()| {
            if self.now >= self.paused_until && self.judge(id) == Verdict::Fits {
                let entry = self.admit(id);
                self.review_cells_of(id);
                self.serve();
                return Ok(entry);
            }
            self.enqueue(id).map(|()| Entry::Queued(id))
        });
        if entry.is_err() {
            self.close(id);
        }
        entry
    }

    /// Turns a claim into charges.
    #[inline]
    fn price(&mut self, id: TicketId, claim: &Claim) -> Result<()> {
        if self.keyed {
            self.tickets[id].keys.clone_from(&claim.keys);
        }
        for book in 0..self.tallies.books.len() {
            let cost = self.tallies.books[book]
                .rule
                .cost(claim, self.settings.default_weight);
            if cost == 0 {
                continue;
            }
            if let Some(lane) = self.tallies.books[book].rule.lane_for(claim.is_urgent()) {
                self.add_charge(id, book, lane, cost)?;
            }
            self.add_charge(id, book, Lane::Whole, cost)?;
        }
        Ok(())
    }

    #[inline]
    fn add_charge(&mut self, id: TicketId, book: usize, lane: Lane, cost: i64) -> Result<()> {
        self.tallies.books[book].rule.check_cost(lane, cost)?;
        let ticket = &mut self.tickets[id];
        let tally = self.tallies.hold(book, &ticket.keys)?;
        ticket.charges.push(Charge {
            cell: CellId { tally, lane },
            cost,
            mark: Default::default(),
            read: false,
        });
        Ok(())
    }

    #[inline]
    fn admit(&mut self, id: TicketId) -> Entry {
        let ticket = &mut self.tickets[id];
        for charge in &mut ticket.charges {
            let cell = self.tallies.cell(charge.cell);
            cell.in_flight += charge.cost;
            charge.mark = cell.mark();
        }
        ticket.admitted = self.now;
        if self.fleet.is_some() && self.ask_fleet(id) {
            return Entry::Queued(id);
        }
        self.tickets[id].state = State::Admitted;
        self.permits += 1;
        Entry::Admitted(id)
    }

    /// Ends an admitted request's permit.
    #[inline]
    pub(crate) fn end(&mut self, id: TicketId, ending: Ending) {
        self.permits -= 1;
        if self.fleet.is_some() {
            self.share_end(id, ending);
        }
        let ticket = &self.tickets[id];
        let last_arrival = ticket.deadline() + GRACE;
        match ending {
            Ending::Unsent => self.land(id, None),
            Ending::Unanswered if self.now < last_arrival && !ticket.charges.is_empty() => {
                self.unanswered.push(Reverse((last_arrival, id)));
            }
            Ending::Answered | Ending::Unanswered => self.land(id, Some(self.now)),
        }
        self.serve();
    }

    /// Takes a request out of flight: spent if it has an `end`, and refunded if not.
    #[inline]
    fn land(&mut self, id: TicketId, end: Option<Nanos>) {
        for charge in &self.tickets[id].charges {
            let tally = &mut self.tallies.all[charge.cell.tally];
            let rule = &self.tallies.books[tally.book].rule;
            let cell = &mut tally.cells[charge.cell.lane as usize];
            cell.in_flight -= charge.cost;
            if let Some(end) = end {
                cell.spend(charge.cost, end, rule, self.tallies.clock.as_ref());
                if !charge.read {
                    cell.add_blind(charge.cost);
                }
            }
        }
        self.review_cells_of(id);
        self.close(id);
    }

    #[inline]
    fn close(&mut self, id: TicketId) {
        if std::mem::take(&mut self.tickets[id].room_kept) {
            self.share_end(id, Ending::Unsent);
        }
        if self.keyed {
            let ticket = &mut self.tickets[id];
            ticket.keys = Keys::default();
            for charge in &ticket.charges {
                self.tallies.let_go(charge.cell.tally);
            }
        }
        self.tickets.close(id);
    }
}
