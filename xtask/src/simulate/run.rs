//! One run, from its seed to its verdict.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::Result;
use ozk_pipeline::Timeouts;
use ozk_pipeline::transport::Transport;
use tokio::runtime::{Builder, Handle};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::{Dispatch, Level};

use super::caller::Caller;
use super::checks::{Check, Evidence, Violations};
use super::network::Certificates;
use super::notes::{Notebook, Tally};
use super::tls::Identity;
use super::upsets;
use super::world::{Tamper, World};

/// Longer than any pause, late arrival or window.
const AFTERMATH: Duration = Duration::from_secs(400);

pub(super) struct Report {
    pub(super) plan: String,
    pub(super) calls: usize,
    pub(super) requests: usize,
    pub(super) tally: Tally,
    pub(super) violations: Violations,
    pub(super) printed: String,
    /// Of everything that was printed, and of when each request arrived.
    pub(super) digest: u64,
}

pub(super) struct Simulator(Certificates);

impl Simulator {
    pub(super) fn new() -> Result<Self> {
        // With a single subscriber, `tracing` lets any thread that lacks it switch events off.
        static SECOND_SUBSCRIBER: LazyLock<Dispatch> =
            LazyLock::new(|| log_to(Notebook::default()));
        LazyLock::force(&SECOND_SUBSCRIBER);
        Ok(Self(Certificates {
            genuine: Identity::generate()?,
            impostor: Identity::generate()?,
        }))
    }

    pub(super) fn run(&self, seed: u64, tamper: &dyn Tamper) -> Result<Report> {
        let runtime = Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build()?;
        let notebook = Notebook::default();
        let _log = tracing::dispatcher::set_default(&log_to(notebook.clone()));
        fastrand::seed(seed);
        runtime.block_on(async { play(World::random(&self.0, notebook, tamper)?).await })
    }
}

fn log_to(notebook: Notebook) -> Dispatch {
    let log = tracing_subscriber::fmt()
        .with_ansi(false)
        .without_time()
        .with_max_level(Level::TRACE);
    let log = log.with_span_events(tracing_subscriber::fmt::format::FmtSpan::CLOSE);
    log.with_writer(move || notebook.clone()).finish().into()
}

async fn play(world: World) -> Result<Report> {
    let world = Arc::new(world);
    let mut callers = JoinSet::new();
    for number in 0..world.plan.callers {
        let world = world.clone();
        callers.spawn(async move { Caller::new(&world, &world.desks[number % 2]).trade().await });
    }
    tokio::select! {
        biased;
        _ = callers.join_all() => {}
        () = upsets::strike(&world) => {}
    }

    let mut violations = Violations::default();
    world.weather.calm();
    world.wall_clock.step_to(0);
    check_recovery(&world, &mut violations).await;
    let (exchange, notebook) = (world.exchange.clone(), world.notebook.clone());
    let plan = format!("{:?}", world.plan);
    drop(world);
    sleep(AFTERMATH).await;

    let notes = std::mem::take(&mut *notebook.open());
    let tasks = Handle::current().metrics().num_alive_tasks();
    violations.none_left("tasks", tasks);
    violations.none_left("connections", notes.open_lines);
    let requests = exchange.take_requests();
    let evidence = Evidence::new(
        &notes,
        &requests,
        exchange.take_orders(),
        exchange.counters(),
    );
    evidence.judge(&mut violations);

    let mut digest = DefaultHasher::new();
    notes.printed.hash(&mut digest);
    for request in &requests {
        (request.head(), request.time(), request.verdict()).hash(&mut digest);
    }
    Ok(Report {
        plan,
        calls: notes.calls.len(),
        requests: requests.len(),
        tally: notes.tally,
        violations,
        printed: notes.printed,
        digest: digest.finish(),
    })
}

/// Once the faults have stopped, the client must hold nothing, and must work again.
async fn check_recovery(world: &World, violations: &mut Violations) {
    sleep(AFTERMATH).await;
    let snapshot = world.limiter.snapshot();
    violations.none_left("permits", snapshot.permits());
    violations.none_left("places in the queue", snapshot.queued());
    let held = snapshot
        .buckets()
        .iter()
        .map(|bucket| bucket.used() as usize);
    violations.none_left("weight", held.sum());

    let patient = Timeouts::new()
        .attempt(Duration::from_secs(10))
        .acquire(AFTERMATH)
        .overall(AFTERMATH);
    for desk in &world.desks {
        desk.pipeline.close();
        sleep(Duration::from_secs(1)).await;
        violations.none_left("pooled connections", desk.transport.open_connections());
        let read = desk.pipeline.get(world.plan.path("account")).signed();
        let read = read
            .weight(world.plan.weight_of("account"))
            .timeouts(patient);
        if let Err(error) = read.send().await {
            violations.add(
                Check::Recovery,
                format!("a call in calm weather failed: {error}"),
            );
        }

        let every_slot = async {
            let mut held = Vec::new();
            for _ in 0..world.plan.max_connections.min(16) {
                held.push(desk.transport.connect().await);
            }
        };
        let lost = timeout(AFTERMATH, every_slot).await.is_err();
        violations.none_left("slots of the pool", lost.into());
    }
}
