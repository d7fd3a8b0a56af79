//! What ozk-canary replaces: the real transport, proxies, Redis and token sources.

use std::io;
use std::time::Duration;

use anyhow::{Result, ensure};
use ozk_pipeline::ratelimit::Redis;
use ozk_pipeline::{
    Bucket, Category, Error, Limiter, LogBodies, Pipeline, PipelineBuilder, Proxy, QuerySigner,
    SafeText, Token, Verbatim, code,
};
use ozk_sim::{ConnectFault, Exchange, Fault, Reply};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpListener;

use super::keys::API_KEY;
use super::printing::shown;
use super::{ESCAPED_SECRET, MARK, SECRET, URL, is_clean, is_red};
use crate::verify::Report;
use crate::verify::capture::{self, Log};

const MINUTE: Duration = Duration::from_secs(60);

pub(super) fn check(report: &mut Report) {
    for fault in [
        Fault::echo(400),
        Fault::echo(503),
        Fault::reply(Reply::new(302).header("location", ESCAPED_SECRET)),
        Fault::lost_reply(),
        Fault::cut_request(),
        Fault::cut_head(),
        Fault::cut_body(),
        Fault::malformed(),
        Fault::silence(),
        Fault::oversized(1 << 40),
    ] {
        let name = fault.name();
        let script = |exchange: &Exchange| exchange.script_with(move |_| Some(fault.clone()));
        report.check(name, against_exchange(registered(), script));
    }
    for fault in [
        ConnectFault::dns(),
        ConnectFault::refused(),
        ConnectFault::hang(),
        ConnectFault::garbage(),
        ConnectFault::break_after(20),
    ] {
        let script = |exchange: &Exchange| exchange.script_connects_with(move || Some(fault));
        report.check(fault.name(), against_exchange(registered(), script));
    }
    let unregistered = against_exchange(Pipeline::builder(URL), |_| {});
    report.check(
        "counter-proof: the wire",
        is_red(unregistered, "shows the secret"),
    );

    for scheme in ["http", "socks5"] {
        report.check(
            format_args!("{scheme} proxy that quotes the login"),
            against_proxy(scheme),
        );
    }
    report.check("Redis that quotes the login", against_redis());
    report.check(
        "token source that quotes the last token",
        against_token_source(),
    );
}

fn registered() -> PipelineBuilder {
    Pipeline::builder(URL).known_secret(MARK)
}

/// Makes a call that must fail, and searches the error and the log.
async fn fails_cleanly(pipeline: &Pipeline, log: &Log) -> Result<Error> {
    let request = || pipeline.get("/v1").segment(SECRET).param("id", SECRET);
    let error = request().send().await.err();
    let error = error.ok_or_else(|| anyhow::anyhow!("the call succeeded"))?;
    let raw = request().send_raw().await;
    ensure!(log.text().contains("failed"), "the failure was not logged");
    is_clean(&format!("{}\n{raw:?}\n{}", shown(&error), log.text()))?;
    Ok(error)
}

fn against_exchange(builder: PipelineBuilder, script: impl FnOnce(&Exchange)) -> Result<()> {
    capture::paused(async |log| {
        let exchange = Exchange::builder().build();
        script(&exchange);
        let pipeline = (builder.connector(exchange.connector()))
            .signer(QuerySigner::binance(API_KEY, SECRET.to_uppercase()))
            .log_bodies(LogBodies::Both)
            .build()?;
        fails_cleanly(&pipeline, log).await.map(drop)
    })
}

/// Answers all that it hears with `reply`.
async fn refuse(mut stream: impl AsyncRead + AsyncWrite + Unpin, reply: String) -> io::Result<()> {
    while stream.read(&mut [0; 4096]).await? > 0 {
        stream.write_all(reply.as_bytes()).await?;
    }
    Ok(())
}

fn against_proxy(scheme: &str) -> Result<()> {
    capture::paused(async |log| {
        let proxy = Proxy::url(format!("{scheme}://desk:{ESCAPED_SECRET}@127.0.0.1:9"));
        let pipeline = Pipeline::builder(URL)
            .connections(|it| it.proxy(proxy))
            .connector(|| async {
                let (ours, theirs) = tokio::io::duplex(4096);
                let reply = format!("HTTP/1.1 407 {SECRET}\r\nX-Login: {SECRET}\r\n\r\n{SECRET}");
                tokio::spawn(refuse(theirs, reply));
                Ok(ours)
            })
            .build()?;
        let error = fails_cleanly(&pipeline, log).await?;
        ensure!(
            error.message().contains("proxy"),
            "the proxy was not at fault: {error}"
        );
        Ok(())
    })
}

/// A server without `AUTH` quotes its arguments. The limiter must be clean with no pipeline too.
fn against_redis() -> Result<()> {
    capture::live(async |log| {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("redis://:{ESCAPED_SECRET}@{}", listener.local_addr()?);
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let reply = format!("-ERR unknown command 'AUTH', with args: '{SECRET}'\r\n");
                tokio::spawn(refuse(stream, reply.repeat(4)));
            }
        });
        let bucket = Bucket::new("weight", 10, MINUTE);
        let limiter = Limiter::builder()
            .bucket(bucket)
            .redis(Redis::new(url))
            .build()?;
        let alone = limiter.sync().await.err();
        is_clean(&shown(
            &alone.ok_or_else(|| anyhow::anyhow!("the login succeeded"))?,
        ))?;

        let pipeline = (Pipeline::builder(URL).limiter(limiter))
            .connector(Exchange::builder().build().connector())
            .build()?;
        let error = fails_cleanly(&pipeline, log).await?;
        ensure!(
            error.code() == code::STORE_UNAVAILABLE,
            "Redis was not at fault: {error}"
        );
        Ok(())
    })
}

fn against_token_source() -> Result<()> {
    capture::paused(async |log| {
        let exchange = Exchange::builder().build();
        exchange.script_with(|_| Some(Fault::echo(401)));
        let asked = exchange.clone();
        let source = move || {
            let refusal = SafeText::new(&Verbatim, format_args!("cannot renew {SECRET}"));
            std::future::ready(match asked.counters().requests() {
                0 => Ok(Token::new(SECRET, MINUTE)),
                _ => Err(Error::new("desk.login", Category::Unauthorized, refusal)),
            })
        };
        let builder = Pipeline::builder(URL).connector(exchange.connector());
        fails_cleanly(&builder.bearer(source).build()?, log).await?;
        ensure!(
            log.text().contains("cannot renew"),
            "the source did not fail"
        );
        Ok(())
    })
}
