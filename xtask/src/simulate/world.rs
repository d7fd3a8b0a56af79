//! One run's exchange, network and client, with the instruments that watch them.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use ozk_pipeline::transport::Transport;
use ozk_pipeline::{
    Attempt, Bucket, Call, Clock, Error, Hook, HttpTransport, Limiter, LogBodies, Pipeline,
    PipelineBuilder, QuerySigner, Response, Scope, UsageHeader,
};
use ozk_sim::{Exchange, Request};
use tokio::time::Instant;

use super::dice::{self, percent, pick};
use super::network::{Certificates, Network};
use super::notes::{Notebook, SIGNING, Signing, tag_in};
use super::plan::{self, Plan, Quota, Windows};
use super::replies::{MAX_BODY, Occasion};
use super::weather::Weather;

/// How long after its deadline the limiter allows for a request to arrive.
const GRACE: Duration = Duration::from_secs(2);

/// The places where a test plants a fault, to see a check catch it.
pub(super) trait Tamper {
    fn transport(&self, transport: HttpTransport) -> Arc<dyn Transport> {
        Arc::new(transport)
    }

    fn pipeline(&self, builder: PipelineBuilder, _: &World) -> PipelineBuilder {
        builder
    }
}

pub(super) struct Untouched;

impl Tamper for Untouched {}

#[derive(Clone)]
pub(super) struct Credentials {
    key: String,
    secret: String,
}

impl Credentials {
    pub(super) fn signer(&self) -> QuerySigner {
        QuerySigner::binance(self.key.as_str(), self.secret.as_str())
            .recv_window(Duration::from_millis(pick([2000, 5000, 20_000])))
    }
}

/// One account's client.
pub(super) struct Desk {
    pub(super) pipeline: Pipeline,
    pub(super) transport: HttpTransport,
    /// The keys that it may switch between.
    pub(super) credentials: Vec<Credentials>,
}

pub(super) struct World {
    pub(super) plan: Plan,
    pub(super) exchange: Exchange,
    pub(super) weather: Weather,
    pub(super) notebook: Notebook,
    pub(super) wall_clock: WallClock,
    pub(super) limiter: Limiter,
    pub(super) desks: Vec<Desk>,
}

impl World {
    pub(super) fn random(
        certificates: &Certificates,
        notebook: Notebook,
        tamper: &dyn Tamper,
    ) -> Result<Self> {
        let plan = Plan::random();
        let accounts = [(); 2].map(|()| {
            Vec::from([(); 2].map(|()| Credentials {
                key: dice::secret(),
                secret: dice::secret(),
            }))
        });
        let mut exchange = plan.exchange();
        for Credentials { key, secret } in accounts.iter().flatten() {
            exchange = exchange.account(key, secret);
            notebook
                .open()
                .secrets
                .extend([key.clone(), secret.clone()]);
        }
        let exchange = exchange.build();
        let mut world = Self {
            weather: Weather::random(&notebook, plan.tls),
            wall_clock: WallClock {
                exchange: exchange.clone(),
                error_millis: Arc::default(),
            },
            limiter: limiter(&plan)?,
            desks: Vec::new(),
            plan,
            exchange,
            notebook,
        };
        world.script_faults();
        for credentials in accounts {
            let desk = world.open_desk(credentials, certificates, tamper)?;
            world.desks.push(desk);
        }
        Ok(world)
    }

    fn script_faults(&self) {
        let (weather, notebook) = (self.weather.clone(), self.notebook.clone());
        let crossing = self.plan.latency + self.plan.jitter + Duration::from_millis(3);
        self.exchange.script_with(move |request| {
            let (now, mut notes) = (Instant::now(), notebook.open());
            if let Some(signing) = signing_of(request) {
                notes.signings[signing].written.get_or_insert(now);
            }
            let deadline =
                tag_in(request.head()).map_or(now, |tag| notes.calls[tag].first_attempt_deadline);
            drop(notes);
            weather.reply_fault(&Occasion {
                is_read: request.method() == "GET",
                latest_arrival: deadline.duration_since(now) + GRACE - crossing,
            })
        });
    }

