//! Each venue's preset, with its own signer, classifier and clock.

use anyhow::Result;
use ozk_canary::Canary;
use ozk_venues::{ParamStyle, Preset, Venue};
use serde_json::json;

use super::keys::{API_KEY, BASE64_SECRET, PASSPHRASE};
use super::{URL, is_clean};
use crate::verify::Report;

pub(super) fn check(report: &mut Report) {
    for &preset in Preset::ALL {
        report.check(preset, check_one(preset));
    }
    report.note(format_args!("{} presets", Preset::ALL.len()));
}

fn check_one(preset: Preset) -> Result<()> {
    let builder = || {
        let builder = Venue::builder(preset)
            .base_url(URL)
            .credentials(API_KEY, BASE64_SECRET);
        match preset {
            Preset::Okx | Preset::OkxDemo => builder.passphrase(PASSPHRASE),
            _ => builder,
        }
    };
    let venue = builder().build()?;
    is_clean(&format!("{:?} {venue:?} {:?}", builder(), venue.settler()))?;

    let canary = Canary::new(builder().into_pipeline_builder()?).request(move |venue| {
        let order = venue.post("/0/private/order").signed();
        match preset.param_style() {
            ParamStyle::Json => order.json(&json!({ "side": "BUY" })),
            _ => order.param("side", "BUY"),
        }
    });
    Ok(canary.check()?)
}
