//! Every bucket's counts, by key: made on demand, and dropped when idle.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use ozk_core::Result;
use slab::Slab;
use smallvec::SmallVec;

use super::cell::Cell;
use super::rule::{Lane, Rule};
use super::ticket::Rank;
use super::time::{Nanos, ServerClock};
use crate::claim::Keys;
use crate::{Bucket, errors};

pub(crate) type TallyId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CellId {
    pub(crate) tally: TallyId,
    pub(crate) lane: Lane,
}

/// One bucket, with what applies to all of its keys.
pub(crate) struct Book {
    pub(crate) rule: Rule,
    pub(crate) paused_until: Nanos,
    pub(crate) cold_until: Nanos,
    /// The only tally of a bucket that is not keyed.
    pub(crate) sole: Option<TallyId>,
    by_key: HashMap<Keys, TallyId>,
}

impl Book {
    pub(crate) fn keys(&self) -> usize {
        self.by_key.len()
    }

    /// The part of `keys` that this bucket counts by.
    pub(crate) fn key(&self, keys: &Keys) -> Keys {
        std::array::from_fn(|scope| match self.rule.bucket.scopes[scope] {
            true => keys[scope].clone(),
            false => None,
        })
    }

    #[inline]
    pub(crate) fn find(&self, keys: &Keys) -> Option<TallyId> {
        self.sole
            .or_else(|| self.by_key.get(&self.key(keys)).copied())
    }
}

/// One bucket's counts for one key.
pub(crate) struct Tally {
    pub(crate) book: usize,
    pub(crate) key: Keys,
    pub(crate) paused_until: Nanos,
    /// Indexed by lane.
    pub(crate) cells: SmallVec<[Cell; 1]>,
    /// How many charges refer to it. Not counted in a bucket without keys, which is never dropped.
    pub(crate) users: u32,
    /// Whether it has an entry among the idle.
    watched: bool,
}

impl Tally {
    fn idle_at(&self) -> Nanos {
        let empty = self.cells.iter().filter_map(|cell| cell.falls_to(0));
        empty.fold(self.paused_until, Nanos::max)
    }
}

pub(crate) struct Tallies {
    pub(crate) books: Vec<Book>,
    pub(crate) all: Slab<Tally>,
    pub(crate) clock: Option<ServerClock>,
    /// When each unused key might be empty.
    idle: BinaryHeap<Reverse<(Nanos, TallyId)>>,
    max_keys: usize,
}

impl Tallies {
    pub(crate) fn new(buckets: &[Bucket], max_keys: usize) -> Result<Self> {
        let mut tallies = Self {
            books: Vec::new(),
            all: Slab::new(),
            clock: None,
            idle: BinaryHeap::new(),
            max_keys,
        };
        for (index, bucket) in buckets.iter().enumerate() {
            if buckets[..index]
                .iter()
                .any(|other| other.name == bucket.name)
            {
                return Err(errors::invalid_bucket(
                    &bucket.name,
                    "name",
                    "is given twice",
                ));
            }
            tallies.books.push(Book {
                rule: Rule::new(bucket.clone())?,
                paused_until: 0,
                cold_until: 0,
                sole: None,
                by_key: HashMap::new(),
            });
            if !bucket.is_keyed() {
                tallies.books[index].sole = Some(tallies.insert(index, Keys::default()));
            }
        }
        Ok(tallies)
    }

    pub(crate) fn book_named(&self, name: &str) -> Result<usize> {
        let index = self
            .books
            .iter()
            .position(|book| book.rule.bucket.name == name);
        index.ok_or_else(|| errors::unknown_bucket(name))
    }

    pub(crate) fn rule(&self, tally: TallyId) -> &Rule {
        &self.books[self.all[tally].book].rule
    }

    #[inline]
    pub(crate) fn cell(&mut self, id: CellId) -> &mut Cell {
        &mut self.all[id.tally].cells[id.lane as usize]
    }

    pub(crate) fn cells(&self, wanted: impl Fn(&Tally) -> bool) -> Vec<CellId> {
        let tallies = self.all.iter().filter(|(_, counts)| wanted(counts));
        let cells = tallies.flat_map(|(tally, counts)| {
            Lane::ALL[..counts.cells.len()]
                .iter()
                .map(move |&lane| CellId { tally, lane })
        });
        cells.collect()
    }

