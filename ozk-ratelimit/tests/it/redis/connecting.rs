use ozk_ratelimit::{Claim, Outcome, Scope, code};
use ozk_testbed::Pki;

use super::*;
use crate::backend::*;

fn bucket() -> Bucket {
    Bucket::new("b", 2, HOUR).per(Scope::Account).reserve(1)
}

async fn shares_one_quota(redis: Redis) {
    let [a, b] = [redis.clone(), redis].map(|redis| member(redis, bucket()));
    spend(&a, &weight(1)).await;
    assert!(!fits(&b, &weight(1)).await);
    assert!(fits(&b, &urgent(1)).await);
}

#[tokio::test]
async fn tls_and_a_password() {
    let (pki, port) = (Pki::generate(), free_port().to_string());
    let [certificate, key] =
        [pki.certificate_file(), pki.key_file()].map(|it| it.display().to_string());
    let options = [
        ["--tls-port", &port],
        ["--tls-cert-file", &certificate],
        ["--tls-key-file", &key],
        ["--tls-auth-clients", "no"],
        ["--requirepass", "canary/pass"],
    ];
    let Some(_server) = RedisServer::start(options.as_flattened()) else {
        return;
    };
    let redis =
        |login| Redis::new(format!(" rediss://{login}127.0.0.1:{port}\r\n")).timeout(ms(10_000));
    let from_windows = format!(
        "\u{feff}{}",
        String::from_utf8(pki.ca_pem())
            .unwrap()
            .replace('\n', "\r\n  ")
    );
    let trusting = |login| redis(login).extra_ca(&from_windows);

    let limiter = member(trusting(":canary%2Fpass@"), bucket());
    eventually("TLS is served", async || limiter.sync().await.is_ok()).await;
    assert_eq!(limiter.secrets(), ["canary/pass".into()]);
    shares_one_quota(trusting("").password("canary/pass")).await;

    for (redis, cause) in [
        (redis(":canary%2Fpass@"), "certificate"),
        (trusting(":canary-wrong@"), "WRONGPASS"),
    ] {
        let text = format!("{redis:?}");
        let error = member(redis, bucket())
            .try_acquire(&Claim::new(), ATTEMPT)
            .await
            .unwrap_err();
        assert_eq!(
            (error.code(), error.outcome()),
            (code::STORE_UNAVAILABLE, Outcome::NotSent)
        );
        assert!(error.message().contains(cause), "{error}");
        assert!(!format!("{text} {error:?}").contains("canary"));
    }
}

fn cluster_node() -> Option<(RedisServer, u16)> {
    let bus = free_port();
    Some((
        RedisServer::start(&[
            "--cluster-enabled",
            "yes",
            "--cluster-port",
            &bus.to_string(),
        ])?,
        bus,
    ))
}

#[tokio::test]
async fn a_cluster_is_reached_through_any_node() {
    let (Some((owner, bus)), Some((other, _))) = (cluster_node(), cluster_node()) else {
        return;
    };
    let healthy = |node: &RedisServer| node.ask("CLUSTER INFO").contains("cluster_state:ok");
    owner.ask("CLUSTER ADDSLOTSRANGE 0 16383");
    eventually("one node serves", async || healthy(&owner)).await;
    shares_one_quota(owner.options().namespace("direct")).await;

    other.ask(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", owner.port));
    eventually("the nodes meet", async || healthy(&other)).await;
    shares_one_quota(other.options().namespace("redirected")).await;
    assert!(owner.ask("KEYS *").contains("ozk:{redirected}:meta"));
}

#[test]
fn bad_options_are_refused_without_quoting_them() {
    let local = || Redis::new("redis://127.0.0.1:1");
    let cases = [
        (Redis::new("http://:canary@127.0.0.1"), "`url`"),
        (Redis::new("redis://:canary/x@127.0.0.1"), "`url`"),
        (Redis::new("rediss://:canary@127.0.0.1/#insecure"), "`url`"),
        (
            Redis::new("rediss://127.0.0.1").extra_ca("canary"),
            "`extra_ca`",
        ),
        (local().extra_ca("canary"), "`extra_ca`"),
        (local().namespace(""), "`namespace`"),
        (local().namespace("a}b"), "`namespace`"),
        (local().local_share(0), "`local_share`"),
        (local().local_share(101), "`local_share`"),
        (local().timeout(ms(0)), "`timeout`"),
    ];
    for (redis, option) in cases {
        let error = Limiter::builder().redis(redis).build().unwrap_err();
        assert!(error.message().contains(option), "{error}");
        assert!(!format!("{error:?}").contains("canary"));
    }
}

#[test]
fn a_limiter_outlives_its_runtime() {
    let Some(server) = RedisServer::start(&[]) else {
        return;
    };
    let limiter = member(server.options(), Bucket::in_flight("b", 1));
    for _ in 0..3 {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let permit = runtime.block_on(take(&limiter, &weight(1)));
        drop(runtime);
        permit.finish();
    }
}
