//! What differs from venue to venue.

mod binance;
mod binance_orders;

use std::time::Duration;

use crate::account::Account;
use crate::ledger::Desk;
use crate::params::Params;
use crate::quota::{Counts, Per, Reading, Rule};
use crate::{Limit, Reply, Request, Verdict};

/// Whose endpoints, signatures, limits and errors the exchange imitates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// Binance USD-M futures, under `/fapi/`.
    #[default]
    BinanceUsdm,
    /// Binance spot, under `/api/v3/`.
    BinanceSpot,
}

impl Dialect {
    pub(crate) fn venue(self) -> &'static dyn Venue {
        match self {
            Self::BinanceUsdm => &binance::Binance::Usdm,
            Self::BinanceSpot => &binance::Binance::Spot,
        }
    }
}

pub(crate) trait Venue: Sync {
    /// The venue's published limits.
    fn rules(&self) -> Vec<Rule>;

    /// The rule for a weight limit of the user's own.
    fn weight_rule(&self, limit: Limit) -> Rule {
        Rule::new(Counts::Weight, Per::Address, limit)
    }

    /// The parameter that names an instrument.
    fn instrument(&self) -> &'static str;

    fn endpoint(&self, call: &Call<'_>) -> Endpoint;

    /// What a request claims about itself, unchecked.
    fn claims<'a>(&self, call: &Call<'a>) -> Credentials<'a>;

    fn credentials<'a>(&self, call: &Call<'a>, access: Access) -> Credentials<'a> {
        match access {
            Access::Public => Credentials::default(),
            Access::Key | Access::Signed => self.claims(call),
        }
    }

    /// Checks the signature and the stamp or nonce.
    fn verify(
        &self,
        call: &Call<'_>,
        claims: &Credentials<'_>,
        account: &mut Account,
    ) -> Result<(), Refusal>;

    fn time(&self, call: &Call<'_>) -> Reply;

    /// A success that holds `json`, in the venue's envelope.
    fn fixed(&self, json: &str, now: Duration) -> Reply;

    fn refuse(&self, refusal: Refusal, now: Duration) -> Reply;

    /// Adds the venue's usage headers, if it has any.
    fn report_usage(
        &self,
        reply: Reply,
        _: &[Reading],
        _: Option<Refusal>,
        _now: Duration,
    ) -> Reply {
        reply
    }
}

/// A request, parsed, at the moment of its arrival.
pub(crate) struct Call<'a> {
    pub(crate) request: &'a Request,
    pub(crate) params: &'a Params,
    pub(crate) now: Duration,
}

#[derive(Default)]
pub(crate) struct Credentials<'a> {
    pub(crate) api_key: Option<&'a str>,
    pub(crate) signature: &'a str,
    pub(crate) stamp: Option<Duration>,
    pub(crate) nonce: Option<u64>,
}

#[derive(Clone, Copy)]
pub(crate) enum Access {
    Public,
    Key,
    Signed,
}

#[derive(Clone, Copy)]
pub(crate) enum Action {
    NotFound,
    Time,
    /// Always answers with this JSON.
    Fixed(&'static str),
    /// Describes the limits in force.
    Info(fn(&[Rule], Duration) -> Reply),
    Trade(fn(&Call<'_>, &mut Desk<'_>) -> Reply),
}

pub(crate) struct Endpoint {
    pub(crate) action: Action,
    pub(crate) access: Access,
    pub(crate) weight: u32,
    pub(crate) orders: u32,
    /// Whether only a failure pays the weight.
    pub(crate) free_on_success: bool,
}

impl Endpoint {
    pub(crate) fn public(action: Action, weight: u32) -> Self {
        Self {
            action,
            access: Access::Public,
            weight,
            orders: 0,
            free_on_success: false,
        }
    }

    fn signed(action: Action, weight: u32) -> Self {
        Self {
            access: Access::Signed,
            ..Self::public(action, weight)
        }
    }

    fn placing(self, orders: u32) -> Self {
        Self { orders, ..self }
    }
}

/// The failures that each venue has its own words for. Durations are how long to wait.
#[derive(Clone, Copy)]
pub(crate) enum Refusal {
    RateLimited(Duration),
    OrderLimited(Duration),
    Banned(Duration),
    BadKey,
    BadSignature,
    BadTimestamp,
    BadNonce,
    NotFound,
    Overloaded,
    StatusUnknown,
}

impl Refusal {
    pub(crate) fn verdict(self) -> Verdict {
        match self {
            Self::RateLimited(_) | Self::OrderLimited(_) => Verdict::RateLimited,
            Self::Banned(_) => Verdict::Banned,
            Self::BadKey => Verdict::BadKey,
            Self::BadSignature => Verdict::BadSignature,
            Self::BadTimestamp => Verdict::BadTimestamp,
            Self::BadNonce => Verdict::BadNonce,
            Self::NotFound => Verdict::NotFound,
            // Only faults say these, of requests that passed the checks.
            Self::Overloaded | Self::StatusUnknown => Verdict::Accepted,
        }
    }
}

fn require(condition: bool, otherwise: Refusal) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(otherwise) }
}

/// Binance's rule, which Bybit shares: less than a second ahead, and no older than the window.
fn check_stamp(
    stamp: Option<Duration>,
    window: Option<Duration>,
    now: Duration,
) -> Result<(), Refusal> {
    let good = stamp.zip(window).is_some_and(|(stamp, window)| {
        stamp < now + crate::clock::SECOND && now.saturating_sub(stamp) <= window
    });
    require(good, Refusal::BadTimestamp)
}
