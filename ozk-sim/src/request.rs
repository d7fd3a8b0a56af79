//! The record of one request, and what the exchange made of it.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use tokio::time::Instant;

use crate::Fault;
use crate::clock::system_time;
use crate::params::Params;

/// What the exchange's own checks made of a request, whatever fault was played on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// It passed every check. The operation itself may still fail, as a cancel of no order does.
    Accepted,
    /// It was over a limit: the venue's 429.
    RateLimited,
    /// It came from a banned address: the venue's 418.
    Banned,
    /// The API key or passphrase was missing or unknown.
    BadKey,
    /// The signature was missing or did not match the bytes received.
    BadSignature,
    /// The timestamp was missing, too old or ahead, or the request's own deadline had passed.
    BadTimestamp,
    /// The nonce was missing, or no higher than one that arrived earlier.
    BadNonce,
    /// The venue has no such endpoint.
    NotFound,
    /// It was never checked: it was cut off, or a fault is still being chosen for it.
    Incomplete,
}

/// A request as the exchange received it. `Debug` leaves out what may hold a credential.
#[derive(Clone)]
pub struct Request {
    head: String,
    pub(crate) body: Bytes,
    pub(crate) peer: IpAddr,
    pub(crate) connection: u64,
    pub(crate) arrived: Instant,
    pub(crate) time: Duration,
    pub(crate) account: Option<Arc<str>>,
    pub(crate) stamp: Option<Duration>,
    pub(crate) nonce: Option<u64>,
    pub(crate) weight: u32,
    pub(crate) verdict: Verdict,
    pub(crate) executed: bool,
    pub(crate) fault: Option<Fault>,
}

impl Request {
    pub(crate) fn new(head: String, peer: IpAddr, connection: u64, time: Duration) -> Self {
        Self {
            head,
            body: Bytes::new(),
            peer,
            connection,
            arrived: Instant::now(),
            time,
            account: None,
            stamp: None,
            nonce: None,
            weight: 0,
            verdict: Verdict::Incomplete,
            executed: false,
            fault: None,
        }
    }

    /// The request line and headers as they were sent, up to and including the blank line.
    pub fn head(&self) -> &str {
        &self.head
    }

    /// The method, such as `POST`.
    pub fn method(&self) -> &str {
        self.head.split(' ').next().unwrap_or_default()
    }

    /// The path and query, still escaped.
    pub fn target(&self) -> &str {
        self.head.split(' ').nth(1).unwrap_or_default()
    }

    /// The target up to its `?`.
    pub fn path(&self) -> &str {
        self.target().split('?').next().unwrap_or_default()
    }

    /// The target after its `?`, still escaped; empty if there is none.
    pub fn query(&self) -> &str {
        self.target().split_once('?').map_or("", |(_, query)| query)
    }

    /// Every header, in the order and letter case in which it was sent.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        let fields = self
            .head
            .lines()
            .skip(1)
            .filter_map(|line| line.split_once(':'));
        fields.map(|(name, value)| (name, value.trim_ascii()))
    }

    /// The first header of this name, in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers()
            .find(|(sent, _)| sent.eq_ignore_ascii_case(name))
            .map(|(_, value)| value)
    }

    /// The body, without chunk framing. It is empty for `/sim/sink`, which keeps nothing.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// An unescaped parameter from the query or else from the body, a form or a JSON object.
    pub fn param(&self, name: &str) -> Option<String> {
        let find = |params: Params| params.get(name).map(str::to_owned);
        find(Params::from_forms(&[self.query().as_bytes()])).or_else(|| {
            find(match serde_json::from_slice(&self.body) {
                Ok(json) => Params::from_json(&json),
                Err(_) => Params::from_forms(&[&self.body]),
            })
        })
    }

    /// The client's address; 127.0.0.1 unless it came through a [`Listener`](crate::Listener).
    pub fn peer(&self) -> IpAddr {
        self.peer
    }

    /// Which connection carried it, counting from 1.
    pub fn connection(&self) -> u64 {
        self.connection
    }

    /// When it arrived, after any latency, on tokio's clock.
    pub fn arrived(&self) -> Instant {
        self.arrived
    }

    /// When it arrived, on the exchange's clock.
    pub fn time(&self) -> SystemTime {
        system_time(self.time)
    }

    /// The API key it gave, if that belongs to an account and the endpoint needs one.
    pub fn account(&self) -> Option<&str> {
        self.account.as_deref()
    }

    /// The timestamp it was signed with.
    pub fn stamp(&self) -> Option<SystemTime> {
        self.stamp.map(system_time)
    }

    /// The nonce it was signed with, on Kraken.
    pub fn nonce(&self) -> Option<u64> {
        self.nonce
    }

    /// The weight that the venue lists for it.
    pub fn weight(&self) -> u32 {
        self.weight
    }

    /// What the exchange's checks made of it.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// Whether the exchange acted on it: it was accepted, and no fault stood in the way.
    pub fn was_executed(&self) -> bool {
        self.executed
    }

    /// The fault that was played on it.
    pub fn fault(&self) -> Option<&Fault> {
        self.fault.as_ref()
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A path may hold a token, as Telegram's do, so it is not shown.
        f.debug_struct("Request")
            .field("method", &self.method())
            .field("time", &self.time)
            .field("stamp", &self.stamp)
            .field("verdict", &self.verdict)
            .field("executed", &self.executed)
            .field("fault", &self.fault)
            .finish_non_exhaustive()
    }
}
