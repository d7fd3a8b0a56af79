use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use ozk_pipeline::ratelimit::LimiterBuilder;
use ozk_pipeline::{Bucket, Error, Limiter, Pipeline, PipelineBuilder, Result, Secret};

use crate::clock::Tasks;
use crate::endpoint::Pricing;
use crate::meaning::Judge;
use crate::presets::Credentials;
use crate::{ClockOptions, Preset, ServerClock, Venue};

type Override = Box<dyn FnOnce(PipelineBuilder) -> PipelineBuilder + Send + Sync>;

/// Builds a [`Venue`]. Options may come in any order, and yours win over the preset's.
#[must_use]
pub struct VenueBuilder {
    preset: Preset,
    key: Option<(Secret, Secret)>,
    passphrase: Option<Secret>,
    recv_window: Option<Duration>,
    buckets: Vec<Bucket>,
    limiter_options: Option<LimiterBuilder>,
    limiter: Option<Limiter>,
    clock_options: Option<ClockOptions>,
    clock: Option<ServerClock>,
    stamp_locally: bool,
    shared_with: Option<Preset>,
    overrides: Vec<Override>,
}

impl VenueBuilder {
    pub(crate) fn new(preset: Preset) -> Self {
        Self {
            preset,
            key: None,
            passphrase: None,
            recv_window: None,
            buckets: Vec::new(),
            limiter_options: None,
            limiter: None,
            clock_options: None,
            clock: None,
            stamp_locally: false,
            shared_with: None,
            overrides: Vec::new(),
        }
    }

    /// The API key, and its secret or private key as the venue issued it. Without them, only
    /// public calls work. RSA and Ed25519 keys need the feature `asymmetric`.
    pub fn credentials(mut self, api_key: impl Into<Secret>, secret: impl Into<Secret>) -> Self {
        self.key = Some((api_key.into(), secret.into()));
        self
    }

    /// The key's passphrase, which OKX needs and the others do not have.
    pub fn passphrase(mut self, passphrase: impl Into<Secret>) -> Self {
        self.passphrase = Some(passphrase.into());
        self
    }

    /// How long after its stamp Binance or Bybit may accept a request. Default: 5 s.
    pub fn recv_window(mut self, window: Duration) -> Self {
        self.recv_window = Some(window);
        self
    }

    /// Replaces the venue's address.
    pub fn base_url(self, base_url: impl Into<String>) -> Self {
        let base_url = base_url.into();
        self.pipeline(|pipeline| pipeline.base_url(base_url))
    }

    /// Adds a bucket, or replaces the one of that name.
    pub fn bucket(mut self, bucket: Bucket) -> Self {
        self.buckets.push(bucket);
        self
    }

    /// Changes the limiter's other options, such as its queue or its Redis.
    pub fn limiter_options(
        mut self,
        change: impl FnOnce(LimiterBuilder) -> LimiterBuilder,
    ) -> Self {
        self.limiter_options = Some(change(self.limiter_options.unwrap_or_default()));
        self
    }

    /// Uses this limiter instead of making one. Costs and usage headers apply to those of the
    /// [preset's buckets](Preset::buckets) that it has.
    pub fn limiter(mut self, limiter: Limiter) -> Self {
        self.limiter = Some(limiter);
        self
    }

    /// Changes how the venue's clock is read.
    pub fn clock_options(mut self, change: impl FnOnce(ClockOptions) -> ClockOptions) -> Self {
        let preset = || self.preset.dialect().clock_options();
        self.clock_options = Some(change(self.clock_options.unwrap_or_else(preset)));
        self
    }

    /// Uses this clock instead of making one.
    pub fn server_clock(mut self, clock: ServerClock) -> Self {
        self.clock = Some(clock);
        self
    }

    /// Stamps with this machine's clock, and reads the venue's only to settle an order or when
    /// [asked](Venue::sync_clock). Until then, aligned buckets act as rolling ones.
    pub fn stamp_locally(mut self) -> Self {
        self.stamp_locally = true;
        self
    }

    /// Shares `other`'s limiter and clock, for a second account on the same IP address.
    /// Buckets that count per account still count each API key apart. Nothing else is shared:
    /// give this account its own base URL, proxy and timeouts.
    pub fn share_with(mut self, other: &Venue) -> Self {
        self.shared_with = Some(other.preset);
        self.limiter(other.limiter().clone())
            .server_clock(other.clock.clone())
    }

