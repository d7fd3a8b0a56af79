//! What waiting tasks are told.
//!
//! There is no background task. Each waiter keeps a timer for its own deadline, and one of
//! them, the timekeeper, sets it early enough to move the queue for all.

use std::task::Waker;

use ozk_core::Error;

use super::ticket::{State, TicketId};
use super::{Ending, Ledger, Nanos};

#[derive(Debug)]
pub(crate) enum Turn {
    Admitted {
        deadline: Nanos,
        leased: bool,
    },
    Refused(Error),
    /// Ask again at this time, or when woken.
    Wait {
        until: Nanos,
    },
}

impl Ledger {
    pub(crate) fn turn(&mut self, id: TicketId, waker: &Waker) -> Turn {
        let ticket = &mut self.tickets[id];
        match &ticket.state {
            State::Admitted => Turn::Admitted {
                deadline: ticket.deadline(),
                leased: self.fleet.is_some(),
            },
            State::Refused(error) => Turn::Refused(error.clone()),
            State::Asking | State::Abandoned => {
                ticket.waker = Some(waker.clone());
                self.await_fleet(id)
            }
            State::Waiting => match ticket.wait_until {
                Some(give_up) if self.now < give_up => {
                    ticket.waker = Some(waker.clone());
                    Turn::Wait {
                        until: self.keep_time(id).min(give_up),
                    }
                }
                _ => Turn::Refused(self.refusal(id)),
            },
        }
    }

    /// Makes a waiter the timekeeper unless another's timer will do, and says when it must fire.
    fn keep_time(&mut self, id: TicketId) -> Nanos {
        self.queue.timekeeper.take_if(|(keeper, _)| *keeper == id);
        let Some(due) = self.unkept_time() else {
            return Nanos::MAX;
        };
        self.queue.timekeeper = Some((id, due));
        due
    }

    /// The next moment at which time alone moves the queue, if no timer is set for it.
    fn unkept_time(&self) -> Option<Nanos> {
        let due = if self.now < self.paused_until {
            self.paused_until
        } else {
            let line = self.queue.due.first().map(|&(due, _)| due);
            let unanswered = self.unanswered.peek().map(|next| next.0.0);
            line.into_iter().chain(unanswered).min()?
        };
        let kept = self
            .queue
            .timekeeper
            .is_some_and(|(_, set)| self.now < set && set <= due);
        (!kept).then_some(due)
    }

    /// Ends a queued request that will not be sent, whatever has become of it.
    pub(crate) fn withdraw(&mut self, id: TicketId) {
        match self.tickets[id].state {
            State::Admitted => return self.end(id, Ending::Unsent),
            State::Asking | State::Abandoned => return self.abandon(id),
            State::Waiting => self.dequeue(id),
            State::Refused(_) => {}
        }
        self.close(id);
        self.serve();
    }

    /// The tasks to wake once the lock is released.
    #[inline]
    pub(crate) fn take_wakers(&mut self) -> Option<Vec<Waker>> {
        if let Some(last) = self.queue.waiters.last()
            && self.unkept_time().is_some()
        {
            self.queue
                .wakers
                .extend(self.tickets[last.ticket].waker.take());
        }
        (!self.queue.wakers.is_empty()).then(|| std::mem::take(&mut self.queue.wakers))
    }
}
