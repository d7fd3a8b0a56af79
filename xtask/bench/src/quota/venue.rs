//! The judge: a server that counts in a sliding window, and knows nothing of any limiter.

use std::time::Duration;

pub struct Judgement {
    /// The most requests that arrived in any one window, as a share of the limit.
    pub peak: f64,
    pub refused: usize,
    /// The lasting rate of accepted requests, as a share of what the limit allows.
    pub used: f64,
}

/// Needs enough arrivals for three times the limit to be accepted.
pub fn judge(mut arrivals: Vec<Duration>, limit: usize, window: Duration) -> Judgement {
    arrivals.sort();
    let in_window_until =
        |times: &[Duration], now| times.len() - times.partition_point(|&then| then + window <= now);
    let (mut accepted, mut peak) = (Vec::new(), 0);
    for (index, &now) in arrivals.iter().enumerate() {
        peak = peak.max(in_window_until(&arrivals[..=index], now));
        if in_window_until(&accepted, now) < limit {
            accepted.push(now);
        }
    }
    // Whole multiples of the limit, less the first: a burst at either end would flatter the rate.
    let windows = (accepted.len() - 1) / limit - 1;
    let taken = accepted[limit + windows * limit] - accepted[limit];
    Judgement {
        peak: peak as f64 / limit as f64,
        refused: arrivals.len() - accepted.len(),
        used: windows as f64 * window.div_duration_f64(taken),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One request every `gap` ms, against ten a second.
    fn steady(gap: u64) -> (f64, usize, f64) {
        let arrivals = (0..200)
            .map(|nth| Duration::from_millis(nth * gap))
            .collect();
        let Judgement {
            peak,
            refused,
            used,
        } = judge(arrivals, 10, Duration::from_secs(1));
        (peak, refused, (used * 1000.0).round() / 1000.0)
    }

    #[test]
    fn half_all_and_twice_the_limit() {
        assert_eq!(steady(200), (0.5, 0, 0.5));
        assert_eq!(steady(100), (1.0, 0, 1.0));
        assert_eq!(steady(50), (2.0, 100, 1.0));
    }
}
