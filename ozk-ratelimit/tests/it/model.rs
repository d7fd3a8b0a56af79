//! Seeded runs against servers that count in their own way, on their own drifting clock.

use std::cell::RefCell;
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use ozk_ratelimit::{Bucket, Limiter, Patience, Usage};
use tokio::time::{Instant, sleep, timeout};

use crate::backend::{Backend, ms, urgent, weight};

const LIMIT: u32 = 240;
const HEAVIEST: u32 = 40;
const CALLERS: u64 = 24;
const SLOTS: u32 = 3;
/// A ticking server's steps in a window.
const TICKS: u32 = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Counting {
    Sliding,
    /// Fixed windows, met with a rolling bucket.
    Fixed,
    /// Windows that start at the first request, met with a rolling bucket.
    FromFirst,
    /// Fixed windows, met with an aligned bucket.
    Aligned,
    Leaking,
    Ticking,
    Concurrent,
}

impl Counting {
    pub(crate) const ALL: [Self; 7] = [
        Self::Sliding,
        Self::Fixed,
        Self::FromFirst,
        Self::Aligned,
        Self::Leaking,
        Self::Ticking,
        Self::Concurrent,
    ];
}

/// Its times are seconds on its own clock.
struct Server {
    counting: Counting,
    window: f64,
    start: (Instant, f64),
    speed: f64,
    arrivals: Vec<(f64, f64)>,
    level: f64,
    since: f64,
    peak: f64,
}

impl Server {
    fn now(&self) -> f64 {
        self.start.1 + self.start.0.elapsed().as_secs_f64() * self.speed
    }

    /// Counts a request, and returns the use that its reply would report.
    fn arrive(&mut self, cost: u32) -> f64 {
        let (now, window, limit) = (self.now(), self.window, f64::from(LIMIT));
        let steps = |time: f64| (time / window * f64::from(TICKS)).floor() / f64::from(TICKS);
        self.level = match self.counting {
            Counting::Sliding => {
                let recent = self
                    .arrivals
                    .iter()
                    .rev()
                    .take_while(|(time, _)| now - time < window);
                recent.map(|(_, cost)| cost).sum()
            }
            Counting::Fixed | Counting::Aligned
                if (now / window).floor() > (self.since / window).floor() =>
            {
                0.0
            }
            Counting::FromFirst if now - self.since >= window => 0.0,
            Counting::Leaking => (self.level - (now - self.since) / window * limit).max(0.0),
            Counting::Ticking => (self.level - (steps(now) - steps(self.since)) * limit).max(0.0),
            _ => self.level,
        };
        if self.counting != Counting::FromFirst || self.level == 0.0 {
            self.since = now;
        }
        self.arrivals.push((now, cost.into()));
        self.level += if self.counting == Counting::Concurrent {
            limit / f64::from(SLOTS)
        } else {
            cost.into()
        };
        self.peak = self.peak.max(self.level);
        self.level
    }

