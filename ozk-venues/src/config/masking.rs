//! `[masking]`, `known_secrets` and `[headers]`: what the masker has to know.

use ozk_pipeline::http::{HeaderName, HeaderValue};
use ozk_pipeline::mask::{BuiltInNames, MaskerBuilder};
use ozk_pipeline::{Masker, Result};

use super::field::Field;
use super::table::Table;

const NAMES: &[(&str, BuiltInNames)] = &[
    ("all", BuiltInNames::All),
    ("whole-only", BuiltInNames::WholeOnly),
    ("none", BuiltInNames::None),
];

pub(super) fn masker(file: &Table<'_>) -> Result<Masker> {
    let masker = file.read("masking", options)?.unwrap_or_default();
    // `set NAME="value"` on Windows, and Docker's env files, leave the quotes in the value.
    let register = |entry: &Field<'_>| {
        entry.blame(masker.register(entry.secret()?.expose().trim_matches(['"', '\''])))
    };
    file.read("known_secrets", |field| field.list_of(register))?;
    Ok(masker)
}

fn options(field: &Field<'_>) -> Result<Masker> {
    type B = MaskerBuilder;
    let table = field.table(&[
        "sensitive_names",
        "built_in_names",
        "head",
        "tail",
        "min_hidden",
        "mask_char",
        "mask_len",
    ])?;
    let mut it = Masker::builder();
    it = table.set(
        it,
        "built_in_names",
        |it| it.choice(NAMES),
        B::built_in_names,
    )?;
    it = table.set(it, "head", Field::count, B::head)?;
    it = table.set(it, "tail", Field::count, B::tail)?;
    it = table.set(it, "min_hidden", Field::count, B::min_hidden)?;
    it = table.set(it, "mask_char", character, B::mask_char)?;
    it = table.set(it, "mask_len", Field::count, B::mask_len)?;
    let masker = field.blame(it.build())?;
    let add = |name: &Field<'_>| name.blame(masker.add_sensitive_name(name.text()?));
    table.read("sensitive_names", |names| names.list_of(add))?;
    Ok(masker)
}

fn character(field: &Field<'_>) -> Result<char> {
    (field.text()?.parse()).map_err(|_| field.error("must be one character"))
}

pub(super) fn headers(
    field: &Field<'_>,
    masker: &Masker,
) -> Result<Vec<(HeaderName, HeaderValue)>> {
    let mut headers = Vec::new();
    for (name, field) in field.pairs()? {
        let name = HeaderName::try_from(name)
            .map_err(|_| field.error("has a name that is not valid for a header"))?;
        let value = header_value(&name, &field, masker)?;
        headers.push((name, value));
    }
    Ok(headers)
}

fn header_value(name: &HeaderName, field: &Field<'_>, masker: &Masker) -> Result<HeaderValue> {
    let parse = |text: &str| {
        HeaderValue::from_str(text).map_err(|_| field.error("has a control character in a value"))
    };
    if !field.is_table() {
        return parse(inline_value(name.as_str(), field, masker)?);
    }
    let secret = field.secret()?;
    let mut value = parse(secret.expose())?;
    value.set_sensitive(true);
    // Of `Bearer TOKEN`, a peer would echo the token alone.
    let token = secret.expose().rsplit(' ').next().unwrap_or_default();
    if let Err(error) = masker.register(token).or_else(|_| masker.register(&secret)) {
        tracing::warn!(header = %name, %error, "a secret will be masked under its name only");
    }
    field.blame(masker.add_sensitive_name(name.as_str()))?;
    Ok(value)
}

/// A header's value as written, unless the masker would hide it.
pub(super) fn inline_value<'a>(name: &str, field: &Field<'a>, masker: &Masker) -> Result<&'a str> {
    let text = field.text()?;
    if masker.header(name, text) != text {
        return Err(field.error(
            r#"has a secret, which must not be inline; write { env = "NAME" } or { file = "path" }"#,
        ));
    }
    Ok(text)
}
