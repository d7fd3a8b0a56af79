//! Connections with no socket.

use std::fmt;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, DuplexStream, ReadBuf};

use super::GARBAGE;
use super::connection::Open;
use crate::Exchange;
use crate::fault::ConnectEffect;

/// Bytes in flight each way before a writer has to wait, like a socket's buffer.
const BUFFER: usize = 64 * 1024;

pub(crate) async fn connect(exchange: Exchange) -> io::Result<ClientEnd> {
    let runtime = tokio::runtime::Handle::try_current().map_err(io::Error::other)?;
    let fault = exchange.0.scripts.next_connect_fault();
    if let Some(fault) = fault {
        exchange.engine().count_fault(fault.name());
    }
    let (stream, mut server_end) = tokio::io::duplex(BUFFER);
    let mut client_end = ClientEnd {
        stream,
        writable: None,
    };
    match fault.map(|fault| fault.0) {
        None => {}
        Some(ConnectEffect::Dns) => {
            return Err(io::Error::other("failed to lookup address information"));
        }
        Some(ConnectEffect::Refused) => return Err(ErrorKind::ConnectionRefused.into()),
        Some(ConnectEffect::Delay(delay)) => tokio::time::sleep(delay).await,
        Some(ConnectEffect::Hang) => std::future::pending().await,
        Some(ConnectEffect::BreakAfter(bytes)) => client_end.writable = Some(bytes),
        Some(ConnectEffect::Garbage) => {
            let open = Open::new(&exchange);
            server_end.write_all(GARBAGE).await?;
            runtime.spawn(async move {
                let _open = open;
                tokio::io::copy(&mut server_end, &mut tokio::io::sink()).await
            });
            return Ok(client_end);
        }
    }
    runtime.spawn(exchange.serve(server_end));
    Ok(client_end)
}

/// A client's end of a connection in memory.
pub struct ClientEnd {
    stream: DuplexStream,
    /// Bytes left before writes fail.
    writable: Option<usize>,
}

/// Leaves out the bytes in flight, which hold keys.
impl fmt::Debug for ClientEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientEnd").finish_non_exhaustive()
    }
}

impl AsyncRead for ClientEnd {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buf)
    }
}

impl AsyncWrite for ClientEnd {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let allowed = self.writable.unwrap_or(usize::MAX);
        if allowed == 0 {
            // A broken connection is broken for the exchange too, which closes its end.
            ready!(self.poll_shutdown(cx))?;
            return Poll::Ready(Err(ErrorKind::BrokenPipe.into()));
        }
        let written =
            ready!(Pin::new(&mut self.stream).poll_write(cx, &buf[..buf.len().min(allowed)]))?;
        self.writable = self.writable.map(|left| left - written);
        Poll::Ready(Ok(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
