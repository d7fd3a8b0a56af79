//! A request, from its arrival until its weight has ended.

use std::ops::{Index, IndexMut};
use std::task::Waker;

use ozk_core::Error;

use super::cell::Mark;
use super::tallies::CellId;
use super::time::Nanos;
use crate::claim::Keys;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TicketId(u32);

/// A place in the order of service: urgent first, then by arrival.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    pub(crate) normal: bool,
    pub(crate) arrival: u64,
    pub(crate) ticket: TicketId,
}

/// A cost above zero in one cell.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Charge {
    pub(crate) cell: CellId,
    pub(crate) cost: i64,
    pub(crate) mark: Mark,
    /// Whether the reply brought a reading that includes this cost.
    pub(crate) read: bool,
}

#[derive(Debug, Default)]
pub(crate) enum State {
    #[default]
    Waiting,
    /// It fits this process's own count, and the fleet's store has yet to agree.
    Asking,
    /// Withdrawn while the store was being asked.
    Abandoned,
    Admitted,
    Refused(Error),
}

#[derive(Default)]
pub(crate) struct Ticket {
    pub(crate) state: State,
    pub(crate) rank: Rank,
    /// A priority's lane comes right before the whole that it is part of.
    pub(crate) charges: Vec<Charge>,
    pub(crate) keys: Keys,
    pub(crate) arrived: Nanos,
    /// The last moment at which it may be admitted. `None` if it will not wait at all.
    pub(crate) wait_until: Option<Nanos>,
    pub(crate) attempt_timeout: Nanos,
    pub(crate) admitted: Nanos,
    /// Whether the fleet's store may be keeping room for it.
    pub(crate) room_kept: bool,
    pub(crate) waker: Option<Waker>,
}

impl Ticket {
    pub(crate) fn deadline(&self) -> Nanos {
        self.admitted + self.attempt_timeout
    }

    pub(crate) fn cost_in(&self, cell: CellId) -> i64 {
        let charge = self.charges.iter().find(|charge| charge.cell == cell);
        charge.map_or(0, |charge| charge.cost)
    }

    pub(crate) fn can_wait_for(&self, time: Nanos) -> bool {
        self.wait_until.is_some_and(|until| time <= until)
    }
}

/// Tickets are reused with their buffers, so that admission does not allocate.
#[derive(Default)]
pub(crate) struct Tickets {
    all: Vec<Ticket>,
    free: Vec<TicketId>,
    arrivals: u64,
}

impl Tickets {
    #[inline]
    pub(crate) fn open(&mut self, urgent: bool) -> TicketId {
        let id = self.free.pop().unwrap_or_else(|| {
            self.all.push(Ticket::default());
            TicketId(self.all.len() as u32 - 1)
        });
        self.arrivals += 1;
        self[id].rank = Rank {
            normal: !urgent,
            arrival: self.arrivals,
            ticket: id,
        };
        id
    }

    /// The admitted requests that have not ended, unanswered ones included.
    pub(crate) fn in_flight(&self) -> Vec<TicketId> {
        let admitted = self
            .all
            .iter()
            .filter(|ticket| matches!(ticket.state, State::Admitted));
        admitted.map(|ticket| ticket.rank.ticket).collect()
    }

    #[inline]
    pub(crate) fn close(&mut self, id: TicketId) {
        let ticket = &mut self[id];
        ticket.state = State::Waiting;
        ticket.charges.clear();

        self.free.push(id);
    }
}

impl Index<TicketId> for Tickets {
    type Output = Ticket;

    #[inline]
    fn index(&self, id: TicketId) -> &Ticket {
        &self.all[id.0 as usize]
    }
}

impl IndexMut<TicketId> for Tickets {
    #[inline]
    fn index_mut(&mut self, id: TicketId) -> &mut Ticket {
        &mut self.all[id.0 as usize]
    }
}
