//! Signed requests through a real nginx, with TLS and keep-alive.

use std::collections::HashSet;

use ozk_testbed::{Nginx, Pki};

use crate::support::*;

#[tokio::test]
async fn signed_requests_share_one_tls_connection_and_need_a_trusted_certificate() {
    let (venue, pki) = (venue(), Pki::generate());
    let upstream = venue.listen().await.unwrap();
    let front = format!("location / {{ proxy_pass {}; }}", upstream.url());
    let Some(nginx) = Nginx::start(Some(&pki), "", &front) else {
        return;
    };
    let builder = Pipeline::builder(nginx.url()).signer(QuerySigner::binance(KEY, SECRET));

    let error = failure(order(&builder.clone().build().unwrap())).await;
    assert_eq!(
        (error.code(), error.outcome()),
        (code::NETWORK, Outcome::NotSent)
    );
    assert!(format!("{error:?}").contains("certificate"), "{error:?}");
    assert!(venue.requests().is_empty());

    let trusting = builder.connections(|it| it.extra_ca(pki.ca_pem()));
    let exchange = trusting.build().unwrap();
    for id in 0..10 {
        let request = order(&exchange).param("note", "a b+c/é");
        request
            .form_param("newClientOrderId", id)
            .send()
            .await
            .unwrap();
    }
    read(&exchange).send().await.unwrap();
    assert_eq!(venue.orders().len(), 10);

    let log = nginx.access_log();
    let connections: HashSet<_> = log.lines().map(|line| line.split(' ').next()).collect();
    assert!(log.lines().count() >= 10 && connections.len() == 1, "{log}");
}
