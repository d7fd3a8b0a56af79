//! Measures ozk beside what a trading engine would use instead. The method is in
//! `docs/performance.md`.

mod admit;
mod allocations;
mod call;
mod clients;
mod cores;
mod growth;
mod mask;
mod measure;
mod order;
mod quota;
mod report;
mod server;
mod sign;

use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;

use report::Comparison;

type Benchmark = fn() -> Result<Vec<Comparison>>;

const BENCHMARKS: [(&str, Benchmark); 9] = [
    ("call_cpu", call::cpu),
    ("call_allocations", call::allocations),
    ("call_cpu_logged", call::cpu_logged),
    ("call_latency", call::latency),
    ("sign", sign::run),
    ("admit", admit::run),
    ("mask_scan", mask::run),
    ("quota", quota::run),
    ("growth", growth::run),
];

/// Measures ozk beside its peers. Fails if a measured operation does, not if a target is missed.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Options {
    /// Run only this benchmark
    #[arg(value_parser = PossibleValuesParser::new(BENCHMARKS.map(|(name, _)| name)))]
    name: Option<String>,
    /// Print one line of JSON for each comparison, and nothing else
    #[arg(long)]
    json: bool,
}

fn main() -> Result<()> {
    let Options { name, json } = Options::parse();
    match BENCHMARKS
        .iter()
        .find(|(known, _)| name.as_deref() == Some(known))
    {
        Some(&(name, benchmark)) => run(name, benchmark, json),
        None => BENCHMARKS
            .iter()
            .try_for_each(|(name, _)| run_apart(name, json)),
    }
}

fn run(name: &str, benchmark: Benchmark, json: bool) -> Result<()> {
    if !cores::pin(cores::Side::Client, 0) {
        eprintln!("note: no two cores can be pinned here, so expect a wide spread");
    }
    let comparisons = benchmark().with_context(|| format!("`{name}` failed"))?;
    let out = &mut std::io::stdout().lock();
    if json {
        report::json(out, name, &comparisons)
    } else {
        report::table(out, name, &comparisons)
    }
}

/// A subscriber, a paused clock and a used heap each last as long as their process.
fn run_apart(name: &str, json: bool) -> Result<()> {
    let mut child = Command::new(std::env::current_exe()?);
    let status = child.arg(name).args(json.then_some("--json")).status()?;
    ensure!(status.success(), "`{name}` ended with {status}");
    Ok(())
}
