use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use ozk_pipeline::{Category, Error, Pipeline, Result, code};

use crate::clock::Tasks;
use crate::{Preset, ServerClock, Settler, VenueBuilder};

/// One account at one venue: a [`Pipeline`], whose methods it has, and the venue's clock.
///
/// Clones are cheap and share everything. Dropping the last one stops a clock sync in progress.
#[derive(Clone)]
pub struct Venue {
    pub(crate) preset: Preset,
    pub(crate) pipeline: Pipeline,
    pub(crate) clock: ServerClock,
    pub(crate) tasks: Arc<Tasks>,
}

impl Venue {
    /// Starts from a preset's address, limits, clock and classifier.
    pub fn builder(preset: Preset) -> VenueBuilder {
        VenueBuilder::new(preset)
    }

    /// The preset that it was built from.
    pub fn preset(&self) -> Preset {
        self.preset
    }

    /// The pipeline. A clone of it keeps all that the preset brings.
    pub fn pipeline(&self) -> &Pipeline {
        &self.pipeline
    }

    /// The venue's clock.
    pub fn clock(&self) -> &ServerClock {
        &self.clock
    }

    /// Reads the venue's clock now, or joins a reading in progress. Signed calls do this by
    /// themselves; call it at start-up to take the wait out of the first order.
    pub async fn sync_clock(&self) -> Result<()> {
        let owner = Arc::downgrade(&self.tasks);
        self.clock.sync_for(&self.pipeline, &owner).await
    }

    /// Finds out what became of orders whose outcome is unknown.
    pub fn settler(&self) -> Settler {
        Settler::of_venue(self)
    }

    /// Sets the limits of Binance's buckets to those that `exchangeInfo` lists now, your own
    /// overrides included. A listed limit that has no bucket is logged as a warning.
    ///
    /// # Errors
    ///
    /// Category `NotSupported` for other venues, which publish no such list.
    pub async fn refresh_limits(&self) -> Result<()> {
        let Some(binance) = self.preset.binance() else {
            let cause = "only Binance publishes its limits";
            return Err(Error::new(
                code::INVALID_REQUEST,
                Category::NotSupported,
                cause,
            ));
        };
        binance.refresh_limits(&self.pipeline).await
    }
}

impl Deref for Venue {
    type Target = Pipeline;

    fn deref(&self) -> &Pipeline {
        &self.pipeline
    }
}

impl fmt::Debug for Venue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Venue")
            .field("preset", &self.preset)
            .field("pipeline", &self.pipeline)
            .field("clock", &self.clock)
            .finish_non_exhaustive()
    }
}