    /// Sets any option of the pipeline, such as timeouts, a proxy, a signer or a classifier.
    ///
    /// Hooks added here run before the preset's, so the default costs that they set win.
    /// For the limiter, use [`limiter`](Self::limiter).
    pub fn pipeline(
        mut self,
        change: impl FnOnce(PipelineBuilder) -> PipelineBuilder + Send + Sync + 'static,
    ) -> Self {
        self.overrides.push(Box::new(change));
        self
    }

    /// The venue, or an error that names the invalid option. It connects to nothing.
    pub fn build(mut self) -> Result<Venue> {
        let tasks = Arc::<Tasks>::default();
        let (pipeline, clock) = self.assemble(Arc::downgrade(&tasks))?;
        Ok(Venue {
            preset: self.preset,
            pipeline: pipeline.build()?,
            clock,
            tasks,
        })
    }

    /// All of these options as those of a plain pipeline, which is what `ozk-canary` checks.
    pub fn into_pipeline_builder(mut self) -> Result<PipelineBuilder> {
        Ok(self.assemble(Weak::new())?.0)
    }

    fn assemble(&mut self, tasks: Weak<Tasks>) -> Result<(PipelineBuilder, ServerClock)> {
        let (preset, dialect) = (self.preset, self.preset.dialect());
        if self.shared_with.is_some_and(|other| other != preset) {
            let rule = "must be given a venue of the same preset";
            return Err(Error::invalid_option("share_with", rule));
        }
        let (limiter, clock) = (self.take_limiter()?, self.take_clock()?);

        let mut pipeline = Pipeline::builder(preset.base_url())
            .classifier(Judge::new(dialect, clock.clone()))
            .clock(if self.stamp_locally {
                clock.local()
            } else {
                dialect.stamps(&clock)
            });
        if preset == Preset::OkxDemo {
            pipeline = pipeline.header("x-simulated-trading", "1");
        }
        if let Some(credentials) = self.take_credentials()? {
            pipeline = pipeline.signer(dialect.signer(credentials)?);
        }
        for header in dialect.usage_headers(&limiter) {
            pipeline = pipeline.usage_header(header);
        }
        pipeline = pipeline.limiter(limiter);
        for change in self.overrides.drain(..) {
            pipeline = change(pipeline);
        }
        pipeline = pipeline.hook(Pricing(dialect));
        if !self.stamp_locally {
            pipeline = pipeline.hook(clock.keeper(tasks));
        }
        Ok((pipeline, clock))
    }

    fn take_credentials(&mut self) -> Result<Option<Credentials>> {
        let Some((api_key, secret)) = self.key.take() else {
            return match (&self.passphrase, self.recv_window) {
                (Some(_), _) => Err(Error::invalid_option("passphrase", "needs `credentials`")),
                (_, Some(_)) => Err(Error::invalid_option("recv_window", "needs `credentials`")),
                _ => Ok(None),
            };
        };
        Ok(Some(Credentials {
            api_key,
            secret,
            passphrase: self.passphrase.take(),
            recv_window: self.recv_window,
        }))
    }

    fn take_limiter(&mut self) -> Result<Limiter> {
        let options = self.limiter_options.take();
        if let Some(limiter) = self.limiter.take() {
            if options.is_some() || !self.buckets.is_empty() {
                let rule = "is given ready-made, so it takes no `bucket` or `limiter_options`";
                return Err(Error::invalid_option("limiter", rule));
            }
            return Ok(limiter);
        }
        let mut buckets = self.preset.buckets();
        for bucket in self.buckets.drain(..) {
            match buckets.iter_mut().find(|old| old.name() == bucket.name()) {
                Some(old) => *old = bucket,
                None => buckets.push(bucket),
            }
        }
        options.unwrap_or_default().buckets(buckets).build()
    }

    fn take_clock(&mut self) -> Result<ServerClock> {
        match (self.clock.take(), self.clock_options.take()) {
            (Some(clock), None) => Ok(clock),
            (Some(_), Some(_)) => {
                let rule = "is given ready-made, so it takes no `clock_options`";
                Err(Error::invalid_option("server_clock", rule))
            }
            (None, options) => {
                ServerClock::new(options.unwrap_or_else(|| self.preset.dialect().clock_options()))
            }
        }
    }
}

impl fmt::Debug for VenueBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("VenueBuilder")
            .field("preset", &self.preset)
            .field("buckets", &self.buckets)
            .finish_non_exhaustive()
    }
}
