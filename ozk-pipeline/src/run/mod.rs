//! The order of the stages. No setting changes it.

mod admit;
mod interrupt;
mod network;
mod sign;
mod state;

use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;

use ozk_core::{Result, code};
use ozk_retry::hedge;

pub(crate) use interrupt::{Cancel, Deadline};
pub(crate) use state::Reading;
use state::{Admission, Run, Try};

use crate::{Call, Response};

/// How often one attempt may start over with nothing sent.
const MAX_RESTARTS: u32 = 8;

/// One call: its hooks once, then attempts for as long as another is safe and worthwhile.
pub(crate) async fn call(call: &mut Call, cancel: &Cancel, reading: Reading) -> Result<Response> {
    let run = Run::start(call, cancel, reading).await?;
    let mut retries = run.retries();
    let error = loop {
        let attempt = match run.call.hedge_after {
            None => run.attempt().await,
            Some(delay) => {
                let copies = || {
                    hedge(
                        run.call.idempotency(),
                        delay,
                        run.attempt(),
                        run.spare_attempt(),
                    )
                };
                Box::pin(copies()).await
            }
        };
        let pause = match attempt {
            Ok(response) => return Ok(run.succeed(response)),
            Err(error) => retries.after(error, run.shared().limiter.paused_for(&run.call.claim)),
        };
        // The failed attempt has given up its permit, so backing off holds no quota.
        match pause {
            Ok(wait) => match run.back_off(wait).await {
                Ok(()) => {}
                Err(error) => break retries.conclude(error),
            },
            Err(error) => break error,
        }
    };
    run.fail(error)
}

impl Try<'_> {
    /// One attempt.
    async fn stages(&mut self) -> Result<Response> {
        self.pass_breaker()?;
        if let Some(reply) = self.ask_hooks().await? {
            return self.judge_hook_reply(reply);
        }
        'queue: loop {
            self.resolve_token().await?;
            let permit = self.wait_for_permit().await?; // the attempt clock starts here
            loop {
                let connection = self.connect(&permit).await?;
                if self.must_queue_again() && self.may_restart() {
                    continue 'queue;
                }
                let request = self.sign(&permit, &connection)?;
                self.log.sending(&request);
                match self.exchange(&permit, connection, request).await {
                    Err(error) if error.code() == code::STALE_CONNECTION && self.may_restart() => {}
                    Err(error) => return Err(error),
                    Ok(received) => return self.judge(permit, received),
                }
            }
        }
    }

    fn may_restart(&mut self) -> bool {
        self.restarts += 1;
        let body_is_intact = self.run.call.content.is_replayable() || !self.log.was_signed();
        self.restarts <= MAX_RESTARTS && body_is_intact
    }
}

impl Run<'_> {
    async fn attempt(&self) -> Result<Response> {
        let mut attempt = Try::new(self, Admission::Queue);
        let result = attempt.stages().await;
        attempt.end(result)
    }

    /// A hedge's second copy, or `None` where it would not be allowed to leave at once.
    async fn spare_attempt(&self) -> Option<Result<Response>> {
        let mut attempt = Try::new(self, Admission::SpareOnly);
        let result = attempt.stages().await;
        if result.is_err() && !attempt.admitted {
            self.attempts.fetch_sub(1, Relaxed);
            return None;
        }
        Some(attempt.end(result))
    }

    async fn back_off(&self, wait: std::time::Duration) -> Result<()> {
        crate::telemetry::backing_off(self.call, self.attempts.load(Relaxed), wait);
        let sleep = async {
            tokio::time::sleep(wait).await;
            Ok(())
        };
        self.cancel.bound(self.deadline, pin!(sleep)).await
    }
}
