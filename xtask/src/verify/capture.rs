//! Running a scene and keeping its log.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use tokio::runtime::Builder;
use tracing::Level;
use tracing_subscriber::fmt::format::FmtSpan;

/// Every event and span at every level, as `tracing_subscriber::fmt` prints them.
#[derive(Clone, Default)]
pub(super) struct Log(Arc<Mutex<Vec<u8>>>);

impl Log {
    pub(super) fn text(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().expect("no writer panics")).into_owned()
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().expect("no writer panics").write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Runs `scene` in memory, on a paused clock.
pub(super) fn paused(scene: impl AsyncFnOnce(&Log) -> Result<()>) -> Result<()> {
    let mut runtime = Builder::new_current_thread();
    logged(runtime.enable_time().start_paused(true), scene)
}

/// Runs `scene` with sockets, on the real clock.
pub(super) fn live(scene: impl AsyncFnOnce(&Log) -> Result<()>) -> Result<()> {
    logged(Builder::new_current_thread().enable_all(), scene)
}

fn logged(runtime: &mut Builder, scene: impl AsyncFnOnce(&Log) -> Result<()>) -> Result<()> {
    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(Level::TRACE)
        .with_span_events(FmtSpan::CLOSE)
        .with_ansi(false)
        .with_writer(move || writer.clone())
        .finish();
    let _logging = tracing::subscriber::set_default(subscriber);
    runtime.build()?.block_on(scene(&log))
}
