//! Binance spot and USD-M futures.

mod endpoints;
mod errors;

use std::time::Duration;

use ozk_pipeline::ratelimit::BucketKind;
use ozk_pipeline::sign::Signer;
use ozk_pipeline::{
    Bucket, Call, Category, Error, Limiter, Pipeline, QuerySigner, Reply, Response, Result, Scope,
    UsageHeader, Verdict, code,
};

use super::{Credentials, Dialect, SECOND};
use crate::endpoint::Price;
use crate::json::Object;
use crate::meaning::ServerTime;
use crate::{ClockOptions, ParamStyle};

const WEIGHT: &str = "weight";
const REQUESTS: &str = "requests";
const ORDERS_10S: &str = "orders_10s";
const ORDERS_1M: &str = "orders_1m";
const ORDERS_1D: &str = "orders_1d";

/// Each bucket's type and window in seconds as `exchangeInfo` lists them, and its usage header.
const LIMITS: [(&str, &str, u32, Option<&str>); 5] = [
    (WEIGHT, "REQUEST_WEIGHT", 60, Some("x-mbx-used-weight-1m")),
    (REQUESTS, "RAW_REQUESTS", 300, None),
    (ORDERS_10S, "ORDERS", 10, Some("x-mbx-order-count-10s")),
    (ORDERS_1M, "ORDERS", 60, Some("x-mbx-order-count-1m")),
    (ORDERS_1D, "ORDERS", 86_400, Some("x-mbx-order-count-1d")),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binance {
    Spot,
    Usdm,
}

impl Dialect for Binance {
    fn signer(&self, credentials: Credentials) -> Result<Box<dyn Signer>> {
        credentials.refuse_passphrase()?;
        let signer = QuerySigner::binance(credentials.api_key, credentials.secret);
        Ok(Box::new(match credentials.recv_window {
            Some(window) if window > 60 * SECOND => {
                return Err(Error::invalid_option(
                    "recv_window",
                    "must be at most 60 s on Binance",
                ));
            }
            Some(window) => signer.recv_window(window),
            None => signer,
        }))
    }

    fn param_style(&self) -> ParamStyle {
        ParamStyle::Query
    }

    fn clock_options(&self) -> ClockOptions {
        ClockOptions::new(self.path("time"), "/serverTime")
    }

    fn buckets(&self) -> Vec<Bucket> {
        let aligned =
            |name, limit, seconds| Bucket::aligned(name, limit, Duration::from_secs(seconds));
        let orders = |name, limit, seconds| {
            aligned(name, limit, seconds)
                .per(Scope::Account)
                .named_only()
        };
        match self {
            Self::Spot => vec![
                aligned(WEIGHT, 6000, 60).reserve(100),
                aligned(REQUESTS, 300_000, 300).named_only(),
                orders(ORDERS_10S, 100, 10),
                orders(ORDERS_1D, 200_000, 86_400),
            ],
            Self::Usdm => vec![
                aligned(WEIGHT, 2400, 60).reserve(40),
                orders(ORDERS_10S, 300, 10),
                orders(ORDERS_1M, 1200, 60),
            ],
        }
    }

    fn usage_headers(&self, limiter: &Limiter) -> Vec<UsageHeader> {
        let present = LIMITS
            .iter()
            .filter(|(bucket, _, seconds, _)| has_window(limiter, bucket, *seconds));
        present
            .filter_map(|&(bucket, .., header)| Some(UsageHeader::used(header?, bucket)))
            .collect()
    }

    fn price<'a>(&self, call: &'a Call) -> Price<'a> {
        endpoints::price(*self, call)
    }

    fn classify(&self, reply: &Reply<'_>, time: &ServerTime<'_>) -> Verdict {
        errors::classify(*self, reply, time)
    }
}

impl Binance {
    fn path(self, name: &str) -> String {
        match self {
            Self::Spot => format!("/api/v3/{name}"),
            Self::Usdm => format!("/fapi/v1/{name}"),
        }
    }

    pub(crate) async fn look_up(
        self,
        pipeline: &Pipeline,
        symbol: &str,
        client_order_id: &str,
    ) -> Result<Option<Response>> {
        let request = pipeline.get(self.path("order")).param("symbol", symbol);
        match request
            .param("origClientOrderId", client_order_id)
            .signed()
            .send()
            .await
        {
            Err(error) if error.venue_code() == Some("-2013") => Ok(None),
            // A gateway can answer 200 in the venue's place.
            Ok(reply)
                if Object::parse(reply.bytes())
                    .is_none_or(|order| order.text("orderId").is_none()) =>
            {
                let cause = "the reply to the look-up describes no order";
                Err(Error::new(code::DECODE, Category::Unexpected, cause))
            }
            found => found.map(Some),
        }
    }

    pub(crate) async fn refresh_limits(self, pipeline: &Pipeline) -> Result<()> {
        // Spot's whole list of symbols runs to many megabytes.
        let symbol = (self == Self::Spot).then_some("BTCUSDT");
        let request = pipeline
            .get(self.path("exchangeInfo"))
            .param("symbol", symbol);
        let response = request.send().await?;
        let listed = Object::parse(response.bytes())
            .unwrap_or_default()
            .list("rateLimits");
        let limits: Option<Vec<_>> = listed.iter().map(listed_limit).collect();
        let limits = limits.filter(|limits| !limits.is_empty()).ok_or_else(|| {
            let cause = "`exchangeInfo` has no readable `rateLimits`";
            Error::new(code::DECODE, Category::Unexpected, cause)
        })?;

        let limiter = pipeline.limiter();
        let mut result = Ok(());
        for (bucket, seconds, limit) in limits {
            match bucket.filter(|bucket| has_window(limiter, bucket, seconds)) {
                Some(bucket) => result = result.and(limiter.set_limit(bucket, limit)),
                None => tracing::warn!(limit, seconds, "Binance lists a limit that has no bucket"),
            }
        }
        result
    }
}

/// A figure for one window says nothing of a bucket that was replaced with another.
fn has_window(limiter: &Limiter, bucket: &str, seconds: u32) -> bool {
    matches!(
        limiter.bucket(bucket).map(Bucket::kind),
        Some(BucketKind::Aligned(window) | BucketKind::Rolling(window)) if window == seconds * SECOND
    )
}

/// The bucket of an entry of `rateLimits` if there is one, its window in seconds, and its limit.
fn listed_limit(entry: &Object<'_>) -> Option<(Option<&'static str>, u32, u32)> {
    let unit: u32 = match &*entry.text("interval")? {
        "SECOND" => 1,
        "MINUTE" => 60,
        "HOUR" => 3600,
        "DAY" => 86_400,
        _ => return None,
    };
    let seconds = unit.checked_mul(entry.number("intervalNum")?.try_into().ok()?)?;
    let kind = entry.text("rateLimitType")?;
    let row = LIMITS.iter().find(|row| (row.1, row.2) == (&kind, seconds));
    Some((
        row.map(|row| row.0),
        seconds,
        entry.number("limit")?.try_into().ok()?,
    ))
}
