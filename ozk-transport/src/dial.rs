//! Opens a byte stream to the origin: a socket, then the proxy's tunnel, then TLS.

use std::error::Error as StdError;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use http::uri::Authority;
use http::{HeaderValue, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use ozk_core::{Error, Result};
use tower_service::Service;

use crate::proxy::ProxyServer;
use crate::socket::{Signals, Socket, Stream};
use crate::tls::Tls;
use crate::{Connector, Io, IpFamily, failure, tunnel};

/// Shared among a name's addresses, so that a silent one does not hide the others.
const TCP_CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
/// Keeps a NAT's entry for an idle connection, and finds a peer that has vanished.
const TCP_KEEPALIVE: Duration = Duration::from_secs(15);

/// A host, without brackets, and a port.
pub(crate) struct Address {
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl Address {
    /// `None` if the host is empty or the port is not one.
    pub(crate) fn new(authority: &Authority, default_port: u16) -> Option<Self> {
        let port = match host_and_port(authority).strip_prefix(authority.host())? {
            "" | ":" => default_port,
            _ => authority.port_u16().filter(|&port| port != 0)?,
        };
        let host = authority.host().trim_matches(['[', ']']).to_owned();
        (!host.is_empty()).then_some(Self { host, port })
    }

    pub(crate) fn is_loopback(&self) -> bool {
        self.host.eq_ignore_ascii_case("localhost")
            || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    pub(crate) fn uri(&self) -> Result<Uri, http::uri::InvalidUri> {
        format!("http://{self}").parse()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') {
            write!(f, "[{host}]:{port}")
        } else {
            write!(f, "{host}:{port}")
        }
    }
}

fn host_and_port(authority: &Authority) -> &str {
    authority.as_str().rsplit('@').next().unwrap_or_default()
}

pub(crate) struct Origin {
    pub(crate) address: Address,
    pub(crate) secure: bool,
    pub(crate) host_header: HeaderValue,
}

impl Origin {
    pub(crate) fn new(uri: &Uri) -> Result<Self> {
        let invalid = |rule| Error::invalid_option("origin", rule);
        let (secure, default_port) = match uri.scheme_str() {
            Some("https") => (true, 443),
            Some("http") => (false, 80),
            _ => return Err(invalid("must start with http:// or https://")),
        };
        let origin = uri.authority().and_then(|authority| {
            Some(Self {
                address: Address::new(authority, default_port)?,
                host_header: host_and_port(authority).parse().ok()?,
                secure,
            })
        });
        origin.ok_or_else(|| invalid("must have a host, and any port must be from 1 to 65535"))
    }
}

pub(crate) enum Opener {
    Tcp(HttpConnector),
    Injected(Arc<dyn Connector>),
}

impl Opener {
    pub(crate) fn tcp(local_address: Option<IpAddr>) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.set_nodelay(true);
        tcp.set_local_address(local_address);
        tcp.set_connect_timeout(Some(TCP_CONNECT_TIMEOUT));
        tcp.set_keepalive(Some(TCP_KEEPALIVE));
        tcp.set_keepalive_interval(Some(TCP_KEEPALIVE));
        Self::Tcp(tcp)
    }

    async fn open(&self, to: &Address) -> Result<Stream, Box<dyn StdError + Send + Sync>> {
        Ok(match self {
            Self::Tcp(tcp) => Stream::Tcp(tcp.clone().call(to.uri()?).await?.into_inner()),
            Self::Injected(connector) => {
                Stream::Injected(connector.connect(&to.host, to.port).await?)
            }
        })
    }
}

pub(crate) struct Dialer {
    pub(crate) origin: Origin,
    pub(crate) opener: Opener,
    pub(crate) proxy: Option<ProxyServer>,
    pub(crate) tls: Option<Tls>,
    pub(crate) ip_family: IpFamily,
}

impl Dialer {
    pub(crate) async fn dial(&self, signals: Arc<Signals>) -> Result<Box<dyn Io>> {
        let target = &self.origin.address;
        let (first_hop, unreachable) = match &self.proxy {
            Some(proxy) => (&proxy.address, "could not connect to the proxy"),
            None => (target, "could not connect"),
        };
        let stream = self.opener.open(first_hop).await;
        let stream = stream.map_err(|cause| failure::caused(unreachable, &*cause))?;
        let mut socket = Socket {
            stream,
            signals,
            flush_before_waiting: false,
        };
        if let Some(proxy) = &self.proxy {
            socket = tunnel::open(socket, proxy, target, self.ip_family).await?;
        }
        Ok(match &self.tls {
            Some(tls) => Box::new(tls.handshake(socket).await?),
            None => Box::new(socket),
        })
    }
}
