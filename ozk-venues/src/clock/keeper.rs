//! The hook that keeps a clock in step, driven by one pipeline's calls.

use std::sync::Weak;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ozk_pipeline::{
    Attempt, BoxFuture, Bytes, Call, Error, Hook, Response, Result, Security, code, http,
};
use tokio::time::Instant;

use super::ServerClock;
use super::state::{Need, SYNC_TIMEOUT};
use super::sync::{Probe, Tasks};
use crate::unpoisoned;

/// How long a sync may hold up a cancel, which then leaves with the best stamp there is.
const URGENT_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Keeper {
    pub(super) clock: ServerClock,
    pub(super) owner: Weak<Tasks>,
    /// The version that this pipeline's limiter has heard. Another pipeline may do the syncing.
    pub(super) told: AtomicU64,
}

/// The version of the clock that stamped a call's last attempt.
#[derive(Clone, Copy)]
struct StampedBy(u64);

impl Keeper {
    async fn keep(&self, call: &Call) {
        let options = &self.clock.0.options;
        let (now, local) = (Instant::now(), options.local.now());
        let (need, mut version) = {
            let state = self.clock.state();
            (state.need(now, local, options.refresh_after), state.version)
        };
        let signed = call.security() == Security::Signed;
        if need == Need::Wait && signed {
            let patience = if call.claim().is_urgent() {
                URGENT_PATIENCE
            } else {
                SYNC_TIMEOUT
            };
            // A failure is logged, and the venue is the judge of the stamp that then goes out.
            let wait = self
                .clock
                .await_sync(call.pipeline(), &self.owner, patience);
            let _ = Box::pin(wait).await;
            version = self.clock.state().version;
        } else if need != Need::Nothing
            && (signed || version > 0)
            && call.state::<Probe>().is_none()
        {
            self.clock.flight(call.pipeline(), &self.owner);
        }
        if self.told.load(Relaxed) != version {
            self.told.store(version, Relaxed);
            self.clock.tell(call.pipeline().limiter());
        }
    }
}

impl Hook for Keeper {
    fn before_attempt<'a>(
        &'a self,
        call: &'a Call,
    ) -> BoxFuture<'a, Result<Option<http::Response<Bytes>>>> {
        Box::pin(async move {
            self.keep(call).await;
            Ok(None)
        })
    }

    fn before_sign(&self, attempt: &mut Attempt<'_>) -> Result<()> {
        let call = attempt.call();
        if call.security() == Security::Signed {
            call.set_state(StampedBy(self.clock.state().version));
        } else if let Some(Probe(sent)) = call.state() {
            // Time in the queue and in the handshake is no part of the round trip.
            *unpoisoned(sent.lock()) = Instant::now();
        }
        Ok(())
    }

    fn after_attempt(&self, call: &Call, result: Result<&Response, &Error>) {
        if !result.is_err_and(|error| error.code() == code::STAMP_REFUSED) {
            return;
        }
        let Some(StampedBy(version)) = call.state() else {
            return;
        };
        let mut state = self.clock.state();
        // The refusal of a stamp from before the last sync is old news.
        if state.version == version {
            state.refused = true;
            drop(state);
            self.clock.flight(call.pipeline(), &self.owner);
        }
    }
}
