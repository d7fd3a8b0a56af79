//! Writing the request, reading the reply, and telling the limiter what it said.

use std::pin::pin;
use std::sync::Mutex;

use bytes::{Bytes, BytesMut};
use http::{HeaderMap, Request, StatusCode};
use ozk_core::{Category, Error, Outcome, Result, code};
use ozk_mask::Extent;
use ozk_ratelimit::{Pause, Permit};
use ozk_transport::{Body, Connection};

use super::Reading;
use super::state::Try;
use crate::{Reply, Response, Verdict};

/// A reply whose head has arrived.
pub(super) struct Received {
    status: StatusCode,
    headers: HeaderMap,
    body: Bytes,
    rest: Rest,
}

/// What became of the body beyond the part that was read.
enum Rest {
    None,
    Unread(Box<Body>),
    Lost(Error),
}

impl Try<'_> {
    pub(super) async fn exchange(
        &mut self,
        permit: &Permit,
        mut connection: Box<dyn Connection>,
        request: Request<Body>,
    ) -> Result<Received> {
        let run = self.run;
        permit.mark_sent()?;
        self.log.writing();
        let deadline = run.deadline.or_attempt(permit.deadline());
        connection.write_before(deadline.at);

        // Outside the future, so that an interruption does not lose a 429's head.
        let (mut head, mut buffer) = (None, Buffer::default());
        let mut transport_said = None;
        let reply = connection.send(request);
        let round_trip = async {
            let reply = reply.await.map_err(|error| {
                transport_said = Some(error.outcome());
                match error.code() {
                    code::ATTEMPT_TIMEOUT => deadline.error(),
                    _ => error,
                }
            })?;
            let (parts, mut body) = reply.into_parts();
            head = Some((parts.status, parts.headers));
            if run.reading == Reading::Streamed && parts.status.is_success() {
                return Ok(Rest::Unread(Box::new(body)));
            }
            buffer
                .read(&mut body, run.shared().max_response_body)
                .await?;
            Ok(Rest::None)
        };
        let rest = run.cancel.bound(deadline, pin!(round_trip)).await;

        match (head, rest) {
            (Some((status, headers)), rest) => Ok(Received {
                status,
                headers,
                body: buffer.into_bytes(),
                rest: rest.unwrap_or_else(Rest::Lost),
            }),
            (None, Err(error)) if transport_said == Some(Outcome::NotSent) => {
                permit.mark_unsent();
                self.log.handed_back();
                Err(error)
            }
            (None, rest) => {
                let silence = || Error::new(code::NETWORK, Category::Network, "no reply came");
                Err(rest
                    .err()
                    .unwrap_or_else(silence)
                    .with_outcome(Outcome::Unknown))
            }
        }
    }

    pub(super) fn judge(&mut self, permit: Permit, received: Received) -> Result<Response> {
        let result = self.classify(Some(&permit), received);
        permit.finish();
        result
    }

    pub(super) fn judge_hook_reply(&mut self, reply: http::Response<Bytes>) -> Result<Response> {
        let (parts, body) = reply.into_parts();
        let (status, headers) = (parts.status, parts.headers);
        self.classify(
            None,
            Received {
                status,
                headers,
                body,
                rest: Rest::None,
            },
        )
    }

    fn classify(&mut self, permit: Option<&Permit>, received: Received) -> Result<Response> {
        let (run, shared) = (self.run, self.run.shared());
        let Received {
            status,
            headers,
            body,
            rest,
        } = received;
        let mut response = Response {
            status,
            headers,
            body,
            attempts: self.number,
            error: None,
            masker: shared.masker.clone(),
            signed: self.log.signature().cloned(),
            unread: None,
        };
        let verdict = match rest {
            Rest::Unread(_) => Verdict::success(),
            _ => shared.classifier.classify(&Reply {
                call: run.call,
                response: &response,
            }),
        };
        if let Some(permit) = permit {
            let in_headers = shared
                .usage_headers
                .iter()
                .filter_map(|header| header.read(&response.headers));
            for (bucket, usage) in in_headers.chain(
                verdict
                    .usage
                    .iter()
                    .map(|(bucket, usage)| (&**bucket, *usage)),
            ) {
                self.log.unless_ok(permit.report(bucket, usage));
            }
        }
        let failure = if verdict.is_routine() {
            None
        } else {
            self.act_on(permit, verdict, &response)
        };

        match (rest, failure) {
            // Venues fail inside a 200 and say "unknown" inside a 400: half a reply settles nothing.
            (Rest::Lost(mut error), failure) => {
                if let Some(wait) = failure.and_then(|failure| failure.retry_after()) {
                    error = error.with_retry_after(wait);
                }
                Err(response.explain(error.with_outcome(Outcome::Unknown), Extent::Cut))
            }
            (Rest::Unread(body), _) => {
                response.unread = Some(Box::new(Mutex::new((*body, run.deadline.at))));
                Ok(response)
            }
            (Rest::None, None) => {
                self.log.reply_body(&response);
                Ok(response)
            }
            (Rest::None, Some(error)) => {
                self.log.reply_body(&response);
                let error = self.log.seal(response.explain(error, Extent::Whole));
                response.error = Some(error.clone());
                run.keep_failed(response);
                Err(error)
            }
        }
    }

    fn act_on(
        &self,
        permit: Option<&Permit>,
        mut verdict: Verdict,
        response: &Response,
    ) -> Option<Error> {
        let shared = self.run.shared();
        let wait = ozk_retry::parse_retry_after(&response.headers, shared.clock.now());
        if let Some(pause) = verdict.take_pause(response.status, wait) {
            let applied = match permit {
                Some(permit) => permit.pause(&pause),
                None => shared.limiter.pause(&pause),
            };
            // A misspelt bucket must not turn a 429 into no pause at all.
            if applied.is_err() {
                let all = pause
                    .duration()
                    .into_iter()
                    .fold(Pause::all(), Pause::lasting);
                self.log.unless_ok(shared.limiter.pause(&all).and(applied));
            }
        }
        let error =
            response.masking(|masker| verdict.into_error(response.status, wait, &masker))?;
        if let (StatusCode::UNAUTHORIZED, Some(bearer), Some(grant)) =
            (response.status, &shared.bearer, &self.grant)
        {
            bearer.revoke(grant);
        }
        Some(error)
    }
}

/// A body being read. One that comes in a single piece is never copied.
#[derive(Default)]
struct Buffer {
    first: Bytes,
    joined: BytesMut,
}

impl Buffer {
    async fn read(&mut self, body: &mut Body, limit: usize) -> Result<()> {
        let too_large = || {
            let cause = "the reply's body exceeds `max_response_body`";
            Err(Error::new(
                code::RESPONSE_TOO_LARGE,
                Category::Unexpected,
                cause,
            ))
        };
        if body.length().is_some_and(|length| length > limit as u64) {
            return too_large();
        }
        let mut length = 0_usize;
        while let Some(piece) = body.chunk().await? {
            if piece.len() > limit - length {
                return too_large();
            }
            length += piece.len();
            if length == piece.len() {
                self.first = piece;
            } else {
                self.joined
                    .extend_from_slice(&std::mem::take(&mut self.first));
                self.joined.extend_from_slice(&piece);
            }
        }
        Ok(())
    }

    fn into_bytes(self) -> Bytes {
        if self.joined.is_empty() {
            self.first
        } else {
            self.joined.freeze()
        }
    }
}
