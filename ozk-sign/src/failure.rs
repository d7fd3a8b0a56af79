//! This crate's errors. Their text is fixed at compile time, so none can quote a key or a value.

use ozk_core::{Category, Error, SafeText, Verbatim, code};

/// `what` is "the secret" or the like, and `fault` completes the sentence.
pub(crate) fn invalid_key(what: &'static str, fault: &'static str) -> Error {
    let message = SafeText::new(&Verbatim, format_args!("{what} {fault}"));
    Error::new(code::INVALID_KEY, Category::Validation, message)
}

pub(crate) fn missing_key(what: &'static str) -> Error {
    let message = SafeText::new(&Verbatim, format_args!("{what} is empty"));
    Error::new(code::SECRET_MISSING, Category::Validation, message)
}

pub(crate) fn invalid_request(cause: &'static str) -> Error {
    Error::new(code::INVALID_REQUEST, Category::Validation, cause)
}

pub(crate) fn invalid_stamp(cause: &'static str) -> Error {
    Error::new(code::SIGNING_FAILED, Category::Validation, cause)
}

/// The request is sound, but this scheme has no way to sign all of it.
pub(crate) fn cannot_sign(cause: &'static str) -> Error {
    Error::new(code::SIGNING_FAILED, Category::NotSupported, cause)
}

pub(crate) fn streamed_body() -> Error {
    cannot_sign("this scheme signs the body, so the body cannot be a stream")
}
