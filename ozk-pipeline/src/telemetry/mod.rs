//! Logs, spans and metrics. Names follow OpenTelemetry's conventions for HTTP clients.

mod log;
#[cfg(feature = "metrics")]
mod metrics;

use std::sync::Arc;

use ozk_core::Error;
use ozk_mask::Masker;

pub(crate) use log::{AttemptLog, CallLog, backing_off};

use crate::Call;
use crate::origin::Origin;

/// Which bodies a pipeline logs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LogBodies {
    /// None.
    #[default]
    Neither,
    /// What is sent.
    Requests,
    /// What comes back.
    Responses,
    /// All.
    Both,
}

pub(crate) struct Telemetry {
    /// The host, masked.
    server: Arc<str>,
    bodies: LogBodies,
    max_body: usize,
    #[cfg(feature = "metrics")]
    port: Arc<str>,
    #[cfg(feature = "metrics")]
    gauges: metrics::Throttle,
}

impl Telemetry {
    pub(crate) fn new(
        masker: &Masker,
        origin: &Origin,
        bodies: LogBodies,
        max_body: usize,
    ) -> Self {
        Self {
            server: masker.known_secrets(origin.host()).into(),
            bodies,
            max_body,
            #[cfg(feature = "metrics")]
            port: origin.port().to_string().into(),
            #[cfg(feature = "metrics")]
            gauges: metrics::Throttle::default(),
        }
    }

    #[cfg_attr(not(feature = "metrics"), expect(unused_variables))]
    pub(crate) fn call_ended(&self, call: &Call, error: Option<&Error>) {
        #[cfg(feature = "metrics")]
        metrics::call_ended(call, error);
    }
}
