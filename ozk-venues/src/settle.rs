//! Finding out what became of an order, without ever sending it again.

use std::slice;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use ozk_pipeline::{Category, Error, Outcome, Pipeline, Response, Result, code};
use tokio::time::{Instant, sleep_until, timeout};

use crate::clock::Tasks;
use crate::presets::binance::Binance;
use crate::{ServerClock, Venue};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

/// What became of an order. The three cases are complete.
#[derive(Clone, Debug)]
#[must_use]
pub enum Settlement<T> {
    /// The venue has it. This is what the look-up returned.
    Found(T),
    /// The venue does not have it and can no longer accept it, so a new order is safe.
    Absent,
    /// Neither could be shown, for this reason. Do not place the order again. The error has the
    /// order's outcome and `valid_until`, so it can be settled again later.
    StillUnknown(Error),
}

/// Settles orders whose outcome is unknown, by looking them up.
///
/// An order is absent only when the server's clock has passed the error's
/// [`valid_until`](Error::valid_until), and a look-up begun a [read lag](Self::read_lag) later
/// still finds nothing. Give each order a client order id that was never used before.
#[derive(Clone, Debug)]
#[must_use]
pub struct Settler {
    pipeline: Pipeline,
    clock: ServerClock,
    owner: Weak<Tasks>,
    binance: Option<Binance>,
    read_lag: Duration,
    timeout: Duration,
}

impl Settler {
    /// For a venue that has no preset; otherwise see [`Venue::settler`].
    pub fn new(pipeline: &Pipeline, clock: &ServerClock) -> Self {
        Self {
            pipeline: pipeline.clone(),
            clock: clock.clone(),
            owner: Weak::new(),
            binance: None,
            read_lag: Duration::from_secs(10),
            timeout: Duration::from_secs(120),
        }
    }

    pub(crate) fn of_venue(venue: &Venue) -> Self {
        Self {
            owner: Arc::downgrade(&venue.tasks),
            binance: venue.preset.binance(),
            ..Self::new(&venue.pipeline, &venue.clock)
        }
    }

    /// The longest that an accepted order may take to show in a look-up. Default 10 s.
    pub fn read_lag(mut self, lag: Duration) -> Self {
        self.read_lag = lag.min(LONGEST_WAIT);
        self
    }

    /// When to give up and answer "still unknown". Default 2 minutes, and at most a day.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.min(LONGEST_WAIT);
        self
    }

    /// Settles the order that failed with `error`. `look_up` is called repeatedly, and returns
    /// `None` only when the venue says that it has no such order, open or closed.
    ///
    /// An error that already says [not executed](Error::may_have_executed) needs no look-up.
    pub async fn settle<T, F>(&self, error: &Error, mut look_up: impl FnMut() -> F) -> Settlement<T>
    where
        F: Future<Output = Result<Option<T>>>,
    {
        if !error.may_have_executed() {
            return Settlement::Absent;
        }
        let mut obstacle = None;
        let search = self.search(error.valid_until(), &mut look_up, &mut obstacle);
        let reason = match timeout(self.timeout, search).await {
            Ok(Ok(Some(order))) => return Settlement::Found(order),
            Ok(Ok(None)) => return Settlement::Absent,
            Ok(Err(reason)) => reason,
            Err(_) => obstacle.unwrap_or_else(|| out_of_time(error)),
        };
        // Passed up with `?`, it must speak of the order and not of the look-up.
        let reason = reason.with_outcome(Outcome::NotSent);
        Settlement::StillUnknown(reason.with_attempts(slice::from_ref(error)).permanent())
    }

    /// Settles an order sent to Binance's `order` or `batchOrders` endpoint with this
    /// `newClientOrderId`.
    pub async fn settle_binance(
        &self,
        error: &Error,
        symbol: &str,
        client_order_id: &str,
    ) -> Settlement<Response> {
        let look_up = || async {
            let cause = "`settle_binance` needs a Binance preset";
            let other_venue = || Error::new(code::INVALID_REQUEST, Category::NotSupported, cause);
            let binance = self.binance.ok_or_else(other_venue)?;
            binance
                .look_up(&self.pipeline, symbol, client_order_id)
                .await
        };
        self.settle(error, look_up).await
    }

    /// Ends with the order, with `None` if it is absent, or with an error that waiting cannot cure.
    async fn search<T, F>(
        &self,
        valid_until: Option<SystemTime>,
        mut look_up: impl FnMut() -> F,
        obstacle: &mut Option<Error>,
    ) -> Result<Option<T>>
    where
        F: Future<Output = Result<Option<T>>>,
    {
        let mut conclusive_from = None;
        let mut pause = FIRST_PAUSE;
        loop {
            let conclusive = conclusive_from.is_some_and(|from| from <= Instant::now());
            *obstacle = match look_up().await {
                Ok(None) if !conclusive => None,
                Err(error) if may_pass(&error) => Some(error),
                settled => return settled,
            };
            let asked = obstacle.as_ref().and_then(Error::retry_after);
            let not_before = Instant::now() + asked.unwrap_or_default().min(LONGEST_WAIT);

            let mut next = Instant::now() + pause;
            if let (None, Some(valid_until)) = (conclusive_from, valid_until) {
                match self.time_left(valid_until).await {
                    Ok(Some(left)) => {
                        next = next.min(Instant::now() + left.clamp(FIRST_PAUSE, pause))
                    }
                    Ok(None) => conclusive_from = Some(Instant::now() + self.read_lag),
                    Err(error) => *obstacle = Some(error),
                }
            }
            if let Some(from) = conclusive_from.filter(|_| !conclusive) {
                next = next.min(from);
            }
            sleep_until(next.max(not_before)).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    /// How long the venue may still accept the order. `None` takes the server's own word,
    /// since its clock may have stepped back since the last sync.
    async fn time_left(&self, valid_until: SystemTime) -> Result<Option<Duration>> {
        let left = || {
            // Venues compare whole milliseconds.
            let earliest = *self.clock.bounds()?.start() - Duration::from_millis(1);
            valid_until.duration_since(earliest).ok()
        };
        if left().is_none() {
            self.clock.sync_for(&self.pipeline, &self.owner).await?;
        }
        Ok(left())
    }
}

fn may_pass(error: &Error) -> bool {
    use Category::{Cancelled, Forbidden, NotSupported, Unauthorized, Validation};
    !matches!(
        error.category(),
        Validation | Unauthorized | Forbidden | NotSupported | Cancelled
    )
}

fn out_of_time(order: &Error) -> Error {
    let cause = match order.valid_until() {
        Some(_) => "time ran out before the order could be called absent",
        None => "the order was not found, but no moment is known after which it cannot arrive",
    };
    Error::new(code::TIMEOUT, Category::Timeout, cause)
}
