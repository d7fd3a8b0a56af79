use std::time::Duration;

use http::Method;
use ozk_retry::{Backoff, Breaker, Idempotency, RetryBudget, RetryPolicy};

use crate::ms;

#[test]
fn only_safe_methods_are_idempotent_by_default() {
    for (methods, expected) in [
        (["GET", "HEAD", "OPTIONS", "TRACE"], Idempotency::Idempotent),
        (
            ["POST", "PUT", "DELETE", "PATCH"],
            Idempotency::NonIdempotent,
        ),
        (
            ["CONNECT", "QUERY", "PURGE", "get"],
            Idempotency::NonIdempotent,
        ),
    ] {
        for name in methods {
            assert_eq!(
                Idempotency::from_method(&name.parse::<Method>().unwrap()),
                expected,
                "{name}"
            );
        }
    }
}

#[test]
fn each_strategy_follows_its_formula_up_to_the_cap() {
    for (backoff, expected) in [
        (Backoff::None, [0, 0, 0, 0, 0]),
        (Backoff::Fixed, [200, 200, 200, 200, 200]),
        (Backoff::Linear, [200, 400, 600, 800, 30_000]),
        (Backoff::Exponential, [200, 400, 800, 1600, 30_000]),
    ] {
        let policy = RetryPolicy::builder()
            .backoff(backoff)
            .jitter(0.0)
            .build()
            .unwrap();
        assert_eq!(
            [1, 2, 3, 4, u32::MAX].map(|n| policy.delay(n)),
            expected.map(ms)
        );
    }
}

#[test]
fn jitter_spreads_both_ways_and_never_passes_the_cap() {
    fastrand::seed(7);
    let range = |attempt| {
        let delays: Vec<_> = (0..2000)
            .map(|_| RetryPolicy::default().delay(attempt))
            .collect();
        (*delays.iter().min().unwrap(), *delays.iter().max().unwrap())
    };
    let (least, most) = range(1);
    assert!((ms(160)..ms(162)).contains(&least) && (ms(238)..=ms(240)).contains(&most));
    let (least, most) = range(40);
    assert!((ms(24_000)..ms(24_300)).contains(&least) && most == ms(30_000));
}

#[test]
fn the_largest_delays_do_not_overflow() {
    let policy = RetryPolicy::builder()
        .base_delay(Duration::MAX)
        .max_delay(Duration::MAX);
    let policy = policy.build().unwrap();
    assert!((0..100).all(|attempt| policy.delay(attempt) > Duration::MAX / 2));
}

#[test]
fn invalid_options_are_named() {
    let (policy, breaker) = (RetryPolicy::builder, Breaker::builder);
    for (option, error) in [
        ("max_attempts", policy().max_attempts(0).build().err()),
        ("max_attempts", policy().max_attempts(1001).build().err()),
        ("jitter", policy().jitter(1.1).build().err()),
        ("jitter", policy().jitter(f64::NAN).build().err()),
        (
            "max_retry_after",
            policy().max_retry_after(ms(0)).build().err(),
        ),
        ("failure_ratio", breaker().failure_ratio(0.0).build().err()),
        ("failure_ratio", breaker().failure_ratio(1.5).build().err()),
        ("min_throughput", breaker().min_throughput(0).build().err()),
        ("window", breaker().window(ms(0)).build().err()),
        ("open_for", breaker().open_for(ms(0)).build().err()),
        ("ratio", RetryBudget::new(f64::NAN, 1, ms(1)).err()),
        ("window", RetryBudget::new(0.1, 1, ms(0)).err()),
    ] {
        let error = error.expect(option);
        assert_eq!(error.code(), "http.options.invalid");
        assert!(error.message().contains(option), "{error}");
    }
}

#[test]
fn a_policy_prints_its_schedule() {
    let text = format!("{:?}", RetryPolicy::none());
    assert!(text.starts_with("RetryPolicy { max_attempts: 1, backoff: Exponential,"));
}
