//! The ways in which a call can go wrong.

use std::fmt;

use crate::echo::{Encoding, Quote};

/// What the peer and the network do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    ConnectFails,
    ConnectHangs,
    StaleConnection,
    SendFails,
    Silence,
    Status(u16),
    /// A reply that ends in the middle of a secret.
    Broken(u16, Break),
    /// A 400 with a secret across the point where excerpts and logged bodies are cut.
    Edge,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Break {
    Fails,
    Stalls,
    Overflows,
}

/// What the caller does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Caller {
    Sends,
    SendsRaw,
    Streams,
    Retries,
    Hedges,
    Cancels,
    Drops,
    FindsLimiterPaused,
}

#[derive(Clone, Copy)]
pub(crate) struct Case {
    pub(crate) fault: Fault,
    pub(crate) caller: Caller,
    pub(crate) quote: Quote,
    pub(crate) encoding: Encoding,
}

/// Nothing is quoted in these.
const QUIET: [(Fault, Caller); 6] = [
    (Fault::ConnectHangs, Caller::Sends),
    (Fault::Silence, Caller::Sends),
    (Fault::Silence, Caller::Hedges),
    (Fault::Silence, Caller::Cancels),
    (Fault::Silence, Caller::Drops),
    (Fault::Silence, Caller::FindsLimiterPaused),
];

/// The request is quoted in these, in each encoding.
const QUOTING_THE_REQUEST: [(Fault, Caller); 16] = [
    (Fault::Status(200), Caller::Sends),
    (Fault::Status(302), Caller::Sends),
    (Fault::Status(400), Caller::Sends),
    (Fault::Status(401), Caller::Sends),
    (Fault::Status(409), Caller::SendsRaw),
    (Fault::Status(418), Caller::Sends),
    (Fault::Status(429), Caller::Sends),
    (Fault::Status(500), Caller::Streams),
    (Fault::Status(503), Caller::Retries),
    (Fault::ConnectFails, Caller::Sends),
    (Fault::StaleConnection, Caller::Sends),
    (Fault::SendFails, Caller::Retries),
    (Fault::Broken(200, Break::Fails), Caller::Sends),
    (Fault::Broken(200, Break::Fails), Caller::Streams),
    (Fault::Broken(200, Break::Stalls), Caller::Streams),
    (Fault::Broken(200, Break::Stalls), Caller::Cancels),
];

/// Each secret is quoted alone in these, with no name to give it away.
const QUOTING_A_SECRET: [(Fault, Caller); 7] = [
    (Fault::Status(200), Caller::Sends),
    (Fault::Status(400), Caller::SendsRaw),
    (Fault::SendFails, Caller::Sends),
    (Fault::Edge, Caller::Sends),
    (Fault::Broken(400, Break::Fails), Caller::Sends),
    (Fault::Broken(400, Break::Stalls), Caller::Sends),
    (Fault::Broken(200, Break::Overflows), Caller::Sends),
];

/// Every case, for this many secrets.
pub(crate) fn all(secrets: usize) -> impl Iterator<Item = Case> {
    let cases = |table: &'static [_], quote, encodings: &'static [_]| {
        table.iter().flat_map(move |&(fault, caller)| {
            encodings.iter().map(move |&encoding| Case {
                fault,
                caller,
                quote,
                encoding,
            })
        })
    };
    let alone = (0..secrets).map(Quote::Secret).chain([Quote::Signature]);
    cases(&QUOTING_THE_REQUEST, Quote::Request, &Encoding::ALL)
        .chain(cases(&QUIET, Quote::Request, &[Encoding::Raw]))
        .chain(alone.flat_map(move |quote| cases(&QUOTING_A_SECRET, quote, &Encoding::ALL)))
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.fault {
            Fault::ConnectHangs => return f.write_str("a connect that hangs"),
            Fault::Silence => return f.write_str("no reply"),
            Fault::ConnectFails => f.write_str("a failed connect"),
            Fault::StaleConnection => f.write_str("a stale connection"),
            Fault::SendFails => f.write_str("a transport error"),
            Fault::Status(status) => write!(f, "a {status}"),
            Fault::Broken(status, Break::Overflows) => write!(f, "an oversized {status}"),
            Fault::Broken(status, _) => write!(f, "a {status} cut short"),
            Fault::Edge => f.write_str("a long 400"),
        }?;
        let quote = match self.quote {
            Quote::Request => "the request",
            Quote::Secret(_) | Quote::Signature => "a secret",
        };
        let encoding = match self.encoding {
            Encoding::Raw => "as it is",
            Encoding::Percent => "percent-encoded",
            Encoding::Json => "in JSON",
        };
        write!(f, " that quotes {quote} {encoding}")
    }
}
