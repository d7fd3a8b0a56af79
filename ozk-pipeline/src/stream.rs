use std::pin::pin;
use std::{fmt, mem};

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use ozk_core::{Error, Outcome, Result};
use ozk_transport::Body;
use tokio::time::Instant;

use crate::run::{Cancel, Deadline};
use crate::{Response, unpoisoned};

/// A successful reply whose body is read in pieces. Dropping it closes its connection.
pub struct StreamingResponse {
    head: Response,
    body: Result<Body, Error>,
    deadline: Instant,
    cancel: Cancel,
}

impl StreamingResponse {
    pub(crate) fn new(mut head: Response, cancel: Cancel) -> Self {
        let (body, deadline) = match head.unread.take() {
            Some(unread) => unpoisoned(unread.into_inner()),
            // A hook answered, or the classifier accepted another status: all of it is here.
            None => (mem::take(&mut head.body).into(), Instant::now()),
        };
        Self {
            head,
            body: Ok(body),
            deadline,
            cancel,
        }
    }

    /// The HTTP status.
    pub fn status(&self) -> StatusCode {
        self.head.status()
    }

    /// The headers.
    pub fn headers(&self) -> &HeaderMap {
        self.head.headers()
    }

    /// The next piece of the body, or `None` at its end. A failure is
    /// [`Executed`](Outcome::Executed), and is repeated by later calls.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let body = self.body.as_mut().map_err(|error| error.clone())?;
        let deadline = Deadline::overall(self.deadline);
        let read = async {
            if body.as_bytes().is_none() {
                self.cancel.check(deadline).await?;
            }
            self.cancel.bound(deadline, pin!(body.chunk())).await
        };
        read.await.map_err(|error| {
            let error = error.with_outcome(Outcome::Executed).permanent();
            let error = self.head.masking(|masker| error.redacted(&masker));
            self.body = Err(error.clone());
            error
        })
    }
}

impl fmt::Debug for StreamingResponse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StreamingResponse")
            .field(&self.head)
            .finish()
    }
}
