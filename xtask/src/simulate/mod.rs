//! The real pipeline and transport against the simulated exchange, under seeded faults.

mod caller;
mod checks;
mod desk;
mod dice;
mod line;
mod meddling;
mod network;
mod notes;
mod plan;
mod replies;
mod run;
pub(crate) mod soak;
#[cfg(test)]
mod tests;
mod tls;
mod upsets;
mod weather;
mod witness;
mod world;

use std::hash::{DefaultHasher, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow, bail, ensure};

use notes::Tally;
use run::{Report, Simulator};
use world::Untouched;

/// From this many runs on, an optimised build repays its time, and every fault must fire.
const LONG_RUN: u64 = 200;
const SHORT_RUN: u64 = 20;
const VIOLATIONS_SHOWN: usize = 10;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The first seed; each further run takes the next [default: 0]
    #[arg(long)]
    seed: Option<u64>,
    /// How many runs of 400 calls [default: 20, or 1 with --seed]
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..))]
    runs: Option<u64>,
    /// Print each run's settings, log and errors
    #[arg(long)]
    log: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let runs = options
        .runs
        .unwrap_or(options.seed.map_or(SHORT_RUN, |_| 1));
    if runs >= LONG_RUN && cfg!(debug_assertions) {
        return rerun_optimised();
    }
    let simulator = Simulator::new()?;
    let mut tally: Tally = expected_events().map(|event| (event, 0)).collect();
    let (mut calls, mut requests, mut digest) = (0, 0, DefaultHasher::new());
    for seed in (0..runs).map(|run| options.seed.unwrap_or(0).wrapping_add(run)) {
        let report = catch_unwind(AssertUnwindSafe(|| simulator.run(seed, &Untouched)))
            .unwrap_or_else(|_| Err(anyhow!("the run panicked")))
            .and_then(|report| accept(report, options.log))
            .map_err(|error| {
                error.context(format!(
                    "replay with `cargo xtask simulate --seed {seed} --log`"
                ))
            })?;
        (calls, requests) = (calls + report.calls, requests + report.requests);
        digest.write_u64(report.digest);
        for (event, count) in report.tally {
            *tally.entry(event).or_default() += count;
        }
    }

    for (event, count) in &tally {
        println!("{count:>9}  {event}");
    }
    let digest = digest.finish();
    println!("{runs} runs, {calls} calls, {requests} requests, no violation; digest {digest:016x}");
    tally.retain(|_, count| *count == 0);
    ensure!(
        runs < LONG_RUN || tally.is_empty(),
        "never happened: {:?}",
        tally.keys()
    );
    Ok(())
}

fn accept(report: Report, show_log: bool) -> Result<Report> {
    if show_log {
        println!("{}\n{}", report.plan, report.printed);
    }
    let violations = &report.violations.0;
    for (check, detail) in violations.iter().take(VIOLATIONS_SHOWN) {
        println!("{check:?}: {detail}\n");
    }
    if !violations.is_empty() {
        bail!(
            "violations: {}; digest {:016x}",
            violations.len(),
            report.digest
        );
    }
    Ok(report)
}

fn expected_events() -> impl Iterator<Item = &'static str> {
    fn names<T>(table: &'static [(&'static str, T)]) -> impl Iterator<Item = &'static str> {
        table.iter().map(|(name, _)| *name)
    }
    names(network::DIAL_FAULTS)
        .chain(names(line::WRITE_FAULTS))
        .chain(names(line::READ_FAULTS))
        .chain(names(replies::FAULTS))
        .chain(names(upsets::UPSETS))
        .chain([
            meddling::CANCELLED,
            meddling::DROPPED,
            meddling::NEGLECTED,
            meddling::STARVED,
        ])
        .chain([desk::TOKEN_FAILED])
        .chain(caller::ENDINGS.iter().copied())
}

fn rerun_optimised() -> Result<()> {
    let status = crate::cargo()
        .args([
            "run",
            "--quiet",
            "--release",
            "--package",
            "xtask",
            "--bin",
            "xtask",
            "--",
        ])
        .args(std::env::args_os().skip(1))
        .status()?;
    ensure!(status.success(), "the optimised run failed");
    Ok(())
}
