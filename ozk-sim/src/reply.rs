//! A reply, before any fault has damaged it.

use std::fmt::{self, Display, Write};
use std::time::Duration;

use bytes::Bytes;
use percent_encoding::{CONTROLS, utf8_percent_encode};

use crate::clock::system_time;

/// A status, headers and body, for [`Fault::reply`](crate::Fault::reply) and
/// [`Exchange::route`](crate::Exchange::route).
///
/// ```
/// let busy = ozk_sim::Reply::new(429).header("Retry-After", 2).json(r#"{"ok":false}"#);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Reply {
    pub(crate) status: u16,
    /// Whole header lines, each ending in CRLF.
    headers: String,
    pub(crate) body: Bytes,
}

/// How the end of a body is marked.
#[derive(Clone, Copy)]
pub(crate) enum Framing {
    Length(u64),
    Chunked,
}

impl Reply {
    /// A reply with this status and no body. `Content-Length` is added, and `Date` unless set.
    pub fn new(status: u16) -> Self {
        Self {
            status,
            headers: String::new(),
            body: Bytes::new(),
        }
    }

    /// Adds a header. Control characters are percent-escaped, so that it stays one header.
    pub fn header(mut self, name: &str, value: impl Display) -> Self {
        let line = format!("{name}: {value}");
        self.headers.extend(utf8_percent_encode(&line, CONTROLS));
        self.headers.push_str("\r\n");
        self
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into().into();
        self
    }

    /// Sets the body to this text, and the content type to JSON.
    pub fn json(self, json: impl Display) -> Self {
        self.header("Content-Type", "application/json")
            .body(json.to_string())
    }

    pub(crate) fn head(&self, framing: Framing, now: Duration) -> String {
        let status = http::StatusCode::from_u16(self.status).ok();
        let reason = status
            .and_then(|status| status.canonical_reason())
            .unwrap_or_default();
        let mut head = String::with_capacity(self.headers.len() + self.body.len() + 128);
        let _ = write!(
            head,
            "HTTP/1.1 {} {reason}\r\n{}",
            self.status, self.headers
        );
        let mut names = self
            .headers
            .lines()
            .filter_map(|line| line.split(':').next());
        if !names.any(|name| name.eq_ignore_ascii_case("date")) {
            let _ = write!(
                head,
                "Date: {}\r\n",
                httpdate::HttpDate::from(system_time(now))
            );
        }
        let _ = match framing {
            Framing::Length(length) => write!(head, "Content-Length: {length}\r\n\r\n"),
            Framing::Chunked => write!(head, "Transfer-Encoding: chunked\r\n\r\n"),
        };
        head
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply")
            .field("status", &self.status)
            .finish_non_exhaustive()
    }
}
