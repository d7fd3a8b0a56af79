//! TLS and keep-alive against a real nginx.

use std::io;

use ozk_testbed::{Nginx, Pki};
use ozk_transport::{BoxFuture, Connector, HttpTransport, Io, Outcome, Transport, code};
use tokio::net::TcpStream;

use crate::support::*;

const ECHO: &str = "location / { return 200 '$connection $server_protocol'; }";

/// Sends every name to loopback.
struct Hosts;

impl Connector for Hosts {
    fn connect<'a>(&'a self, _: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Io>>> {
        Box::pin(async move { Ok(Box::new(TcpStream::connect(("127.0.0.1", port)).await?) as _) })
    }
}

#[tokio::test]
async fn calls_share_a_connection_until_nginx_retires_it() {
    let pki = Pki::generate();
    let server =
        "keepalive_requests 5; location / { return 200 '$connection $ssl_alpn_protocol'; }";
    let Some(nginx) = Nginx::start(Some(&pki), "", server) else {
        return;
    };
    let transport = build(HttpTransport::builder().extra_ca(pki.ca_pem()), nginx.url());
    let mut replies = Vec::new();
    for _ in 0..15 {
        replies.push(call(&transport, post("quantity=1")).await.unwrap());
    }
    replies.dedup();
    assert_eq!(replies.len(), 3, "{replies:?}");
    assert!(replies.iter().all(|reply| reply.ends_with(" http/1.1")));
}

#[tokio::test]
async fn an_untrusted_or_misnamed_certificate_is_refused_for_good() {
    let pki = Pki::generate();
    let Some(nginx) = Nginx::start(Some(&pki), "", ECHO) else {
        return;
    };
    let options = |pki: &Pki| {
        HttpTransport::builder()
            .extra_ca(pki.ca_pem())
            .connector(Hosts)
    };
    let named = |name| nginx.url().replace("127.0.0.1", name);
    for transport in [
        build(options(&Pki::generate()), nginx.url()),
        build(options(&pki), &named("venue.test")),
    ] {
        let error = assert_failure(transport.connect().await, code::NETWORK, Outcome::NotSent);
        assert!(!error.is_transient() && error.message().contains("certificate"));
    }
    assert_eq!(nginx.access_log(), "");
    call(&build(options(&pki), &named("localhost")), get())
        .await
        .unwrap();
}

#[tokio::test]
async fn a_peer_that_does_not_speak_tls_is_not_sent() {
    let Some(nginx) = Nginx::start(None, "", ECHO) else {
        return;
    };
    let options = HttpTransport::builder().extra_ca(Pki::generate().ca_pem());
    let transport = build(options, &nginx.url().replace("http", "https"));
    assert_failure(transport.connect().await, code::NETWORK, Outcome::NotSent);
}

#[tokio::test]
async fn a_ca_file_works_as_people_save_it() {
    let pki = Pki::generate();
    let Some(nginx) = Nginx::start(Some(&pki), "", ECHO) else {
        return;
    };
    let pem = String::from_utf8(pki.ca_pem()).unwrap();
    let other = String::from_utf8(Pki::generate().ca_pem()).unwrap();
    for file in [
        format!("\u{feff}{}", pem.replace('\n', "\r\n")),
        format!("  {}", pem.replace('\n', " \n  ")),
        format!("# bundle\n{other}\n{}", pem.trim_end()),
    ] {
        let transport = build(HttpTransport::builder().extra_ca(file), nginx.url());
        call(&transport, get()).await.unwrap();
    }
}

#[tokio::test]
async fn megabytes_go_up_and_come_back() {
    let (pki, folder) = (Pki::generate(), ozk_testbed::tempdir().unwrap());
    let root = folder.path().display();
    let server = format!("root {root}; dav_methods PUT; client_max_body_size 0;");
    let Some(nginx) = Nginx::start(Some(&pki), "", &server) else {
        return;
    };
    let transport = build(HttpTransport::builder().extra_ca(pki.ca_pem()), nginx.url());
    let line = |number| format!("{number:0999}\n");
    let lines = (0..8000).map(move |number| io::Result::Ok(line(number).into()));
    let body = ozk_transport::Body::from_stream(futures_util::stream::iter(lines));
    let request = |method, body| {
        http::Request::builder()
            .method(method)
            .uri("/file")
            .body(body)
    };
    call(&transport, request("PUT", body).unwrap())
        .await
        .unwrap();
    let back = call(&transport, request("GET", "".into()).unwrap())
        .await
        .unwrap();
    assert!(back == (0..8000).map(line).collect::<String>());
    assert_eq!(transport.idle_connections(), 1);
}
