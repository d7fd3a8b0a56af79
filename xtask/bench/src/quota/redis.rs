//! Admissions a second through a real `redis-server`, beside the least that a limiter could ask of it.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ozk_pipeline::ratelimit::{Claim, Limiter, Redis};
use ozk_testbed::{Server, free_port, installed, tempdir};
use tokio::task::JoinSet;

use crate::admit::pass;
use crate::cores::{self, Side};
use crate::measure::{interleave, one_thread};
use crate::order;
use crate::report::Comparison;

const BATCH: Duration = Duration::from_millis(200);

/// Says so and measures nothing if Redis is not installed.
pub fn run() -> Result<Vec<Comparison>> {
    let Some(program) = installed("redis-server") else {
        return Ok(Vec::new());
    };
    let (port, folder) = (free_port(), tempdir()?);
    let mut command = Command::new(program);
    command.args([
        "--bind",
        "127.0.0.1",
        "--save",
        "",
        "--port",
        &port.to_string(),
    ]);
    // On Linux, a child starts on its parent's cores.
    cores::pin(Side::Server, 0);
    let _redis = Server::start(command.current_dir(folder.path()), port);
    cores::pin(Side::Client, 0);

    let runtime = one_thread()?;
    let compare = |callers: usize| {
        let redis = Redis::new(format!("redis://127.0.0.1:{port}")).namespace(callers.to_string());
        let redis = redis.timeout(Duration::from_secs(10));
        let limiter = Limiter::builder()
            .buckets(order::buckets())
            .redis(redis)
            .build()?;
        let [ozk, peer] = interleave(11, |turn| {
            let start = Instant::now();
            let count = match turn {
                0 => runtime.block_on(admit_until(start + BATCH, &limiter, callers))?,
                _ => increment_until(start + BATCH, port, callers)?,
            };
            Ok(count as f64 / start.elapsed().as_secs_f64())
        })?;
        let case = format!("redis-concurrency-{callers}");
        Ok(Comparison::new(
            case,
            "admissions/s",
            &ozk,
            ("redis-incr", &peer),
        ))
    };
    [1, 64].into_iter().map(compare).collect()
}

async fn admit_until(end: Instant, limiter: &Limiter, callers: usize) -> Result<usize> {
    let mut tasks = JoinSet::new();
    for limiter in std::iter::repeat_n(limiter.clone(), callers) {
        tasks.spawn(async move {
            let mut count = 0;
            while Instant::now() < end {
                pass(&limiter, &Claim::new()).await?;
                count += 1;
            }
            Ok(count)
        });
    }
    let counts = tasks.join_all().await;
    limiter.sync().await?;
    counts.into_iter().sum()
}

/// One bare `INCR` for each admission, `callers` of them in each round trip.
fn increment_until(end: Instant, port: u16, callers: usize) -> Result<usize> {
    let mut redis = BufReader::new(TcpStream::connect((Ipv4Addr::LOCALHOST, port))?);
    redis.get_ref().set_nodelay(true)?;
    let commands = "*2\r\n$4\r\nINCR\r\n$5\r\ncount\r\n".repeat(callers);
    let (mut count, mut reply) = (0, String::new());
    while Instant::now() < end {
        redis.get_mut().write_all(commands.as_bytes())?;
        for _ in 0..callers {
            reply.clear();
            redis.read_line(&mut reply)?;
            ensure!(reply.starts_with(':'), "Redis answered {reply:?}");
        }
        count += callers;
    }
    Ok(count)
}
