//! A saturating client against nginx's own limiter.

use futures_util::future::join_all;
use ozk_ratelimit::{Bucket, Limiter};
use ozk_testbed::Nginx;

use crate::backend::*;
use crate::http;

/// The statuses of `requests` requests from each of eight callers, where nginx allows `rate`.
async fn saturate(rate: &str, bucket: Bucket, requests: usize) -> Option<Vec<u16>> {
    let nginx = Nginx::start(
        None,
        &format!(
            "limit_req_zone $binary_remote_addr zone=all:1m rate={rate}; limit_req_status 429;"
        ),
        // `return` would answer before the limiter runs.
        "location / { limit_req zone=all burst=20 nodelay; empty_gif; }",
    )?;
    let limiter = Limiter::new([bucket]).unwrap();
    let caller = async |_| {
        let mut statuses = Vec::new();
        for _ in 0..requests {
            statuses.extend(http::get(nginx.url(), "/", take(&limiter, &weight(1)).await).await);
        }
        statuses
    };
    Some(join_all((0..8).map(caller)).await.concat())
}

#[tokio::test]
async fn matching_settings_earn_no_refusal() {
    let bucket = Bucket::decaying("b", 20, 100, ms(1000));
    if let Some(statuses) = saturate("100r/s", bucket, 30).await {
        assert_eq!(statuses, [200; 240]);
    }
}

#[tokio::test]
async fn a_looser_bucket_is_refused() {
    // A rate so low that even a busy machine outruns it.
    let bucket = Bucket::decaying("b", 32, 1, ms(60_000));
    if let Some(statuses) = saturate("1r/m", bucket, 4).await {
        assert!(statuses.contains(&429));
    }
}
