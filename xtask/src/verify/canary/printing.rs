//! `Debug` of every public type that can hold a secret, and the errors for bad input.

use std::error::Error as _;
use std::fmt::Debug;
use std::iter;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use ozk_canary::Canary;
use ozk_pipeline::http::{HeaderMap, Method};
use ozk_pipeline::ratelimit::Redis;
use ozk_pipeline::sign::{
    CoinbaseJwtSigner, Hash, Key, KrakenSigner, Payload, Signed, Signer, Stamp, Unsigned,
};
use ozk_pipeline::{
    Body, Bucket, Category, Claim, Error, HeaderSigner, HttpTransport, Limiter, Masker, Outcome,
    Params, Pipeline, PipelineBuilder, Proxy, QuerySigner, RequestBuilder, Scope, Secret, Token,
    Verdict,
};
use ozk_sim::Exchange;

use super::keys::{API_KEY, signers};
use super::{ESCAPED_SECRET, MARK, SECRET, URL, is_clean};
use crate::verify::{Report, capture};

const MINUTE: Duration = Duration::from_secs(60);

pub(super) fn check(report: &mut Report) -> Result<()> {
    capture::paused(async |log| {
        let values = values().await?;
        report.note(format_args!("{} Debug strings", values.len()));
        for (name, text) in values {
            report.check(format_args!("Debug of {name}"), is_clean(&text));
        }
        let mut errors = Vec::new();
        for (name, builder) in bad_options() {
            errors.push((name, builder.and_then(PipelineBuilder::build).err()));
        }
        for (name, request) in bad_requests()? {
            errors.push((name, request.send().await.err()));
        }
        report.note(format_args!("{} bad inputs", errors.len()));
        for (name, error) in errors {
            let error = error.context("it was accepted");
            report.check(name, error.and_then(|error| is_clean(&shown(&error))));
        }
        report.check("the log of bad input", is_clean(&log.text()));
        Ok(())
    })
}

/// An error in every way that it can be printed.
pub(super) fn shown(error: &Error) -> String {
    let sources = iter::successors(error.source(), |&cause| cause.source());
    sources.fold(format!("{error}\n{error:?}"), |text, cause| {
        format!("{text}\n{cause}\n{cause:?}")
    })
}

async fn values() -> Result<Vec<(&'static str, String)>> {
    fn debug<T: Debug>(value: &T) -> (&'static str, String) {
        (std::any::type_name::<T>(), format!("{value:?}"))
    }
    let masker = Masker::new();
    masker.register(SECRET)?;
    let mut writer = masker.writer(Vec::new());
    std::io::Write::write_all(&mut writer, SECRET.as_bytes())?;

    let params = Params::parse(&format!("{MARK}&id={MARK}"))?;
    let path = format!("/{MARK}");
    let unsigned = Unsigned::new(&Method::POST, "localhost", &path).with_query(&params);
    let mut headers = HeaderMap::new();
    let stamp = Stamp::new(SystemTime::now());
    let signed = QuerySigner::binance(API_KEY, MARK).sign(&unsigned, stamp, &mut headers)?;

    let redis = Redis::new(format!("redis://:{ESCAPED_SECRET}@127.0.0.1:9")).password(SECRET);
    let bucket = Bucket::new("orders", 10, MINUTE).per(Scope::Account);
    let shared = Limiter::builder()
        .bucket(bucket.clone())
        .redis(redis.clone());
    let limiter = Limiter::new([bucket])?;
    let claim = Claim::new().key(Scope::Account, SECRET);
    let permit = limiter.try_acquire(&claim, MINUTE).await?;

    let proxy = Proxy::url(format!("http://desk:{ESCAPED_SECRET}@127.0.0.1:9"));
    let connections = HttpTransport::builder().proxy(proxy.clone());
    let builder = Pipeline::builder(format!("{URL}/{MARK}"))
        .account(SECRET)
        .header("x-desk", SECRET)
        .known_secret(MARK)
        .connections(|_| connections.clone());
    let pipeline = builder.clone().build()?;
    let request = pipeline.post(&path).header("x-desk", SECRET).body(SECRET);

    let mut values = vec![
        debug(&Secret::from(SECRET)),
        debug(&masker),
        debug(&masker.scoped(&[SECRET])),
        debug(&writer),
        debug(&Key::hmac(Hash::Sha256, SECRET)?),
        debug(&params),
        debug(&Payload::Bytes(SECRET.as_bytes())),
        debug(&Payload::Form(&params)),
        debug(&unsigned),
        debug(&signed),
        debug(&Signed::new(&path, SECRET).with_body(SECRET)),
        debug(&headers),
        debug(&redis),
        debug(&shared),
        debug(&shared.build()?),
        debug(&claim),
        debug(&permit),
        debug(&limiter.snapshot()),
        debug(&proxy),
        debug(&connections),
        debug(&connections.build(&format!("{URL}/{MARK}").parse()?)?),
        debug(&Body::from(SECRET)),
        debug(&Token::new(SECRET, MINUTE)),
        debug(&Verdict::failure(Category::Validation, Outcome::Refused).venue_code(SECRET)),
        debug(&builder),
        debug(&pipeline),
        debug(&request.key(Scope::Account, SECRET)),
        debug(&Canary::new(builder).secret("it", SECRET)),
    ];
    let signers = signers().into_iter();
    values.extend(signers.map(|(family, signer, _)| (family, debug(&signer).1)));
    Ok(values)
}

