//! Judging a reply.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, StatusCode};
use ozk_core::{Category, Error, Outcome, Redact, SafeText, code};
use ozk_ratelimit::{Pause, Usage};

use crate::{Call, Response};

/// The shortest ban that Binance, where 418 comes from, hands out.
const UNTIMED_BAN: Duration = Duration::from_secs(120);

/// Decides what a reply means. The default is [`Verdict::from_status`].
///
/// Venues fail inside a 200 and say "unknown" inside a 400, so theirs read the body.
/// No verdict can make a pipeline resend a request that was not declared safe to resend.
/// Any `Fn(&Reply) -> Verdict` is a classifier.
pub trait Classifier: Send + Sync + 'static {
    /// Judges one reply.
    ///
    /// A body that broke off is shown as far as it came; then only the verdict's pause
    /// and usage count. The body of a successful streamed reply is never shown.
    fn classify(&self, reply: &Reply<'_>) -> Verdict;
}

impl<F: Fn(&Reply<'_>) -> Verdict + Send + Sync + 'static> Classifier for F {
    fn classify(&self, reply: &Reply<'_>) -> Verdict {
        self(reply)
    }
}

impl<C: Classifier + ?Sized> Classifier for Arc<C> {
    fn classify(&self, reply: &Reply<'_>) -> Verdict {
        (**self).classify(reply)
    }
}

/// A reply that awaits its [`Verdict`].
#[derive(Clone, Copy, Debug)]
pub struct Reply<'a> {
    pub(crate) call: &'a Call,
    pub(crate) response: &'a Response,
}

impl<'a> Reply<'a> {
    /// The call that this answers.
    pub fn call(&self) -> &'a Call {
        self.call
    }

    /// The HTTP status.
    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    /// The headers.
    pub fn headers(&self) -> &'a HeaderMap {
        self.response.headers()
    }

    /// The body, unmasked.
    pub fn body(&self) -> &'a [u8] {
        self.response.bytes()
    }
}

/// What a reply means: success, or how it failed and what the limiter should learn.
///
/// Only [`pause`](Self::pause) and [`usage`](Self::usage) have any effect on a success.
// No `Default`: `unwrap_or_default` must not turn a reply that nobody understood into a success.
#[derive(Clone)]
#[must_use]
pub struct Verdict {
    failure: Option<Box<Failure>>,
    pause: Option<Box<Pause>>,
    pub(crate) usage: Vec<(Cow<'static, str>, Usage)>,
}

#[derive(Clone)]
struct Failure {
    category: Category,
    outcome: Outcome,
    code: Option<&'static str>,
    venue_code: Option<String>,
    retry_after: Option<Duration>,
    permanent: bool,
}

impl Verdict {
    /// The request succeeded.
    pub fn success() -> Self {
        Self {
            failure: None,
            pause: None,
            usage: Vec::new(),
        }
    }

    /// The request failed. [`Category::RateLimited`] also pauses the whole limiter,
    /// unless [`pause`](Self::pause) says otherwise.
    pub fn failure(category: Category, outcome: Outcome) -> Self {
        let failure = Failure {
            category,
            outcome,
            code: None,
            venue_code: None,
            retry_after: None,
            permanent: false,
        };
        Self {
            failure: Some(Box::new(failure)),
            pause: (category == Category::RateLimited).then(|| Box::new(Pause::all())),
            usage: Vec::new(),
        }
    }

    /// Judges by the status alone: 2xx succeeds; see [`Category::from_status`] and
    /// [`Outcome::from_status`] for the rest.
    pub fn from_status(status: StatusCode) -> Self {
        if status.is_success() {
            return Self::success();
        }
        Self::failure(
            Category::from_status(status.as_u16()),
            Outcome::from_status(status.as_u16()),
        )
    }

    /// Replaces the error's [code](crate::code).
    pub fn code(self, code: &'static str) -> Self {
        self.describe(|failure| failure.code = Some(code))
    }

    /// Sets the venue's own code. The pipeline masks it.
    pub fn venue_code(self, venue_code: impl fmt::Display) -> Self {
        self.describe(|failure| failure.venue_code = Some(venue_code.to_string()))
    }

    /// Sets how long to stay away. If `Retry-After` names longer, that counts.
    pub fn retry_after(self, wait: Duration) -> Self {
        self.describe(|failure| failure.retry_after = Some(wait))
    }

    /// Pauses the limiter for as long as the reply names. If it names no time, the
    /// pause's own duration counts, and then the limiter's default.
    ///
    /// A success can pause too, as when one order of a batch met a limit.
    pub fn pause(mut self, pause: Pause) -> Self {
        self.pause = Some(Box::new(pause));
        self
    }

    /// Makes the failure not transient whatever its category, as a ban is.
    pub fn permanent(self) -> Self {
        self.describe(|failure| failure.permanent = true)
    }

    /// Reports the server's count of a bucket, where a [`UsageHeader`](crate::UsageHeader)
    /// cannot say which.
    pub fn usage(mut self, bucket: impl Into<Cow<'static, str>>, usage: Usage) -> Self {
        self.usage.push((bucket.into(), usage));
        self
    }

    fn describe(mut self, change: impl FnOnce(&mut Failure)) -> Self {
        self.failure.as_deref_mut().map(change);
        self
    }

    /// Whether it is a success that pauses nothing.
    pub(crate) fn is_routine(&self) -> bool {
        self.failure.is_none() && self.pause.is_none()
    }

    /// The pause, given the wait that the reply's headers name.
    pub(crate) fn take_pause(
        &mut self,
        status: StatusCode,
        header_wait: Option<Duration>,
    ) -> Option<Pause> {
        let pause = *self.pause.take()?;
        let named = self
            .failure
            .as_ref()
            .and_then(|failure| failure.retry_after);
        let ban = (status == StatusCode::IM_A_TEAPOT).then_some(UNTIMED_BAN);
        Some(match named.max(header_wait).or(pause.duration()).or(ban) {
            Some(duration) => pause.lasting(duration),
            None => pause,
        })
    }

    /// The error, given the wait that the reply's headers name.
    pub(crate) fn into_error(
        self,
        status: StatusCode,
        header_wait: Option<Duration>,
        redactor: &impl Redact,
    ) -> Option<Error> {
        let failure = *self.failure?;
        let code = failure
            .code
            .or(status.is_success().then_some(match failure.category {
                Category::RateLimited => code::RATE_LIMITED,
                _ => code::VENUE_ERROR,
            }));
        let mut error = match code {
            Some(code) => Error::new(code, failure.category, "the peer reported a failure")
                .with_status(status.as_u16()),
            None => Error::from_status(status.as_u16()).with_category(failure.category),
        }
        .with_outcome(failure.outcome);

        if failure.permanent || status == StatusCode::IM_A_TEAPOT {
            error = error.permanent();
        }
        if let Some(venue_code) = failure.venue_code {
            error = error.with_venue_code(SafeText::new(redactor, venue_code));
        }
        if let Some(wait) = failure.retry_after.max(header_wait) {
            error = error.with_retry_after(wait);
        }
        Some(error)
    }
}

impl fmt::Debug for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let failure = self
            .failure
            .as_ref()
            .map(|failure| (failure.category, failure.outcome));
        f.debug_struct("Verdict")
            .field("failure", &failure)
            .finish_non_exhaustive()
    }
}
