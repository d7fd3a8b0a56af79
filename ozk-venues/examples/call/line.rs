//! What is printed about one call.

use ozk_venues::{Error, Response, Result};
use serde_json::{Map, Value, json};

/// A JSON object on one line, with `ok` first.
pub(crate) fn describe(result: &Result<Response>) -> String {
    let mut line = Map::new();
    if let Some(error) = failure(result) {
        line.extend(of_error(error));
    }
    if let Ok(response) = result {
        line.insert("status".into(), response.status().as_u16().into());
        line.insert("body".into(), response.masked_text().into());
        line.insert("attempts".into(), response.attempt_count().into());
    }
    let members = Value::Object(line).to_string();
    format!(r#"{{"ok":{},{}"#, failure(result).is_none(), &members[1..])
}

pub(crate) fn failure(result: &Result<Response>) -> Option<&Error> {
    result.as_ref().map_or_else(Some, Response::error)
}

fn of_error(error: &Error) -> impl Iterator<Item = (String, Value)> {
    let members = [
        ("code", json!(error.code())),
        ("category", json!(error.category().as_str())),
        ("outcome", json!(error.outcome().as_str())),
        ("transient", json!(error.is_transient())),
        ("attempts", json!(error.attempts().len())),
        ("status", json!(error.status())),
        ("body", json!(error.body())),
        ("venue_code", json!(error.venue_code())),
        (
            "retry_after",
            json!(error.retry_after().map(|wait| wait.as_secs_f64())),
        ),
        ("message", json!(message(error))),
    ];
    let applicable = members.into_iter().filter(|(_, value)| !value.is_null());
    applicable.map(|(name, value)| (name.to_owned(), value))
}

/// The message and its causes, all of which are masked already.
fn message(error: &Error) -> String {
    use std::error::Error as _;
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.fold(error.message().to_owned(), |text, cause| {
        format!("{text}: {cause}")
    })
}
