//! A loopback venue on a core of its own. It accepts only the benchmark's order, rightly signed.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ozk_testbed::Pki;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use tokio_rustls::TlsAcceptor;

use crate::cores::{self, Side};
use crate::{measure, order};

pub const ACCEPTED: &str = r#"{"orderId":4077341925,"symbol":"BTCUSDT","status":"NEW","clientOrderId":"grid-7f3a9c21d04b","price":"64250.10","avgPrice":"0.00","origQty":"0.001","executedQty":"0.000","timeInForce":"GTC","type":"LIMIT","side":"BUY","updateTime":1760000000123}"#;
const REFUSAL: &str = "HTTP/1.1 401 Unauthorized\r\ncontent-length: 0\r\n\r\n";
/// How long after a request the server keeps polling for the next.
const WATCHFUL: Duration = Duration::from_millis(2);

/// Runs until the process ends.
pub struct Server {
    pub url: String,
    pub ca_pem: Option<Vec<u8>>,
    venue: Arc<Venue>,
}

struct Venue {
    /// How a request must begin.
    opening: String,
    reply: String,
    accepted: AtomicUsize,
    last_arrival: Mutex<Instant>,
    arrived: Notify,
}

impl Server {
    pub fn plain(body: &str) -> Result<Self> {
        Self::start(body, None)
    }

    pub fn tls(body: &str) -> Result<Self> {
        Self::start(body, Some(&Pki::generate()))
    }

    /// Runs `work`, and checks that exactly `orders` were accepted meanwhile.
    pub fn expecting<T>(&self, orders: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let before = self.venue.accepted.load(Relaxed);
        let result = work()?;
        let accepted = self.venue.accepted.load(Relaxed) - before;
        ensure!(
            accepted == orders,
            "{orders} orders were sent, and {accepted} accepted"
        );
        Ok(result)
    }

    /// Tells when the latest request was read.
    pub fn arrivals(&self) -> impl Fn() -> Instant + Send + use<> {
        let venue = self.venue.clone();
        move || *venue.last_arrival()
    }

    fn start(body: &str, pki: Option<&Pki>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let scheme = if pki.is_some() { "https" } else { "http" };
        let venue = Arc::new(Venue {
            opening: format!("POST {}?{}&timestamp=", order::PATH, order::query()),
            reply: format!(
                "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\
                 date: Thu, 09 Oct 2025 08:53:20 GMT\r\nx-mbx-used-weight-1m: 1\r\n\r\n{body}",
                body.len()
            ),
            accepted: AtomicUsize::new(0),
            last_arrival: Mutex::new(Instant::now()),
            arrived: Notify::new(),
        });
        let server = Self {
            url: format!("{scheme}://{}", listener.local_addr()?),
            ca_pem: pki.map(Pki::ca_pem),
            venue: venue.clone(),
        };
        let (tls, runtime) = (pki.map(acceptor).transpose()?, measure::one_thread()?);
        std::thread::spawn(move || {
            cores::pin(Side::Server, 0);
            if let Err(error) = runtime.block_on(venue.listen(listener, tls)) {
                eprintln!("the server stopped: {error}");
            }
        });
        Ok(server)
    }
}

fn acceptor(pki: &Pki) -> Result<TlsAcceptor> {
    let certificate = CertificateDer::from_pem_file(pki.certificate_file())?;
    let key = PrivateKeyDer::from_pem_file(pki.key_file())?;
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth();
    Ok(Arc::new(config.with_single_cert(vec![certificate], key)?).into())
}

impl Venue {
    async fn listen(
        self: Arc<Self>,
        listener: TcpListener,
        tls: Option<TlsAcceptor>,
    ) -> Result<()> {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        tokio::spawn(self.clone().stay_awake());
        loop {
            let (stream, _) = listener.accept().await?;
            stream.set_nodelay(true)?;
            let (venue, tls) = (self.clone(), tls.clone());
            tokio::spawn(async move {
                match tls {
                    Some(tls) => venue.serve(tls.accept(stream).await?).await,
                    None => venue.serve(stream).await,
                }
            });
        }
    }

    /// On loopback, whoever writes to a sleeping server pays for waking it. No client of a real
    /// venue does, and the cost would fall hardest on one that spaces its writes evenly.
    async fn stay_awake(self: Arc<Self>) {
        loop {
            self.arrived.notified().await;
            while self.last_arrival().elapsed() < WATCHFUL {
                tokio::task::yield_now().await;
            }
        }
    }

    fn last_arrival(&self) -> MutexGuard<'_, Instant> {
        self.last_arrival.lock().expect("no holder panics")
    }

    async fn serve(&self, mut stream: impl AsyncRead + AsyncWrite + Unpin) -> Result<()> {
        let mut head = Vec::with_capacity(1024);
        while stream.read_buf(&mut head).await? > 0 {
            if !head.ends_with(b"\r\n\r\n") {
                continue;
            }
            *self.last_arrival() = Instant::now();
            self.arrived.notify_one();
            let reply = if self.accepts(str::from_utf8(&head)?) {
                self.accepted.fetch_add(1, Relaxed);
                &self.reply
            } else {
                REFUSAL
            };
            stream.write_all(reply.as_bytes()).await?;
            stream.flush().await?;
            head.clear();
        }
        Ok(())
    }

    fn accepts(&self, head: &str) -> bool {
        let signed = head
            .split_once('?')
            .and_then(|(_, rest)| rest.split_once("&signature="));
        head.starts_with(&self.opening)
            && signed.is_some_and(|(query, rest)| {
                rest.starts_with(order::signature(query.as_bytes()).as_str())
                    && rest.contains(order::API_KEY)
            })
    }
}

#[cfg(test)]
mod tests {
    use ozk_pipeline::{Pipeline, QuerySigner};

    use super::*;
    use crate::clients::Client;

    #[test]
    fn a_wrong_signature_fails_the_benchmark() {
        let server = Server::plain(ACCEPTED).unwrap();
        let order = |signer| {
            let pipeline = Pipeline::builder(&server.url).signer(signer).build()?;
            let client = Client::Ozk(pipeline);
            server.expecting(1, || measure::one_thread()?.block_on(client.order()))
        };
        assert!(order(order::signer()).is_ok());
        assert!(order(QuerySigner::binance(order::API_KEY, "another secret")).is_err());
    }
}
