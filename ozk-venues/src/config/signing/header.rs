//! The options of the schemes that sign in headers.

use ozk_pipeline::sign::{Hash, Key, Nonce, Part, TimeFormat};
use ozk_pipeline::{HeaderSigner, Masker, Result, Secret};

use super::{ENCODINGS, NOT_OF_SCHEME, query};
use crate::config::field::Field;
use crate::config::masking::inline_value;
use crate::config::table::Table;

type B = HeaderSigner;

pub(super) const ONLY: &[&str] = &[
    "recipe",
    "separator",
    "signature_header",
    "timestamp_header",
    "time_format",
    "nonce_header",
    "nonce",
    "window_header",
    "passphrase_header",
    "headers",
    "allow_unsigned_query",
];

const PARTS: &[(&str, Part)] = &[
    ("timestamp", Part::Timestamp),
    ("nonce", Part::Nonce),
    ("recv-window", Part::RecvWindow),
    ("api-key", Part::ApiKey),
    ("method", Part::Method),
    ("host", Part::Host),
    ("path", Part::Path),
    ("target", Part::Target),
    ("unescaped-target", Part::UnescapedTarget),
    ("query", Part::Query),
    ("unescaped-query", Part::UnescapedQuery),
    ("body", Part::Body),
    ("body-sha256", Part::BodyHash(Hash::Sha256)),
    ("body-sha512", Part::BodyHash(Hash::Sha512)),
    ("query-or-body", Part::QueryOrBody),
];
const TIME_FORMATS: &[(&str, TimeFormat)] = &[
    ("seconds", TimeFormat::Seconds),
    ("millis", TimeFormat::Millis),
    ("rfc3339-millis", TimeFormat::Rfc3339Millis),
];
const NONCES: &[(&str, Nonce)] = &[("increasing", Nonce::Increasing), ("random", Nonce::Random)];
/// A closed list catches `'\n'`, which in TOML's single quotes is a backslash and a letter.
const SEPARATORS: &[&str] = &["", "\n", "\r\n", " ", "&", ",", ".", ":", ";", "|"];

/// Without a recipe, the general scheme of [`HeaderSigner::hmac_sha256`].
pub(super) fn of_recipe(api_key: Secret, key: Key, table: &Table<'_>) -> Result<HeaderSigner> {
    let recipe = table.read("recipe", |list| list.list_of(|part| part.choice(PARTS)))?;
    let general = [Part::Timestamp, Part::Method, Part::Target, Part::Body];
    Ok(match recipe {
        Some(recipe) => HeaderSigner::new(api_key, key, recipe),
        None => HeaderSigner::new(api_key, key, general).separator("\n"),
    })
}

pub(super) fn tune(
    mut it: HeaderSigner,
    table: &Table<'_>,
    passphrase: impl Fn() -> Result<Secret>,
    masker: &Masker,
) -> Result<HeaderSigner> {
    table.forbid(query::ONLY, NOT_OF_SCHEME)?;
    it = table.set(it, "separator", separator, B::separator)?;
    it = table.set(it, "encoding", |it| it.choice(ENCODINGS), B::encoding)?;
    it = table.set(it, "key_header", Field::text, B::key_header)?;
    it = table.set(it, "signature_header", Field::text, B::signature_header)?;
    it = table.set(it, "window", Field::duration, B::window)?;
    it = table.set(it, "window_header", Field::text, B::window_header)?;
    it = table.set(it, "recv_window", Field::duration, B::recv_window)?;
    if let Some((name, format)) = table.both("timestamp_header", "time_format")? {
        it = it.timestamp_header(name.text()?, format.choice(TIME_FORMATS)?);
    }
    if let Some((name, kind)) = table.both("nonce_header", "nonce")? {
        it = it.nonce_header(name.text()?, kind.choice(NONCES)?);
    }
    if let Some(name) = table.get("passphrase_header") {
        it = it.passphrase_header(name.text()?, passphrase()?);
    }
    for (name, value) in table.read("headers", Field::pairs)?.unwrap_or_default() {
        it = match value.is_table() {
            true => it.passphrase_header(name, value.secret()?),
            false => it.header(name, inline_value(name, &value, masker)?),
        };
    }
    it = table.switch(it, "allow_unsigned_query", B::allow_unsigned_query)?;
    table.switch(it, "allow_unsigned_body", B::allow_unsigned_body)
}

fn separator(field: &Field<'_>) -> Result<&'static str> {
    let typed = field.exact_text()?;
    let known = SEPARATORS.iter().find(|known| **known == typed);
    (known.copied()).ok_or_else(|| field.error(format_args!("must be one of {SEPARATORS:?}")))
}
