//! Giving up on a request, as early as its fate is known.

use ozk_core::Error;

use super::ticket::{State, TicketId};
use super::{Ledger, Nanos};
use crate::errors;

impl Ledger {
    /// Whether a request that does not fit now is sure to run out of time.
    pub(super) fn is_hopeless(&mut self, id: TicketId) -> bool {
        let ticket = &self.tickets[id];
        let soonest = ticket
            .charges
            .iter()
            .map(|charge| self.tallies.soonest(charge.cell, charge.cost, self.now));
        !ticket.can_wait_for(soonest.fold(self.paused_until.max(self.now + 1), Nanos::max))
    }

    pub(super) fn refuse(&mut self, id: TicketId, error: Error) {
        self.dequeue(id);
        self.tickets[id].state = State::Refused(error);
    }

    /// Refuses every waiter for which `reason` has one.
    pub(super) fn refuse_where(&mut self, reason: impl Fn(&Self, TicketId) -> Option<Error>) {
        let waiters = self.queue.waiters.iter();
        let refused = waiters.filter_map(|rank| Some((rank.ticket, reason(self, rank.ticket)?)));
        for (id, error) in refused.collect::<Vec<_>>() {
            self.refuse(id, error);
        }
    }

    /// The error for a request that cannot wait any longer, naming its slowest bucket.
    pub(super) fn refusal(&mut self, id: TicketId) -> Error {
        if let Some(left) = self.pause_on_ticket(id) {
            return errors::paused(left);
        }
        if let Some(outage) = self.beyond_local_share(id) {
            return outage;
        }
        let (ticket, now) = (&self.tickets[id], self.now);
        let waits = ticket.charges.iter().map(|charge| {
            let line = &self.tallies.cell(charge.cell).line;
            let need = charge.cost + line.as_ref().map_or(0, |line| line.ahead_of(ticket.rank));
            let known = self.tallies.room_at(charge.cell, ticket.rank, need, now);
            let at_least =
                Some(self.tallies.soonest(charge.cell, charge.cost, now)).filter(|&at| at > now);
            (known.max(at_least).map(|at| at - now), charge.cell)
        });
        match waits.filter(|&(wait, _)| wait != Some(0)).max() {
            Some((wait, cell)) => {
                errors::no_room(Some(&self.tallies.rule(cell.tally).bucket.name), wait)
            }
            None => errors::no_room(None, None),
        }
    }
}
