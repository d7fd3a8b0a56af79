use std::fmt;
use std::sync::{Arc, Mutex};

use ozk_core::{Result, Secret};
use tokio::runtime::Handle;
use tokio::task::AbortHandle;

use crate::pool::Pool;
use crate::warm::Warmer;
use crate::{BoxFuture, Connection, HttpTransportBuilder, Transport, lock};

/// A pool of HTTP/1.1 connections to one origin, used through [`Transport`].
///
/// Clones share the pool, which closes when the last one is dropped. After
/// [`close`](Transport::close) it is still usable, and dials afresh.
#[derive(Clone)]
pub struct HttpTransport(Arc<Shared>);

struct Shared {
    pool: Arc<Pool>,
    warmer: Arc<Warmer>,
    keeper: Mutex<Keeper>,
}

/// The task behind `keep_warm`. It starts on first use, since `build` needs no runtime.
enum Keeper {
    Unstarted,
    Running(AbortHandle),
    Stopped,
}

impl HttpTransport {
    /// The options, at their defaults.
    pub fn builder() -> HttpTransportBuilder {
        HttpTransportBuilder::default()
    }

    /// How many connections are open, idle or not.
    pub fn open_connections(&self) -> usize {
        self.0.pool.census.len()
    }

    /// How many connections wait in the pool. One that has expired, or that the peer has
    /// closed, counts until the pool next looks at it.
    pub fn idle_connections(&self) -> usize {
        self.0.pool.idle_count()
    }

    pub(crate) fn new(pool: Pool) -> Self {
        let pool = Arc::new(pool);
        Self(Arc::new(Shared {
            warmer: Arc::new(Warmer::new(pool.clone())),
            keeper: Mutex::new(Keeper::Unstarted),
            pool,
        }))
    }
}

impl Shared {
    fn start_keeper(&self, keeper: &mut Keeper) {
        // A finished task is one whose runtime has shut down.
        let running = matches!(keeper, Keeper::Running(task) if !task.is_finished());
        if self.pool.limits.keep_warm > 0
            && !running
            && let Ok(runtime) = Handle::try_current()
        {
            let task = runtime.spawn(self.warmer.clone().keep_warm());
            *keeper = Keeper::Running(task.abort_handle());
        }
    }

    fn start_keeper_unless_stopped(&self) {
        let mut keeper = lock(&self.keeper);
        if !matches!(*keeper, Keeper::Stopped) {
            self.start_keeper(&mut keeper);
        }
    }

    fn close(&self) {
        if let Keeper::Running(task) = std::mem::replace(&mut *lock(&self.keeper), Keeper::Stopped)
        {
            task.abort();
        }
        self.pool.close();
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.close();
    }
}

impl Transport for HttpTransport {
    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Connection>>> {
        Box::pin(async {
            self.0.start_keeper_unless_stopped();
            Ok(self.0.pool.take().await? as Box<dyn Connection>)
        })
    }

    fn try_connect(&self) -> Option<Box<dyn Connection>> {
        Some(self.0.pool.try_take()?)
    }

    /// Opens [`keep_warm`](HttpTransportBuilder::keep_warm) connections, or one if that is
    /// not set, counting those already open.
    fn warm(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async {
            self.0.start_keeper(&mut lock(&self.0.keeper));
            self.0.warmer.top_up().await
        })
    }

    fn secrets(&self) -> Vec<Secret> {
        let proxy = self.0.pool.dialer.proxy.as_ref();
        proxy.map(|proxy| proxy.secrets()).unwrap_or_default()
    }

    fn close(&self) {
        self.0.close();
    }
}

impl fmt::Debug for HttpTransport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpTransport")
            .field("open_connections", &self.open_connections())
            .field("idle_connections", &self.idle_connections())
            .finish_non_exhaustive()
    }
}
