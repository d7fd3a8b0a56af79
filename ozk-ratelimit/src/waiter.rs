use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use ozk_core::Result;
use tokio::time::{Instant, sleep_until};

use crate::Permit;
use crate::driver::Driver;
use crate::ledger::{TicketId, Turn};

/// A place in the queue, given up on drop.
pub(crate) struct Waiter {
    driver: Arc<Driver>,
    ticket: TicketId,
    collected: bool,
}

impl Waiter {
    pub(crate) fn new(driver: Arc<Driver>, ticket: TicketId) -> Self {
        Self {
            driver,
            ticket,
            collected: false,
        }
    }

    pub(crate) async fn wait(mut self) -> Result<Permit> {
        let mut timer = pin!(sleep_until(Instant::now()));
        poll_fn(|cx| {
            let turn = self
                .driver
                .with(|ledger| ledger.turn(self.ticket, cx.waker()));
            match turn {
                Turn::Admitted { deadline, leased } => {
                    self.collected = true;

                    let permit = Permit::new(Arc::clone(&self.driver), self.ticket, deadline);
                    Poll::Ready(Ok(if leased { permit.leased() } else { permit }))
                }
                Turn::Refused(error) => Poll::Ready(Err(error)),
                Turn::Wait { until } => {
                    timer.as_mut().reset(self.driver.instant(until));
                    if timer.as_mut().poll(cx).is_ready() {
                        cx.waker().wake_by_ref();
                    }
                    Poll::Pending
                }
            }
        })
        .await
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        if !self.collected {
            self.driver.with(|ledger| ledger.withdraw(self.ticket));
        }
    }
}
