//! What the right order looks like from outside: to the exchange, the limiter and the log.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join;
use ozk_pipeline::{Bucket, HttpTransport, Limiter, Pipeline, QuerySigner, RetryPolicy};
use ozk_sim::{ConnectFault, Exchange, Fault};
use tokio::time::sleep;

use super::assembled::{Assembled, Stage};
use crate::verify::capture::{self, Log};

const KEY: &str = "order-suite-key";
const SECRET: &str = "order-suite-secret";
const URL: &str = "http://localhost";
const PATH: &str = "/fapi/v3/account";
const BACKOFF: Duration = Duration::from_secs(1);
/// Longer than the exchange's receive window, and shorter than an attempt may take.
const LONG_WAIT: Duration = Duration::from_secs(8);
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy)]
pub(super) enum Subject {
    Pipeline,
    Assembled(&'static [Stage]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Check {
    EachAttemptPays,
    BackoffHoldsNoPermit,
    EachAttemptIsStamped,
    StampFollowsQueue,
    StampFollowsConnect,
    LogShowsWhatWasSent,
}

impl Check {
    pub(super) const ALL: [Self; 6] = [
        Self::EachAttemptPays,
        Self::BackoffHoldsNoPermit,
        Self::EachAttemptIsStamped,
        Self::StampFollowsQueue,
        Self::StampFollowsConnect,
        Self::LogShowsWhatWasSent,
    ];

    pub(super) fn run(self, subject: Subject) -> Result<()> {
        capture::paused(async |log| match self {
            Self::EachAttemptPays => each_attempt_pays(subject).await,
            Self::BackoffHoldsNoPermit => backoff_holds_no_permit(subject).await,
            Self::EachAttemptIsStamped => Scene::after_two_retries(subject).await?.is_fresh(),
            Self::StampFollowsQueue => stamp_follows_queue(subject).await,
            Self::StampFollowsConnect => stamp_follows_connect(subject).await,
            Self::LogShowsWhatWasSent => log_shows_what_was_sent(subject, log).await,
        })
    }
}

async fn each_attempt_pays(subject: Subject) -> Result<()> {
    let scene = Scene::after_two_retries(subject).await?;
    let paid = scene.limiter.snapshot().buckets()[0].used();
    ensure!(paid == 15, "three attempts of weight 5 paid {paid}");
    Ok(())
}

async fn backoff_holds_no_permit(subject: Subject) -> Result<()> {
    let scene = Scene::new(subject, Bucket::in_flight("one at a time", 1))?;
    scene.exchange.script(PATH, [Fault::status(503)]);
    let meanwhile = async {
        sleep(BACKOFF / 10).await;
        scene.call(1).await
    };
    try_join(scene.call(1), meanwhile).await?;
    let requests = scene.exchange.requests();
    let gap = requests[1].arrived() - requests[0].arrived();
    ensure!(gap < BACKOFF / 2, "another call waited out the backoff");
    Ok(())
}

async fn stamp_follows_queue(subject: Subject) -> Result<()> {
    let scene = Scene::new(subject, Bucket::new("weight", 1, LONG_WAIT))?;
    scene.call(1).await?;
    scene.call(1).await?;
    let requests = scene.exchange.requests();
    let gap = requests[1].arrived() - requests[0].arrived();
    ensure!(gap >= LONG_WAIT, "the second call did not queue");
    scene.is_fresh()
}

async fn stamp_follows_connect(subject: Subject) -> Result<()> {
    let scene = Scene::new(subject, Bucket::new("weight", 100, HOUR))?;
    scene
        .exchange
        .script_connects([ConnectFault::delay(LONG_WAIT)]);
    scene.call(1).await?;
    scene.is_fresh()
}

async fn log_shows_what_was_sent(subject: Subject, log: &Log) -> Result<()> {
    let scene = Scene::after_two_retries(subject).await?;
    ensure!(
        scene.call(100).await.is_err(),
        "the limiter let too much through"
    );

    let (log, sent) = (log.text(), scene.exchange.requests());
    let lines: Vec<_> = log
        .lines()
        .filter(|line| line.contains(" sending "))
        .collect();
    let counts = (lines.len(), sent.len());
    ensure!(counts == (3, 3), "logged and sent: {counts:?}");
    for (attempt, (line, request)) in (1..).zip(lines.into_iter().zip(sent)) {
        let signature = request
            .param("signature")
            .context("a request is unsigned")?;
        let target = request.target().replace(&signature, "****");
        ensure!(
            line.contains(&target) && line.contains(&format!("attempt={attempt}")),
            "attempt {attempt} sent {target} and logged: {line}"
        );
    }
    Ok(())
}

struct Scene {
    exchange: Exchange,
    limiter: Limiter,
    client: Client,
}

enum Client {
    Pipeline(Pipeline),
    Assembled(Box<Assembled>),
}

impl Scene {
    fn new(subject: Subject, bucket: Bucket) -> Result<Self> {
        let exchange = Exchange::builder().account(KEY, SECRET).build();
        let limiter = Limiter::new([bucket])?;
        let signer = QuerySigner::binance(KEY, SECRET);
        let policy = RetryPolicy::builder()
            .base_delay(BACKOFF)
            .jitter(0.0)
            .build()?;
        let connections = HttpTransport::builder().connector(exchange.connector());
        let client = match subject {
            Subject::Pipeline => Client::Pipeline(
                Pipeline::builder(URL)
                    .retry_policy(policy)
                    .limiter(limiter.clone())
                    .connections(|_| connections)
                    .signer(signer)
                    .clock(exchange.clock())
                    .build()?,
            ),
            Subject::Assembled(order) => Client::Assembled(Box::new(Assembled {
                order,
                policy,
                limiter: limiter.clone(),
                transport: connections.build(&URL.parse()?)?,
                signer,
                exchange: exchange.clone(),
            })),
        };
        Ok(Self {
            exchange,
            limiter,
            client,
        })
    }

    /// One call of weight 5 has met 503, 503 and 200, all within a receive window.
    async fn after_two_retries(subject: Subject) -> Result<Self> {
        let scene = Self::new(subject, Bucket::new("weight", 100, HOUR))?;
        scene
            .exchange
            .script(PATH, [Fault::status(503), Fault::status(503)]);
        scene.call(5).await?;
        ensure!(
            scene.exchange.requests().len() == 3,
            "there were not three attempts"
        );
        Ok(scene)
    }

    async fn call(&self, weight: u32) -> ozk_pipeline::Result<()> {
        match &self.client {
            Client::Pipeline(pipeline) => pipeline
                .get(PATH)
                .signed()
                .weight(weight)
                .send()
                .await
                .map(drop),
            Client::Assembled(client) => client.signed_get(PATH, weight).await,
        }
    }

    /// Nothing takes time here but waiting, so a stamp is as old as the wait that followed it.
    fn is_fresh(&self) -> Result<()> {
        for request in self.exchange.requests() {
            let stamp = request.stamp().context("a request has no stamp")?;
            let age = request.time().duration_since(stamp)?;
            ensure!(age < Duration::from_millis(5), "a stamp was {age:?} old");
        }
        Ok(())
    }
}
