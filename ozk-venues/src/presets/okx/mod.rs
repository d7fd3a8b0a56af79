//! OKX v5.

mod endpoints;
mod errors;

use ozk_pipeline::sign::Signer;
use ozk_pipeline::{Bucket, Call, Error, HeaderSigner, Reply, Result, Verdict};

use super::{Credentials, Dialect};
use crate::endpoint::Price;
use crate::meaning::ServerTime;
use crate::{ClockOptions, ParamStyle};

pub(crate) struct Okx;

impl Dialect for Okx {
    fn signer(&self, credentials: Credentials) -> Result<Box<dyn Signer>> {
        credentials.refuse_recv_window()?;
        let Credentials {
            api_key,
            secret,
            passphrase,
            ..
        } = credentials;
        let passphrase =
            passphrase.ok_or_else(|| Error::invalid_option("passphrase", "is needed for OKX"))?;
        Ok(Box::new(HeaderSigner::okx(api_key, secret, passphrase)))
    }

    fn param_style(&self) -> ParamStyle {
        ParamStyle::Json
    }

    fn clock_options(&self) -> ClockOptions {
        ClockOptions::new("/api/v5/public/time", "/data/0/ts")
    }

    fn buckets(&self) -> Vec<Bucket> {
        endpoints::buckets()
    }

    fn price<'a>(&self, call: &'a Call) -> Price<'a> {
        endpoints::price(call)
    }

    fn classify(&self, reply: &Reply<'_>, _: &ServerTime<'_>) -> Verdict {
        errors::classify(reply)
    }
}
