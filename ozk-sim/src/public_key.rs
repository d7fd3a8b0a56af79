//! RSA and Ed25519 public keys.

use std::io;

use aws_lc_rs::signature::{ED25519, ParsedPublicKey, RSA_PKCS1_2048_8192_SHA256};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls_pki_types::{SubjectPublicKeyInfoDer, pem::PemObject};

/// The public half of an RSA or Ed25519 key, as you would register it with a venue.
#[derive(Clone, Debug)]
pub struct PublicKey(ParsedPublicKey);

impl PublicKey {
    /// Reads a `-----BEGIN PUBLIC KEY-----` block.
    ///
    /// # Errors
    /// If there is no such block, or it holds neither an RSA nor an Ed25519 key.
    pub fn from_pem(pem: impl AsRef<[u8]>) -> io::Result<Self> {
        let pem = pem.as_ref();
        let der = SubjectPublicKeyInfoDer::from_pem_slice(
            pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem),
        )
        .map_err(|_| invalid("no readable `BEGIN PUBLIC KEY` block"))?;
        Self::from_der(&der)
    }

    /// Reads a SubjectPublicKeyInfo in DER.
    ///
    /// # Errors
    /// If it holds neither an RSA nor an Ed25519 key.
    pub fn from_der(der: &[u8]) -> io::Result<Self> {
        ParsedPublicKey::new(&ED25519, der)
            .or_else(|_| ParsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, der))
            .map(Self)
            .map_err(|_| invalid("neither an RSA nor an Ed25519 public key"))
    }

    pub(crate) fn verifies(&self, message: &[u8], signature: &str) -> bool {
        BASE64_STANDARD
            .decode(signature)
            .is_ok_and(|signature| self.0.verify_sig(message, &signature).is_ok())
    }
}

fn invalid(reason: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, reason)
}