    /// The tally of `keys` in a bucket. Call [`let_go`](Self::let_go) when done with it.
    #[inline]
    pub(crate) fn hold(&mut self, book: usize, keys: &Keys) -> Result<TallyId> {
        if let Some(sole) = self.books[book].sole {
            return Ok(sole);
        }
        let id = match self.books[book].find(keys) {
            Some(id) => id,
            None => self.add_key(book, keys)?,
        };
        self.all[id].users += 1;
        Ok(id)
    }

    #[inline]
    pub(crate) fn let_go(&mut self, id: TallyId) {
        let tally = &mut self.all[id];
        let Some(users) = tally.users.checked_sub(1) else {
            return;
        };
        tally.users = users;
        if users == 0 && !tally.watched {
            tally.watched = true;
            self.idle.push(Reverse((tally.idle_at(), id)));
        }
    }

    fn add_key(&mut self, book: usize, keys: &Keys) -> Result<TallyId> {
        if self.books[book].keys() >= self.max_keys {
            return Err(errors::full("a bucket is counting `max_keys` keys already"));
        }
        let key = self.books[book].key(keys);
        let id = self.insert(book, key.clone());
        self.books[book].by_key.insert(key, id);
        Ok(id)
    }

    fn insert(&mut self, book: usize, key: Keys) -> TallyId {
        let rule = &self.books[book].rule;
        self.all.insert(Tally {
            book,
            key,
            paused_until: 0,
            cells: rule
                .lanes()
                .iter()
                .map(|&lane| Cell::new(rule, lane))
                .collect(),
            users: 0,
            watched: false,
        })
    }

    #[inline]
    pub(crate) fn drop_idle(&mut self, now: Nanos) {
        while let Some(&Reverse((due, id))) = self.idle.peek()
            && due <= now
        {
            self.idle.pop();
            let tally = &mut self.all[id];
            if tally.users > 0 {
                tally.watched = false;
            } else if tally.idle_at() > now {
                self.idle.push(Reverse((tally.idle_at(), id)));
            } else {
                let tally = self.all.remove(id);
                self.books[tally.book].by_key.remove(&tally.key);
            }
        }
    }

    #[inline]
    pub(crate) fn paused_until(&self, id: TallyId) -> Nanos {
        let tally = &self.all[id];
        tally.paused_until.max(self.books[tally.book].paused_until)
    }

    #[inline]
    fn shut_until(&self, id: TallyId) -> Nanos {
        self.paused_until(id)
            .max(self.books[self.all[id].book].cold_until)
    }

    /// What a cell can take now. Negative if it is shut or overspent.
    #[inline]
    pub(crate) fn room(&mut self, id: CellId, rank: Rank, now: Nanos) -> i64 {
        if now < self.shut_until(id.tally) {
            return -1;
        }
        let capacity = self.rule(id.tally).capacity(id.lane);
        let cell = self.cell(id);
        let room = capacity - cell.used(now);
        cell.remote
            .as_ref()
            .map_or(room, |remote| room.min(remote.room(rank, now)))
    }

    /// When time alone gives a cell `need` room. `None` if a request in flight must end first.
    pub(crate) fn room_at(
        &mut self,
        id: CellId,
        rank: Rank,
        need: i64,
        now: Nanos,
    ) -> Option<Nanos> {
        if self.room(id, rank, now) >= need {
            return Some(now);
        }
        let capacity = self.rule(id.tally).capacity(id.lane);
        let cell = self.cell(id);
        let mut freed = cell.falls_to(capacity - need - cell.in_flight)?;
        if let Some(remote) = &cell.remote {
            freed = freed.max(remote.room_at(rank, need, now)?);
        }
        Some(freed.max(self.shut_until(id.tally)).max(now + 1))
    }

    /// The soonest that `cost` could fit, were every request in flight refunded.
    pub(crate) fn soonest(&mut self, id: CellId, cost: i64, now: Nanos) -> Nanos {
        let capacity = self.rule(id.tally).capacity(id.lane);
        let cell = self.cell(id);
        let freed = cell.falls_to(capacity - cost).unwrap_or(Nanos::MAX);
        let in_fleet = cell
            .remote
            .as_ref()
            .map_or(0, |remote| remote.soonest(cost, now));
        freed.max(in_fleet).max(self.shut_until(id.tally))
    }
}
