//! The way between the client and the exchange: dialling, TLS, and lines that break.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use ozk_pipeline::BoxFuture;
use ozk_pipeline::transport::{Connector, Io};
use ozk_sim::Exchange;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, DuplexStream, ReadBuf};
use tokio::time::{Instant, Sleep, sleep};

use super::dice::any_scale;
use super::notes::{Notebook, tag_in};
use super::tls::Identity;
use super::weather::Weather;

#[derive(Clone, Copy)]
pub(super) enum DialFault {
    Dns,
    Refused,
    Hang,
    Slow,
    Garbage,
    Impostor,
}

pub(super) const DIAL_FAULTS: &[(&str, DialFault)] = &[
    ("dial: DNS fails", DialFault::Dns),
    ("dial: refused", DialFault::Refused),
    ("dial: hangs", DialFault::Hang),
    ("dial: slow", DialFault::Slow),
    ("dial: neither TLS nor HTTP", DialFault::Garbage),
    ("dial: untrusted certificate", DialFault::Impostor),
];

#[derive(Clone, Copy)]
pub(super) enum WriteFault {
    Reset,
    Partial,
    Stall,
}

/// Under TLS these strike the handshake too.
pub(super) const WRITE_FAULTS: &[(&str, WriteFault)] = &[
    ("write: fails before its first byte", WriteFault::Reset),
    ("write: fails part way", WriteFault::Partial),
    ("write: stalls part way", WriteFault::Stall),
];

/// The certificate that the client trusts, and one that it does not.
#[derive(Clone)]
pub(super) struct Certificates {
    pub(super) genuine: Identity,
    pub(super) impostor: Identity,
}

#[derive(Clone)]
pub(super) struct Network {
    pub(super) exchange: Exchange,
    pub(super) tls: Option<Certificates>,
    pub(super) weather: Weather,
    pub(super) notebook: Notebook,
}

impl Network {
    async fn dial(&self) -> io::Result<Box<dyn Io>> {
        let fault = self.weather.dial_fault();
        let (stream, mut far_end) = tokio::io::duplex(64 * 1024);
        match fault {
            Some(DialFault::Dns) => return Err(io::Error::other("the name does not resolve")),
            Some(DialFault::Refused) => return Err(ErrorKind::ConnectionRefused.into()),
            Some(DialFault::Hang) => std::future::pending().await,
            Some(DialFault::Slow) => sleep(any_scale(9000)).await,
            _ => {}
        }
        match (fault, &self.tls) {
            (Some(DialFault::Garbage), _) => {
                far_end.write_all(b"SSH-2.0-not-the-exchange\r\n").await?;
                tokio::spawn(
                    async move { tokio::io::copy(&mut far_end, &mut tokio::io::sink()).await },
                );
            }
            (Some(DialFault::Impostor), Some(tls)) => {
                tls.impostor.spawn_server(&self.exchange, far_end)
            }
            (_, Some(tls)) => tls.genuine.spawn_server(&self.exchange, far_end),
            (_, None) => drop(tokio::spawn(self.exchange.serve(far_end))),
        }
        self.notebook.open().open_lines += 1;
        Ok(Box::new(Line {
            stream,
            state: State::Sound,
            weather: self.weather.clone(),
            notebook: self.notebook.clone(),
        }))
    }
}

impl Connector for Network {
    fn connect<'a>(&'a self, _: &'a str, _: u16) -> BoxFuture<'a, io::Result<Box<dyn Io>>> {
        Box::pin(self.dial())
    }
}

/// The client's end of a connection, below TLS.
struct Line {
    stream: DuplexStream,
    state: State,
    weather: Weather,
    notebook: Notebook,
}

enum State {
    Sound,
    Stalled(Pin<Box<Sleep>>),
    Broken,
}

impl AsyncWrite for Line {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let line = &mut *self;
        // The budget is paid first, so that a fault is chosen only for a write that then happens.
        let progress = ready!(tokio::task::coop::poll_proceed(cx));
        match &mut line.state {
            State::Broken => return Poll::Ready(Err(ErrorKind::BrokenPipe.into())),
            State::Stalled(stall) => {
                ready!(stall.as_mut().poll(cx));
                line.notebook.open().resumed.insert(Instant::now());
                line.state = State::Sound;
            }
            State::Sound if bytes.len() < 2 => {}
            State::Sound => {
                if let Some(fault) = line.weather.write_fault() {
                    line.state = match fault {
                        WriteFault::Stall => State::Stalled(Box::pin(sleep(any_scale(12_000)))),
                        WriteFault::Reset | WriteFault::Partial => State::Broken,
                    };
                    if let WriteFault::Reset = fault {
                        return Poll::Ready(Err(ErrorKind::ConnectionReset.into()));
                    }
                    bytes = &bytes[..bytes.len() / 2];
                    line.notebook
                        .open()
                        .torn
                        .extend(tag_in(&String::from_utf8_lossy(bytes)));
                }
            }
        }
        progress.made_progress();
        let write = tokio::task::unconstrained(line.stream.write(bytes));
        std::pin::pin!(write).poll(cx)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

impl AsyncRead for Line {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.notebook.open().open_lines -= 1;
    }
}
