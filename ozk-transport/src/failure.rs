//! The errors that connections give. Their causes come from sockets and parsers, which
//! quote neither the request nor the reply.

use std::error::Error as StdError;

use ozk_core::{Category, Error, Outcome, SafeText, Verbatim, code};

/// A failure before any byte of a request was written.
pub(crate) fn network(message: impl Into<SafeText>) -> Error {
    Error::new(code::NETWORK, Category::Network, message)
}

/// The same, with its cause.
pub(crate) fn caused(message: &'static str, cause: &(dyn StdError + 'static)) -> Error {
    network(message).with_source(&Verbatim, cause)
}

pub(crate) fn request_body(message: &'static str) -> Error {
    Error::new(code::REQUEST_BODY, Category::Validation, message)
}

/// A request's body may be another call's reply, whose error speaks of that call.
pub(crate) fn of_request_body(error: &Error) -> Error {
    if error.code() == code::REQUEST_BODY {
        return error.clone();
    }
    request_body("the body's stream failed").with_source(&Verbatim, error)
}

pub(crate) fn invalid_request(message: &'static str) -> Error {
    Error::new(code::INVALID_REQUEST, Category::Validation, message)
}

pub(crate) fn stale() -> Error {
    let message = "the connection closed before the request was written";
    Error::new(code::STALE_CONNECTION, Category::Network, message)
}

pub(crate) fn too_late(outcome: Outcome) -> Error {
    let message = "time ran out before the request was written in full";
    Error::new(code::ATTEMPT_TIMEOUT, Category::Timeout, message).with_outcome(outcome)
}

/// A request that got no reply's head, judged by whether the socket took any of it.
pub(crate) fn unanswered(cause: &hyper::Error, written: bool) -> Error {
    let of_body = cause
        .source()
        .and_then(|cause| cause.downcast_ref::<Error>());
    let error = match of_body {
        Some(error) => of_request_body(error),
        None if !written => stale().with_source(&Verbatim, cause),
        None if cause.is_parse() => caused("the reply is malformed, or its head too large", cause),
        None => caused("the connection failed before the reply came", cause),
    };
    error.with_outcome(if written {
        Outcome::Unknown
    } else {
        Outcome::NotSent
    })
}

pub(crate) fn cut_reply(cause: &hyper::Error) -> Error {
    caused("the reply's body is cut short or malformed", cause).with_outcome(Outcome::Unknown)
}
