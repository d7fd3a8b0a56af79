#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod canary;
mod case;
mod echo;
mod failure;
mod offline;
mod peer;
mod record;
mod search;
mod walk;

pub use canary::Canary;
pub use failure::Failure;
