//! The presets, the clock and settling, against the simulated exchange.

mod presets;
mod support;
