//! A request's parameters, unescaped, wherever they were sent.

use serde_json::Value;

#[derive(Clone, Default)]
pub(crate) struct Params(Vec<(String, String)>);

impl Params {
    /// Where a name is in several forms, the earlier form wins.
    pub(crate) fn from_forms(forms: &[&[u8]]) -> Self {
        Self(
            forms
                .iter()
                .flat_map(|form| form_urlencoded::parse(form).into_owned())
                .collect(),
        )
    }

    /// The members of an object. Values other than strings keep their JSON text.
    pub(crate) fn from_json(json: &Value) -> Self {
        let text = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        let members = json.as_object().into_iter().flatten();
        Self(
            members
                .map(|(name, value)| (name.clone(), text(value)))
                .collect(),
        )
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.iter()
            .find(|(candidate, _)| *candidate == name)
            .map(|(_, value)| value)
    }

    pub(crate) fn number(&self, name: &str) -> Option<u64> {
        self.get(name)?.parse().ok()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// A copy that is safe to keep in the ledger and to print.
    pub(crate) fn without_credentials(&self) -> Self {
        let kept = self
            .0
            .iter()
            .filter(|(name, _)| name != "signature" && name != "otp");
        Self(kept.cloned().collect())
    }
}
