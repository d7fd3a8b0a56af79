//! Who goes next.
//!
//! The order is that of a scan of all waiters, urgent first, then by arrival. One that needs
//! a closed cell is skipped. One that fits is admitted. Any other earmarks its cost in its
//! cells, which closes those that it is short of. No scan is run, though: each waiter stands
//! in the [line](super::line) of one cell that stops it, and is looked at again only when it
//! is first there and that cell has changed.

use std::collections::BTreeSet;
use std::task::Waker;

use ozk_core::Result;

use super::rule::Lane;
use super::tallies::CellId;
use super::ticket::{Rank, TicketId};
use super::{Ledger, Nanos};
use crate::errors;

#[derive(Default)]
pub(super) struct Queue {
    pub(super) waiters: BTreeSet<Rank>,
    /// How many of them are urgent, and how many normal.
    lengths: [usize; 2],
    /// Waiters to look at again. They gather here during a pause on all requests.
    ready: BTreeSet<Rank>,
    /// Lines to look at again, and when.
    pub(super) due: BTreeSet<(Nanos, CellId)>,
    /// The waiter whose timer moves the whole queue, and when that fires.
    pub(super) timekeeper: Option<(TicketId, Nanos)>,
    pub(super) wakers: Vec<Waker>,
    #[cfg(test)]
    pub(super) looks: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Fits,
    Short(CellId),
    Closed(CellId),
}

impl Ledger {
    #[inline]
    pub(super) fn judge(&mut self, id: TicketId) -> Verdict {
        let ticket = &self.tickets[id];
        let mut verdict = Verdict::Fits;
        for charge in &ticket.charges {
            let mut room = self.tallies.room(charge.cell, ticket.rank, self.now);
            if let Some(line) = &self.tallies.cell(charge.cell).line
                && room - line.earmarked < charge.cost
            {
                room -= line.ahead_of(ticket.rank);
            }
            if room < 0 {
                return Verdict::Closed(charge.cell);
            }
            if room < charge.cost && verdict == Verdict::Fits {
                verdict = Verdict::Short(charge.cell);
            }
        }
        verdict
    }

    pub(super) fn enqueue(&mut self, id: TicketId) -> Result<()> {
        let rank = self.tickets[id].rank;
        if self.is_hopeless(id) {
            return Err(self.refusal(id));
        }
        if self.queue.lengths[usize::from(rank.normal)] >= self.settings.max_queue {
            return Err(errors::full("`max_queue` requests are waiting already"));
        }
        self.join(rank);
        self.serve();
        Ok(())
    }

    pub(super) fn join(&mut self, rank: Rank) {
        self.queue.lengths[usize::from(rank.normal)] += 1;
        self.queue.waiters.insert(rank);
        self.queue.ready.insert(rank);
    }

    /// Takes a waiter out of the queue, and wakes it.
    pub(super) fn dequeue(&mut self, id: TicketId) {
        let rank = self.tickets[id].rank;
        self.leave_lines(id);
        self.queue.lengths[usize::from(rank.normal)] -= 1;
        self.queue.ready.remove(&rank);
        self.queue.timekeeper.take_if(|(keeper, _)| *keeper == id);
        self.queue.wakers.extend(self.tickets[id].waker.take());
        // While it still counts as a waiter, so that its cells' timers are cleared.
        self.review_cells_of(id);
        self.queue.waiters.remove(&rank);
    }

    /// Admits every waiter whose turn has come.
    #[inline]
    pub(super) fn serve(&mut self) {
        if !self.queue.waiters.is_empty() && self.now >= self.paused_until {
            self.serve_waiters();
        }
    }

    fn serve_waiters(&mut self) {
        while let Some(&(due, cell)) = self.queue.due.first()
            && due <= self.now
        {
            self.review(cell);
        }
        while let Some(rank) = self.queue.ready.pop_first() {
            #[cfg(test)]
            {
                self.queue.looks += 1;
            }
            let id = rank.ticket;
            self.leave_lines(id);
            match self.judge(id) {
                Verdict::Fits if self.tickets[id].can_wait_for(self.now) => {
                    self.admit(id);
                    self.dequeue(id);
                }
                Verdict::Closed(cell) if !self.is_hopeless(id) => self.stand(id, cell),
                Verdict::Short(cell) if !self.is_hopeless(id) => {
                    self.earmark(id);
                    self.stand(id, cell);
                }
                _ => {
                    let error = self.refusal(id);
                    self.refuse(id, error);
                }
            }
        }
    }