    fn open_desk(
        &self,
        credentials: Vec<Credentials>,
        certificates: &Certificates,
        tamper: &dyn Tamper,
    ) -> Result<Desk> {
        let url = if self.plan.tls {
            "https://localhost"
        } else {
            "http://localhost"
        };
        let network = Network {
            exchange: self.exchange.clone(),
            tls: self.plan.tls.then(|| certificates.clone()),
            weather: self.weather.clone(),
            notebook: self.notebook.clone(),
        };
        let connections = self
            .plan
            .connections()
            .extra_ca(&certificates.genuine.ca_pem);
        let transport = connections.connector(network).build(&url.parse()?)?;
        let mut builder = Pipeline::builder(url)
            .signer(credentials[0].signer())
            .clock(self.wall_clock.clone())
            .limiter(self.limiter.clone())
            .transport(tamper.transport(transport.clone()))
            .timeouts(self.plan.patience.timeouts())
            .retry_policy(plan::retry_policy())
            .max_response_body(MAX_BODY)
            .log_bodies(pick([LogBodies::Neither, LogBodies::Both]))
            .max_logged_body(fastrand::usize(50..=400))
            .hook(Witness {
                notebook: self.notebook.clone(),
                wall_clock: self.wall_clock.clone(),
            });
        if percent(50) {
            let header = match self.plan.weight.window.as_secs() {
                60 => "X-MBX-USED-WEIGHT-1M".into(),
                seconds => format!("X-MBX-USED-WEIGHT-{seconds}S"),
            };
            builder = builder.usage_header(UsageHeader::used(&header, "weight"));
        }
        let pipeline = tamper.pipeline(builder, self).build()?;
        pipeline.set_retry_budget(plan::retry_budget());
        pipeline.set_breaker(plan::breaker());
        Ok(Desk {
            pipeline,
            transport,
            credentials,
        })
    }
}

fn limiter(plan: &Plan) -> Result<Limiter> {
    let bucket = |name, Quota { amount, window }| match plan.windows {
        Windows::Decaying => Bucket::decaying(name, amount, amount, window),
        Windows::Aligned | Windows::Sliding => Bucket::new(name, amount, window),
    };
    let limiter = Limiter::builder()
        .bucket(
            bucket("weight", plan.weight)
                .reserve(pick([0, 5]))
                .floor(pick([0, 5])),
        )
        .bucket(
            bucket("orders", plan.orders)
                .per(Scope::Account)
                .named_only(),
        )
        .buckets(
            percent(20).then(|| Bucket::in_flight("concurrency", pick([1, 8])).per(Scope::Account)),
        )
        .max_queue(pick([4, 10_000, 10_000]))
        .default_pause(dice::millis(100..=5000));
    Ok(limiter.build()?)
}

pub(super) fn signing_of(request: &Request) -> Option<usize> {
    request.header(SIGNING)?.parse().ok()
}

/// The client machine's wall clock, which is set wrong and put right again.
#[derive(Clone)]
pub(super) struct WallClock {
    exchange: Exchange,
    error_millis: Arc<AtomicI64>,
}

impl WallClock {
    pub(super) fn step_to(&self, error_millis: i64) {
        self.error_millis.store(error_millis, Relaxed);
    }
}

impl Clock for WallClock {
    fn now(&self) -> SystemTime {
        let error = self.error_millis.load(Relaxed);
        let size = Duration::from_millis(error.unsigned_abs());
        if error < 0 {
            self.exchange.now() - size
        } else {
            self.exchange.now() + size
        }
    }
}

/// Notes when each request is stamped, and when the client hears of a pause.
struct Witness {
    notebook: Notebook,
    wall_clock: WallClock,
}

impl Hook for Witness {
    fn before_sign(&self, attempt: &mut Attempt<'_>) -> ozk_pipeline::Result<()> {
        let (now, signings) = (self.wall_clock.now(), &mut self.notebook.open().signings);
        attempt.headers_mut().insert(SIGNING, signings.len().into());
        let good_stamps = now - Duration::from_millis(1)..=now;
        signings.push(Signing {
            at: Instant::now(),
            good_stamps,
            written: None,
        });
        Ok(())
    }

    fn after_attempt(&self, _: &Call, result: Result<&Response, &Error>) {
        if let Err(error) = result
            && let (Some(418 | 429), Some(wait)) = (error.status(), error.retry_after())
            && error.venue_code() != Some("-1015")
        {
            let now = Instant::now();
            self.notebook.open().pauses.push(now..now + wait);
        }
    }
}

/// The log goes into the notebook.
impl io::Write for Notebook {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.open().printed.push_str(&String::from_utf8_lossy(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
