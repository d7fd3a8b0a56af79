//! Keys as people paste them.

use ozk_core::Result;

use crate::Encoding;
use crate::failure::{invalid_key, missing_key};

pub(crate) const SECRET: &str = "the secret";

/// Over twice the PEM of an RSA-8192 key.
const MAX_LEN: usize = 16 * 1024;
/// Base64 text longer than this is taken for a piece of an RSA key. Venues' secrets have under 100.
const MAX_BASE64_SECRET_LEN: usize = 256;
pub(super) const PEM_LINE_LEN: usize = 64;

/// The text without the blanks, BOM or zero-width spaces around it.
pub(crate) fn trimmed<'a>(what: &'static str, text: &'a str) -> Result<&'a str> {
    let text = text.trim_matches(|c: char| c.is_whitespace() || is_invisible(c));
    match text.len() {
        0 => Err(missing_key(what)),
        1..=MAX_LEN => Ok(text),
        _ => Err(invalid_key(what, "is longer than 16 KiB")),
    }
}

/// One line of visible text, such as a passphrase.
pub(crate) fn line<'a>(what: &'static str, text: &'a str) -> Result<&'a str> {
    let text = trimmed(what, text)?;
    if text.contains(|c: char| c.is_control() || is_invisible(c)) {
        return Err(invalid_key(what, "holds a control character"));
    }
    Ok(text)
}

/// A [`line`] that a venue issued, and that therefore has no quotes of its own.
pub(crate) fn token<'a>(what: &'static str, text: &'a str) -> Result<&'a str> {
    let text = line(what, text)?;
    let quoted_with = |quote| text.starts_with(quote) && text.ends_with(quote);
    if quoted_with('"') || quoted_with('\'') {
        return Err(invalid_key(what, "is wrapped in quotes: remove them"));
    }
    Ok(text)
}

/// A [`token`] that is no part of a key pair, so that it can be a shared secret.
pub(super) fn shared_secret(text: &str) -> Result<&str> {
    let text = trimmed(SECRET, text)?;
    let fault = if has_armour(text) {
        "is a PEM key, where an HMAC secret is needed"
    } else if is_ssh_public_key(text) {
        "is a public key: give the private key"
    } else if text.starts_with("LS0tLS1") {
        "is a PEM file encoded in base64 once more: decode it"
    } else if text.starts_with('{') && text.ends_with('}') && text.contains('"') {
        "is a JSON document: give the key that it holds"
    } else if is_bare_der(text) || is_piece_of_pem_body(text) {
        "looks like a PEM key that lost its BEGIN and END lines: paste all of it"
    } else {
        return token(SECRET, text);
    };
    Err(invalid_key(SECRET, fault))
}

/// Whether any trace of PEM's armour is left.
pub(crate) fn has_armour(text: &str) -> bool {
    let upper = zeroize::Zeroizing::new(text.to_ascii_uppercase());
    let in_capitals = ["PRIVATE KEY", "PUBLIC KEY"];
    let in_any_case = ["-----", "-BEGIN ", "-END ", " KEY--", "PUTTY-USER-KEY"];
    in_capitals.iter().any(|trace| text.contains(trace))
        || in_any_case.iter().any(|trace| upper.contains(trace))
}

/// Whether the text starts as a key in DER does, in base64 or in hex. The odds that a random
/// secret does are about one in a billion.
pub(crate) fn is_bare_der(text: &str) -> bool {
    let mut words = words(text).map(|word| word.trim_start_matches(['"', '\'', '-']));
    let Some(start) = words
        .find(|word| !word.is_empty())
        .and_then(|word| word.get(..24))
    else {
        return false;
    };
    let decoded = [Encoding::Base64, Encoding::Base64Url, Encoding::Hex].map(|e| e.decode(start));
    decoded.iter().flatten().any(|bytes| starts_like_key(bytes))
}

fn starts_like_key(der: &[u8]) -> bool {
    let ([0x30, 0x82, _, _, content @ ..]
    | [0x30, 0x81, _, content @ ..]
    | [0x30, 0..=0x7f, content @ ..]) = der
    else {
        return der.starts_with(b"openssh-key-v1");
    };
    matches!(
        content,
        // A private key's version, then its algorithm, modulus or scalar.
        [0x02, 0x01, 0 | 1, 0x30 | 0x02 | 0x04, ..]
        // The algorithm of a public or an encrypted key.
        | [0x30, _, 0x06, _, 0x2a | 0x2b, ..]
        | [0x30, 0x81, _, 0x06, _, 0x2a, ..]
        // An RSA public key's modulus, or the body of a certificate.
        | [0x02, 0x82, _, _, 0x00, ..]
        | [0x30, 0x82, _, _, 0xa0, ..]
    )
}

/// Catches a body whose start is lost as well: a full line and more, or too much for a secret.
fn is_piece_of_pem_body(text: &str) -> bool {
    let is_base64 = |word: &str| {
        word.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
    };
    let is_wrapped = words(text).count() > 1 && words(text).any(|w| w.len() == PEM_LINE_LEN);
    let is_long = text.len() > MAX_BASE64_SECRET_LEN && text.contains(['+', '/']);
    words(text).all(is_base64) && (is_wrapped || is_long)
}

fn is_ssh_public_key(text: &str) -> bool {
    (text.starts_with("ssh-") || text.starts_with("ecdsa-")) && text.contains(" AAAA")
}

/// The pieces between blanks and line ends, real ones or those spelt `\n` and `\r`.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace()
        .flat_map(|word| word.split("\\n"))
        .flat_map(|word| word.split("\\r"))
        // Left over where the backslash was itself escaped.
        .map(|word| word.trim_end_matches('\\'))
        .filter(|word| !word.is_empty())
}

fn is_invisible(c: char) -> bool {
    matches!(c, '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{2060}')
}
