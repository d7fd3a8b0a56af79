//! The check that users run, on a secret in each place and on each kind of credential.

use std::time::Duration;

use anyhow::Result;
use futures_util::stream;
use ozk_canary::Canary;
use ozk_pipeline::http::Request;
use ozk_pipeline::ratelimit::Redis;
use ozk_pipeline::{
    Body, Bucket, Bytes, Error, Limiter, Pipeline, PipelineBuilder, Proxy, RequestBuilder, Token,
};
use serde_json::json;

use super::keys::{Posts, signers};
use super::{ESCAPED_SECRET, MARK, SECRET, URL, is_red};
use crate::verify::Report;

type Place = (&'static str, fn(&Pipeline) -> RequestBuilder);

/// No name here gives the secret away.
const PLACES: [Place; 9] = [
    ("path", |peer| peer.get(format!("/bot{SECRET}/getMe"))),
    ("path segment", |peer| {
        peer.delete("/streams").segment(SECRET)
    }),
    ("query", |peer| peer.get("/").param("id", SECRET)),
    ("typed query", |peer| {
        peer.get(format!("/?{ESCAPED_SECRET}"))
    }),
    ("header", |peer| peer.get("/").header("x-desk", SECRET)),
    ("form", |peer| peer.post("/").form_param("id", SECRET)),
    ("JSON", |peer| {
        peer.post("/").json(&json!({ SECRET: [SECRET] }))
    }),
    ("streamed body", |peer| {
        let pieces = [&SECRET[..12], &SECRET[12..]].map(|piece| Ok::<_, Error>(Bytes::from(piece)));
        peer.put("/").body(Body::from_stream(stream::iter(pieces)))
    }),
    ("ready-made request", |peer| {
        let request = Request::post(format!("/{ESCAPED_SECRET}")).body(SECRET);
        peer.prepare(request.expect("the path is escaped"))
    }),
];

pub(super) fn check(report: &mut Report) -> Result<()> {
    let builder = || Pipeline::builder(URL);
    for (place, request) in PLACES {
        let check = |builder| {
            Ok(Canary::new(builder)
                .secret("it", SECRET)
                .request(request)
                .check()?)
        };
        report.check(place, check(builder().known_secret(SECRET)));
        let unregistered = is_red(check(builder()), "it showed in");
        report.check(format_args!("counter-proof: {place}"), unregistered);
    }
    report.note(format_args!(
        "{} places, each red when unregistered",
        PLACES.len()
    ));

    let signers = signers();
    report.note(format_args!("{} signers", signers.len()));
    for (family, signer, posts) in signers {
        let canary = Canary::new(builder().signer(signer)).request(move |peer| {
            let order = peer.post("/0/private/order").signed();
            match posts {
                Posts::Form => order.form_param("side", "BUY"),
                Posts::Json => order.json(&json!({ "side": "BUY" })),
            }
        });
        report.check(family, canary.check().map_err(Into::into));
    }

    for (holder, builder, secret) in holders()? {
        let canary = Canary::new(builder).unsent_secret("it", secret);
        let result = canary.request(|peer| peer.get("/")).check();
        report.check(holder, result.map_err(Into::into));
    }
    Ok(())
}

/// Options that hold a secret.
fn holders() -> Result<Vec<(&'static str, PipelineBuilder, &'static str)>> {
    let builder = || Pipeline::builder(URL);
    let known = |url: String| {
        Pipeline::builder(url)
            .known_secret(MARK)
            .dangerous_allow_plain_http()
    };
    let proxy = |scheme| {
        let proxy = Proxy::url(format!("{scheme}://desk:{ESCAPED_SECRET}@127.0.0.1:9"));
        builder().connections(|it| it.proxy(proxy))
    };
    let redis = |redis| -> Result<_> {
        let bucket = Bucket::new("weight", 10, Duration::from_secs(1));
        Ok(builder().limiter(Limiter::builder().bucket(bucket).redis(redis).build()?))
    };
    let in_url = Redis::new(format!("redis://:{ESCAPED_SECRET}@127.0.0.1:9"));
    let apart = Redis::new("redis://127.0.0.1:9").password(SECRET);
    let token = || async { Ok(Token::new(SECRET, Duration::from_secs(60))) };
    Ok(vec![
        ("base URL's path", known(format!("{URL}/{MARK}")), MARK),
        (
            "base URL's host",
            known(format!("http://{MARK}.localhost")),
            MARK,
        ),
        (
            "default header",
            builder().known_secret(MARK).header("x-desk", MARK),
            MARK,
        ),
        ("bearer", builder().known_secret(MARK).bearer(token), MARK),
        ("HTTP proxy", proxy("http"), SECRET),
        ("SOCKS5 proxy", proxy("socks5"), SECRET),
        ("Redis URL", redis(in_url)?, SECRET),
        ("Redis password", redis(apart)?, SECRET),
    ])
}
