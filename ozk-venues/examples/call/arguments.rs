//! The command line. No message quotes an argument, which might be a secret.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use clap::Parser;
use clap::error::{ContextKind, ContextValue};
use ozk_venues::http::Method;

const MAX_CONCURRENCY: usize = 10_000;

/// Makes calls, to try a key or a config file.
///
/// Prints a JSON line for each call, and exits with 1 if any failed. Logs go to standard
/// error, by RUST_LOG.
#[derive(Parser)]
#[command(name = "call", allow_negative_numbers = true)]
pub(crate) struct Arguments {
    /// The config file
    #[arg(long, value_name = "FILE")]
    pub(crate) config: PathBuf,
    /// Signs each call
    #[arg(long)]
    pub(crate) signed: bool,
    /// What each call costs, in place of the preset's weight
    #[arg(long, value_name = "N")]
    pub(crate) weight: Option<u32>,
    /// Declares that the call may be sent more than once
    #[arg(long)]
    pub(crate) idempotent: bool,
    /// How many calls to make
    #[arg(long, value_name = "N", default_value = "1")]
    pub(crate) count: NonZeroU64,
    /// How many calls to make at a time; more than 10000 is taken as 10000
    #[arg(long, value_name = "N", default_value = "1")]
    concurrency: NonZeroUsize,
    /// GET, POST, PUT, DELETE, PATCH, HEAD, OPTIONS or TRACE, in any letter case
    #[arg(value_parser = method)]
    pub(crate) method: Method,
    /// The path below the base URL
    pub(crate) path: String,
    /// Parameters, sent where the venue wants them: in the query, a form or a JSON body
    #[arg(value_name = "NAME=VALUE", value_parser = parameter)]
    pub(crate) parameters: Vec<(String, String)>,
}

impl Arguments {
    pub(crate) fn read() -> Self {
        Self::try_parse().unwrap_or_else(|error| without_values(error).exit())
    }

    pub(crate) fn concurrency(&self) -> usize {
        self.concurrency.get().min(MAX_CONCURRENCY)
    }
}

fn without_values(mut error: clap::Error) -> clap::Error {
    if error
        .get(ContextKind::InvalidValue)
        .is_some_and(|it| !it.to_string().is_empty())
    {
        let hidden = ContextValue::String("****".to_owned());
        error.insert(ContextKind::InvalidValue, hidden);
    }
    error
}

/// A misspelt method would go out as typed, so only the standard ones pass.
fn method(text: &str) -> Result<Method, &'static str> {
    use Method as M;
    let known = [
        M::GET,
        M::POST,
        M::PUT,
        M::DELETE,
        M::PATCH,
        M::HEAD,
        M::OPTIONS,
        M::TRACE,
    ];
    (known.into_iter())
        .find(|method| method.as_str().eq_ignore_ascii_case(text))
        .ok_or("expected GET, POST, PUT, DELETE, PATCH, HEAD, OPTIONS or TRACE")
}

fn parameter(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err("expected a name, `=`, and the value"),
    }
}
