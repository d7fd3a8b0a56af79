//! Picking a few members out of a JSON object, without building a tree of the rest.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::value::RawValue;

/// The top-level members of an object, each still as text.
#[derive(Default)]
pub(crate) struct Object<'a>(BTreeMap<Cow<'a, str>, &'a RawValue>);

impl<'a> Object<'a> {
    pub(crate) fn parse(json: &'a [u8]) -> Option<Self> {
        serde_json::from_slice(json).ok().map(Self)
    }

    /// The items of an array. One that is no object has no members.
    pub(crate) fn parse_list(json: &'a [u8]) -> Option<Vec<Self>> {
        let items: Vec<&RawValue> = serde_json::from_slice(json).ok()?;
        let object = |item: &'a RawValue| Self::parse(item.get().as_bytes()).unwrap_or_default();
        Some(items.into_iter().map(object).collect())
    }

    /// A member's JSON, which is empty if there is no such member.
    pub(crate) fn raw(&self, name: &str) -> &'a [u8] {
        self.0.get(name).map_or(&[], |value| value.get().as_bytes())
    }

    /// A string's contents, or any other value as it was written.
    pub(crate) fn text(&self, name: &str) -> Option<Cow<'a, str>> {
        let raw = self.0.get(name)?.get();
        if raw.starts_with('"') {
            return serde_json::from_str(raw).ok();
        }
        (raw != "null").then_some(Cow::Borrowed(raw))
    }

    /// A whole number, in quotes or not.
    pub(crate) fn number(&self, name: &str) -> Option<i64> {
        self.text(name)?.parse().ok()
    }

    pub(crate) fn list(&self, name: &str) -> Vec<Self> {
        Self::parse_list(self.raw(name)).unwrap_or_default()
    }
}
