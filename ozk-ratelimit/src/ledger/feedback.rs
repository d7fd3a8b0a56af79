//! Corrections from the usage that the server reports.

use ozk_core::Result;

use super::Ledger;
use super::cell::Reading;
use super::rule::{Lane, Trust};
use super::tallies::CellId;
use super::ticket::TicketId;
use crate::Usage;

impl Ledger {
    pub(crate) fn report(&mut self, id: TicketId, bucket: &str, usage: Usage) -> Result<()> {
        let book = self.tallies.book_named(bucket)?;
        let (ticket, rule) = (&self.tickets[id], &self.tallies.books[book].rule);
        let charged = ticket
            .charges
            .iter()
            .any(|charge| self.tallies.all[charge.cell.tally].book == book);
        let mut scopes = rule.bucket.scopes.iter().zip(&ticket.keys);
        if !charged && scopes.any(|(&counted, key)| counted && key.is_none()) {
            return Ok(());
        }
        let Some(trust) = rule.trust(ticket.admitted, self.now, self.tallies.clock.as_ref()) else {
            return Ok(());
        };
        let count = i64::from(match usage {
            Usage::Used(used) => used,
            Usage::Remaining(left) => rule.bucket.limit.saturating_sub(left),
        });
        let (count, has_reserve) = (rule.share_of(count), rule.bucket.reserve > 0);
        if self.share_reading(id, book, count, trust) {
            return Ok(());
        }

        let tally = self.tallies.hold(book, &self.tickets[id].keys)?;
        let [whole, normal] = [Lane::Whole, Lane::Normal].map(|lane| CellId { tally, lane });
        if has_reserve {
            // What others spend counts as normal, or it would eat the reserve.
            let urgent =
                self.tallies.cell(whole).own(self.now) - self.tallies.cell(normal).own(self.now);
            self.observe(id, normal, count - urgent.max(0), trust);
        }
        self.observe(id, whole, count, trust);
        self.tallies.let_go(tally);
        self.serve();
        Ok(())
    }

    fn observe(&mut self, id: TicketId, cell: CellId, count: i64, trust: Trust) {
        let ticket = &mut self.tickets[id];
        let mut reading = Reading {
            count,
            trust,
            admitted: ticket.admitted,
            cost: 0,
            mark: self.tallies.cell(cell).mark(),
        };
        if let Some(charge) = ticket.charges.iter_mut().find(|charge| charge.cell == cell) {
            charge.read = true;
            (reading.cost, reading.mark) = (charge.cost, charge.mark);
        }
        let limit = i64::from(self.tallies.rule(cell.tally).bucket.limit);
        self.tallies.cell(cell).observe(reading, limit, self.now);
        self.review(cell);
    }
}
