//! The waiters that one cell holds up, and the room that it has promised them.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

use super::tallies::CellId;
use super::ticket::{Charge, Rank};
use super::time::Nanos;

pub(crate) type Cells = SmallVec<[CellId; 4]>;

#[derive(Debug, Default)]
pub(crate) struct Line {
    /// Whatever stops the first of these here stops all the others.
    waiters: BTreeSet<Rank>,
    /// Cells that every one of the waiters needs.
    common: Cells,
    /// An earlier waiter in another line, and the cells that may be stopping that line. If all
    /// here need those cells they sleep behind it, rather than move one by one between two
    /// busy cells.
    leader: Option<(Rank, Cells)>,
    earmarks: BTreeMap<Rank, i64>,
    pub(crate) earmarked: i64,
    /// When the first waiter's lot changes by time alone.
    pub(crate) due: Option<Nanos>,
}

impl Line {
    /// Returns the cells that the whole line needs.
    pub(crate) fn join(&mut self, rank: Rank, charges: &[Charge]) -> Cells {
        if self.waiters.is_empty() {
            self.common = charges.iter().map(|charge| charge.cell).collect();
        } else {
            self.common
                .retain(|cell| charges.iter().any(|charge| charge.cell == *cell));
        }
        self.waiters.insert(rank);
        self.common.clone()
    }

    pub(crate) fn follow(&mut self, leader: Rank, stopped_by: &Cells) {
        if self.is_stopped_by(leader, stopped_by) {
            self.leader = Some((leader, stopped_by.clone()));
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
        match &self.leader {
            Some((leader, cells)) if self.is_stopped_by(*leader, cells) => None,
            _ => self.waiters.first().copied(),
        }
    }

    fn is_stopped_by(&self, leader: Rank, cells: &Cells) -> bool {
        self.waiters.first().is_some_and(|&first| leader < first)
            && cells.iter().all(|cell| self.common.contains(cell))
    }

    /// Each waiter with an earmark, and the room promised ahead of it.
    pub(crate) fn earmarks_from_last(&self) -> impl Iterator<Item = (Rank, i64)> {
        self.earmarks
            .iter()
            .rev()
            .scan(self.earmarked, |ahead, (&rank, cost)| {
                *ahead -= cost;
                Some((rank, *ahead))
            })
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
