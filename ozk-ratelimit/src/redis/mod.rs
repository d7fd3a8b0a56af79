//! The fleet's store: one task that carries the ledger's batches to a script in Redis.

mod link;
mod options;
mod store;
mod wire;

pub use options::Redis;
pub(crate) use store::{Store, attach};
