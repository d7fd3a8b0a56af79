//! Kraken spot.

mod endpoints;
mod errors;

use std::sync::Arc;

use ozk_pipeline::sign::{KrakenSigner, Signer};
use ozk_pipeline::{Bucket, Call, Clock, Reply, Result, Verdict};

use super::{Credentials, Dialect};
use crate::endpoint::Price;
use crate::meaning::ServerTime;
use crate::{ClockOptions, ParamStyle, ServerClock};

pub(crate) struct Kraken;

impl Dialect for Kraken {
    fn signer(&self, credentials: Credentials) -> Result<Box<dyn Signer>> {
        credentials.refuse_passphrase()?;
        credentials.refuse_recv_window()?;
        Ok(Box::new(KrakenSigner::new(
            credentials.api_key,
            credentials.secret,
        )))
    }

    fn param_style(&self) -> ParamStyle {
        ParamStyle::Form
    }

    fn clock_options(&self) -> ClockOptions {
        ClockOptions::new("/0/public/Time", "/result/unixtime")
    }

    /// Kraken tells the time in whole seconds, so after a quick restart nonces made from it
    /// could fall below those of the run before.
    fn stamps(&self, clock: &ServerClock) -> Arc<dyn Clock> {
        clock.local()
    }

    fn buckets(&self) -> Vec<Bucket> {
        endpoints::buckets()
    }

    fn price<'a>(&self, call: &'a Call) -> Price<'a> {
        endpoints::price(call)
    }

    fn classify(&self, reply: &Reply<'_>, time: &ServerTime<'_>) -> Verdict {
        errors::classify(reply, time)
    }
}
