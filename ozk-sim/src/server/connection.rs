//! One connection: read a request, let it travel, answer it, repeat.

use std::net::IpAddr;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::Instant;

use super::deliver::{Delivery, Next};
use super::inspect;
use super::wire::{BODY_TOO_LARGE, Failure, Wire, framing};
use crate::fault::Effect;
use crate::reply::Framing;
use crate::{Exchange, Fault, Reply, Request, Verdict};

const MAX_BODY: usize = 16 * 1024 * 1024;
/// A fault for a longer body is chosen before that is read, so that it can be cut off.
const SHORT_BODY: u64 = 64 * 1024;

/// Counts a connection as open for as long as it lives.
pub(super) struct Open {
    exchange: Exchange,
    number: u64,
}

impl Open {
    pub(super) fn new(exchange: &Exchange) -> Self {
        let counters = &mut exchange.engine().counters;
        counters.connections_opened += 1;
        counters.connections_open += 1;
        Self {
            exchange: exchange.clone(),
            number: counters.connections_opened,
        }
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.exchange.engine().counters.connections_open -= 1;
    }
}

/// The connection counts as open from this call, not from the future's first poll.
pub(crate) fn serve<S>(
    exchange: Exchange,
    stream: S,
    peer: IpAddr,
) -> impl Future<Output = ()> + Send + use<S>
where
    S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
{
    let open = Open::new(&exchange);
    let wire = Wire::new(Box::new(stream));
    Connection {
        exchange,
        wire,
        peer,
        number: open.number,
        open: Some(open),
    }
    .run()
}

struct Connection {
    exchange: Exchange,
    wire: Wire,
    peer: IpAddr,
    number: u64,
    open: Option<Open>,
}

impl Connection {
    async fn run(mut self) {
        loop {
            match self.serve_one().await {
                Ok(Next::KeepAlive) => {}
                Ok(Next::Close) | Err(Failure::Gone) => break,
                Err(Failure::Invalid(status, reason)) => {
                    let reply = Reply::new(status)
                        .header("Connection", "close")
                        .body(reason);
                    let delivery = Delivery::new(reply, self.exchange.0.clock.now());
                    let _ = delivery.play(&Effect::None, &mut self.wire).await;
                    break;
                }
            }
        }
        self.wire.close().await;
    }

    async fn serve_one(&mut self) -> Result<Next, Failure> {
        let head = self.wire.read_head().await?;
        let mut request = Request::new(head, self.peer, self.number, self.exchange.0.clock.now());
        let body_length = match self.receive(&mut request).await {
            Ok(length) => length,
            Err(failure) => {
                self.exchange.engine().record(request);
                return Err(failure);
            }
        };
        let last = wants_close(&request);
        let head_only = request.method() == "HEAD";
        let effect = request
            .fault
            .as_ref()
            .map_or(Effect::None, |fault| fault.effect.clone());

        if let Effect::LateArrival(delay) = effect {
            self.hold_request(delay).await;
        }
        let mut delivery = match inspect::report(&self.exchange, request.path()) {
            Some(report) => Delivery::new(report, request.time),
            None => {
                self.exchange.0.latency.cross().await;
                let delivery = self.answer(request, body_length);
                self.exchange.0.latency.cross().await;
                delivery
            }
        };
        delivery.head_only = head_only;
        if last {
            delivery.reply = delivery.reply.header("Connection", "close");
        }
        let next = delivery.play(&effect, &mut self.wire).await?;
        Ok(if last { Next::Close } else { next })
    }

    /// Reads the body and picks the fault. Returns the body's length.
    async fn receive(&mut self, request: &mut Request) -> Result<u64, Failure> {
        let framing = framing(request)?;
        let short = matches!(framing, Framing::Length(..=SHORT_BODY));
        if !short {
            self.choose_fault(request)?;
        }
        let keep = request.path() != "/sim/sink";
        if keep && matches!(framing, Framing::Length(length) if length > MAX_BODY as u64) {
            return Err(BODY_TOO_LARGE);
        }
        if request
            .header("expect")
            .is_some_and(|value| value.eq_ignore_ascii_case("100-continue"))
        {
            self.wire.write(b"HTTP/1.1 100 Continue\r\n\r\n").await?;
        }
        let (mut body, mut length) = (Vec::new(), 0);
        let take = |piece: &[u8]| {
            length += piece.len() as u64;
            if keep {
                body.extend_from_slice(piece);
            }
            if body.len() > MAX_BODY {
                Err(BODY_TOO_LARGE)
            } else {
                Ok(())
            }
        };
        self.wire.read_body(framing, take).await?;
        request.body = body.into();
        if short {
            self.choose_fault(request)?;
        }
        Ok(length)
    }

    fn choose_fault(&self, request: &mut Request) -> Result<(), Failure> {
        if !inspect::is_report(request.path()) {
            request.fault = self.exchange.0.scripts.next_fault(request);
        }
        match request.fault {
            Some(Fault {
                effect: Effect::CutRequest,
                ..
            }) => Err(Failure::Gone),
            _ => Ok(()),
        }
    }

    /// Waits the whole delay. If the client leaves, the request is still on its way, but the
    /// connection no longer counts as open.
    async fn hold_request(&mut self, delay: Duration) {
        let mut arrival = std::pin::pin!(tokio::time::sleep(delay));
        tokio::select! {
            biased;
            () = &mut arrival => return,
            () = self.wire.gone() => self.open = None,
        }
        arrival.await;
    }

    fn answer(&self, mut request: Request, body_length: u64) -> Delivery {
        let shared = &self.exchange.0;
        let sent = request.time;
        let arrive = |request: &mut Request| {
            request.arrived = Instant::now();
            request.time = shared.clock.at(request.arrived);
        };
        let route = shared.scripts.route(request.path());
        if route.is_none() && !matches!(request.path(), "/sim/sink" | "/sim/source") {
            // Time is read under the lock, so that the records are in order on any runtime.
            let mut engine = self.exchange.engine();
            arrive(&mut request);
            let delivery = Delivery::new(engine.answer(&mut request, sent), request.time);
            engine.record(request);
            return delivery;
        }

        arrive(&mut request);
        request.verdict = Verdict::Accepted;
        request.executed = request.fault.as_ref().is_none_or(Fault::executes);
        let mut delivery = match route {
            _ if !request.executed => Delivery::new(Reply::new(503), request.time),
            Some(route) => Delivery::new(route(&request), request.time),
            None => inspect::stream(&request, body_length),
        };
        let mut engine = self.exchange.engine();
        if let Some(reply) = engine.substitute(&request) {
            delivery = Delivery::new(reply, request.time);
        }
        engine.record(request);
        delivery
    }
}

fn wants_close(request: &Request) -> bool {
    let old = request
        .head()
        .lines()
        .next()
        .is_some_and(|line| line.ends_with("HTTP/1.0"));
    let mut options = request.header("connection").unwrap_or_default().split(',');
    old || options.any(|option| option.trim().eq_ignore_ascii_case("close"))
}
