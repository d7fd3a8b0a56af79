//! The presets, the clock and settling, against the simulated exchange.

#[cfg(feature = "config")]
mod call;
mod clock;
#[cfg(feature = "config")]
mod config;
mod presets;
mod settle;
mod support;
