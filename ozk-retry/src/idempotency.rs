use http::Method;
use ozk_core::Outcome;

/// Whether an operation may be sent more than once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Idempotency {
    /// Doing it twice is the same as doing it once.
    ///
    /// A client order id does not make an order idempotent: most venues accept the
    /// same id again once the first order has filled.
    Idempotent,
    /// It is sent at most once, whatever goes wrong.
    NonIdempotent,
    /// It is sent again only after an attempt that provably was not executed:
    /// one that was [not sent](Outcome::NotSent) or was [refused](Outcome::Refused).
    ResendIfNotExecuted,
}

impl Idempotency {
    /// The default for a method: only GET, HEAD, OPTIONS and TRACE are idempotent.
    pub fn from_method(method: &Method) -> Self {
        match *method {
            Method::GET | Method::HEAD | Method::OPTIONS | Method::TRACE => Self::Idempotent,
            _ => Self::NonIdempotent,
        }
    }

    pub(crate) fn allows_resend_after(self, outcome: Outcome) -> bool {
        match self {
            Self::Idempotent => true,
            Self::NonIdempotent => false,
            Self::ResendIfNotExecuted => !outcome.may_have_executed(),
        }
    }
}
