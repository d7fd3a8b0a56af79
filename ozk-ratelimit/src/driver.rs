//! Joins the ledger to tokio's clock, and to the tasks that wait on it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::task::Waker;
use std::time::Duration;

use tokio::time::Instant;

use crate::Bucket;
use crate::ledger::{Ledger, Nanos};

/// What the clones of a limiter and their permits share.
pub(crate) struct Driver {
    pub(crate) buckets: Vec<Bucket>,
    epoch: Instant,
    ledger: Mutex<Ledger>,
    /// As of the last change, so that the check before a write seldom needs the lock or the clock.
    may_be_paused: AtomicBool,
    #[cfg(feature = "redis")]
    pub(crate) store: Option<crate::redis::Store>,
}

impl Driver {
    pub(crate) fn new(buckets: Vec<Bucket>, ledger: Ledger) -> Self {
        Self {
            buckets,
            epoch: Instant::now(),
            ledger: Mutex::new(ledger),
            may_be_paused: AtomicBool::new(false),
            #[cfg(feature = "redis")]
            store: None,
        }
    }

    #[inline]
    pub(crate) fn with<T>(&self, change: impl FnOnce(&mut Ledger) -> T) -> T {
        self.at(self.now(), change)
    }

    /// Brings the ledger up to `now`, applies `change`, and wakes whoever that concerns.
    #[inline]
    pub(crate) fn at<T>(&self, now: Nanos, change: impl FnOnce(&mut Ledger) -> T) -> T {
        let mut ledger = self.ledger.lock().unwrap_or_else(PoisonError::into_inner);
        ledger.advance(now);
        let result = change(&mut ledger);
        self.may_be_paused
            .store(now < ledger.last_pause_end(), Ordering::Release);
        let wakers = ledger.take_wakers();
        #[cfg(feature = "redis")]
        let store = self.store.as_ref().filter(|_| ledger.take_errand());
        drop(ledger);
        if let Some(wakers) = wakers {
            wakers.into_iter().for_each(Waker::wake);
        }
        #[cfg(feature = "redis")]
        if let Some(store) = store {
            store.stir();
        }
        result
    }

    #[inline]
    pub(crate) fn may_be_paused(&self) -> bool {
        self.may_be_paused.load(Ordering::Acquire)
    }

    pub(crate) fn instant(&self, time: Nanos) -> Instant {
        self.epoch + Duration::from_nanos(time)
    }

    #[inline]
    pub(crate) fn now(&self) -> Nanos {
        Instant::now().duration_since(self.epoch).as_nanos() as Nanos
    }
}
