//! When the store is out of reach, or has lost its state.

use ozk_core::Error;

use super::batch::Batch;
use super::news::News;
use crate::ledger::cell::{Meter, Reading};
use crate::ledger::pauses::Target;
use crate::ledger::rule::Trust;
use crate::ledger::tallies::CellId;
use crate::ledger::ticket::TicketId;
use crate::ledger::{Ending, Ledger};

impl Ledger {
    /// The percentage of each limit that this process is living on, during an outage.
    pub(in crate::ledger) fn local_share(&self) -> Option<u8> {
        let fleet = self.fleet.as_ref()?;
        fleet.local_share.filter(|_| fleet.outage.is_some())
    }

    /// The outage's error, for a request too large for the local share.
    pub(in crate::ledger) fn beyond_local_share(&self, id: TicketId) -> Option<Error> {
        let outage = self.fleet.as_ref()?.outage.as_ref()?;
        let mut charges = self.tickets[id].charges.iter();
        let beyond =
            charges.any(|it| it.cost > self.tallies.rule(it.cell.tally).capacity(it.cell.lane));
        beyond.then(|| outage.clone())
    }

    /// Takes back a batch that the store may or may not have run.
    pub(crate) fn fail(&mut self, batch: Batch, error: &Error) {
        let Some(fleet) = &mut self.fleet else {
            return;
        };
        for news in batch.news.into_iter().rev() {
            fleet.news.push_front(news);
        }
        let unsent = std::mem::take(&mut fleet.asks);
        let began = fleet.outage.replace(error.clone()).is_none();
        let falls_back = fleet.local_share.is_some();
        for ask in &batch.asks {
            self.share_end(ask.rank.ticket, Ending::Unsent);
        }
        for rank in batch.asks.iter().map(|ask| ask.rank).chain(unsent) {
            // The local share gets its say, however much of the wait the store used up.
            let wait_until = &mut self.tickets[rank.ticket].wait_until;
            *wait_until = Some(self.now).max(*wait_until);
            self.retract(rank.ticket, (!falls_back).then(|| error.clone()));
        }
        if began && falls_back {
            self.apply_rules();
            self.bear_share_of_others();
            self.review_all();
        }
        self.serve();
    }

    /// Counts our share of what the other processes had spent, so that the shares add up to
    /// what was left.
    fn bear_share_of_others(&mut self) {
        for id in self.tallies.cells(|_| true) {
            let (rule, now) = (self.tallies.rule(id.tally).clone(), self.now);
            let cell = self.tallies.cell(id);
            if let Some((used, until)) = cell.remote.as_ref().and_then(|it| it.last_seen(now)) {
                let own = cell.own(now);
                let reading = Reading {
                    count: own - cell.in_flight + rule.share_of(used - own),
                    trust: Trust::Window { until },
                    admitted: now,
                    cost: 0,
                    mark: cell.mark(),
                };
                if used > own {
                    cell.observe(reading, rule.ceiling(id.lane), now);
                }
            }
        }
    }

    pub(super) fn end_outage(&mut self) {
        let fell_back = self.local_share().is_some();
        if let Some(fleet) = &mut self.fleet {
            fleet.outage = None;
        }
        if fell_back {
            self.apply_rules();
            self.review_all();
        }
    }

    /// Takes back a batch that the store turned away because its state is lost.
    pub(super) fn start_over(&mut self, batch: Batch) {
        let Some(fleet) = &mut self.fleet else {
            return;
        };
        fleet.forgotten = true;
        for news in batch.news.into_iter().rev() {
            fleet.news.push_front(news);
        }
        fleet.asks.extend(batch.asks.iter().map(|ask| ask.rank));
    }

    /// Replaces the news of spending with all that this process knows.
    pub(super) fn retell(&mut self) {
        let Some(fleet) = &mut self.fleet else {
            return;
        };
        (fleet.forgotten, fleet.restoring, fleet.resumes) = (false, true, None);
        let outage = fleet.outage.take();
        fleet
            .news
            .retain(|news| !matches!(news, News::Lease(_) | News::End { .. } | News::Spent { .. }));

        for id in self.tickets.in_flight() {
            self.share_lease(id);
        }
        for id in self.tallies.cells(|_| true) {
            self.retell_cell(id);
        }
        let books = self.tallies.books.iter().enumerate();
        let pauses = books
            .map(|(index, book)| (Target::Book(index), book.paused_until))
            .chain(
                self.tallies
                    .all
                    .iter()
                    .map(|(id, tally)| (Target::Tally(id), tally.paused_until)),
            )
            .chain([(Target::All, self.paused_until)])
            .filter(|&(_, until)| until > self.now);
        for (target, until) in pauses.collect::<Vec<_>>() {
            self.share_pause(target, until);
        }
        // Set aside above, so that the bound on an outage's backlog does not cut this short.
        if let Some(fleet) = &mut self.fleet {
            fleet.outage = outage;
        }
    }

    fn retell_cell(&mut self, id: CellId) {
        let (place, now) = (self.place(id), self.now);
        let cell = self.tallies.cell(id);
        let ended = cell.used(now) - cell.in_flight;
        let spent: Vec<_> = match &cell.meter {
            Meter::Window(window) => window.releases.iter().copied().collect(),
            Meter::Level(level) => vec![(level.falls_to(0), ended)],
            Meter::None => return,
        };
        let seen = cell
            .remote
            .as_ref()
            .and_then(|remote| remote.last_seen(now));
        for (release, amount) in spent {
            self.share(News::Spent {
                place: place.clone(),
                amount,
                release,
            });
        }
        if let Some((count, until)) = seen {
            self.share(News::Seen {
                place,
                count,
                until,
            });
        }
    }
}
