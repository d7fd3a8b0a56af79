//! The search for known secrets in a large reply.

use std::borrow::Cow;
use std::fmt::Write;
use std::hint::black_box;
use std::iter::repeat_with;

use aho_corasick::AhoCorasick;
use anyhow::{Result, ensure};
use fastrand::Rng;
use ozk_pipeline::Masker;

use crate::measure::{MILLISECONDS, cpu_each, interleave};
use crate::report::{Comparison, Target};

pub const MIB: usize = 1 << 20;
const SECRET_LENGTH: usize = 64;

pub fn hex(rng: &mut Rng) -> char {
    rng.digit(16)
}

/// The same `count` secrets in every run.
pub fn secrets(count: usize, letter: fn(&mut Rng) -> char) -> Vec<String> {
    let mut rng = Rng::with_seed(1);
    let secret = || {
        repeat_with(|| letter(&mut rng))
            .take(SECRET_LENGTH)
            .collect()
    };
    repeat_with(secret).take(count).collect()
}

/// A list of orders with hexadecimal ids, cut at `length` bytes.
pub fn exchange_json(length: usize) -> String {
    let (mut rng, mut json) = (Rng::with_seed(2), String::from("["));
    while json.len() < length {
        let _ = write!(
            json,
            r#"{{"orderId":{},"clientOrderId":"{:032x}","symbol":"BTCUSDT","price":"{}.{:02}","origQty":"0.{:03}","status":"FILLED","side":"BUY","time":{}}},"#,
            rng.u32(..),
            rng.u128(..),
            rng.u32(60_000..70_000),
            rng.u8(..100),
            rng.u16(..1000),
            rng.u64(1_760_000_000_000..1_770_000_000_000),
        );
    }
    json.truncate(length);
    json
}

/// A masker that has been seen to find each of `secrets` at the end of `text`.
pub fn masker(secrets: &[String], text: &str) -> Result<Masker> {
    let masker = Masker::new();
    masker.register_all(secrets.iter().map(String::as_str))?;
    let planted = [text, &secrets.join(" ")].concat();
    let masked = masker.known_secrets(&planted);
    ensure!(
        !secrets.iter().any(|secret| masked.contains(secret)),
        "a secret was missed"
    );
    Ok(masker)
}

pub fn scan(masker: &Masker, clean_text: &str) -> Result<()> {
    let masked = masker.known_secrets(black_box(clean_text));
    ensure!(
        matches!(masked, Cow::Borrowed(_)),
        "text with no secret was copied"
    );
    Ok(())
}

pub fn run() -> Result<Vec<Comparison>> {
    let (hex, json) = (secrets(8, hex), exchange_json(MIB));
    let mut near_miss = hex[0][..SECRET_LENGTH - 1].repeat(MIB / (SECRET_LENGTH - 1) + 1);
    near_miss.truncate(MIB);
    Ok(vec![
        compare("hex", &hex, &json)?.target(Target::Ratio(0.2)),
        compare("alphanumeric", &secrets(8, Rng::alphanumeric), &json)?.target(Target::Ratio(1.0)),
        compare("near-miss", &hex, &near_miss)?.target(Target::Ratio(4.0)),
    ])
}

/// The peer only searches, and only for the secrets as they are; ozk also seeks their escaped forms.
fn compare(case: &str, secrets: &[String], text: &str) -> Result<Comparison> {
    let (masker, searcher) = (masker(secrets, text)?, AhoCorasick::new(secrets)?);
    let [ozk, peer] = interleave(31, |turn| {
        let seconds = cpu_each(4, || {
            if turn == 0 {
                return scan(&masker, text);
            }
            ensure!(
                searcher.find(black_box(text)).is_none(),
                "the text holds a secret"
            );
            Ok(())
        });
        Ok(seconds? * MILLISECONDS)
    })?;
    Ok(Comparison::new(case, "ms", &ozk, ("aho-corasick", &peer)))
}
