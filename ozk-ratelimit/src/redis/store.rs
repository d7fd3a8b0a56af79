//! The task that talks to Redis. It starts on demand, and ends when there is nothing to watch.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, SystemTime};

use ozk_core::{Result, SafeText, Secret};
use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};
use tokio::time::{sleep, timeout};

use super::link::{self, Link};
use super::options::{Redis, Server};
use super::wire;
use crate::driver::Driver;
use crate::errors;
use crate::ledger::fleet::{Batch, Outcome};
use crate::ledger::{Ledger, nanos};

/// How often Redis is checked while it holds spending of ours or a pause is on. The script's
/// hold after lost state is several of these.
const HEARTBEAT: Duration = Duration::from_millis(500);
/// The least time between a failed call and the next.
const BACKOFF: Duration = Duration::from_millis(100);
/// How long an unused connection stays open.
const LINGER: Duration = Duration::from_secs(60);

type SyncWaiter = oneshot::Sender<Result<()>>;

pub(crate) struct Store {
    driver: Weak<Driver>,
    server: Server,
    namespace: String,
    /// Tells this limiter's leases from all others'.
    process: String,
    timeout: Duration,
    running: AtomicBool,
    stirred: Notify,
    syncs: Mutex<Vec<SyncWaiter>>,
}

pub(crate) fn attach(mut driver: Driver, redis: Redis) -> Result<Arc<Driver>> {
    let server = redis.server()?;
    // An ask can wait out a backoff, the batch before its own, and a round of putting back.
    driver.with(|ledger| ledger.join_fleet(redis.local_share, nanos(4 * redis.timeout + BACKOFF)));
    // Not from a seeded generator: two processes with one seed must still differ.
    let process = RandomState::new().hash_one((std::process::id(), SystemTime::now()));
    Ok(Arc::new_cyclic(|weak| {
        driver.store = Some(Store {
            driver: weak.clone(),
            server,
            namespace: redis.namespace,
            process: format!("{process:016x}"),
            timeout: redis.timeout,
            running: AtomicBool::new(false),
            stirred: Notify::new(),
            syncs: Mutex::default(),
        });
        driver
    }))
}

impl Store {
    pub(crate) fn secrets(&self) -> Vec<Secret> {
        self.server.passwords.clone()
    }

    /// Wakes the task, or starts it. Outside a runtime, the news waits for the next call.
    pub(crate) fn stir(&self) {
        self.stirred.notify_one();
        if !self.running.load(Ordering::SeqCst)
            && let (Ok(runtime), Some(driver)) = (Handle::try_current(), self.driver.upgrade())
            && !self.running.swap(true, Ordering::SeqCst)
        {
            runtime.spawn(
                Task {
                    driver,
                    batch: None,
                }
                .run(),
            );
        }
    }

    pub(crate) async fn sync(&self) -> Result<()> {
        let (sender, receiver) = oneshot::channel();
        self.with_syncs(|syncs| syncs.push(sender));
        self.stir();
        receiver.await.unwrap_or_else(|_| Err(stopped()))
    }

    fn with_syncs<T>(&self, change: impl FnOnce(&mut Vec<SyncWaiter>) -> T) -> T {
        change(&mut self.syncs.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn has_work(&self, driver: &Driver) -> bool {
        driver.with(|ledger| ledger.has_errand()) || self.with_syncs(|syncs| !syncs.is_empty())
    }

    async fn call(&self, link: &mut Option<Link>, batch: &Batch) -> Result<Outcome> {
        let call = wire::encode(&self.namespace, &self.process, batch);
        match timeout(self.timeout, link::call(link, &self.server, &call)).await {
            Ok(Ok(rows)) => wire::decode(&rows, batch)
                .ok_or_else(|| errors::store_unavailable("Redis gave a malformed answer")),
            Ok(Err(cause)) => {
                let message = format!("Redis cannot be used: {cause}");
                Err(errors::store_unavailable(SafeText::new(
                    &self.server,
                    message,
                )))
            }
            Err(_) => Err(errors::store_unavailable("Redis did not answer in time")),
        }
    }
}

fn stopped() -> ozk_core::Error {
    errors::store_unavailable("the runtime that was talking to Redis has shut down")
}

/// Dropped with its runtime, it fails the batch in flight and lets another task start.
struct Task {
    driver: Arc<Driver>,
    batch: Option<Batch>,
}

impl Task {
    async fn run(mut self) {
        let driver = Arc::clone(&self.driver);
        let Some(store) = &driver.store else {
            return;
        };
        // This task's two references are the last once the limiter and its permits are gone.
        let orphaned = || Arc::strong_count(&driver) == 2;
        let mut link = None;
        loop {
            if !store.has_work(&driver) {
                if orphaned() {
                    break;
                }
                let watching = driver.with(|ledger| ledger.must_watch_fleet());
                let rest = if watching { HEARTBEAT } else { LINGER };
                match timeout(rest, store.stirred.notified()).await {
                    Ok(()) => continue,
                    Err(_) if watching => {}
                    Err(_) => break,
                }
            }
            if !self.exchange(store, &mut link).await {
                if orphaned() {
                    return;
                }
                sleep(BACKOFF).await;
            }
        }
        drop(self);
        if store.has_work(&driver) {
            store.stir();
        }
    }

    /// Sends one batch, and says whether Redis answered.
    async fn exchange(&mut self, store: &Store, link: &mut Option<Link>) -> bool {
        let mut syncs = store.with_syncs(std::mem::take);
        let Some(batch) = self.driver.with(Ledger::take_batch) else {
            return false;
        };
        let outcome = store.call(link, self.batch.insert(batch)).await;
        let Some(batch) = self.batch.take() else {
            return false;
        };
        let answered = outcome.is_ok();
        let told = self.driver.with(|ledger| match outcome {
            Ok(outcome) => ledger.answer(batch, outcome),
            Err(error) => {
                ledger.fail(batch, &error);
                Err(error)
            }
        });
        if matches!(told, Ok(false)) {
            store.with_syncs(|waiting| waiting.append(&mut syncs));
        }
        for sync in syncs {
            // The caller may have given up.
            let _ = sync.send(told.clone().map(drop));
        }
        answered
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if let Some(batch) = self.batch.take() {
            self.driver.with(|ledger| ledger.fail(batch, &stopped()));
        }
        if let Some(store) = &self.driver.store {
            store.running.store(false, Ordering::SeqCst);
        }
    }
}
