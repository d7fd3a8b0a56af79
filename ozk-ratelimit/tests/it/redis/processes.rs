//! Eight processes, each this test binary run again, share one quota on the simulated exchange.

use std::env;
use std::process::{Child, Stdio};

use futures_util::future::join_all;
use ozk_ratelimit::Patience;
use ozk_sim::{Exchange, Fault, Limit, Verdict};
use tokio::time::{sleep, timeout};

use super::*;
use crate::backend::{eventually, weight};
use crate::http;

const LIMIT: u32 = 200;
const WINDOW_MS: u64 = 500;
const SETTINGS: &str = "OZK_TEST_FLEET_MEMBER";

struct Member(Child);

impl Drop for Member {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[tokio::test]
#[ignore = "the body of each process of the test below"]
async fn member_process() {
    let Ok(settings) = env::var(SETTINGS) else {
        return;
    };
    let [redis, exchange, index] = settings.split(' ').collect::<Vec<_>>()[..] else {
        panic!()
    };
    let limiter = member(
        Redis::new(redis),
        Bucket::new("weight", LIMIT, ms(WINDOW_MS)),
    );
    let caller = async |cost: u32| loop {
        match limiter
            .acquire(&weight(cost), Patience::new(ms(30_000), ms(3000)))
            .await
        {
            Ok(permit) => {
                http::get(
                    exchange,
                    &format!("/sim/weigh?weight={cost}&member={index}"),
                    permit,
                )
                .await;
            }
            Err(_) => sleep(ms(20)).await,
        }
    };
    // It outlives the test only if the test is killed.
    let _ = timeout(ms(120_000), join_all([1, 3, 7].map(caller))).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn eight_processes_get_no_429_through_a_kill_and_a_restart() {
    let Some(mut redis) = RedisServer::start(&[]) else {
        return;
    };
    let exchange = Exchange::builder()
        .weight_limits([Limit::sliding(LIMIT, ms(WINDOW_MS))])
        .latency(ms(5))
        .jitter(ms(10))
        .build();
    let listener = exchange.listen().await.unwrap();
    let start = |index| {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--ignored", "--exact", "redis::processes::member_process"]);
        command.env(
            SETTINGS,
            format!("{} {} {index}", redis.url(), listener.url()),
        );
        Member(command.stdout(Stdio::null()).spawn().unwrap())
    };
    let mut members: Vec<_> = (0..8).map(start).collect();
    let all_served = async |members: usize| {
        exchange.take_requests();
        eventually("every member is served", async || {
            let requests = exchange.requests();
            let from = |index| {
                requests
                    .iter()
                    .any(|it| it.query().ends_with(&format!("member={index}")))
            };
            requests.len() > 150 && (0..members).all(from)
        })
        .await;
    };
    all_served(8).await;

    // The last member dies with a request on its way, which the exchange counts afterwards.
    let (sender, mut written) = tokio::sync::mpsc::unbounded_channel();
    exchange.script_with(move |request| {
        let doomed = request.query().ends_with("member=7") && sender.send(()).is_ok();
        doomed.then(|| Fault::late_arrival(ms(400)))
    });
    timeout(ms(20_000), written.recv()).await.unwrap();
    drop(members.pop());
    all_served(7).await;

    redis.kill();
    redis.revive();
    all_served(7).await;

    let counters = exchange.counters();
    assert_eq!(counters.count(Verdict::RateLimited), 0);
    let peak = counters.limits()[0].peak();
    assert!(
        (u64::from(LIMIT) * 3 / 4..=u64::from(LIMIT)).contains(&peak),
        "{peak}"
    );
}
