//! The lowest layer of a connection, under TLS, where it is known what left the process.

use std::io::{self, IoSlice, Read};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::Io;

/// Shared between a socket and its owner, who cannot reach it through hyper and TLS.
/// One task at a time holds both ends, so no ordering is needed.
#[derive(Default)]
pub(crate) struct Signals {
    /// From the socket: it took, or may have taken, a byte since this was cleared.
    pub(crate) written: Flag,
    /// From the socket: its last write or flush could not finish.
    pub(crate) congested: Flag,
    /// To the socket: ask the kernel for input, even if the runtime knows of none.
    pub(crate) recheck: Flag,
    /// To the socket: on closing, discard what the kernel has yet to deliver.
    pub(crate) abort: Flag,
}

#[derive(Default)]
pub(crate) struct Flag(AtomicBool);

impl Flag {
    pub(crate) fn get(&self) -> bool {
        self.0.load(Relaxed)
    }

    pub(crate) fn set(&self, value: bool) {
        self.0.store(value, Relaxed);
    }
}

pub(crate) enum Stream {
    Tcp(TcpStream),
    Injected(Box<dyn Io>),
}

pub(crate) struct Socket {
    pub(crate) stream: Stream,
    pub(crate) signals: Arc<Signals>,
    pub(crate) flush_before_waiting: bool,
}

impl Socket {
    fn io(&mut self) -> Pin<&mut dyn Io> {
        Pin::new(match &mut self.stream {
            Stream::Tcp(tcp) => tcp,
            Stream::Injected(io) => &mut **io,
        })
    }

    fn record(&self, write: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if !matches!(write, Poll::Ready(Err(_) | Ok(0))) {
            self.signals.written.set(true);
        }
        self.signals.congested.set(write.is_pending());
        write
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = self.io().poll_read(cx, buf);
        // hyper-util's SOCKS client never flushes, and a connector's stream may buffer.
        if read.is_pending()
            && self.flush_before_waiting
            && let Poll::Ready(Err(error)) = self.io().poll_flush(cx)
        {
            return Poll::Ready(Err(error));
        }
        // Tokio learns of a close only when its driver runs, which on a busy thread, or
        // between two `block_on` calls, can be long after the kernel did.
        if read.is_pending()
            && self.signals.recheck.get()
            && let Stream::Tcp(tcp) = &self.stream
        {
            let room = buf.initialize_unfilled_to(buf.remaining().min(1024));
            match (&*SockRef::from(tcp)).read(room) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.signals.recheck.set(false);
                }
                result => return Poll::Ready(result.map(|count| buf.advance(count))),
            }
        }
        read
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let write = self.io().poll_write(cx, buf);
        self.record(write)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let write = match bufs {
            // The plain system call is the cheaper one.
            [only] => self.io().poll_write(cx, only),
            _ => self.io().poll_write_vectored(cx, bufs),
        };
        self.record(write)
    }

    fn is_write_vectored(&self) -> bool {
        match &self.stream {
            Stream::Tcp(tcp) => tcp.is_write_vectored(),
            Stream::Injected(io) => io.is_write_vectored(),
        }
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flush = self.io().poll_flush(cx);
        self.signals.congested.set(flush.is_pending());
        flush
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io().poll_shutdown(cx)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // After a plain close the kernel retransmits for minutes, and could deliver an
        // abandoned order after its sender has looked it up and not found it.
        if self.signals.abort.get()
            && let Stream::Tcp(tcp) = &self.stream
        {
            let _ = SockRef::from(tcp).set_linger(Some(Duration::ZERO));
        }
    }
}
