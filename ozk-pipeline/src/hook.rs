use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;
use ozk_core::{Error, Outcome, Result};
use ozk_transport::BoxFuture;

use crate::{Call, Response};

/// Your own code, at four fixed points of a call. Hooks run in the order they were added.
///
/// A hook fails with an [`Error`], and its category says whether that is transient. The
/// request is then not sent. [`Call::state`] carries values from one point to the next.
///
/// ```
/// use ozk_pipeline::{Attempt, BoxFuture, Call, Hook, Result};
///
/// struct Correlate;
///
/// impl Hook for Correlate {
///     // Once, so that every retry carries the same key.
///     fn before_call<'a>(&'a self, call: &'a mut Call) -> BoxFuture<'a, Result<()>> {
///         Box::pin(async move {
///             call.headers_mut().insert("idempotency-key", fastrand::u64(..).into());
///             Ok(())
///         })
///     }
///
///     // On a fresh copy of the headers each time, so that nothing piles up.
///     fn before_sign(&self, attempt: &mut Attempt<'_>) -> Result<()> {
///         let number = attempt.number();
///         attempt.headers_mut().append("x-attempt", number.into());
///         Ok(())
///     }
/// }
/// ```
#[allow(unused_variables)]
pub trait Hook: Send + Sync + 'static {
    /// Runs once a call, inside the overall timeout. The only point that can change the call.
    fn before_call<'a>(&'a self, call: &'a mut Call) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }

    /// Runs before each attempt queues for quota, outside the attempt timeout.
    ///
    /// Returning a reply answers in place of the network. It is judged and retried like
    /// a real one, but takes no quota and no connection.
    fn before_attempt<'a>(
        &'a self,
        call: &'a Call,
    ) -> BoxFuture<'a, Result<Option<http::Response<Bytes>>>> {
        Box::pin(async { Ok(None) })
    }

    /// Runs when an attempt holds its permit and connection, just before it is stamped and signed.
    fn before_sign(&self, attempt: &mut Attempt<'_>) -> Result<()> {
        Ok(())
    }

    /// Runs when an attempt has ended, unless its future was dropped.
    fn after_attempt(&self, call: &Call, result: Result<&Response, &Error>) {}
}

impl<H: Hook + ?Sized> Hook for Arc<H> {
    fn before_call<'a>(&'a self, call: &'a mut Call) -> BoxFuture<'a, Result<()>> {
        (**self).before_call(call)
    }

    fn before_attempt<'a>(
        &'a self,
        call: &'a Call,
    ) -> BoxFuture<'a, Result<Option<http::Response<Bytes>>>> {
        (**self).before_attempt(call)
    }

    fn before_sign(&self, attempt: &mut Attempt<'_>) -> Result<()> {
        (**self).before_sign(attempt)
    }

    fn after_attempt(&self, call: &Call, result: Result<&Response, &Error>) {
        (**self).after_attempt(call, result);
    }
}

/// One attempt, about to be signed.
pub struct Attempt<'a> {
    pub(crate) call: &'a Call,
    pub(crate) number: u32,
    pub(crate) headers: &'a mut HeaderMap,
}

impl<'a> Attempt<'a> {
    /// The call that this is an attempt of.
    pub fn call(&self) -> &'a Call {
        self.call
    }

    /// Which attempt this is, counted from 1.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// This attempt's own copy of the headers.
    pub fn headers_mut(&mut self) -> &mut HeaderMap {
        self.headers
    }
}

impl fmt::Debug for Attempt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Attempt");
        out.field("call", self.call)
            .field("number", &self.number)
            .finish_non_exhaustive()
    }
}

/// An error from the user's code may describe a request of its own, such as a token fetch.
/// That request's fate is not this one's.
pub(crate) fn not_sent(error: Error) -> Error {
    error.with_outcome(Outcome::NotSent).with_attempts(&[])
}
