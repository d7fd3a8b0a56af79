//! One call to the store.

use std::collections::HashMap;

use super::news::{Lease, News, Place};
use crate::ledger::rule::Rule;
use crate::ledger::ticket::Rank;
use crate::ledger::{Ledger, Nanos};

/// These bound how long one script call can hold up the store.
const MAX_NEWS: usize = 1024;
const MAX_ASKS: usize = 128;

/// The store forgets a silent process after an hour, which must not pass for lost state.
const REMEMBERED: Nanos = 30 * 60 * 1_000_000_000;

pub(crate) struct Ask {
    pub(crate) rank: Rank,
    pub(crate) waited: Nanos,
    pub(crate) will_wait: bool,
    pub(crate) leases: Vec<Lease>,
}

pub(crate) struct BookSpec {
    pub(crate) book: usize,
    pub(crate) rule: Rule,
    pub(crate) configured: u32,
}

pub(crate) struct Batch {
    /// Every time in the batch is sent as an offset from this one.
    pub(crate) sent_at: Nanos,
    pub(crate) epoch: i64,
    /// This batch's serial number.
    pub(crate) number: u64,
    /// The serial number that the store must have reached, or it has been rolled back.
    pub(crate) expected: u64,
    pub(crate) restoring: bool,
    /// Whether it carries the last of the news.
    pub(crate) complete: bool,
    pub(crate) news: Vec<News>,
    pub(crate) asks: Vec<Ask>,
    /// The buckets and cells that it touches, in the order that the answer follows.
    pub(crate) books: Vec<BookSpec>,
    pub(crate) places: Vec<Place>,
    pub(crate) place_index: HashMap<Place, usize>,
}

impl Ledger {
    /// Hand it back through [`answer`](Self::answer) or [`fail`](Self::fail).
    pub(crate) fn take_batch(&mut self) -> Option<Batch> {
        if self.fleet.as_ref()?.forgotten {
            self.retell();
        }
        let fleet = self.fleet.as_mut()?;
        let news: Vec<_> = fleet.news.drain(..fleet.news.len().min(MAX_NEWS)).collect();
        // The store must know what we have spent before it grants us more.
        let complete = fleet.news.is_empty();
        let asks = std::iter::from_fn(|| fleet.asks.pop_first());
        let ranks: Vec<_> = asks.take(if complete { MAX_ASKS } else { 0 }).collect();
        let (answered, answered_at) = fleet.answered;
        let mut batch = Batch {
            sent_at: self.now,
            epoch: fleet.epoch,
            number: answered + 1,
            expected: if self.now - answered_at < REMEMBERED {
                answered
            } else {
                0
            },
            restoring: fleet.restoring,
            complete,
            news,
            asks: ranks.into_iter().map(|rank| self.ask(rank)).collect(),
            books: Vec::new(),
            places: Vec::new(),
            place_index: HashMap::new(),
        };
        let mut books = batch.index_places();
        books.sort_unstable();
        books.dedup();
        let configured = &self.fleet.as_ref()?.configured;
        batch.books.extend(books.into_iter().map(|book| {
            let mut rule = self.tallies.books[book].rule.clone();
            rule.set_share(100);
            BookSpec {
                book,
                rule,
                configured: configured[book],
            }
        }));
        Some(batch)
    }

    fn ask(&mut self, rank: Rank) -> Ask {
        // The store starts the lease later than this, so it outlasts the permit.
        self.tickets[rank.ticket].admitted = self.now;
        let ticket = &self.tickets[rank.ticket];
        Ask {
            rank,
            waited: self.now - ticket.arrived,
            will_wait: ticket.can_wait_for(self.now + 1),
            leases: self.leases(rank.ticket),
        }
    }
}

impl Batch {
    /// Numbers the cells, and returns the buckets.
    fn index_places(&mut self) -> Vec<usize> {
        let mut books = Vec::new();
        let mut places = Vec::new();
        for news in &self.news {
            match news {
                News::Lease(Lease { place, .. })
                | News::End { place, .. }
                | News::Spent { place, .. }
                | News::Seen { place, .. }
                | News::Look(place)
                | News::PauseKey { place, .. } => places.push(place),
                News::Reading { place, normal, .. } => places.extend(normal.iter().chain([place])),
                News::PauseBook { book, .. } | News::Limit { book, .. } => books.push(*book),
                News::PauseAll { .. } | News::Resume => {}
            }
        }
        places.extend(
            self.asks
                .iter()
                .flat_map(|ask| &ask.leases)
                .map(|lease| &lease.place),
        );
        for place in places {
            if !self.place_index.contains_key(place) {
                self.place_index.insert(place.clone(), self.places.len());
                self.places.push(place.clone());
                books.push(place.book);
            }
        }
        books
    }
}
