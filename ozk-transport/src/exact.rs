use std::task::{Context, Poll, ready};

use bytes::Bytes;
use ozk_core::Result;

use crate::{Body, failure};

/// Holds a body to its declared length.
pub(crate) struct Exact {
    body: Body,
    expected: u64,
    /// Withheld until the body ends. Sent at once, it would complete the request,
    /// and the peer would act on the first part of a body that is too long.
    last: Option<Bytes>,
}

impl Exact {
    pub(crate) fn new(body: Body, length: u64) -> Self {
        Self {
            body,
            expected: length,
            last: None,
        }
    }

    pub(crate) fn length(&self) -> u64 {
        self.expected + self.last.as_ref().map_or(0, |last| last.len() as u64)
    }

    pub(crate) fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>>> {
        while let Some(chunk) = ready!(self.body.poll_chunk(cx))? {
            self.expected = (self.expected.checked_sub(chunk.len() as u64))
                .ok_or_else(|| failure::request_body("the body is longer than declared"))?;
            if self.expected > 0 {
                return Poll::Ready(Ok(Some(chunk)));
            }
            if !chunk.is_empty() {
                self.last = Some(chunk);
            }
        }
        Poll::Ready(match self.expected {
            0 => Ok(self.last.take()),
            _ => Err(failure::request_body("the body is shorter than declared")),
        })
    }
}
