//! Just enough of an HTTP client.

use ozk_ratelimit::Permit;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// Sends a GET under `permit` and returns the status, or `None` if the permit barred the write.
pub(crate) async fn get(url: &str, path: &str, permit: Permit) -> Option<u16> {
    let mut stream = TcpStream::connect(url.trim_start_matches("http://"))
        .await
        .unwrap();
    permit.mark_sent().ok()?;
    let request = format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut reply = Vec::new();
    stream.read_to_end(&mut reply).await.unwrap();
    permit.finish();
    Some(String::from_utf8_lossy(&reply[9..12]).parse().unwrap())
}
