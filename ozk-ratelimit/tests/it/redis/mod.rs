//! What only a fleet has, against a real `redis-server`.

mod connecting;
mod outages;
mod processes;
mod sharing;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use ozk_ratelimit::{Bucket, Limiter, Redis};
use ozk_testbed::{Server, TempDir, free_port, installed, tempdir};

use crate::backend::ms;

pub(crate) struct RedisServer {
    running: Option<Server>,
    command: Command,
    port: u16,
    namespaces: AtomicU32,
    _folder: TempDir,
}

impl RedisServer {
    pub(crate) fn start(options: &[&str]) -> Option<Self> {
        let (folder, port) = (tempdir().unwrap(), free_port());
        let mut command = Command::new(installed("redis-server")?);
        command.args([
            "--bind",
            "127.0.0.1",
            "--save",
            "",
            "--port",
            &port.to_string(),
        ]);
        command.arg("--dir").arg(folder.path()).args(options);
        let mut server = Self {
            running: None,
            command,
            port,
            namespaces: AtomicU32::new(0),
            _folder: folder,
        };
        server.revive();
        Some(server)
    }

    fn kill(&mut self) {
        self.running = None;
    }

    fn revive(&mut self) {
        self.running = Some(Server::start(&mut self.command, self.port));
    }

    fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// With a timeout that a loaded machine will not reach.
    fn options(&self) -> Redis {
        Redis::new(self.url()).timeout(ms(10_000))
    }

    pub(crate) fn fresh_namespace(&self) -> Redis {
        self.options()
            .namespace(self.namespaces.fetch_add(1, Ordering::Relaxed).to_string())
    }

    /// Runs an inline command, and returns the raw reply.
    fn ask(&self, command: &str) -> String {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream
            .write_all(format!("{command}\r\nQUIT\r\n").as_bytes())
            .unwrap();
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply).unwrap();
        String::from_utf8_lossy(&reply).into_owned()
    }
}

fn member(redis: Redis, bucket: Bucket) -> Limiter {
    Limiter::builder()
        .bucket(bucket)
        .redis(redis)
        .build()
        .unwrap()
}
