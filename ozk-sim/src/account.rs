//! Accounts and the keys that their signatures are checked with.

use std::sync::Arc;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

#[derive(Clone)]
pub(crate) struct Account {
    pub(crate) api_key: Arc<str>,
    pub(crate) key: Key,
    pub(crate) passphrase: Option<String>,
    pub(crate) last_nonce: Option<u64>,
}

#[derive(Clone)]
pub(crate) enum Key {
    Secret(String),
    #[cfg(feature = "asymmetric")]
    Public(crate::PublicKey),
}

impl Key {
    pub(crate) fn secret(&self) -> Option<&str> {
        match self {
            Self::Secret(secret) => Some(secret),
            #[cfg(feature = "asymmetric")]
            Self::Public(_) => None,
        }
    }

    /// Checks HMAC-SHA256 in hex or, for a public key, its signature in base64.
    pub(crate) fn verifies(&self, message: &[u8], signature: &str) -> bool {
        match self {
            Self::Secret(secret) => hex::decode(signature)
                .is_ok_and(|tag| is_mac::<Hmac<Sha256>>(secret.as_bytes(), message, &tag)),
            #[cfg(feature = "asymmetric")]
            Self::Public(key) => key.verifies(message, signature),
        }
    }
}

pub(crate) fn is_mac<M: Mac + KeyInit>(key: &[u8], message: &[u8], tag: &[u8]) -> bool {
    M::new_from_slice(key).is_ok_and(|mac| mac.chain_update(message).verify_slice(tag).is_ok())
}
