//! The stage order. The checks that the pipeline passes must fail on the wrong orders.

mod assembled;
mod checks;

use anyhow::{Result, ensure};

use self::assembled::Stage::{self, Connect, Limit, Log, Retry, Sign};
use self::checks::Check::{self, *};
use self::checks::Subject;
use super::Report;

/// Orders put together from the public crates, and exactly the checks that each must fail.
/// The right one shows that the others fail for their order alone.
const ASSEMBLED: [(&[Stage], &[Check]); 5] = [
    (&[Retry, Limit, Connect, Sign, Log], &[]),
    // Ozakboy.Http 0.2.0.
    (
        &[Sign, Limit, Retry, Log, Connect],
        &[
            EachAttemptPays,
            BackoffHoldsNoPermit,
            EachAttemptIsStamped,
            StampFollowsQueue,
            StampFollowsConnect,
        ],
    ),
    // The draft of Ozakboy.Http 0.3.0.
    (
        &[Retry, Sign, Limit, Log, Connect],
        &[StampFollowsQueue, StampFollowsConnect],
    ),
    (&[Retry, Limit, Sign, Log, Connect], &[StampFollowsConnect]),
    (&[Log, Retry, Limit, Connect, Sign], &[LogShowsWhatWasSent]),
];

pub(super) fn run() -> Result<Report> {
    let mut report = Report::default();
    for check in Check::ALL {
        report.check(format_args!("{check:?}"), check.run(Subject::Pipeline));
    }
    for (order, expected) in ASSEMBLED {
        report.check(format_args!("{order:?}"), fails_exactly(order, expected));
    }
    report.note(format_args!("{} checks", Check::ALL.len()));
    report.note(format_args!("against {} wrong orders", ASSEMBLED.len() - 1));
    Ok(report)
}

fn fails_exactly(order: &'static [Stage], expected: &[Check]) -> Result<()> {
    let fails = |check: &Check| check.run(Subject::Assembled(order)).is_err();
    let failed: Vec<_> = Check::ALL.into_iter().filter(fails).collect();
    ensure!(failed == expected, "failed {failed:?}, not {expected:?}");
    Ok(())
}
