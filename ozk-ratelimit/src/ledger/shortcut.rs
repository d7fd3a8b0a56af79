//! Admission in one pass, for the usual request: nobody waits, nothing is paused, and it fits.

use super::Ledger;
use super::rule::Lane;
use super::tallies::CellId;
use super::ticket::{Charge, State, TicketId};
use crate::Claim;

impl Ledger {
    /// Admits a request that pays into no keyed bucket. If it says no, it has changed nothing.
    #[inline]
    pub(super) fn take_shortcut(&mut self, id: TicketId, claim: &Claim) -> bool {
        if self.fleet.is_some() || !self.queue.waiters.is_empty() || self.now < self.last_pause_end
        {
            return false;
        }
        let (ticket, now) = (&mut self.tickets[id], self.now);
        let fits = self.tallies.books.iter().all(|book| {
            let cost = book.rule.cost(claim, self.settings.default_weight);
            if cost == 0 {
                return true;
            }
            let Some(tally) = book.sole.filter(|_| now >= book.cold_until) else {
                return false;
            };
            let cells = &mut self.tallies.all[tally].cells[..];
            let mut take = |lane: Lane| {
                let cell = &mut cells[lane as usize];
                let fits = cell.used(now) + cost <= book.rule.capacity(lane);
                cell.in_flight += cost;
                ticket.charges.push(Charge {
                    cell: CellId { tally, lane },
                    cost,
                    mark: cell.mark(),
                    read: false,
                });
                fits
            };
            book.rule.lane_for(claim.is_urgent()).is_none_or(&mut take) && take(Lane::Whole)
        });
        if !fits {
            for charge in ticket.charges.drain(..) {
                self.tallies.cell(charge.cell).in_flight -= charge.cost;
            }
            return false;
        }
        if self.keyed {
            // A reading or a pause may yet name a keyed bucket.
            ticket.keys.clone_from(&claim.keys);
        }
        (ticket.state, ticket.admitted) = (State::Admitted, now);
        self.permits += 1;
        true
    }
}
