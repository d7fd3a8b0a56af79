use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::{Pki, Server, free_port, installed};

/// A real nginx, in one process, with one `server` block on loopback.
#[derive(Debug)]
pub struct Nginx {
    _server: Server,
    folder: TempDir,
    url: String,
}

impl Nginx {
    /// Starts nginx with `http` and `server` pasted into those blocks, speaking TLS if given
    /// certificates. `None` means that it is not installed and the test should return.
    pub fn start(tls: Option<&Pki>, http: &str, server: &str) -> Option<Self> {
        let program = installed("nginx")?;
        let folder = tempfile::tempdir().expect("a temporary folder");
        let port = free_port();
        let (scheme, listen) = match tls {
            Some(pki) => (
                "https",
                format!(
                    "listen 127.0.0.1:{port} ssl; ssl_protocols TLSv1.2 TLSv1.3;
                     ssl_certificate {}; ssl_certificate_key {};",
                    pki.certificate_file().display(),
                    pki.key_file().display()
                ),
            ),
            None => ("http", format!("listen 127.0.0.1:{port};")),
        };
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; error_log error.log;
             events {{ worker_connections 1024; }}
             http {{
                 log_format connections '$connection $status';
                 access_log access.log connections;
                 client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
                 uwsgi_temp_path uwsgi; scgi_temp_path scgi;
                 {http}
                 server {{ {listen} {server} }}
             }}"
        );
        fs::write(folder.path().join("nginx.conf"), config).expect("nginx.conf is written");
        let mut command = Command::new(program);
        command.arg("-p").arg(folder.path());
        command.args(["-c", "nginx.conf", "-e", "error.log"]);
        Some(Self {
            _server: Server::start(&mut command, port),
            folder,
            url: format!("{scheme}://127.0.0.1:{port}"),
        })
    }

    /// The base URL.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// A line for each request served: the connection's serial number, a blank, the status.
    pub fn access_log(&self) -> String {
        fs::read_to_string(self.folder.path().join("access.log")).expect("the access log")
    }
}
