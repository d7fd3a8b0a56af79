//! One open connection.
//!
//! No task drives it: whoever holds it polls hyper's connection future. So a drop closes
//! the socket at once, a request is written by the poll that sends it, and an idle pool
//! runs nothing.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use ozk_core::Result;
use tokio::task::coop::unconstrained;
use tokio::time::Instant;

use crate::census::Entry;
use crate::pool::Slot;
use crate::socket::Signals;
use crate::{Body, Io, failure};

/// The most that a reply's status line and headers may take.
const MAX_HEAD: usize = 64 * 1024;
/// The most that one connection buffers in each direction.
const MAX_BUFFER: usize = 256 * 1024;
/// After this much rest, a check for the peer's close is worth a system call.
const RECHECK_AFTER: Duration = Duration::from_millis(1);
/// A wait that is given up sooner says more about the caller than about the network.
const SUSPICIOUS_SILENCE: Duration = Duration::from_millis(100);

/// The same box moves from the pool to the caller, into the reply's body and back.
pub(crate) struct Link {
    /// `None` once closed.
    pub(crate) http: Option<Http>,
    pub(crate) signals: Arc<Signals>,
    /// `None` while in the pool.
    pub(crate) slot: Option<Slot>,
    pub(crate) phase: Phase,
    pub(crate) write_before: Option<Instant>,
    pub(crate) history: History,
}

pub(crate) struct Http {
    pub(crate) sender: http1::SendRequest<Body>,
    connection: http1::Connection<TokioIo<Box<dyn Io>>, Body>,
    _entry: Entry,
}

#[derive(Clone, Copy)]
pub(crate) enum Phase {
    Unused,
    AwaitingHead { since: Instant },
    ReadingBody { stalled_since: Option<Instant> },
}

#[derive(Clone, Copy)]
pub(crate) struct History {
    /// How often the pool had been closed when this was dialled.
    pub(crate) epoch: u64,
    /// Taken before the name was resolved, so that the lifetime bounds the address's age.
    pub(crate) born: Instant,
    /// When the peer last showed life.
    pub(crate) heard: Instant,
    /// When the kernel was last asked for input.
    pub(crate) checked: Instant,
    pub(crate) idle_timeout: Duration,
    /// Whether any reply has come.
    pub(crate) answered: bool,
}

impl Http {
    pub(crate) async fn start(io: Box<dyn Io>, entry: Entry) -> Result<Self> {
        let handshake = http1::Builder::new()
            // Queues a body's chunks instead of copying them.
            .writev(true)
            .max_header_size(MAX_HEAD)
            .max_buf_size(MAX_BUFFER)
            .handshake(TokioIo::new(io));
        let (sender, connection) =
            (handshake.await).map_err(|cause| failure::caused("HTTP could not start", &cause))?;
        Ok(Self {
            sender,
            connection,
            _entry: entry,
        })
    }
}

impl Link {
    /// Reads and writes as far as the socket allows.
    pub(crate) fn drive(&mut self, cx: &mut Context<'_>) {
        // hyper hands any error that matters to the reply or to its body.
        if let Some(http) = &mut self.http
            && Pin::new(&mut http.connection).poll(cx).is_ready()
        {
            self.http = None;
        }
    }

    /// Drives outside tokio's budget, which could otherwise hide a close, or make a request
    /// that is already stamped wait for the task's next turn.
    pub(crate) fn drive_at_once(&mut self, cx: &mut Context<'_>) {
        let drive = poll_fn(|cx| {
            self.drive(cx);
            Poll::Ready(())
        });
        let _ = pin!(unconstrained(drive)).poll(cx);
    }

    /// Whether a request can be written now. A close, or bytes that nobody asked for, end it.
    pub(crate) fn probe(&mut self, now: Instant) -> bool {
        self.recheck_if_rested(now);
        self.drive_at_once(&mut Context::from_waker(Waker::noop()));
        self.is_ready()
    }

    /// Marks the start of a request. hyper reads before it writes, so this is a last probe.
    pub(crate) fn begin(&mut self, now: Instant) {
        self.phase = Phase::AwaitingHead { since: now };
        self.signals.written.set(false);
        self.recheck_if_rested(now);
    }

    fn recheck_if_rested(&mut self, now: Instant) {
        let rested = now - self.history.checked >= RECHECK_AFTER;
        self.signals.recheck.set(rested);
        if rested {
            self.history.checked = now;
        }
    }

    /// Whether the last exchange is over in both directions. A reply can outrun its request.
    pub(crate) fn is_ready(&self) -> bool {
        let ready = self
            .http
            .as_ref()
            .is_some_and(|http| http.sender.is_ready());
        ready && !self.signals.congested.get()
    }

    /// Gives the connection back after a whole reply.
    pub(crate) fn release(mut self: Box<Self>) {
        self.phase = Phase::Unused;
        let Some(slot) = self.slot.take() else { return };
        let now = Instant::now();
        (self.history.heard, self.history.checked) = (now, now);
        // The poll that read the reply may have run out of budget before hyper came to rest.
        if self.is_ready() || self.probe(now) {
            slot.pool().put(self, now);
        } else {
            drop(self);
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let Some(slot) = self.slot.take() else { return };
        let now = Instant::now();
        let silent_since = match self.phase {
            Phase::Unused if self.is_ready() => {
                let unused = Self {
                    http: self.http.take(),
                    signals: self.signals.clone(),
                    slot: None,
                    write_before: None,
                    ..*self
                };
                return slot.pool().put(Box::new(unused), now);
            }
            Phase::Unused => None,
            Phase::AwaitingHead { since } => {
                self.signals.abort.set(true);
                Some(since)
            }
            Phase::ReadingBody { stalled_since } => stalled_since,
        };
        // Closed before the slot is free, so that the pool's bound holds at every moment.
        self.http = None;
        if let Some(since) = silent_since.filter(|&since| now - since >= SUSPICIOUS_SILENCE) {
            slot.pool().distrust(since);
        }
    }
}

/// Polls without asking to be woken, and outside tokio's budget, which could otherwise
/// hide a ready value behind a wake-up that nobody would get.
pub(crate) fn poll_quietly<F: Future>(future: F) -> Poll<F::Output> {
    pin!(unconstrained(future)).poll(&mut Context::from_waker(Waker::noop()))
}
