//! A client made of the separate stages, each wrapping the next, in any order.

use std::time::Duration;

use ozk_pipeline::http::{HeaderMap, Method, Request};
use ozk_pipeline::ratelimit::Patience;
use ozk_pipeline::sign::{Signer, Stamp, Unsigned};
use ozk_pipeline::transport::{Connection, Transport};
use ozk_pipeline::{
    Body, BoxFuture, Claim, Error, HttpTransport, Idempotency, Limiter, Masker, QuerySigner,
    Result, RetryPolicy,
};
use ozk_sim::Exchange;

#[derive(Clone, Copy, Debug)]
pub(super) enum Stage {
    Retry,
    Limit,
    Connect,
    Sign,
    Log,
}

pub(super) struct Assembled {
    pub(super) order: &'static [Stage],
    pub(super) policy: RetryPolicy,
    pub(super) limiter: Limiter,
    pub(super) transport: HttpTransport,
    pub(super) signer: QuerySigner,
    /// For its clock.
    pub(super) exchange: Exchange,
}

#[derive(Clone)]
struct Outgoing {
    target: String,
    headers: HeaderMap,
    weight: u32,
    attempt: u32,
}

impl Assembled {
    pub(super) async fn signed_get(&self, path: &str, weight: u32) -> Result<()> {
        let request = Outgoing {
            target: path.to_owned(),
            headers: HeaderMap::new(),
            weight,
            attempt: 1,
        };
        self.pass(self.order, request, None).await
    }

    fn pass(
        &self,
        stages: &'static [Stage],
        mut request: Outgoing,
        mut connection: Option<Box<dyn Connection>>,
    ) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let Some((stage, rest)) = stages.split_first() else {
                return send(connection.expect("every order connects"), request).await;
            };
            match stage {
                Stage::Retry => {
                    let again = |attempt| {
                        let request = request.clone();
                        self.pass(rest, Outgoing { attempt, ..request }, None)
                    };
                    return self.policy.run(Idempotency::Idempotent, again).await;
                }
                Stage::Limit => {
                    let claim = Claim::new().weight(request.weight);
                    let patience = Patience::new(Duration::from_secs(30), Duration::from_secs(10));
                    let permit = self.limiter.acquire(&claim, patience).await?;
                    let result = self.pass(rest, request, connection).await;
                    permit.finish();
                    return result;
                }
                Stage::Connect => connection = Some(self.transport.connect().await?),
                Stage::Sign => {
                    let unsigned = Unsigned::new(&Method::GET, "localhost", &request.target);
                    let stamp = Stamp::new(self.exchange.now());
                    let signed = self.signer.sign(&unsigned, stamp, &mut request.headers)?;
                    request.target = signed.target().to_owned();
                }
                Stage::Log => {
                    let url = Masker::new().url(&request.target).into_owned();
                    tracing::debug!(url.full = %url, attempt = request.attempt, "sending");
                }
            }
            self.pass(rest, request, connection).await
        })
    }
}

async fn send(connection: Box<dyn Connection>, outgoing: Outgoing) -> Result<()> {
    let request = Request::get(outgoing.target).body(Body::empty());
    let mut request = request.expect("the target is a path and a query");
    *request.headers_mut() = outgoing.headers;
    match connection.send(request).await?.status() {
        status if status.is_success() => Ok(()),
        status => Err(Error::from_status(status.as_u16())),
    }
}
