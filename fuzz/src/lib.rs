//! What the targets share.

use std::sync::Mutex;

use ozk_mask::{MASKING_FAILED, Masker};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

const FALLBACK_SECRET: &str = "kQH5/8p1+\"é=";

/// A masker that knows a secret, and a text that is likely to hold it.
pub struct MaskCase {
    pub masker: Masker,
    pub text: String,
    secret: String,
}

impl MaskCase {
    /// Reads `SECRET \0 TEXT`, or a text alone. In the text, `\x01` stands for the secret,
    /// `\x02` for it percent-encoded, and `\x03` for it JSON-escaped.
    pub fn new(data: &[u8]) -> Option<Self> {
        let data = String::from_utf8_lossy(data);
        let (secret, template) = data.split_once('\0').unwrap_or((FALLBACK_SECRET, &data));
        let secret = secret.trim();
        // What the masker itself writes could spell these by chance.
        if secret.contains('*') || MASKING_FAILED.contains(secret) || secret.len() > 200 {
            return None;
        }
        let masker = masker_knowing(secret)?;

        let quoted = serde_json::to_string(secret).ok()?;
        let mut text = String::new();
        for c in template.chars() {
            match c {
                '\x01' => text.push_str(secret),
                '\x02' => text.extend(utf8_percent_encode(secret, NON_ALPHANUMERIC)),
                '\x03' => text.push_str(&quoted[1..quoted.len() - 1]),
                _ => text.push(c),
            }
        }
        let secret = secret.to_owned();
        Some(Self {
            masker,
            text,
            secret,
        })
    }

    /// Panics if `masked` holds the secret.
    pub fn assert_clean(&self, masked: &str) {
        // The quotes around a masked number are the masker's own as well.
        let shown = masked.replace("\"****\"", "****");
        assert!(
            !shown.contains(&self.secret),
            "{:?} shows in {masked:?}",
            self.secret
        );
    }
}

/// The last masker is kept, because most inputs have the last one's secret.
fn masker_knowing(secret: &str) -> Option<Masker> {
    static LAST: Mutex<Option<(String, Masker)>> = Mutex::new(None);
    let mut last = LAST.lock().unwrap();
    if last.as_ref().is_none_or(|(known, _)| known != secret) {
        let masker = Masker::new();
        masker.register(secret).ok()?;
        *last = Some((secret.to_owned(), masker));
    }
    last.as_ref().map(|(_, masker)| masker.clone())
}
