//! Applying what the store said.

use ozk_core::Result;

use super::batch::{Ask, Batch};
use super::news::News;
use super::remote::Refusal;
use crate::errors;
use crate::ledger::pauses::Target;
use crate::ledger::tallies::CellId;
use crate::ledger::ticket::{State, TicketId};
use crate::ledger::time::GRACE;
use crate::ledger::{Ending, Ledger, Nanos};

pub(crate) enum Outcome {
    Done(Answer),
    /// The stored state is gone or rolled back. Nothing in the batch was applied.
    Lost,
    OtherFormat,
}

/// Its times are lengths, from the moment that the store ran the batch.
pub(crate) struct Answer {
    pub(crate) epoch: i64,
    /// How often an operator has lifted the pauses.
    pub(crate) resumes: i64,
    pub(crate) paused_for: Nanos,
    pub(crate) books: Vec<BookState>,
    pub(crate) cells: Vec<CellState>,
    pub(crate) decisions: Vec<Decision>,
}

pub(crate) struct BookState {
    pub(crate) agreed: bool,
    pub(crate) configured: u32,
    pub(crate) limit: u32,
    pub(crate) paused_for: Nanos,
}

pub(crate) struct CellState {
    pub(crate) used: i64,
    pub(crate) room: i64,
    pub(crate) idle_in: Nanos,
    pub(crate) paused_for: Nanos,
}

#[derive(Clone, Copy)]
pub(crate) enum Decision {
    Granted,
    /// A pause, or a bucket that is not agreed, stands in the way. The rest of the answer says which.
    Barred,
    Short {
        charge: usize,
        room: i64,
        retry_in: Nanos,
        soonest_in: Nanos,
    },
}

impl Ledger {
    /// Says whether the store now knows all that this process had to tell it.
    pub(crate) fn answer(&mut self, batch: Batch, outcome: Outcome) -> Result<bool> {
        let result = match outcome {
            Outcome::Done(answer) => self.apply(&batch, &answer).map(|()| batch.complete),
            Outcome::Lost => {
                self.start_over(batch);
                Ok(false)
            }
            Outcome::OtherFormat => {
                for ask in &batch.asks {
                    self.retract(ask.rank.ticket, Some(errors::format_mismatch()));
                }
                Err(errors::format_mismatch())
            }
        };
        self.end_outage();
        self.serve();
        result
    }

    fn apply(&mut self, batch: &Batch, answer: &Answer) -> Result<()> {
        let mut changed = false;
        if let Some(fleet) = &mut self.fleet {
            (fleet.epoch, fleet.restoring) = (answer.epoch, false);
            fleet.answered = (batch.number, self.now);
            changed = fleet
                .resumes
                .replace(answer.resumes)
                .is_some_and(|old| old != answer.resumes);
        }
        if changed {
            self.lift_pauses();
        }
        let mut paused = self.mirror_pause(Target::All, batch, answer.paused_for);
        let mut disputed = Vec::new();
        for (spec, state) in batch.books.iter().zip(&answer.books) {
            if state.agreed {
                changed |= self.adopt_limit(spec.book, state);
                paused |= self.mirror_pause(Target::Book(spec.book), batch, state.paused_for);
            } else {
                disputed.push((spec.book, errors::bucket_mismatch(&spec.rule.bucket.name)));
            }
        }
        for (place, state) in batch.places.iter().zip(&answer.cells) {
            if let Some(tally) = self.tallies.books[place.book].find(&place.key) {
                self.hear(
                    CellId {
                        tally,
                        lane: place.lane,
                    },
                    state,
                );
                paused |= self.mirror_pause(Target::Tally(tally), batch, state.paused_for);
            }
        }
        for (ask, &decision) in batch.asks.iter().zip(&answer.decisions) {
            let charged = |book| ask.leases.iter().any(|lease| lease.place.book == book);
            match disputed.iter().find(|(book, _)| charged(*book)) {
                Some((_, error)) => self.retract(ask.rank.ticket, Some(error.clone())),
                None => self.decide(ask, decision),
            }
            paused |= matches!(decision, Decision::Barred);
        }
        if paused {
            self.refuse_the_outlasted();
        }
        if changed {
            self.review_all();
        }
        disputed
            .into_iter()
            .next()
            .map_or(Ok(()), |(_, error)| Err(error))
    }

    fn mirror_pause(&mut self, target: Target, batch: &Batch, left: Nanos) -> bool {
        // Counted from the sending, so that passing it back and forth cannot lengthen it.
        left > 0 && self.extend_pause(target, batch.sent_at + left)
    }

    fn adopt_limit(&mut self, book: usize, state: &BookState) -> bool {
        let Some(fleet) = &mut self.fleet else {
            return false;
        };
        fleet.configured[book] = state.configured;
        let ours =
            |news: &News| matches!(news, News::Limit { book: changed, .. } if *changed == book);
        state.limit != self.tallies.books[book].rule.bucket.limit
            && !fleet.news.iter().any(ours)
            && self.change_limit(book, state.limit).is_ok()
    }

    fn hear(&mut self, cell: CellId, state: &CellState) {
        // A lease is nearly always cut short by its reply, so it is not trusted to run its course.
        let until = self.now
            + state
                .idle_in
                .min(self.tallies.rule(cell.tally).span + GRACE);
        let remote = self.tallies.cell(cell).remote.get_or_insert_default();
        remote.hear(state.used, until, state.room, self.now);
        if let Some(fleet) = &mut self.fleet {
            fleet.busy_until = fleet.busy_until.max(self.now + state.idle_in);
        }
    }

    fn decide(&mut self, ask: &Ask, decision: Decision) {
        let id = ask.rank.ticket;
        match decision {
            Decision::Granted => {
                self.count_asking(id, -1);
                self.permits += 1;
                let ticket = &mut self.tickets[id];
                ticket.room_kept = false;
                self.queue.wakers.extend(ticket.waker.take());
                match std::mem::replace(&mut ticket.state, State::Admitted) {
                    State::Abandoned => self.land_abandoned(id),
                    _ => self.review_cells_of(id),
                }
            }
            Decision::Barred => self.retract(id, None),
            Decision::Short {
                charge,
                room,
                retry_in,
                soonest_in,
            } => {
                if let Some(charge) = self.tickets[id].charges.get(charge) {
                    let refusal = Refusal {
                        cost: charge.cost,
                        room,
                        retry_at: self.now + retry_in,
                        soonest: self.now + soonest_in,
                    };
                    let remote = self
                        .tallies
                        .cell(charge.cell)
                        .remote
                        .get_or_insert_default();
                    remote.refuse(ask.rank, refusal, self.now);
                }
                self.tickets[id].room_kept = ask.will_wait;
                self.retract(id, None);
            }
        }
    }

    /// Refunds a grant that nobody is waiting for, without serving the queue in mid-answer.
    fn land_abandoned(&mut self, id: TicketId) {
        self.permits -= 1;
        self.share_end(id, Ending::Unsent);
        self.land(id, None);
    }
}
