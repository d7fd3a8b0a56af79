//! Writing a reply, whole or damaged.

use std::time::Duration;

use super::GARBAGE;
use super::wire::{Failure, Wire};
use crate::Reply;
use crate::clock::MILLISECOND;
use crate::fault::Effect;
use crate::reply::Framing;

static FILLER: [u8; 64 * 1024] = [b'x'; 64 * 1024];

pub(super) enum Next {
    KeepAlive,
    Close,
}

pub(super) struct Delivery {
    pub(super) reply: Reply,
    /// So many bytes of filler take the place of the reply's body.
    pub(super) filler: Option<u64>,
    pub(super) head_only: bool,
    date: Duration,
}

impl Delivery {
    pub(super) fn new(reply: Reply, date: Duration) -> Self {
        Self {
            reply,
            filler: None,
            head_only: false,
            date,
        }
    }

    pub(super) async fn play(mut self, effect: &Effect, wire: &mut Wire) -> Result<Next, Failure> {
        match *effect {
            Effect::None
            | Effect::Reply(_)
            | Effect::Refuse(_)
            | Effect::Echo(_)
            | Effect::LateArrival(_) => {
                return self.whole(wire).await;
            }
            Effect::LateReply(delay) => {
                pause(wire, delay).await?;
                return self.whole(wire).await;
            }
            Effect::Oversized(length) => {
                self.filler = Some(length);
                return self.whole(wire).await;
            }
            Effect::Close | Effect::CutRequest => {}
            Effect::Silence => wire.swallow().await,
            Effect::Malformed => wire.write(GARBAGE).await?,
            Effect::CutHead => {
                let head = self.head(self.length());
                wire.write(&head[..head.len() / 2]).await?;
            }
            // An empty body is announced as one byte, so that there is something to miss.
            Effect::CutBody => {
                self.send(wire, self.length().max(1), self.length() / 2)
                    .await?
            }
            Effect::Endless => self.without_end(wire, &FILLER, MILLISECOND).await?,
            Effect::Dripping(interval) => {
                self.without_end(wire, b"x", interval.max(MILLISECOND))
                    .await?
            }
            Effect::CloseAfterReply => {
                self.whole(wire).await?;
            }
            Effect::CloseOnNextRequest => {
                self.whole(wire).await?;
                wire.wait_for_request().await?;
            }
            Effect::SilentAfterReply => {
                self.whole(wire).await?;
                wire.swallow().await;
            }
        }
        Ok(Next::Close)
    }

    fn length(&self) -> u64 {
        self.filler.unwrap_or(self.reply.body.len() as u64)
    }

    fn head(&self, length: u64) -> Vec<u8> {
        self.reply
            .head(Framing::Length(length), self.date)
            .into_bytes()
    }

    async fn whole(&self, wire: &mut Wire) -> Result<Next, Failure> {
        let bodiless = self.head_only || matches!(self.reply.status, 204 | 304);
        self.send(
            wire,
            self.length(),
            if bodiless { 0 } else { self.length() },
        )
        .await?;
        Ok(Next::KeepAlive)
    }

    async fn send(&self, wire: &mut Wire, announced: u64, mut length: u64) -> Result<(), Failure> {
        let mut bytes = self.head(announced);
        if self.filler.is_none() {
            bytes.extend_from_slice(&self.reply.body[..length as usize]);
            length = 0;
        }
        wire.write(&bytes).await?;
        while length > 0 {
            let piece = length.min(FILLER.len() as u64);
            wire.write(&FILLER[..piece as usize]).await?;
            length -= piece;
        }
        Ok(())
    }

    /// Pauses between chunks, or a paused clock would never reach the client's deadline.
    async fn without_end(
        &self,
        wire: &mut Wire,
        piece: &[u8],
        interval: Duration,
    ) -> Result<(), Failure> {
        wire.write(self.reply.head(Framing::Chunked, self.date).as_bytes())
            .await?;
        let chunk = [format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat();
        loop {
            wire.write(&chunk).await?;
            pause(wire, interval).await?;
        }
    }
}

/// Sleeps, unless the client leaves first.
async fn pause(wire: &mut Wire, length: Duration) -> Result<(), Failure> {
    tokio::select! {
        biased;
        () = tokio::time::sleep(length) => Ok(()),
        () = wire.gone() => Err(Failure::Gone),
    }
}
