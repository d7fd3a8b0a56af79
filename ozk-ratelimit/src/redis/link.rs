//! The connection. A namespace lives in one hash slot, so one node of a cluster is enough.

use std::io;
use std::sync::LazyLock;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, ErrorKind, RedisResult, Script, ServerErrorKind};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;

use super::options::Server;
use super::wire::{Call, Rows};

static SCRIPT: LazyLock<Script> =
    LazyLock::new(|| Script::new(concat!(include_str!("cell.lua"), include_str!("batch.lua"))));

/// Tries of one call: a stale connection, the first node, and a redirection or two.
const MAX_TRIES: usize = 4;

pub(super) struct Link {
    connection: MultiplexedConnection,
    reader: JoinHandle<()>,
}

impl Drop for Link {
    fn drop(&mut self) {
        self.reader.abort();
    }
}

/// Runs the script. The link is put back only after a success, so a cancelled call drops it.
pub(super) async fn call(
    kept: &mut Option<Link>,
    server: &Server,
    call: &Call,
) -> RedisResult<Rows> {
    let mut invocation = SCRIPT.prepare_invoke();
    invocation.key(&call.keys).arg(&call.request);
    let mut address = server.address.clone();
    let mut tries = 0;
    loop {
        tries += 1;
        let reused = kept.is_some();
        let mut link = match kept.take() {
            Some(link) => link,
            None => Link::open(server, &address).await?,
        };
        let error = match invocation.invoke_async(&mut link.connection).await {
            Ok(rows) => {
                *kept = Some(link);
                return Ok(rows);
            }
            Err(error) => error,
        };
        let moved = error.kind() == ErrorKind::Server(ServerErrorKind::Moved);
        match error
            .redirect_node()
            .and_then(|(node, _)| parse_node(node, &address.0))
        {
            _ if tries == MAX_TRIES => return Err(error),
            Some(node) if moved => address = node,
            // Running a batch twice can only count too much.
            _ if reused => {}
            _ => return Err(error),
        }
    }
}

/// A node names no host when it is on the one that was asked.
fn parse_node(node: &str, asked: &str) -> Option<(String, u16)> {
    let (host, port) = node.rsplit_once(':')?;
    let host = Some(host.trim_matches(['[', ']'])).filter(|host| !host.is_empty());
    Some((host.unwrap_or(asked).to_owned(), port.parse().ok()?))
}

impl Link {
    async fn open(server: &Server, (host, port): &(String, u16)) -> RedisResult<Self> {
        let socket = TcpStream::connect((host.as_str(), *port)).await?;
        socket.set_nodelay(true)?;
        match &server.tls {
            None => Self::log_in(server, socket).await,
            Some(tls) => {
                let name = ServerName::try_from(host.clone()).map_err(io::Error::other)?;
                Self::log_in(server, tls.connect(name, socket).await?).await
            }
        }
    }

    async fn log_in(
        server: &Server,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> RedisResult<Self> {
        let config = AsyncConnectionConfig::new().set_response_timeout(None);
        let (connection, reader) =
            MultiplexedConnection::new_with_config(&server.login, stream, config).await?;
        Ok(Self {
            connection,
            reader: tokio::spawn(reader),
        })
    }
}
