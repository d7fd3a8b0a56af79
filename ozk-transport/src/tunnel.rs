//! Asks a proxy for a tunnel to the origin.
//!
//! Plain HTTP is tunnelled too. A proxy that forwarded it could send a request twice, and
//! its own errors would pass for the origin's.

use std::error::Error as StdError;
use std::future::{Ready, ready};
use std::task::{Context, Poll};

use futures_util::future::join;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{Request, StatusCode, Uri};
use hyper::client::conn::http1;
use hyper_util::client::legacy::connect::proxy::SocksV5;
use hyper_util::rt::TokioIo;
use ozk_core::{Error, Result, SafeText, Verbatim};
use tokio::net::lookup_host;
use tower_service::Service;

use crate::dial::Address;
use crate::proxy::{Login, Protocol, ProxyServer};
use crate::socket::Socket;
use crate::{Body, IpFamily, failure};

pub(crate) async fn open(
    socket: Socket,
    proxy: &ProxyServer,
    target: &Address,
    family: IpFamily,
) -> Result<Socket> {
    let login = proxy.login.as_ref();
    match proxy.protocol {
        Protocol::Connect => connect(socket, login, target).await,
        Protocol::Socks5 => socks(socket, login, &resolve(target, family).await?).await,
        Protocol::Socks5h => socks(socket, login, target).await,
    }
}

/// hyper-util's own tunnel hides the status, and some proxies refuse a password with 401.
async fn connect(socket: Socket, login: Option<&Login>, target: &Address) -> Result<Socket> {
    let target = target.to_string();
    let mut request = Request::connect(&target).header(HOST, &target);
    if let Some(login) = login {
        request = request.header(
            PROXY_AUTHORIZATION,
            format!("Basic {}", login.basic().expose()),
        );
    }
    let request = request.body(Body::empty()).map_err(no_tunnel)?;
    let (mut sender, connection) = (http1::Builder::new().title_case_headers(true))
        .handshake(TokioIo::new(socket))
        .await
        .map_err(no_tunnel)?;
    // Dropping the sender and a refusal's body lets the connection's future end.
    let status = async move {
        sender
            .send_request(request)
            .await
            .map(|reply| reply.status())
    };
    let (status, parts) = join(status, connection.without_shutdown()).await;
    match status.map_err(no_tunnel)? {
        status if status.is_success() => Ok(parts.map_err(no_tunnel)?.io.into_inner()),
        StatusCode::UNAUTHORIZED | StatusCode::PROXY_AUTHENTICATION_REQUIRED => Err(bad_login()),
        status => {
            let message = format!("the proxy answered {} to CONNECT", status.as_u16());
            Err(failure::network(SafeText::new(&Verbatim, message)))
        }
    }
}

async fn socks(mut socket: Socket, login: Option<&Login>, target: &Address) -> Result<Socket> {
    socket.flush_before_waiting = true;
    let mut client = SocksV5::new(Uri::default(), Opened(Some(socket)));
    if let Some(Login { user, password }) = login {
        client = client.with_auth(user.expose().to_owned(), password.expose().to_owned());
    }
    match client.call(target.uri().map_err(no_tunnel)?).await {
        Ok(socket) => {
            let mut socket = socket.into_inner();
            socket.flush_before_waiting = false;
            Ok(socket)
        }
        // hyper-util does not export this error's type.
        Err(cause) if format!("{cause:?}").contains("Auth(") => Err(bad_login()),
        Err(cause) => Err(no_tunnel(cause)),
    }
}

/// hyper-util would resolve on the runtime's own thread, and ignore the family.
async fn resolve(target: &Address, family: IpFamily) -> Result<Address> {
    let found = lookup_host((target.host.as_str(), target.port)).await;
    let address = found
        .map_err(|cause| failure::caused("could not resolve the host", &cause))?
        .filter(|address| family.allows(address.ip()))
        // Only one can be tried, and a proxy is likelier to reach IPv4.
        .min_by_key(|address| address.is_ipv6())
        .ok_or_else(|| failure::network("the host has no address of the chosen IP family"))?;
    Ok(Address {
        host: address.ip().to_string(),
        port: target.port,
    })
}

fn no_tunnel(cause: impl StdError + 'static) -> Error {
    failure::caused("the proxy did not open a tunnel", &cause)
}

fn bad_login() -> Error {
    failure::network("the proxy refused the user and password, or their absence").permanent()
}

/// Hands hyper-util's SOCKS client the socket that is already open.
struct Opened(Option<Socket>);

impl Service<Uri> for Opened {
    type Response = TokioIo<Socket>;
    type Error = std::io::Error;
    type Future = Ready<Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        let socket = self.0.take().map(TokioIo::new);
        ready(socket.ok_or_else(|| std::io::ErrorKind::NotConnected.into()))
    }
}
