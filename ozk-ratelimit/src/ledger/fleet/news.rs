//! What this process has to tell the store.

use crate::claim::Keys;
use crate::ledger::pauses::Target;
use crate::ledger::rule::{Lane, Trust};
use crate::ledger::tallies::CellId;
use crate::ledger::ticket::TicketId;
use crate::ledger::time::GRACE;
use crate::ledger::{Ending, Ledger, Nanos};

/// The news kept during an outage. Past it, the store is told everything afresh on its return.
const MAX_BACKLOG: usize = 65_536;

/// A cell by a name that outlives it. No `Debug`, since a key may be a secret.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub(crate) book: usize,
    pub(crate) key: Keys,
    pub(crate) lane: Lane,
}

/// Weight in flight. If its process dies, it ends at `ends` and is freed at `release`.
pub(crate) struct Lease {
    pub(crate) place: Place,
    pub(crate) number: u64,
    pub(crate) cost: i64,
    pub(crate) ends: Nanos,
    pub(crate) release: Nanos,
}

pub(crate) enum News {
    /// A request that is in flight without the store's leave.
    Lease(Lease),
    /// A lease's reply came, or with no `release` it was refunded.
    End {
        place: Place,
        number: u64,
        release: Option<Nanos>,
    },
    /// Spending of ours that the store has lost.
    Spent {
        place: Place,
        amount: i64,
        release: Nanos,
    },
    /// The whole fleet's use before the store lost it, dead processes' included.
    Seen {
        place: Place,
        count: i64,
        until: Nanos,
    },
    Reading {
        place: Place,
        normal: Option<Place>,
        number: u64,
        count: i64,
        trust: Trust,
    },
    Look(Place),
    PauseAll {
        until: Nanos,
    },
    PauseBook {
        book: usize,
        until: Nanos,
    },
    PauseKey {
        place: Place,
        until: Nanos,
    },
    Resume,
    Limit {
        book: usize,
        limit: u32,
    },
}

impl Ledger {
    pub(in crate::ledger) fn share(&mut self, news: News) {
        let Some(fleet) = &mut self.fleet else {
            return;
        };
        fleet.errand = true;
        if fleet.outage.is_some() && fleet.news.len() >= MAX_BACKLOG {
            (fleet.news, fleet.forgotten) = (Default::default(), true);
        }
        fleet.news.push_back(news);
    }

    pub(super) fn place(&self, cell: CellId) -> Place {
        let tally = &self.tallies.all[cell.tally];
        Place {
            book: tally.book,
            key: tally.key.clone(),
            lane: cell.lane,
        }
    }

    pub(super) fn leases(&self, id: TicketId) -> Vec<Lease> {
        let ticket = &self.tickets[id];
        let ends = ticket.deadline() + GRACE;
        let leases = ticket.charges.iter().map(|charge| Lease {
            place: self.place(charge.cell),
            number: ticket.rank.arrival,
            cost: charge.cost,
            ends,
            release: self
                .tallies
                .rule(charge.cell.tally)
                .release(ends, self.tallies.clock.as_ref()),
        });
        leases.collect()
    }

    pub(super) fn share_lease(&mut self, id: TicketId) {
        for lease in self.leases(id) {
            self.share(News::Lease(lease));
        }
    }

    pub(in crate::ledger) fn share_end(&mut self, id: TicketId, ending: Ending) {
        if ending == Ending::Unanswered {
            return;
        }
        for index in 0..self.tickets[id].charges.len() {
            let cell = self.tickets[id].charges[index].cell;
            let release = self
                .tallies
                .rule(cell.tally)
                .release(self.now, self.tallies.clock.as_ref());
            if ending == Ending::Unsent
                && let Some(remote) = &mut self.tallies.cell(cell).remote
            {
                remote.forget_refusals();
            }
            self.share(News::End {
                place: self.place(cell),
                number: self.tickets[id].rank.arrival,
                release: (ending == Ending::Answered).then_some(release),
            });
        }
    }

    /// Leaves a reading to the store, which alone knows what the fleet has spent. False if
    /// there is no store to leave it to.
    pub(in crate::ledger) fn share_reading(
        &mut self,
        id: TicketId,
        book: usize,
        count: i64,
        trust: Trust,
    ) -> bool {
        if self.fleet.is_none() || self.local_share().is_some() {
            return false;
        }
        let (ticket, counted) = (&self.tickets[id], &self.tallies.books[book]);
        let place = |lane| Place {
            book,
            key: counted.key(&ticket.keys),
            lane,
        };
        self.share(News::Reading {
            place: place(Lane::Whole),
            normal: counted.rule.lane_for(false).map(place),
            number: ticket.rank.arrival,
            count,
            trust,
        });
        true
    }

    pub(in crate::ledger) fn share_pause(&mut self, target: Target, until: Nanos) {
        self.share(match target {
            Target::All => News::PauseAll { until },
            Target::Book(book) => News::PauseBook { book, until },
            Target::Tally(tally) => {
                let place = self.place(CellId {
                    tally,
                    lane: Lane::Whole,
                });
                News::PauseKey { place, until }
            }
        });
    }

    /// Asks for the state of every bucket and key that this process is counting.
    pub(crate) fn look_at_fleet(&mut self) {
        let tallies: Vec<_> = self.tallies.all.iter().map(|(tally, _)| tally).collect();
        for tally in tallies {
            self.share(News::Look(self.place(CellId {
                tally,
                lane: Lane::Whole,
            })));
        }
    }
}