/// None of these secrets could be registered, so an error must not quote its input at all.
fn bad_options() -> Vec<(&'static str, ozk_pipeline::Result<PipelineBuilder>)> {
    fn signer(signer: impl Signer) -> ozk_pipeline::Result<PipelineBuilder> {
        Ok(Pipeline::builder(URL).signer(signer))
    }
    let builder = || Pipeline::builder(URL);
    let url = |url: String| Ok(Pipeline::builder(url));
    let connections = |options| Ok(builder().connections(|_| options));
    let proxy = |url: String| connections(HttpTransport::builder().proxy(Proxy::url(url)));
    let redis =
        |url: String| Ok(builder().limiter(Limiter::builder().redis(Redis::new(url)).build()?));
    let broken = format!("{MARK}\u{7}{MARK}");
    let pem = |label| format!("-----BEGIN {label}-----\n{MARK}\n-----END {label}-----\n");
    let readable = Pipeline::builder(format!("http://venue.example/{MARK}"));
    vec![
        ("a secret for a base URL", url(SECRET.to_owned())),
        (
            "a password in the base URL",
            url(format!("http://desk:{MARK}@127.0.0.1")),
        ),
        ("a query in the base URL", url(format!("{URL}?id={MARK}"))),
        (
            "credentials over plain HTTP",
            Ok(readable.signer(QuerySigner::binance(MARK, MARK))),
        ),
        (
            "a control character in a key",
            signer(QuerySigner::binance(&broken, MARK)),
        ),
        (
            "a control character in a secret",
            signer(QuerySigner::binance(MARK, &broken)),
        ),
        (
            "a control character in a passphrase",
            signer(HeaderSigner::okx(API_KEY, SECRET, &broken)),
        ),
        (
            "a secret for a header's name",
            signer(QuerySigner::binance("k", "s").key_header(SECRET)),
        ),
        (
            "a damaged PEM key",
            signer(QuerySigner::binance(API_KEY, pem("PRIVATE KEY"))),
        ),
        (
            "a PEM block of another kind",
            signer(CoinbaseJwtSigner::new(API_KEY, pem(MARK))),
        ),
        (
            "a secret that is not base64",
            signer(KrakenSigner::new(API_KEY, SECRET)),
        ),
        (
            "a secret too long to register",
            Ok(builder().known_secret(MARK.repeat(2000))),
        ),
        (
            "a control character in a header",
            Ok(builder().header("x-desk", &broken)),
        ),
        (
            "a private key for a CA",
            connections(HttpTransport::builder().extra_ca(pem("PRIVATE KEY"))),
        ),
        (
            "a proxy of an unknown kind",
            proxy(format!("{MARK}://desk:{MARK}@127.0.0.1")),
        ),
        ("a proxy with no host", proxy(format!("http://desk:{MARK}"))),
        (
            "an unescaped Redis password",
            redis(format!("redis://:{SECRET}@127.0.0.1")),
        ),
        ("a secret for a Redis URL", redis(SECRET.to_owned())),
    ]
}

fn bad_requests() -> Result<Vec<(&'static str, RequestBuilder)>> {
    let exchange = Exchange::builder().build();
    let peer = Pipeline::builder(URL)
        .connector(exchange.connector())
        .build()?;
    let get = || peer.get("/");
    Ok(vec![
        (
            "a path that leaves the base URL",
            peer.get(format!("/../{MARK}")),
        ),
        (
            "a URL of another origin",
            peer.get(format!("http://127.0.0.1:7/{MARK}")),
        ),
        ("a fragment", peer.get(format!("/#{MARK}"))),
        (
            "a control character in a path",
            peer.get(format!("/{MARK}\n")),
        ),
        (
            "two queries",
            peer.get(format!("/?id={MARK}")).param("id", MARK),
        ),
        ("a blank parameter name", get().param(" ", MARK)),
        (
            "a line break in a header",
            get().header("x-desk", format!("{MARK}\r\n")),
        ),
        (
            "a secret for a request header's name",
            get().header(SECRET, "1"),
        ),
        ("another host", get().header("host", MARK)),
        ("two bodies", get().body(MARK).body(MARK)),
        ("no signer", get().header("x-desk", MARK).signed()),
    ])
}
