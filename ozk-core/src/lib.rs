#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod category;
mod clock;
pub mod code;
mod error;
mod outcome;
mod redact;
mod secret;
mod source;

pub use category::Category;
pub use clock::{Clock, SystemClock};
pub use error::{Error, Result};
pub use outcome::{Fate, Outcome};
pub use redact::{Redact, SafeText, Verbatim};
pub use secret::Secret;
