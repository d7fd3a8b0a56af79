//! The transport against scripted peers in memory, loopback sockets and real servers.

mod bodies;
mod cost;
mod options;
mod outcomes;
mod pool;
mod proxies;
mod sockets;
mod support;
mod tls;
mod warm;