    fn leave(&mut self) {
        if self.counting == Counting::Concurrent {
            self.level -= f64::from(LIMIT / SLOTS);
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub(crate) counting: Counting,
    pub(crate) seed: u64,
    pub(crate) window: Duration,
    pub(crate) length: Duration,
    pub(crate) round_trip: Duration,
    /// The percentage of requests that meet each fault.
    pub(crate) faults: u8,
}

impl Run {
    /// Checks that the limit held and that every caller was served. Returns the share used.
    pub(crate) async fn check(self, backend: &Backend) -> f64 {
        let mut random = fastrand::Rng::with_seed(self.seed);
        let bucket = match self.counting {
            Counting::Aligned => Bucket::aligned("b", LIMIT, self.window),
            Counting::Leaking => Bucket::decaying("b", LIMIT, LIMIT, self.window),
            Counting::Ticking => {
                Bucket::decaying("b", LIMIT, LIMIT, self.window).tick(self.window / TICKS)
            }
            Counting::Concurrent => Bucket::in_flight("b", SLOTS),
            _ => Bucket::new("b", LIMIT, self.window),
        };
        let limiters = backend.pair([bucket]);
        let server = RefCell::new(Server {
            counting: self.counting,
            window: self.window.as_secs_f64(),
            start: (Instant::now(), 1000.0 + random.f64() * 1000.0),
            speed: 1.0 + f64::from(random.i32(-500..=500)) / 1e6,
            arrivals: Vec::new(),
            level: 0.0,
            since: 0.0,
            peak: 0.0,
        });
        for limiter in &limiters {
            // In real time the thread can stall between reading the clock and passing it on.
            let sharp = (0..1000).any(|_| {
                let start = Instant::now();
                let now = SystemTime::UNIX_EPOCH + Duration::from_secs_f64(server.borrow().now());
                let [before, after] =
                    [(); 2].map(|()| ms(1) + self.round_trip.mul_f64(random.f64()));
                limiter.set_server_time(now - before, now + after);
                start.elapsed() < ms(1) / 2
            });
            assert!(sharp);
        }
        let callers = (0..CALLERS).map(|caller| {
            self.call(
                &limiters[caller as usize % 2],
                &server,
                caller,
                random.fork(),
            )
        });
        join_all(callers).await;

        let server = server.into_inner();
        assert!(
            server.peak <= f64::from(LIMIT) + 1e-6,
            "{self:?} reached {}",
            server.peak
        );
        let end = server.start.1 + self.length.as_secs_f64();
        let in_time = server.arrivals.iter().filter(|(time, _)| *time < end);
        let quota = f64::from(LIMIT) * self.length.div_duration_f64(self.window);
        in_time.map(|(_, cost)| cost).sum::<f64>() / quota
    }

    async fn call(
        self,
        limiter: &Limiter,
        server: &RefCell<Server>,
        caller: u64,
        mut random: fastrand::Rng,
    ) {
        let end = Instant::now() + self.length;
        let attempt = self.round_trip * 4 + ms(500);
        // Long enough for everyone ahead to be served, and to lose their replies too.
        let patience = Patience::new((self.window + attempt + ms(2000)) * CALLERS as u32, attempt);
        while Instant::now() < end {
            let cost = random.u32(
                1..=if caller == 0 && self.faults > 0 {
                    HEAVIEST
                } else {
                    5
                },
            );
            let [hurried, cancelled, unsent, lost] =
                [(); 4].map(|()| random.u8(..100) < self.faults);
            let claim = if hurried { urgent(cost) } else { weight(cost) };
            let give_up = if cancelled {
                self.window.mul_f64(random.f64())
            } else {
                Duration::MAX
            };
            let Ok(permit) = timeout(give_up, limiter.acquire(&claim, patience)).await else {
                continue;
            };
            let permit =
                permit.unwrap_or_else(|error| panic!("{self:?} starved a caller: {error}"));
            if unsent || permit.mark_sent().is_err() {
                continue;
            }
            let [there, back] = [(); 2].map(|()| self.round_trip.mul_f64(random.f64()));
            if lost {
                // It arrives late, though inside the grace period, after its caller has gone.
                drop(permit);
                sleep(attempt.mul_f64(random.f64())).await;
                server.borrow_mut().arrive(cost);
                server.borrow_mut().leave();
                continue;
            }
            sleep(there).await;
            let used = server.borrow_mut().arrive(cost);
            sleep(back).await;
            server.borrow_mut().leave();
            if self.seed % 2 == 1 && random.u8(..10) > 0 {
                permit.report("b", Usage::Used(used.ceil() as u32)).unwrap();
            }
            permit.finish();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn no_kind_goes_over_or_starves_a_caller_under_faults() {
    for counting in Counting::ALL {
        for seed in 0..12 {
            let window = ms([1000, 3000, 60_000][seed as usize % 3]);
            let round_trip = ms([2, 50, 300][seed as usize / 4]);
            let length = if counting == Counting::Concurrent {
                ms(5000)
            } else {
                window * 12
            };
            Run {
                counting,
                seed,
                window,
                length,
                round_trip,
                faults: 3,
            }
            .check(&Backend::InProcess)
            .await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_saturating_client_uses_nearly_all_of_the_quota() {
    for counting in Counting::ALL
        .into_iter()
        .filter(|&it| it != Counting::Concurrent)
    {
        for (seed, window) in [(0, 10_000), (1, 10_000), (2, 60_000), (3, 60_000)] {
            let window = ms(window);
            let run = Run {
                counting,
                seed,
                window,
                length: window * 20,
                round_trip: ms(50),
                faults: 0,
            };
            let share = run.check(&Backend::InProcess).await;
            assert!(share >= 0.98, "{run:?} used {share}");
        }
    }
}
