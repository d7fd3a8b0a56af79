//! `[limiter]` and `[[usage_headers]]`.

use ozk_pipeline::http::HeaderName;
use ozk_pipeline::ratelimit::LimiterBuilder;
use ozk_pipeline::{Bucket, Result, UsageHeader};

use super::field::Field;
use super::words;

type Reading = fn(&str, String) -> UsageHeader;

const READINGS: &[(&str, Reading)] = &[
    ("used", UsageHeader::used),
    ("remaining", UsageHeader::remaining),
];

pub(super) fn limiter(field: &Field<'_>) -> Result<LimiterBuilder> {
    type B = LimiterBuilder;
    let table = field.table(&[
        "default_weight",
        "max_queue",
        "max_keys",
        "default_pause",
        "cold_start",
    ])?;
    let mut it = B::default();
    it = table.set(it, "default_weight", Field::count, B::default_weight)?;
    it = table.set(it, "max_queue", Field::count, B::max_queue)?;
    it = table.set(it, "max_keys", Field::count, B::max_keys)?;
    it = table.set(it, "default_pause", Field::duration, B::default_pause)?;
    it = table.set(it, "cold_start", Field::duration, B::cold_start)?;
    field.blame(it.clone().build())?;
    Ok(it)
}

pub(super) fn usage_header(field: &Field<'_>, buckets: &[Bucket]) -> Result<UsageHeader> {
    let table = field.table(&["header", "bucket", "counts"])?;
    let header = table.require("header")?;
    let header = HeaderName::try_from(header.text()?)
        .map_err(|_| header.error("must be the name of a header"))?;
    let named = table.require("bucket")?;
    let name = named.text()?;
    let bucket = buckets.iter().find(|it| words::same(it.name(), name));
    let bucket =
        bucket.ok_or_else(|| named.error("must name a bucket of the file or its preset"))?;
    let reading = table.require("counts")?.choice(READINGS)?;
    Ok(reading(header.as_str(), bucket.name().to_owned()))
}
