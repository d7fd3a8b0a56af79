//! The two things that can end a wait early: a deadline and the cancel signal.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Mutex;
use std::task::{Context, Poll};

use ozk_core::{Category, Error, Result, code};
use ozk_transport::BoxFuture;
use tokio::task::coop::unconstrained;
use tokio::time::{Instant, sleep_until};

use crate::unpoisoned;

#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    pub(crate) at: Instant,
    code: &'static str,
}

impl Deadline {
    pub(crate) fn overall(at: Instant) -> Self {
        Self {
            at,
            code: code::TIMEOUT,
        }
    }

    /// This deadline, or an attempt's if that falls earlier.
    pub(crate) fn or_attempt(self, at: Instant) -> Self {
        if at < self.at {
            Self {
                at,
                code: code::ATTEMPT_TIMEOUT,
            }
        } else {
            self
        }
    }

    pub(super) fn error(self) -> Error {
        let cause = match self.code {
            code::TIMEOUT => "the call ran out of time",
            _ => "the attempt ran out of time",
        };
        Error::new(self.code, Category::Timeout, cause)
    }
}

/// A call's cancel signal. Both copies of a hedged attempt poll it, from the same task.
pub(crate) struct Cancel(Option<Mutex<Option<BoxFuture<'static, ()>>>>);

impl Cancel {
    pub(crate) fn never() -> Self {
        Self(None)
    }

    pub(crate) fn on(signal: impl Future + Send + 'static) -> Self {
        // Unconstrained, or a busy reply could use up tokio's budget and hide the signal.
        let signal = unconstrained(async { drop(signal.await) });
        Self(Some(Mutex::new(Some(Box::pin(signal)))))
    }

    /// Fails if the signal has fired or the deadline has passed.
    pub(crate) async fn check(&self, deadline: Deadline) -> Result<()> {
        if poll_fn(|context| Poll::Ready(self.has_fired(context))).await {
            return Err(cancelled());
        }
        if deadline.at <= Instant::now() {
            return Err(deadline.error());
        }
        Ok(())
    }

    /// Waits for `work`, unless interrupted. Work that is ready wins, so that a reply that
    /// has arrived is not thrown away. An interruption says "not sent" until told otherwise.
    pub(crate) async fn bound<T>(
        &self,
        deadline: Deadline,
        mut work: Pin<&mut impl Future<Output = Result<T>>>,
    ) -> Result<T> {
        // Made only when there is a wait, which a permit seldom needs.
        let mut timer = pin!(None);
        poll_fn(|context| {
            if let ready @ Poll::Ready(_) = work.as_mut().poll(context) {
                return ready;
            }
            if self.has_fired(context) {
                return Poll::Ready(Err(cancelled()));
            }
            if timer.is_none() {
                timer.set(Some(unconstrained(sleep_until(deadline.at))));
            }
            match timer.as_mut().as_pin_mut().map(|timer| timer.poll(context)) {
                Some(Poll::Pending) => Poll::Pending,
                _ => Poll::Ready(Err(deadline.error())),
            }
        })
        .await
    }

    fn has_fired(&self, context: &mut Context<'_>) -> bool {
        self.0.as_ref().is_some_and(|signal| {
            let mut signal = unpoisoned(signal.lock());
            signal.take_if(|signal| signal.as_mut().poll(context).is_ready());
            signal.is_none()
        })
    }
}

fn cancelled() -> Error {
    Error::new(code::CANCELLED, Category::Cancelled, "the caller cancelled")
}
