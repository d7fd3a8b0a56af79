//! Reading the server's clock, in a task of its own so that no caller's cancellation ends it.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use ozk_pipeline::{Category, Error, Pipeline, Priority, Result, Timeouts, code, http};
use serde_json::Value;
use tokio::sync::RwLock;
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout_at};

use super::ServerClock;
use super::interval::{Interval, Reading};
use super::state::{Flight, SYNC_TIMEOUT};
use crate::unpoisoned;

const SAMPLE_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_SAMPLES: u32 = 3;
/// A sample that leaves more doubt than this, beyond its resolution, calls for another.
const SHARP_ENOUGH: Duration = Duration::from_secs(1);

/// Marks a request for the time, and holds the moment at which its last attempt left.
#[derive(Clone)]
pub(super) struct Probe(pub(super) Arc<Mutex<Instant>>);

/// Stops a venue's sync when its last handle goes. The task holds the pipeline, so the
/// pipeline cannot own this.
#[derive(Debug, Default)]
pub(crate) struct Tasks(Mutex<Option<AbortHandle>>);

impl Tasks {
    fn replace(&self, task: Option<AbortHandle>) {
        let old = std::mem::replace(&mut *unpoisoned(self.0.lock()), task);
        old.inspect(AbortHandle::abort);
    }
}

impl Drop for Tasks {
    fn drop(&mut self) {
        self.replace(None);
    }
}

impl ServerClock {
    /// The sync in progress, or else a new one.
    pub(super) fn flight(&self, pipeline: &Pipeline, owner: &Weak<Tasks>) -> Flight {
        let started = Instant::now();
        let mut state = self.state();
        if let Some(flight) = state.flight_in_progress(started) {
            return flight.clone();
        }
        let result = Arc::<RwLock<_>>::default();
        let announce = result.clone().try_write_owned();
        let flight = state.flight.insert(Flight { started, result }).clone();
        drop(state);

        let (clock, pipeline) = (self.clone(), pipeline.clone());
        let task = tokio::spawn(async move {
            let sample = clock.measure(&pipeline, started + SYNC_TIMEOUT).await;
            let ended = clock.conclude(&pipeline, sample);
            if let Ok(mut announce) = announce {
                *announce = Some(ended);
            }
        });
        if let Some(owner) = owner.upgrade() {
            owner.replace(Some(task.abort_handle()));
        }
        flight
    }

    /// Waits until a sync ends, or has run for `patience`.
    pub(super) async fn await_sync(
        &self,
        pipeline: &Pipeline,
        owner: &Weak<Tasks>,
        patience: Duration,
    ) -> Result<()> {
        // A sync stops with the venue that started it, which may be another account's.
        for _ in 0..2 {
            let Flight { started, result } = self.flight(pipeline, owner);
            match timeout_at(started + patience, result.read())
                .await
                .as_deref()
            {
                Ok(Some(ended)) => return ended.clone(),
                Ok(None) => {}
                Err(_late) => break,
            }
        }
        let cause = "the server's time did not come in time";
        Err(Error::new(code::TIMEOUT, Category::Timeout, cause))
    }

    async fn measure(&self, pipeline: &Pipeline, deadline: Instant) -> Result<Interval> {
        let (mut interval, resolution) = self.sample(pipeline, deadline).await?;
        for _ in 1..MAX_SAMPLES {
            if interval.width() <= resolution + SHARP_ENOUGH {
                break;
            }
            match self.sample(pipeline, deadline).await {
                Ok((sample, _)) => interval = interval.narrowed_by(sample),
                Err(_) => break,
            }
        }
        Ok(interval.carried_to(Instant::now()))
    }

    async fn sample(&self, pipeline: &Pipeline, deadline: Instant) -> Result<(Interval, Duration)> {
        let options = &self.0.options;
        let now = Instant::now();
        let probe = Probe(Arc::new(Mutex::new(now)));
        let request = http::Request::get(&options.path).extension(probe.clone());
        let request = request
            .body(Vec::new())
            .map_err(|_| Error::invalid_option("clock.path", "must be a valid path"))?;
        let left = deadline.saturating_duration_since(now);
        let response = pipeline
            .prepare(request)
            .priority(Priority::Urgent)
            .timeouts(
                Timeouts::new()
                    .overall(left)
                    .attempt(left.min(SAMPLE_TIMEOUT)),
            )
            .send()
            .await?;
        let received = Instant::now();

        let json: Value = response.json()?;
        let reading = json.pointer(&options.pointer).and_then(Reading::parse);
        let reading = reading.ok_or_else(|| {
            let cause = "the time endpoint's reply has no Unix time where one was expected";
            Error::new(code::DECODE, Category::Unexpected, cause)
        })?;
        let sent = *unpoisoned(probe.0.lock());
        Ok((
            Interval::of_sample(sent, received, reading),
            reading.resolution,
        ))
    }

    fn conclude(&self, pipeline: &Pipeline, sample: Result<Interval>) -> Result<()> {
        let local = self.0.options.local.now();
        let mut state = self.state();
        if let Ok(sample) = sample {
            state.learn(sample, local);
        }
        let failure = sample.as_ref().err().cloned();
        state.failure = failure.map(|error| (Instant::now(), error));
        state.version += 1;
        state.refused = false;
        state.flight = None;
        drop(state);

        match &sample {
            Ok(_) => self.tell(pipeline.limiter()),
            Err(error) => tracing::warn!(%error, "the server's clock could not be read"),
        }
        sample.map(drop)
    }
}
