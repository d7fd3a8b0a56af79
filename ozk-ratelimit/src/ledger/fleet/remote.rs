//! What the store last said of one cell. It spares the store asks that are sure to fail.

use crate::ledger::Nanos;
use crate::ledger::ticket::Rank;

/// After this long, the room that the store reported says nothing.
const FRESH: Nanos = 2_000_000_000;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Refusal {
    pub(crate) cost: i64,
    /// The room left by what is spent, and by older waiters anywhere in the fleet.
    pub(crate) room: i64,
    pub(crate) retry_at: Nanos,
    /// No cost this large can fit before then.
    pub(crate) soonest: Nanos,
}

#[derive(Debug, Default)]
pub(crate) struct Remote {
    /// The cost of the asks that await an answer.
    pub(crate) asking: i64,
    /// The last refusal that binds urgent requests, and the last that binds normal ones.
    refusals: [Refusal; 2],
    room: i64,
    fresh_until: Nanos,
    used: i64,
    used_until: Nanos,
}

impl Remote {
    pub(crate) fn hear(&mut self, used: i64, used_until: Nanos, room: i64, now: Nanos) {
        (self.used, self.used_until) = (used, used_until);
        (self.room, self.fresh_until) = (room, now + FRESH);
    }

    /// The whole fleet's use, and until when that may still count.
    pub(crate) fn last_seen(&self, now: Nanos) -> Option<(i64, Nanos)> {
        (now < self.used_until).then_some((self.used, self.used_until))
    }

    /// The first refusal of a batch is the one to wait for: the later ones stand behind it.
    pub(crate) fn refuse(&mut self, rank: Rank, refusal: Refusal, now: Nanos) {
        for slot in &mut self.refusals[usize::from(rank.normal)..] {
            if slot.retry_at <= now {
                *slot = refusal;
            }
            slot.room = slot.room.min(refusal.room);
        }
    }

    pub(crate) fn forget_refusals(&mut self) {
        self.refusals = Default::default();
    }

    /// How much is worth asking for. With no news, one request goes to find out.
    pub(crate) fn room(&self, rank: Rank, now: Nanos) -> i64 {
        let refusal = &self.refusals[usize::from(rank.normal)];
        if now < refusal.retry_at {
            (refusal.room.min(self.room) - self.asking).max(0)
        } else if self.asking > 0 && now < self.fresh_until {
            (self.room - self.asking).max(0)
        } else {
            i64::MAX
        }
    }

    /// When `need` is worth asking for. `None` if an answer must come first.
    pub(crate) fn room_at(&self, rank: Rank, need: i64, now: Nanos) -> Option<Nanos> {
        let retry_at = self.refusals[usize::from(rank.normal)].retry_at;
        if self.room(rank, now) >= need {
            return Some(now);
        }
        (now < retry_at).then_some(retry_at)
    }

    pub(crate) fn soonest(&self, cost: i64, now: Nanos) -> Nanos {
        let binding = self
            .refusals
            .iter()
            .filter(|it| now < it.retry_at && it.cost <= cost);
        binding.map(|refusal| refusal.soonest).max().unwrap_or(0)
    }
}
