//! Key pairs, and Kraken's nonces.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair, RsaKeyPair};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::join_all;
use ozk_sim::{ConnectFault, Fault, PublicKey, Verdict};
use ozk_venues::{Preset, Timeouts};

use crate::support::*;

pub(crate) fn pem(der: &[u8]) -> String {
    format!(
        "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n",
        BASE64_STANDARD.encode(der)
    )
}

#[tokio::test(start_paused = true)]
async fn the_key_decides_the_algorithm() {
    let (rsa, ed25519) = (
        RsaKeyPair::generate(KeySize::Rsa2048).unwrap(),
        Ed25519KeyPair::generate().unwrap(),
    );
    let rsa = (
        pem(rsa.as_der().unwrap().as_ref()),
        rsa.public_key().as_der().unwrap(),
    );
    let ed25519 = (
        pem(ed25519.to_pkcs8v1().unwrap().as_ref()),
        ed25519.public_key().as_der().unwrap(),
    );
    for (preset, (private, public)) in [
        (Preset::BinanceSpot, &rsa),
        (Preset::BinanceUsdm, &rsa),
        (Preset::Bybit, &rsa),
        (Preset::BinanceSpot, &ed25519),
        (Preset::BinanceUsdm, &ed25519),
    ] {
        let public = PublicKey::from_der(public.as_ref()).unwrap();
        let exchange = exchange(preset)
            .account_with_public_key("key-of-a-pair", public)
            .build();
        let venue = client(preset, &exchange)
            .credentials("key-of-a-pair", &**private)
            .build()
            .unwrap();
        order(&venue, "a1").send().await.unwrap();
        assert_eq!(exchange.orders()[0].account(), "key-of-a-pair");
    }
}

#[tokio::test(start_paused = true)]
async fn krakens_nonces_arrive_in_order_whatever_the_clock_and_the_network_do() {
    for (seed, step_back) in [(1, 0), (2, 1), (3, 60)] {
        let exchange = exchange(Preset::Kraken)
            .no_limits()
            .jitter(millis(200))
            .seed(seed)
            .build();
        let mut random = fastrand::Rng::with_seed(seed);
        exchange.script_connects((0..60).map(|_| ConnectFault::delay(millis(random.u64(..500)))));
        exchange.script_with(|_| Some(Fault::close_after_reply()));
        let readings = AtomicU64::new(0);
        let clock = move || start() - secs(step_back * readings.fetch_add(1, Relaxed));
        let patient = Timeouts::new().overall(secs(300)).acquire(secs(300));
        let builder =
            wired(Preset::Kraken, &exchange).clock_options(|options| options.local_clock(clock));
        let venue = builder
            .pipeline(move |pipeline| pipeline.timeouts(patient))
            .build()
            .unwrap();

        let call = |n| match n % 5 {
            0 => read(&venue.clone()),
            _ => order(&venue.clone(), &format!("a{n}")),
        };
        for result in join_all((0..50).map(|n| tokio::spawn(call(n).send()))).await {
            result.unwrap().unwrap();
        }
        assert_eq!(exchange.counters().count(Verdict::BadNonce), 0);
        assert!(exchange.counters().connections_opened() > 50);
    }
}

#[tokio::test(start_paused = true)]
async fn krakens_nonces_rise_across_a_quick_restart() {
    let exchange = exchange(Preset::Kraken).build();
    let wall = std::sync::Arc::new(wall_clock(start()));
    for id in ["a1", "a2", "a3"] {
        let builder = wired(Preset::Kraken, &exchange)
            .clock_options(|options| options.local_clock(wall.clone()));
        order(&builder.build().unwrap(), id).send().await.unwrap();
    }
}
