//! What the public API promises by its shape. Of ozk's libraries, this file names only `ozk_venues`.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ozk_venues::http::{self, HeaderMap};
use ozk_venues::ratelimit::{Patience, Permit};
use ozk_venues::retry::{Retries, Ticket, hedge};
use ozk_venues::sign::{Signed, Stamp, Unsigned};
use ozk_venues::transport::{Connection, Stream};
use ozk_venues::*;

use crate::support::{KEY, PASSPHRASE, SECRET, client, exchange};

/// The compiler is the check.
#[expect(dead_code, reason = "never run")]
fn futures_are_send(venue: &Venue, error: &Error, mut reply: StreamingResponse) {
    fn send(_: impl Future + Send) {}
    fn spawnable(_: impl Future + Send + 'static) {}
    let (safe, wait) = (Idempotency::Idempotent, Duration::ZERO);
    let operation = |_| async { Ok(()) };

    spawnable(venue.get("/").send());
    spawnable(venue.get("/").send_raw());
    spawnable(venue.get("/").send_streaming());
    send(reply.chunk());
    send(Body::empty().chunk());
    send(venue.warm());
    send(venue.sync_clock());
    send(venue.refresh_limits());
    send(venue.clock().sync(venue));
    send(venue.settler().settle_binance(error, "", ""));
    send(venue.settler().settle(error, || async { Ok(Some(())) }));
    send(venue.limiter().acquire(&Claim::new(), Patience::default()));
    send(venue.limiter().try_acquire(&Claim::new(), wait));
    send(venue.limiter().sync());
    send(RetryPolicy::none().run(safe, operation));
    send(Retries::new(&RetryPolicy::none(), safe).run(operation));
    send(hedge(safe, wait, operation(1), async { None }));
    let sim = ozk_sim::Exchange::builder().build();
    send(sim.listen());
    spawnable(sim.connect());
}

const _: () = {
    const fn shared<T: Send + Sync + 'static>() {}
    const fn handle<T: Clone + Send + Sync + 'static>() {}
    handle::<(Venue, ServerClock, Settler, Pipeline, PipelineBuilder)>();
    handle::<(Limiter, Masker, Breaker, RetryBudget, RetryPolicy)>();
    handle::<(HttpTransport, QuerySigner, HeaderSigner, Error, Secret)>();
    shared::<(VenueBuilder, Response, Settlement<Response>, Body)>();
    shared::<(Permit, Ticket, RequestBuilder, StreamingResponse)>();
    #[cfg(feature = "config")]
    shared::<config::Config>();
    #[cfg(feature = "redis")]
    handle::<ratelimit::Redis>();
};

/// Every trait that a user can implement. As a peer, it quotes the request back.
#[derive(Debug)]
struct Own;

impl Clock for Own {
    fn now(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(7)
    }
}

impl TokenSource for Own {
    fn fetch(&self) -> BoxFuture<'_, Result<Token>> {
        Box::pin(async { Ok(Token::new("own-token", Duration::from_secs(60))) })
    }
}

impl Hook for Own {
    fn before_call<'a>(&'a self, call: &'a mut Call) -> BoxFuture<'a, Result<()>> {
        call.params_mut().push("hook", true);
        Box::pin(async { Ok(()) })
    }
}

impl Signer for Own {
    fn sign(&self, request: &Unsigned<'_>, stamp: Stamp, _: &mut HeaderMap) -> Result<Signed> {
        let time = stamp.time().duration_since(UNIX_EPOCH).unwrap().as_secs();
        Ok(Signed::new(
            format!("{}&time={time}", request.target()),
            "own-signature",
        ))
    }

    fn secrets(&self) -> Vec<Secret> {
        Vec::new()
    }

    fn signs_body(&self) -> bool {
        false
    }
}

impl Transport for Own {
    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Connection>>> {
        Box::pin(async { Ok(Box::new(Own) as _) })
    }
}

impl Connection for Own {
    fn write_before(&mut self, _: tokio::time::Instant) {}

    fn send(
        self: Box<Self>,
        request: http::Request<Body>,
    ) -> BoxFuture<'static, Result<http::Response<Body>>> {
        let (head, mut body) = request.into_parts();
        Box::pin(async move {
            let (bearer, chunk) = (&head.headers["authorization"], body.chunk().await?);
            let quote = format!("{} {} {chunk:?}", head.uri, bearer.to_str().unwrap());
            Ok(http::Response::new(quote.into()))
        })
    }
}

impl Classifier for Own {
    fn classify(&self, _: &Reply<'_>) -> Verdict {
        Verdict::failure(Category::Conflict, Outcome::Refused)
    }
}

impl Stream for Own {
    type Item = Result<Bytes>;

    fn poll_next(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        Poll::Ready(Some(Ok("piece".into())))
    }
}

#[tokio::test(start_paused = true)]
async fn every_trait_can_be_implemented_through_the_re_exports() -> Result<()> {
    let builder = Pipeline::builder("http://localhost")
        .transport(Own)
        .classifier(Own);
    let pipeline = builder
        .clock(Own)
        .bearer(Own)
        .hook(Own)
        .signer(Own)
        .build()?;
    let request = pipeline.post("/up").body(Body::from_stream(Own)).signed();
    let reply = request.send_raw().await?;
    assert_eq!(
        reply.text()?,
        r#"/up?hook=true&time=7 Bearer own-token Some(b"piece")"#
    );
    assert_eq!(reply.error().map(Error::category), Some(Category::Conflict));
    Ok(())
}

#[test]
fn later_connection_options_keep_the_earlier_ones() {
    let proxied = Pipeline::builder("http://localhost")
        .connections(|it| it.proxy(Proxy::url("mistyped://127.0.0.1")))
        .connections(|it| it.max_connections(4));
    assert!(proxied.build().unwrap_err().message().contains("proxy"));
}

#[tokio::test(start_paused = true)]
async fn no_debug_string_of_a_venue_shows_a_credential() -> Result<()> {
    let sim = exchange(Preset::Okx).build();
    let builder =
        client(Preset::Okx, &sim).clock_options(|it| it.endpoint(format!("/{KEY}/time"), "/ts"));
    let mut shown = format!(
        "{builder:?} {:?}",
        ClockOptions::new(format!("/{KEY}/time"), "/ts")
    );
    let venue = builder.build()?;
    assert!(venue.sync_clock().await.is_err());
    let (clock, settler) = (venue.clock(), venue.settler());
    shown += &format!(
        "{venue:?} {clock:?} {settler:?} {sim:?} {:?}",
        sim.requests()
    );

    let mut stream = sim.connect().await.unwrap();
    tokio::io::AsyncWriteExt::write_all(&mut stream, KEY.as_bytes())
        .await
        .unwrap();
    shown += &format!("{stream:?}");
    for secret in [KEY, SECRET, PASSPHRASE] {
        assert!(!shown.contains(secret), "{shown}");
    }
    Ok(())
}
