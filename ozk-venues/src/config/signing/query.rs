//! The options of the schemes that sign in the query.

use ozk_pipeline::sign::Placement;
use ozk_pipeline::{QuerySigner, Result};

use super::{ENCODINGS, NOT_OF_SCHEME, header};
use crate::config::field::Field;
use crate::config::table::Table;

type B = QuerySigner;

pub(super) const ONLY: &[&str] = &["timestamp", "signature", "placement", "window_param"];
const PLACEMENTS: &[(&str, Placement)] = &[("query", Placement::Query), ("form", Placement::Form)];

pub(super) fn tune(mut it: QuerySigner, table: &Table<'_>) -> Result<QuerySigner> {
    table.forbid(header::ONLY, NOT_OF_SCHEME)?;
    it = match table.get("key_header") {
        Some(field) if field.is_false() => it.no_key_header(),
        Some(field) => it.key_header(field.text()?),
        None => it,
    };
    it = table.set(it, "timestamp", Field::text, B::timestamp)?;
    it = table.set(it, "signature", Field::text, B::signature)?;
    it = table.set(it, "encoding", |it| it.choice(ENCODINGS), B::encoding)?;
    it = table.set(it, "placement", |it| it.choice(PLACEMENTS), B::placement)?;
    it = table.set(it, "window", Field::duration, B::window)?;
    it = table.set(it, "window_param", Field::text, B::window_param)?;
    it = table.set(it, "recv_window", Field::duration, B::recv_window)?;
    table.switch(it, "allow_unsigned_body", B::allow_unsigned_body)
}
