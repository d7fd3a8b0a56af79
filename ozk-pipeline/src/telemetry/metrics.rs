//! No label holds a path, a key or anything else that a request supplies.

use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use metrics::{Label, counter, gauge, histogram};
use ozk_core::{Error, Result};
use ozk_retry::BreakerState;
use tokio::time::Instant;

use super::log::{OTHER_METHOD, error_type, known_method};
use crate::pipeline::Shared;
use crate::{Call, Response, unpoisoned};

/// A snapshot of the limiter is too dear to take on every call.
const GAUGE_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Throttle(Mutex<Option<Instant>>);

impl Throttle {
    fn is_due(&self) -> bool {
        let mut last = unpoisoned(self.0.lock());
        let due = last.is_none_or(|last| last.elapsed() >= GAUGE_INTERVAL);
        if due {
            *last = Some(Instant::now());
        }
        due
    }
}

pub(super) fn admitted(call: &Call, wait: Duration) {
    let priority = if call.claim.is_urgent() {
        "urgent"
    } else {
        "normal"
    };
    let mut labels = server(&call.pipeline.shared);
    labels.push(Label::new("priority", priority));
    histogram!("ozk.queue.wait", labels).record(wait);
}

pub(super) fn attempt_ended(
    call: &Call,
    result: Result<&Response, &Error>,
    latency: Option<Duration>,
) {
    let mut labels = request_labels(call, result.err());
    if let Some(status) =
        result.map_or_else(Error::status, |response| Some(response.status().as_u16()))
    {
        labels.push(Label::new("http.response.status_code", status.to_string()));
    }
    counter!("ozk.attempts", labels.clone()).increment(1);
    if let Some(latency) = latency {
        histogram!("http.client.request.duration", labels).record(latency);
    }
}

pub(super) fn call_ended(call: &Call, error: Option<&Error>) {
    let mut labels = request_labels(call, error);
    labels.push(Label::new(
        "outcome",
        error.map_or("success", |error| error.outcome().as_str()),
    ));
    counter!("ozk.calls", labels).increment(1);

    let shared = &*call.pipeline.shared;
    if let Some(breaker) = &shared.policies().breaker {
        gauge!("ozk.breaker.state", server(shared)).set(match breaker.state() {
            BreakerState::Closed => 0,
            BreakerState::HalfOpen => 1,
            _ => 2,
        });
    }
    if shared.telemetry.gauges.is_due() {
        sample_gauges(shared);
    }
}

fn sample_gauges(shared: &Shared) {
    let snapshot = shared.limiter.snapshot();
    for bucket in snapshot.buckets() {
        let mut labels = server(shared);
        labels.push(Label::new("bucket", bucket.name().to_owned()));
        gauge!("ozk.quota.headroom", labels).set(bucket.limit().saturating_sub(bucket.used()));
    }
    gauge!("ozk.queue.length", server(shared)).set(snapshot.queued() as f64);
    let offset = match shared.clock.now().duration_since(SystemTime::now()) {
        Ok(ahead) => ahead.as_secs_f64(),
        Err(behind) => -behind.duration().as_secs_f64(),
    };
    gauge!("ozk.clock.offset", server(shared)).set(offset);
}

fn request_labels(call: &Call, error: Option<&Error>) -> Vec<Label> {
    let mut labels = server(&call.pipeline.shared);
    let method = known_method(call).unwrap_or(OTHER_METHOD);
    labels.push(Label::new("http.request.method", method));
    labels.extend(error.map(|error| Label::new("error.type", error_type(error).to_owned())));
    labels
}

/// The labels that every series has, with room for the most that one adds.
fn server(shared: &Shared) -> Vec<Label> {
    let mut labels = Vec::with_capacity(5);
    labels.push(Label::new(
        "server.address",
        shared.telemetry.server.clone(),
    ));
    labels.push(Label::new("server.port", shared.telemetry.port.clone()));
    labels
}
