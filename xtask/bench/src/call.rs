//! The cost of a whole call.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Result, ensure};
use tokio::runtime::{Builder, Runtime};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::clients::Client;
use crate::cores::{self, Side};
use crate::measure::{self, MICROSECONDS, Samples, interleave};
use crate::report::{Comparison, Target};
use crate::server::{ACCEPTED, Server};

const CONCURRENCIES: [usize; 2] = [1, 64];
const ROUNDS: usize = 61;
const CALLS: usize = 64 * 16;

pub type Make = fn(&Server) -> Result<Client>;

const EVERYONE: [Make; 4] = [
    Client::ozk,
    Client::hyper_util,
    Client::reqwest,
    Client::reqwest_stack,
];

/// A client on a runtime of its own, so that none pays for another's timers or tasks.
pub struct Caller {
    client: Arc<Client>,
    pub runtime: Runtime,
}

impl Caller {
    pub fn new(make: Make, server: &Server) -> Result<Self> {
        Ok(Self {
            client: Arc::new(make(server)?),
            runtime: measure::one_thread()?,
        })
    }

    /// Makes `calls` from `concurrency` tasks, and checks that each reply has `length` bytes.
    pub fn call(
        &self,
        server: &Server,
        calls: usize,
        concurrency: usize,
        length: usize,
    ) -> Result<()> {
        let spawn = |_| {
            let client = self.client.clone();
            self.runtime.spawn(async move {
                for _ in 0..calls / concurrency {
                    ensure!(
                        client.order().await?.len() == length,
                        "a reply is incomplete"
                    );
                }
                Ok(())
            })
        };
        server.expecting(calls, || {
            let tasks = Vec::from_iter((0..concurrency).map(spawn));
            self.runtime.block_on(async {
                for task in tasks {
                    task.await??;
                }
                Ok(())
            })
        })
    }
}

/// Sets the first of `clients` beside each of the others, by what `meter` reads from a batch.
fn compare<const N: usize>(
    clients: [Make; N],
    rounds: usize,
    unit: &'static str,
    targets: &[Target],
    meter: impl Fn(&dyn Fn() -> Result<()>) -> Result<f64>,
) -> Result<Vec<Comparison>> {
    let server = Server::plain(ACCEPTED)?;
    let mut comparisons = Vec::new();
    for concurrency in CONCURRENCIES {
        let callers = clients.iter().map(|&make| Caller::new(make, &server));
        let callers: Vec<_> = callers.collect::<Result<_>>()?;
        let samples: [Samples; N] = interleave(rounds, |turn| {
            meter(&|| callers[turn].call(&server, CALLS, concurrency, ACCEPTED.len()))
        })?;
        for (peer, &target) in (1..N).zip(targets) {
            let peer = (callers[peer].client.name(), &samples[peer]);
            let case = format!("concurrency-{concurrency}");
            comparisons.push(Comparison::new(case, unit, &samples[0], peer).target(target));
        }
    }
    Ok(comparisons)
}

pub fn cpu() -> Result<Vec<Comparison>> {
    let targets = [1.05, 0.75, 0.65].map(Target::Ratio);
    compare(EVERYONE, ROUNDS, "us", &targets, |batch| {
        Ok(measure::cpu(CALLS, batch)? * MICROSECONDS)
    })
}

pub fn allocations() -> Result<Vec<Comparison>> {
    compare(
        EVERYONE,
        3,
        "allocations",
        &[Target::AtMost(14.0); 3],
        |batch| {
            // A batch's own few allocations are no call's.
            Ok((crate::allocations::allocations(CALLS, batch)? * 10.0).round() / 10.0)
        },
    )
}

static LOGGED_LINES: AtomicUsize = AtomicUsize::new(0);

/// Counts the formatted lines, and drops them.
struct Sink;

impl io::Write for Sink {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        LOGGED_LINES.fetch_add(1, Relaxed);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Leaves out hyper-util's own debug events, which would count against the peer.
fn log_to_sink() -> Result<()> {
    let targets =
        ["ozk_pipeline", "reqwest_tracing", "ozk_bench"].map(|target| (target, Level::DEBUG));
    let subscriber = tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_writer(|| Sink))
        .with(Targets::new().with_targets(targets));
    Ok(tracing::subscriber::set_global_default(subscriber)?)
}

pub fn cpu_logged() -> Result<Vec<Comparison>> {
    log_to_sink()?;
    let clients = [Client::ozk, Client::reqwest_stack];
    compare(clients, ROUNDS, "us", &[Target::Ratio(0.75)], |batch| {
        let cpu = measure::cpu(CALLS, batch)?;
        let lines = LOGGED_LINES.swap(0, Relaxed);
        ensure!(lines == 2 * CALLS, "{CALLS} calls logged {lines} lines");
        Ok(cpu * MICROSECONDS)
    })
}

pub fn latency() -> Result<Vec<Comparison>> {
    let server = Server::tls(ACCEPTED)?;
    let clients = [Client::ozk(&server)?, Client::reqwest(&server)?].map(Arc::new);
    let runtimes = [two_workers()?, two_workers()?];
    let [ozk, reqwest]: [Vec<[Samples; 2]>; 2] = interleave(ROUNDS, |turn| {
        let timed = runtimes[turn].spawn(time_calls(clients[turn].clone(), server.arrivals()));
        runtimes[turn].block_on(timed)?
    })?;
    let cases = [
        ("p50", 0, 0.5),
        ("p99", 0, 0.99),
        ("first-byte-p50", 1, 0.5),
        ("first-byte-p99", 1, 0.99),
    ];
    let comparisons = cases.map(|(case, stretch, share)| {
        let [ozk, reqwest]: [Samples; 2] = [&ozk, &reqwest].map(|rounds| {
            rounds
                .iter()
                .map(|round| round[stretch].quantile(share))
                .collect()
        });
        Comparison::new(case, "us", &ozk, ("reqwest", &reqwest)).target(Target::Ratio(1.0))
    });
    Ok(comparisons.into())
}

/// The microseconds until each reply is read, and until the server had each request.
async fn time_calls(client: Arc<Client>, arrival: impl Fn() -> Instant) -> Result<[Samples; 2]> {
    let (mut replied, mut arrived) = (Vec::with_capacity(CALLS), Vec::with_capacity(CALLS));
    for _ in 0..CALLS {
        let start = Instant::now();
        let body = client.order().await?;
        replied.push(start.elapsed());
        ensure!(
            body == ACCEPTED && arrival() > start,
            "a reply is not the server's"
        );
        arrived.push(arrival() - start);
    }
    Ok([replied, arrived].map(|times| {
        times
            .iter()
            .map(|time| time.as_secs_f64() * MICROSECONDS)
            .collect()
    }))
}

fn two_workers() -> Result<Runtime> {
    let started = AtomicUsize::new(0);
    let pin = move || {
        cores::pin(Side::Client, started.fetch_add(1, Relaxed));
    };
    Ok(Builder::new_multi_thread()
        .worker_threads(2)
        .on_thread_start(pin)
        .enable_all()
        .build()?)
}
