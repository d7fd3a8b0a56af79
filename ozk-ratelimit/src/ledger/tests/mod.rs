//! The ledger, driven by hand. Expected times are worked out from the rules in the manual.

mod feedback;
mod keys;
mod kinds;
mod live;
mod order;
mod scan;

use std::task::Waker;
use std::time::{Duration, SystemTime};

use ozk_core::{Error, Result};

use super::{Ending, Entry, Ledger, Nanos, Settings, TicketId, Turn};
use crate::{Bucket, Claim, Priority, Scope, Usage};

const MS: Nanos = 1_000_000;
const ATTEMPT: Nanos = 10_000 * MS;
const PATIENT: Nanos = 1_000_000_000 * MS;
/// Its slots are exactly a millisecond.
const WINDOW: Duration = Duration::from_millis(1024);

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn weight(weight: u32) -> Claim {
    Claim::new().weight(weight)
}

fn urgent(cost: u32) -> Claim {
    weight(cost).priority(Priority::Urgent)
}

fn account(key: &str) -> Claim {
    Claim::new().key(Scope::Account, key)
}

fn ledger(buckets: impl IntoIterator<Item = Bucket>) -> Ledger {
    ledger_with(buckets, Settings::default())
}

fn ledger_with(buckets: impl IntoIterator<Item = Bucket>, settings: Settings) -> Ledger {
    Ledger::new(&Vec::from_iter(buckets), settings).unwrap()
}

impl Ledger {
    fn at(&mut self, millis: u64) -> &mut Self {
        self.advance(millis * MS);
        self
    }

    fn server_reads(&mut self, earliest_ms: u64, latest_ms: u64) {
        let [earliest, latest] = [earliest_ms, latest_ms].map(|it| SystemTime::UNIX_EPOCH + ms(it));
        self.set_server_time(earliest, latest);
    }

    fn attempt(&mut self, claim: &Claim) -> Result<TicketId> {
        self.enter(claim, None, ATTEMPT).map(|entry| match entry {
            Entry::Admitted(id) => id,
            Entry::Queued(_) => panic!("a try was queued"),
        })
    }

    #[track_caller]
    fn take(&mut self, claim: &Claim) -> TicketId {
        self.attempt(claim).unwrap()
    }

    #[track_caller]
    fn spend(&mut self, claim: &Claim) {
        let id = self.take(claim);
        self.end(id, Ending::Answered);
    }

    /// Spends, with a reading for the bucket named `b`.
    #[track_caller]
    fn spend_reading(&mut self, claim: &Claim, used: u32) {
        let id = self.take(claim);
        self.reply(id, used);
    }

    fn reply(&mut self, id: TicketId, used: u32) {
        self.report(id, "b", Usage::Used(used)).unwrap();
        self.end(id, Ending::Answered);
    }

    fn fits(&mut self, claim: &Claim) -> bool {
        self.attempt(claim)
            .map(|id| self.end(id, Ending::Unsent))
            .is_ok()
    }

    /// The wait that a refusal names, in milliseconds, rounded up.
    #[track_caller]
    fn wait_for(&mut self, claim: &Claim) -> Option<u64> {
        let wait = self.attempt(claim).unwrap_err().retry_after()?;
        Some((wait.as_nanos() as u64).div_ceil(MS))
    }

    #[track_caller]
    fn queue(&mut self, claim: &Claim) -> TicketId {
        self.queue_for(claim, PATIENT / MS)
    }

    #[track_caller]
    fn queue_for(&mut self, claim: &Claim, millis: u64) -> TicketId {
        match self.enter(claim, Some(millis * MS), ATTEMPT).unwrap() {
            Entry::Queued(id) => id,
            Entry::Admitted(_) => panic!("admitted at once"),
        }
    }

    fn admitted(&mut self, id: TicketId) -> bool {
        matches!(self.turn(id, Waker::noop()), Turn::Admitted { .. })
    }

    fn refused(&mut self, id: TicketId) -> Option<Error> {
        match self.turn(id, Waker::noop()) {
            Turn::Refused(error) => Some(error),
            _ => None,
        }
    }

    /// The use of the first bucket.
    fn used(&mut self) -> u32 {
        self.snapshot().buckets()[0].used()
    }
}
