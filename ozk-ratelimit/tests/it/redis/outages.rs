use std::net::TcpListener;

use ozk_ratelimit::{Category, Outcome, Pause, code};

use super::*;
use crate::backend::*;

/// The most that could go, once any hold after lost state is over.
async fn assert_room(limiter: &Limiter, room: u32) {
    drop(take(limiter, &weight(room)).await);
    assert!(!fits(limiter, &weight(room + 1)).await);
}

#[tokio::test]
async fn calls_fail_unsent_while_redis_is_down_and_spending_is_put_back() {
    let kinds = [
        Bucket::new("b", 100, HOUR),
        Bucket::decaying("b", 100, 1, HOUR * 24),
    ];
    let check = async |bucket: Bucket| {
        let Some(mut server) = RedisServer::start(&[]) else {
            return;
        };
        let [a, b] = [(); 2].map(|()| member(server.options(), bucket.clone()));
        spend(&a, &weight(10)).await;
        spend(&b, &weight(20)).await;
        let _in_flight = take(&b, &weight(5)).await;
        server.kill();
        let error = a.acquire(&weight(1), waiting(HOUR)).await.unwrap_err();
        let verdict = (error.code(), error.category(), error.outcome());
        assert_eq!(
            verdict,
            (
                code::STORE_UNAVAILABLE,
                Category::Unavailable,
                Outcome::NotSent
            )
        );
        assert!(a.sync().await.is_err());

        server.revive();
        // `b` makes no call: it must notice by itself.
        let newcomer = member(server.options(), bucket);
        let heard =
            async || newcomer.sync().await.is_ok() && newcomer.snapshot().buckets()[0].used() >= 35;
        eventually("both put back", heard).await;
        assert!(!fits(&a, &weight(66)).await);
        take(&a, &weight(20)).await.finish();
    };
    futures_util::future::join_all(kinds.map(check)).await;
}

#[tokio::test]
async fn what_a_dead_process_spent_and_a_pause_survive_a_flush() {
    let Some(server) = RedisServer::start(&[]) else {
        return;
    };
    let [dead, alive] = [(); 2].map(|()| member(server.options(), Bucket::new("b", 100, HOUR)));
    spend(&dead, &weight(60)).await;
    drop(dead);
    spend(&alive, &weight(10)).await;
    // Its task ends at its next heartbeat.
    eventually("it is gone", async || {
        server.ask("INFO clients").contains("connected_clients:2\r")
    })
    .await;
    server.ask("FLUSHALL");
    assert_room(&alive, 30).await;

    alive.pause(&Pause::buckets(["b"]).lasting(HOUR)).unwrap();
    alive.sync().await.unwrap();
    server.ask("FLUSHALL");
    alive.sync().await.unwrap();
    let newcomer = member(server.options(), Bucket::new("b", 100, HOUR));
    newcomer.sync().await.unwrap();
    assert!(newcomer.paused_for(&weight(1)).unwrap() > HOUR / 2);
}

#[tokio::test]
async fn a_restart_from_an_old_snapshot_counts_everything_once() {
    let Some(mut server) = RedisServer::start(&[]) else {
        return;
    };
    let [a, b] = [(); 2].map(|()| member(server.options(), Bucket::new("b", 100, HOUR)));
    spend(&a, &weight(10)).await;
    spend(&b, &weight(10)).await;
    server.ask("SAVE");
    spend(&a, &weight(30)).await;
    server.kill();
    server.revive();
    for limiter in [&a, &b] {
        eventually("it is back", async || limiter.sync().await.is_ok()).await;
    }
    assert_room(&b, 50).await;
}

#[tokio::test]
async fn a_local_share_is_a_share_of_what_was_left() {
    let Some(mut server) = RedisServer::start(&[]) else {
        return;
    };
    let [a, b] = [(); 2].map(|()| {
        member(
            server.options().local_share(25),
            Bucket::new("b", 100, HOUR),
        )
    });
    spend(&b, &weight(40)).await;
    a.sync().await.unwrap();
    server.kill();
    a.try_acquire(&weight(15), ATTEMPT).await.unwrap().finish();
    for (cost, code) in [(1, code::RATE_LIMIT_TIMEOUT), (26, code::STORE_UNAVAILABLE)] {
        assert_eq!(
            a.acquire(&weight(cost), waiting(ms(1000)))
                .await
                .unwrap_err()
                .code(),
            code
        );
    }

    server.revive();
    for limiter in [&a, &b] {
        eventually("it is back", async || limiter.sync().await.is_ok()).await;
    }
    assert_room(&b, 45).await;
    assert_room(&a, 45).await;
}

#[tokio::test]
async fn spending_on_a_local_share_reaches_a_redis_that_kept_its_state() {
    let Some(server) = RedisServer::start(&[]) else {
        return;
    };
    let bucket = || Bucket::new("b", 100, HOUR);
    let a = member(server.options().local_share(50), bucket());
    spend(&a, &weight(10)).await;
    server.ask("ACL SETUSER default -evalsha");
    take(&a, &weight(30)).await.finish();
    server.ask("ACL SETUSER default +evalsha");
    eventually("it is back", async || a.sync().await.is_ok()).await;
    assert_room(&member(server.options(), bucket()), 60).await;
}

#[tokio::test]
async fn a_silent_server_fails_the_call_at_the_timeout() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let redis = Redis::new(format!("redis://{}", silent.local_addr().unwrap())).timeout(ms(50));
    let limiter = member(redis, Bucket::new("b", 1, HOUR));
    let error = limiter
        .acquire(&weight(1), waiting(HOUR))
        .await
        .unwrap_err();
    assert_eq!(error.code(), code::STORE_UNAVAILABLE);
}
