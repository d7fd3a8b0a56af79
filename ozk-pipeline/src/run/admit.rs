//! The stages that wait, all of which come before the stamp.

use std::pin::pin;

use bytes::Bytes;
use ozk_core::{Category, Error, Result, code};
use ozk_ratelimit::{Patience, Permit, Priority};
use ozk_transport::Connection;
use tokio::time::Instant;

use super::state::{Admission, Try};
use crate::bearer::Grant;
use crate::hook::not_sent;

impl Try<'_> {
    pub(super) fn pass_breaker(&mut self) -> Result<()> {
        match self
            .run
            .policies
            .breaker
            .as_ref()
            .map(|breaker| breaker.check())
        {
            // A cancel is worth trying even against a peer that seems to be down.
            Some(Err(_)) if self.run.call.claim.is_urgent() => {}
            ticket => self.ticket = ticket.transpose()?,
        }
        Ok(())
    }

    pub(super) async fn ask_hooks(&mut self) -> Result<Option<http::Response<Bytes>>> {
        let run = self.run;
        for hook in &run.shared().hooks {
            let asked = async { hook.before_attempt(run.call).await.map_err(not_sent) };
            if let Some(reply) = run.cancel.bound(run.deadline, pin!(asked)).await? {
                self.admitted = true;
                return Ok(Some(reply));
            }
        }
        Ok(None)
    }

    pub(super) async fn resolve_token(&mut self) -> Result<()> {
        let run = self.run;
        if let Some(bearer) = &run.shared().bearer {
            self.grant = Some(run.cancel.bound(run.deadline, pin!(bearer.grant())).await?);
        }
        Ok(())
    }

    pub(super) async fn wait_for_permit(&mut self) -> Result<Permit> {
        let run = self.run;
        let (limiter, claim) = (&run.shared().limiter, &run.call.claim);
        let queued_at = Instant::now();
        let time_left = run.deadline.at.saturating_duration_since(queued_at);
        let patience = Patience::new(run.limits.acquire.min(time_left), run.limits.attempt);
        let permit = match self.admission {
            Admission::Queue => {
                run.cancel
                    .bound(run.deadline, pin!(limiter.acquire(claim, patience)))
                    .await
            }
            Admission::SpareOnly => {
                run.cancel
                    .bound(run.deadline, Box::pin(self.spare_permit()).as_mut())
                    .await
            }
        };
        match permit {
            Ok(permit) => {
                self.admitted = true;
                self.log.admitted(queued_at);
                Ok(permit)
            }
            Err(error) => {
                // Time spent in our own queue says nothing about the peer.
                self.ticket = None;
                let was_the_deadline =
                    error.code() == code::RATE_LIMIT_TIMEOUT && time_left < run.limits.acquire;
                if was_the_deadline {
                    run.cancel.check(run.deadline).await?;
                }
                Err(error)
            }
        }
    }

    /// A hedge takes neither the urgent reserve nor more than the retry budget allows.
    async fn spare_permit(&self) -> Result<Permit> {
        let run = self.run;
        let claim = run.call.claim.clone().priority(Priority::Normal);
        let permit = run
            .shared()
            .limiter
            .try_acquire(&claim, run.limits.attempt)
            .await?;
        if run
            .policies
            .budget
            .as_ref()
            .is_some_and(|budget| !budget.try_withdraw())
        {
            return Err(Error::new(
                code::RATE_LIMIT_TIMEOUT,
                Category::RateLimited,
                "the retry budget is spent",
            ));
        }
        Ok(permit)
    }

    /// Also the last look at the cancel signal and the clock before the request is written.
    pub(super) async fn connect(&self, permit: &Permit) -> Result<Box<dyn Connection>> {
        let run = self.run;
        let (transport, deadline) = (
            &run.shared().transport,
            run.deadline.or_attempt(permit.deadline()),
        );
        let connection = match transport.try_connect() {
            Some(connection) => connection,
            None => run
                .cancel
                .bound(deadline, pin!(transport.connect()))
                .await
                .map_err(not_sent)?,
        };
        run.cancel.check(deadline).await?;
        Ok(connection)
    }

    /// Whether a pause began, or the token ran out, while the attempt waited.
    pub(super) fn must_queue_again(&self) -> bool {
        let paused = self
            .run
            .shared()
            .limiter
            .paused_for(&self.run.call.claim)
            .is_some();
        paused || self.grant.as_ref().is_some_and(Grant::is_expired)
    }
}
