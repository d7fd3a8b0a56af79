//! How each venue signs, counts and fails.

pub(crate) mod binance;
pub(crate) mod bybit;
pub(crate) mod kraken;
pub(crate) mod okx;

use std::sync::Arc;
use std::time::Duration;

use ozk_pipeline::sign::Signer;
use ozk_pipeline::{
    Bucket, Call, Clock, Error, Limiter, Reply, Result, Secret, UsageHeader, Verdict,
};

use crate::endpoint::Price;
use crate::meaning::ServerTime;
use crate::{ClockOptions, ParamStyle, ServerClock};

const SECOND: Duration = Duration::from_secs(1);

pub(crate) trait Dialect: Send + Sync + 'static {
    fn signer(&self, credentials: Credentials) -> Result<Box<dyn Signer>>;

    fn param_style(&self) -> ParamStyle;

    fn clock_options(&self) -> ClockOptions;

    /// The clock that stamps requests.
    fn stamps(&self, clock: &ServerClock) -> Arc<dyn Clock> {
        Arc::new(clock.clone())
    }

    fn buckets(&self) -> Vec<Bucket>;

    /// The usage headers whose buckets `limiter` has.
    fn usage_headers(&self, _limiter: &Limiter) -> Vec<UsageHeader> {
        Vec::new()
    }

    fn price<'a>(&self, call: &'a Call) -> Price<'a>;

    fn classify(&self, reply: &Reply<'_>, time: &ServerTime<'_>) -> Verdict;
}

pub(crate) struct Credentials {
    pub(crate) api_key: Secret,
    pub(crate) secret: Secret,
    pub(crate) passphrase: Option<Secret>,
    pub(crate) recv_window: Option<Duration>,
}

impl Credentials {
    fn refuse_passphrase(&self) -> Result<()> {
        let unused = |_| Err(Error::invalid_option("passphrase", "is only for OKX"));
        self.passphrase.as_ref().map_or(Ok(()), unused)
    }

    fn refuse_recv_window(&self) -> Result<()> {
        let unused = |_| {
            Err(Error::invalid_option(
                "recv_window",
                "is only for Binance and Bybit",
            ))
        };
        self.recv_window.map_or(Ok(()), unused)
    }
}
