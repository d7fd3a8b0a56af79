//! The waiters that one cell holds up, and the room that it has promised them.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

use super::tallies::CellId;
use super::ticket::{Charge, Rank};
use super::time::Nanos;

#[derive(Debug, Default)]
pub(crate) struct Line {
    /// Whatever stops the first of these here stops all the others.
    waiters: BTreeSet<Rank>,
    /// Cells that every one of the waiters needs.
    common: SmallVec<[CellId; 4]>,
    /// An earlier waiter, and the cell that stops it. If all here need that cell they sleep
    /// behind it, rather than move one by one between two busy cells.
    leader: Option<(Rank, CellId)>,
    earmarks: BTreeMap<Rank, i64>,
    pub(crate) earmarked: i64,
    /// When the first waiter's lot changes by time alone.
    pub(crate) due: Option<Nanos>,
}

impl Line {
    pub(crate) fn join(&mut self, rank: Rank, charges: &[Charge]) {
        if self.waiters.is_empty() {
            self.common = charges.iter().map(|charge| charge.cell).collect();
        } else {
            self.common
                .retain(|cell| charges.iter().any(|charge| charge.cell == *cell));
        }
        self.waiters.insert(rank);
    }

    pub(crate) fn follow(&mut self, leader: Rank, stopped_at: CellId) {
        if self.is_stopped_by(leader, stopped_at) {
            self.leader = Some((leader, stopped_at));
        }
    }

    pub(crate) fn earmark(&mut self, rank: Rank, cost: i64) {
        self.earmarks.insert(rank, cost);
        self.earmarked += cost;
    }

    /// Removes every trace of a waiter.
    pub(crate) fn forget(&mut self, rank: Rank) {
        self.waiters.remove(&rank);
        self.earmarked -= self.earmarks.remove(&rank).unwrap_or(0);
        self.leader.take_if(|(leader, _)| *leader == rank);
    }

    /// The first waiter, unless the line sleeps behind a leader.
    pub(crate) fn first_awake(&self) -> Option<Rank> {
        match self.leader {
            Some((leader, cell)) if self.is_stopped_by(leader, cell) => None,
            _ => self.waiters.first().copied(),
        }
    }

    fn is_stopped_by(&self, leader: Rank, cell: CellId) -> bool {
        self.waiters.first().is_some_and(|&first| leader < first) && self.common.contains(&cell)
    }

    pub(crate) fn earmark_of(&self, rank: Rank) -> i64 {
        self.earmarks.get(&rank).copied().unwrap_or(0)
    }

    /// The room promised to waiters ahead of `rank`, summed from whichever end is nearer.
    pub(crate) fn ahead_of(&self, rank: Rank) -> i64 {
        let (mut ahead, mut behind) = (0, 0);
        let mut later = self.earmarks.range(rank..);
        for (_, cost) in self.earmarks.range(..rank) {
            ahead += cost;
            match later.next() {
                Some((_, cost)) => behind += cost,
                None => return self.earmarked - behind,
            }
        }
        ahead
    }
}
