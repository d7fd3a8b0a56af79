//! One request and its reply, on a connection that the caller's task drives.
//!
//! hyper's channels fill only while [`Link::drive`] runs, so they are polled without a
//! waker: with one, every reply would wake the task that is already reading it.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body::Body as _;
use hyper::body::Incoming;
use ozk_core::{Outcome, Result, code};
use sync_wrapper::SyncWrapper;
use tokio::time::Instant;

use crate::link::{Link, Phase, poll_quietly};
use crate::{Body, BoxFuture, Connection, failure, framing};

impl Connection for Link {
    fn send(
        mut self: Box<Self>,
        mut request: Request<Body>,
    ) -> BoxFuture<'static, Result<Response<Body>>> {
        Box::pin(async move {
            let deadline = self.write_before.take();
            let is_too_late = move |now| deadline.is_some_and(|deadline| now >= deadline);
            let (Some(http), Some(slot)) = (&mut self.http, &self.slot) else {
                return Err(failure::stale());
            };
            framing::frame(&mut request, slot.pool().host_header())?;
            if request.body().length() == Some(0) && !request.body().is_end_stream() {
                // The head alone completes the request, so the stream must prove empty first.
                let end = request.body_mut().chunk().await;
                end.map_err(|error| failure::of_request_body(&error))?;
            }

            let since = Instant::now();
            if is_too_late(since) {
                return Err(failure::too_late(Outcome::NotSent));
            }
            let streamed = request.body().as_bytes().is_none();
            let mut head = pin!(http.sender.send_request(request));
            self.begin(since);
            let mut woken = false;
            let head = poll_fn(|cx| {
                if !std::mem::replace(&mut woken, true) {
                    self.drive_at_once(cx);
                    return poll_quietly(head.as_mut()).map(Some);
                }
                if (streamed || self.signals.congested.get()) && is_too_late(Instant::now()) {
                    return Poll::Ready(None);
                }
                // Woken, the reply is most likely there. hyper would keep a waker given to
                // it now, and use it when the body is taken.
                self.drive(&mut Context::from_waker(Waker::noop()));
                if let ready @ Poll::Ready(_) = poll_quietly(head.as_mut()) {
                    return ready.map(Some);
                }
                self.drive(cx);
                poll_quietly(head.as_mut()).map(Some)
            });
            match head.await {
                Some(Ok(head)) => Ok(self.answered(head)),
                Some(Err(cause)) => Err(self.failed(&cause, since)),
                None => Err(failure::too_late(Outcome::Unknown)),
            }
        })
    }

    fn write_before(&mut self, deadline: Instant) {
        self.write_before = Some(deadline);
    }
}

impl Link {
    fn answered(mut self: Box<Self>, head: Response<Incoming>) -> Response<Body> {
        self.phase = Phase::ReadingBody {
            stalled_since: None,
        };
        if !std::mem::replace(&mut self.history.answered, true)
            && let Some(limit) = announced_idle_limit(head.headers())
        {
            self.history.idle_timeout = self.history.idle_timeout.min(limit);
        }
        let link = SyncWrapper::new(self);
        head.map(|incoming| Body::reply(Reply { incoming, link }))
    }

    fn failed(&self, cause: &hyper::Error, since: Instant) -> ozk_core::Error {
        let error = failure::unanswered(cause, self.signals.written.get());
        // A restart or a lost NAT entry shows only on writing, and would cost each idle
        // connection one more unknown outcome.
        if error.code() == code::NETWORK
            && !cause.is_parse()
            && let Some(slot) = &self.slot
        {
            slot.pool().distrust(since);
        }
        error
    }
}

/// Reads `Keep-Alive: timeout=5`, less a margin: a request that crosses the peer's close
/// has an unknown outcome.
fn announced_idle_limit(headers: &HeaderMap) -> Option<Duration> {
    let parameters = headers.get("keep-alive")?.to_str().ok()?.split(',');
    let (_, seconds) = parameters
        .filter_map(|parameter| parameter.split_once('='))
        .find(|(name, _)| name.trim().eq_ignore_ascii_case("timeout"))?;
    let limit = Duration::from_secs(seconds.trim().parse().ok()?);
    Some(limit - (limit / 2).min(Duration::from_secs(1)))
}

/// A reply's body, with the connection that it is arriving on.
pub(crate) struct Reply {
    incoming: Incoming,
    link: SyncWrapper<Box<Link>>,
}

impl Reply {
    pub(crate) fn length(&self) -> Option<u64> {
        self.incoming.size_hint().exact()
    }

    pub(crate) fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>>> {
        let link = self.link.get_mut();
        let mut chunk = take_buffered(&mut self.incoming);
        if chunk.is_pending() {
            link.drive(cx);
            chunk = take_buffered(&mut self.incoming);
        }
        if let Phase::ReadingBody { stalled_since } = &mut link.phase {
            *stalled_since =
                (chunk.is_pending()).then(|| stalled_since.unwrap_or_else(Instant::now));
        }
        chunk
    }

    pub(crate) fn finish(self) {
        self.link.into_inner().release();
    }
}

fn take_buffered(incoming: &mut Incoming) -> Poll<Result<Option<Bytes>>> {
    let frame = Pin::new(incoming).poll_frame(&mut Context::from_waker(Waker::noop()));
    frame.map(|frame| match frame {
        // Trailers come last, and are dropped.
        Some(Ok(frame)) => Ok(frame.into_data().ok()),
        Some(Err(cause)) => Err(failure::cut_reply(&cause)),
        None => Ok(None),
    })
}
