//! Reading requests from a byte stream, within fixed bounds.

use std::io;

use bytes::{Buf, BytesMut};
use httparse::Status;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Stream;
use crate::Request;
use crate::reply::Framing;

const MAX_HEAD: usize = 64 * 1024;
const MAX_HEADERS: usize = 128;
const MIN_READ: usize = 2048;
const BODY_READ: usize = 64 * 1024;

pub(super) enum Failure {
    /// The connection ended or broke.
    Gone,
    /// The request cannot be served, for the reason that goes with this status.
    Invalid(u16, &'static str),
}

impl From<io::Error> for Failure {
    fn from(_: io::Error) -> Self {
        Self::Gone
    }
}

pub(super) const BODY_TOO_LARGE: Failure = Failure::Invalid(413, "the body is over 16 MiB");
const HEAD_TOO_LARGE: Failure = Failure::Invalid(431, "the head is over 64 KiB or 128 headers");
const BAD_CHUNK: Failure = Failure::Invalid(400, "a chunk is malformed");

pub(super) fn framing(request: &Request) -> Result<Framing, Failure> {
    let mut framings = request.headers().filter_map(|(name, value)| {
        if name.eq_ignore_ascii_case("content-length") {
            Some(value.parse().ok().map(Framing::Length))
        } else if name.eq_ignore_ascii_case("transfer-encoding") {
            Some(
                value
                    .eq_ignore_ascii_case("chunked")
                    .then_some(Framing::Chunked),
            )
        } else {
            None
        }
    });
    match (framings.next(), framings.next()) {
        (None, _) => Ok(Framing::Length(0)),
        (Some(Some(framing)), None) => Ok(framing),
        _ => Err(Failure::Invalid(
            400,
            "the body's length is unreadable or given twice",
        )),
    }
}

pub(super) struct Wire {
    stream: Box<dyn Stream>,
    buffer: BytesMut,
}

impl Wire {
    pub(super) fn new(stream: Box<dyn Stream>) -> Self {
        Self {
            stream,
            buffer: BytesMut::new(),
        }
    }

    async fn fill(&mut self, room: usize) -> Result<(), Failure> {
        self.buffer.reserve(room);
        match self.stream.read_buf(&mut self.buffer).await? {
            0 => Err(Failure::Gone),
            _ => Ok(()),
        }
    }

    /// Reads until `parse` finds something whole at the front of the buffer.
    async fn read_until<T>(
        &mut self,
        parse: impl Fn(&[u8]) -> Result<Status<T>, Failure>,
    ) -> Result<T, Failure> {
        loop {
            match parse(&self.buffer[..self.buffer.len().min(MAX_HEAD)])? {
                Status::Complete(found) => return Ok(found),
                Status::Partial if self.buffer.len() >= MAX_HEAD => return Err(HEAD_TOO_LARGE),
                Status::Partial => self.fill(MIN_READ).await?,
            }
        }
    }

    pub(super) async fn read_head(&mut self) -> Result<String, Failure> {
        self.wait_for_request().await?;
        let parse = |bytes: &[u8]| {
            let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
            httparse::Request::new(&mut headers)
                .parse(bytes)
                .map_err(|error| match error {
                    httparse::Error::TooManyHeaders => HEAD_TOO_LARGE,
                    _ => Failure::Invalid(400, "this is not an HTTP/1 request"),
                })
        };
        let length = self.read_until(parse).await?;
        let head = String::from_utf8_lossy(self.buffer[..length].trim_ascii_start()).into_owned();
        self.buffer.advance(length);
        Ok(head)
    }

    /// Hands the body to `take`, piece by piece.
    pub(super) async fn read_body(
        &mut self,
        framing: Framing,
        mut take: impl FnMut(&[u8]) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        if let Framing::Length(length) = framing {
            return self.read_exactly(length, &mut take).await;
        }
        loop {
            let size = |bytes: &[u8]| httparse::parse_chunk_size(bytes).map_err(|_| BAD_CHUNK);
            let (line, size) = self.read_until(size).await?;
            self.buffer.advance(line);
            self.read_exactly(size, &mut take).await?;
            // A chunk ends in a blank line; only the last may have trailers before that.
            let end = |bytes: &[u8]| {
                let mut trailers = [httparse::EMPTY_HEADER; MAX_HEADERS];
                let allowed = if size == 0 { MAX_HEADERS } else { 0 };
                match httparse::parse_headers(bytes, &mut trailers[..allowed])
                    .map_err(|_| BAD_CHUNK)?
                {
                    Status::Complete((length, _)) => Ok(Status::Complete(length)),
                    Status::Partial => Ok(Status::Partial),
                }
            };
            let length = self.read_until(end).await?;
            self.buffer.advance(length);
            if size == 0 {
                return Ok(());
            }
        }
    }

    async fn read_exactly(
        &mut self,
        mut left: u64,
        take: &mut impl FnMut(&[u8]) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        while left > 0 {
            let wanted = usize::try_from(left).unwrap_or(usize::MAX);
            if self.buffer.is_empty() {
                self.fill(wanted.min(BODY_READ)).await?;
            }
            let length = wanted.min(self.buffer.len());
            take(&self.buffer[..length])?;
            self.buffer.advance(length);
            left -= length as u64;
        }
        Ok(())
    }

    pub(super) async fn wait_for_request(&mut self) -> Result<(), Failure> {
        if self.buffer.is_empty() {
            self.fill(MIN_READ).await
        } else {
            Ok(())
        }
    }

    /// Ends when the client leaves, keeping what it sends meanwhile.
    pub(super) async fn gone(&mut self) {
        while self.buffer.len() < MAX_HEAD {
            if self.fill(MIN_READ).await.is_err() {
                return;
            }
        }
        std::future::pending().await
    }

    /// Ends when the client leaves, discarding what it sends meanwhile.
    pub(super) async fn swallow(&mut self) {
        while self.fill(MIN_READ).await.is_ok() {
            self.buffer.clear();
        }
    }

    pub(super) async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.write_all(bytes).await?;
        self.stream.flush().await
    }

    pub(super) async fn close(&mut self) {
        let _ = self.stream.shutdown().await;
    }
}