    fn earmark(&mut self, id: TicketId) {
        let ticket = &self.tickets[id];
        let mut floor_reached = false;
        for charge in &ticket.charges {
            let room = self.tallies.room(charge.cell, ticket.rank, self.now);
            let line = self.tallies.cell(charge.cell).line.get_or_insert_default();
            // An urgent request stopped by the floor has no claim on what the floor keeps.
            if !floor_reached {
                line.earmark(ticket.rank, charge.cost);
            }
            floor_reached =
                charge.cell.lane == Lane::Urgent && room - line.ahead_of(ticket.rank) < charge.cost;
        }
    }

    fn stand(&mut self, id: TicketId, stopped_at: CellId) {
        let ticket = &self.tickets[id];
        let line = self.tallies.cell(stopped_at).line.get_or_insert_default();
        let stopped_by = line.join(ticket.rank, &ticket.charges);
        for charge in &ticket.charges {
            if let Some(line) = &mut self.tallies.cell(charge.cell).line {
                line.follow(ticket.rank, &stopped_by);
            }
        }
        self.review_cells_of(id);
    }

    fn leave_lines(&mut self, id: TicketId) {
        let ticket = &self.tickets[id];
        for charge in &ticket.charges {
            if let Some(line) = &mut self.tallies.cell(charge.cell).line {
                line.forget(ticket.rank);
            }
        }
    }

    #[inline]
    pub(super) fn review_cells_of(&mut self, id: TicketId) {
        if !self.queue.waiters.is_empty() {
            for index in 0..self.tickets[id].charges.len() {
                self.review(self.tickets[id].charges[index].cell);
            }
        }
    }

    /// Looks at every waiter again, after a rare change that may concern any of them.
    pub(super) fn review_all(&mut self) {
        self.queue.ready.clone_from(&self.queue.waiters);
        self.serve();
    }

    pub(super) fn review(&mut self, cell: CellId) {
        self.review_earmarks(cell);
        self.review_first_waiter(cell);
    }

    /// Waiters to which the cell has since closed must give up their earmarks everywhere.
    fn review_earmarks(&mut self, cell: CellId) {
        let line = self.tallies.cell(cell).line.as_ref();
        let Some((last, _)) = line.and_then(|line| line.earmarks_from_last().next()) else {
            return;
        };
        let room = self.tallies.room(cell, last, self.now);
        for (rank, ahead) in self
            .tallies
            .cell(cell)
            .line
            .iter()
            .flat_map(|line| line.earmarks_from_last())
        {
            // Stopping at one that is ready already keeps repeated reviews cheap.
            if ahead <= room || !self.queue.ready.insert(rank) {
                break;
            }
        }
    }

    /// Marks a cell's first waiter as ready, or notes when it will be.
    fn review_first_waiter(&mut self, cell: CellId) {
        let Some(line) = &mut self.tallies.cell(cell).line else {
            return;
        };
        if let Some(due) = line.due.take() {
            self.queue.due.remove(&(due, cell));
        }
        let Some(first) = line.first_awake() else {
            return;
        };
        let need = line.ahead_of(first) + line.earmark_of(first);
        let ticket = &self.tickets[first.ticket];
        let due = self.tallies.room_at(cell, first, need, self.now);
        let soonest = self.tallies.soonest(cell, ticket.cost_in(cell), self.now);
        if due == Some(self.now) || !ticket.can_wait_for(soonest) {
            self.queue.ready.insert(first);
        } else if let Some(due) = due {
            self.tallies.cell(cell).line.get_or_insert_default().due = Some(due);
            self.queue.due.insert((due, cell));
        }
    }
}
