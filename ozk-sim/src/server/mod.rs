//! HTTP/1.1, written out by hand because faults need control of every byte.

mod connection;
mod deliver;
mod inspect;
mod listener;
mod memory;
mod wire;

pub(crate) use connection::serve;
pub use listener::Listener;
pub use memory::ClientEnd;
pub(crate) use memory::connect;

/// Neither HTTP nor TLS.
const GARBAGE: &[u8] = b"\x00\xfe\x01 not a protocol \xff\r\n\r\n";

trait Stream: tokio::io::AsyncRead + tokio::io::AsyncWrite + Send + Unpin {}
impl<S: tokio::io::AsyncRead + tokio::io::AsyncWrite + Send + Unpin> Stream for S {}
