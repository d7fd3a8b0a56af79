//! The presets, the clock and settling, against the simulated exchange.

mod clock;
mod presets;
mod settle;
mod support;
