//! Bybit v5.

mod endpoints;
mod errors;

use ozk_pipeline::sign::Signer;
use ozk_pipeline::{Bucket, Call, HeaderSigner, Reply, Result, Verdict};

use super::{Credentials, Dialect};
use crate::endpoint::Price;
use crate::meaning::ServerTime;
use crate::{ClockOptions, ParamStyle};

pub(crate) struct Bybit;

impl Dialect for Bybit {
    fn signer(&self, credentials: Credentials) -> Result<Box<dyn Signer>> {
        credentials.refuse_passphrase()?;
        let signer = HeaderSigner::bybit(credentials.api_key, credentials.secret);
        Ok(Box::new(match credentials.recv_window {
            Some(window) => signer.recv_window(window),
            None => signer,
        }))
    }

    fn param_style(&self) -> ParamStyle {
        ParamStyle::Json
    }

    fn clock_options(&self) -> ClockOptions {
        ClockOptions::new("/v5/market/time", "/time")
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
