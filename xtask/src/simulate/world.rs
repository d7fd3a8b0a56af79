//! One run's exchange, network and client, with the instruments that watch them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use ozk_pipeline::transport::Transport;
use ozk_pipeline::{HttpTransport, Limiter, PipelineBuilder};
use ozk_sim::Exchange;
use ozk_venues::{ClockOptions, ServerClock, Settler};
use tokio::time::Instant;

use super::desk::{Credentials, Desk};
use super::dice::{self, pick};
use super::network::Certificates;
use super::notes::{Notebook, tag_in};
use super::plan::Plan;
use super::replies::Occasion;
use super::weather::Weather;
use super::witness::{WallClock, signing_of};

/// How long after its deadline the limiter allows for a request to arrive.
const GRACE: Duration = Duration::from_secs(2);

/// The places where a test plants a fault, to see a check catch it.
pub(super) trait Tamper {
    fn transport(&self, transport: HttpTransport) -> Arc<dyn Transport> {
        Arc::new(transport)
    }

    /// Only where the pipeline is put together by hand.
    fn pipeline(&self, builder: PipelineBuilder, _: &World) -> PipelineBuilder {
        builder
    }

    fn settler(&self, settler: Settler) -> Settler {
        settler
    }
}

pub(super) struct Untouched;

impl Tamper for Untouched {}

pub(super) struct World {
    pub(super) plan: Plan,
    pub(super) exchange: Exchange,
    pub(super) weather: Weather,
    pub(super) notebook: Notebook,
    pub(super) wall_clock: WallClock,
    /// Shared by both desks, if they use the preset.
    pub(super) server_clock: Option<ServerClock>,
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
        // To the exchange each key is an account, so a desk that looks orders up keeps to one.
        let keys = if plan.preset { 1 } else { 2 };
        let new_key = |_| Credentials {
            key: dice::secret(),
            secret: dice::secret(),
        };
        let accounts = [(); 2].map(|()| (0..keys).map(new_key).collect::<Vec<_>>());
        let mut exchange = plan.exchange();
        for Credentials { key, secret } in accounts.iter().flatten() {
            exchange = exchange.account(key, secret);
            notebook
                .open()
                .secrets
                .extend([key.clone(), secret.clone()]);
        }
        let exchange = exchange.build();
        let wall_clock = WallClock::new(&exchange);
        wall_clock.step_to(pick([0, 0, 0, 0, -45_000, 45_000]) * i64::from(plan.preset));
        let clock = ClockOptions::new(plan.path("time"), "/serverTime")
            .refresh_after(Duration::from_secs(pick([5, 60, 600])))
            .local_clock(wall_clock.clone());
        let mut world = Self {
            weather: Weather::random(&notebook, plan.tls),
            wall_clock,
            server_clock: plan.preset.then(|| ServerClock::new(clock)).transpose()?,
            limiter: plan.limiter()?,
            desks: Vec::new(),
            plan,
            exchange,
            notebook,
        };
        world.script_faults();
        for credentials in accounts {
            let desk = Desk::open(&world, credentials, certificates, tamper)?;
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
                request,
                latest_arrival: deadline.duration_since(now) + GRACE - crossing,
            })
        });
    }
}
