use std::time::Duration;

/// How the wait after failed attempt `n` grows from the base delay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backoff {
    /// No wait.
    None,
    /// The base delay.
    Fixed,
    /// The base delay times `n`.
    Linear,
    /// The base delay times 2<sup>`n` − 1</sup>.
    #[default]
    Exponential,
}

impl Backoff {
    pub(crate) fn after(self, attempt: u32, base: Duration) -> Duration {
        base.saturating_mul(match self {
            Self::None => 0,
            Self::Fixed => 1,
            Self::Linear => attempt,
            Self::Exponential => 2_u32.saturating_pow(attempt.saturating_sub(1)),
        })
    }
}
