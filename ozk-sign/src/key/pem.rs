//! A private key's body, out of PEM whose line ends may have been changed or lost.

use ozk_core::{Error, Result, Secret};
use zeroize::Zeroizing;

use super::pasted::{PEM_LINE_LEN, SECRET, words};
use crate::Encoding;
use crate::failure::invalid_key;

/// A shorter last line gives nothing away, and would mask harmless text.
const MIN_SECRET_LINE_LEN: usize = 16;

pub(super) struct PrivatePem {
    pub(super) der: Zeroizing<Vec<u8>>,
    pub(super) secrets: Vec<Secret>,
}

impl PrivatePem {
    /// Text around the key, such as quotes or OpenSSL's `EC PARAMETERS`, is passed over.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let mut sections = text.split("-----BEGIN").skip(1).filter_map(|section| {
            let (label, rest) = section.split_once("-----")?;
            label.contains("PRIVATE").then_some((label, rest))
        });
        let (label, rest) = match (sections.next(), sections.next()) {
            (Some(only), None) => only,
            (Some(_), Some(_)) => return Err(invalid_key(SECRET, "holds several private keys")),
            _ if text.contains("PUBLIC") || text.contains("CERTIFICATE") => {
                return Err(invalid_key(SECRET, "is a public key: give the private key"));
            }
            _ => return Err(damaged()),
        };
        if label.contains("ENCRYPTED") || rest.contains("Proc-Type:") {
            return Err(invalid_key(
                SECRET,
                "is an encrypted key: decrypt it first, as with `openssl pkey`",
            ));
        }
        if label.contains("OPENSSH") {
            return Err(invalid_key(SECRET, "is an OpenSSH key: give it as PKCS#8"));
        }
        let (body, _) = rest
            .split_once(&format!("-----END{label}-----"))
            .ok_or_else(damaged)?;

        let mut joined = String::with_capacity(body.len());
        joined.extend(words(body));
        let joined = Secret::from(joined);
        let der = Encoding::Base64
            .decode(joined.expose())
            .ok_or_else(damaged)?;
        Ok(Self {
            der: Zeroizing::new(der),
            secrets: revealing_texts(&joined, body),
        })
    }
}

/// The whole body, and its lines both as pasted and as a PEM file wraps them.
fn revealing_texts(joined: &Secret, as_pasted: &str) -> Vec<Secret> {
    let wrapped = joined.expose().as_bytes().chunks(PEM_LINE_LEN);
    let lines = wrapped.flat_map(str::from_utf8).chain(words(as_pasted));
    let mut texts = vec![joined.clone()];
    for line in lines.filter(|line| line.len() >= MIN_SECRET_LINE_LEN) {
        let line = Secret::from(line);
        if !texts.contains(&line) {
            texts.push(line);
        }
    }
    texts
}

fn damaged() -> Error {
    invalid_key(
        SECRET,
        "is a damaged PEM key: paste all of it, from BEGIN to END",
    )
}
