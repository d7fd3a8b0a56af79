//! RSA, Ed25519 and P-256 keys.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    self, ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, Ed25519KeyPair, KeyPair as _, RsaKeyPair,
    UnparsedPublicKey,
};
use ozk_core::{Category, Error, Result, Secret, code};

use super::pasted::SECRET;
use super::pem::PrivatePem;
use super::{Key, KeyKind, Material, decode_secret};
use crate::failure::invalid_key;

const SEED_LEN: usize = 32;

pub(super) enum KeyPair {
    Rsa(RsaKeyPair),
    Ed25519(Ed25519KeyPair),
    P256(EcdsaKeyPair),
}

impl Key {
    /// An Ed25519 key given in base64: its 32-byte seed, alone or followed by its public key.
    /// Such text cannot be told from an HMAC secret, so [`parse`](Self::parse) does not try.
    ///
    /// # Errors
    /// Any other text, or a public half that does not belong to the seed.
    pub fn ed25519_base64(text: impl Into<Secret>) -> Result<Self> {
        let (bytes, secret) = decode_secret(&text.into())?;
        let pair = match bytes.split_at_checked(SEED_LEN) {
            Some((seed, [])) => Ed25519KeyPair::from_seed_unchecked(seed).ok(),
            Some((seed, public)) => Ed25519KeyPair::from_seed_and_public_key(seed, public).ok(),
            None => None,
        };
        let pair = pair
            .map(KeyPair::Ed25519)
            .ok_or_else(|| invalid_key(SECRET, "is not a whole Ed25519 key of 32 or 64 bytes"))?;
        Ok(Self::new(Material::Pair(pair), vec![secret]))
    }

    pub(super) fn from_pem(text: &str) -> Result<Self> {
        let pem = PrivatePem::parse(text)?;
        let pair = KeyPair::from_der(&pem.der).ok_or_else(|| {
            invalid_key(
                SECRET,
                "is damaged, or is not an RSA (2048 to 8192 bits), Ed25519 or P-256 private key",
            )
        })?;
        Ok(Self::new(Material::Pair(pair), pem.secrets))
    }
}

impl KeyPair {
    /// PKCS#8, PKCS#1 or SEC1. The content decides, since people fix labels by hand.
    fn from_der(der: &[u8]) -> Option<Self> {
        let p256 = &ECDSA_P256_SHA256_FIXED_SIGNING;
        Ed25519KeyPair::from_pkcs8(der)
            .map(Self::Ed25519)
            .or_else(|_| RsaKeyPair::from_pkcs8(der).map(Self::Rsa))
            .or_else(|_| RsaKeyPair::from_der(der).map(Self::Rsa))
            .or_else(|_| EcdsaKeyPair::from_private_key_der(p256, der).map(Self::P256))
            .ok()
    }

    pub(super) fn kind(&self) -> KeyKind {
        match self {
            Self::Rsa(_) => KeyKind::Rsa,
            Self::Ed25519(_) => KeyKind::Ed25519,
            Self::P256(_) => KeyKind::P256,
        }
    }

    pub(super) fn sign(&self, message: &[u8]) -> Result<Vec<u8>> {
        let random = SystemRandom::new();
        let signed = match self {
            Self::Rsa(pair) => {
                let mut out = vec![0; pair.public_modulus_len()];
                pair.sign(&signature::RSA_PKCS1_SHA256, &random, message, &mut out)
                    .map(|()| out)
            }
            Self::Ed25519(pair) => pair.try_sign(message).map(|out| out.as_ref().to_vec()),
            Self::P256(pair) => pair.sign(&random, message).map(|out| out.as_ref().to_vec()),
        };
        signed.map_err(|_| {
            let cause = "the cryptographic library could not sign";
            Error::new(code::SIGNING_FAILED, Category::Internal, cause)
        })
    }

    pub(super) fn verify(&self, message: &[u8], signed: &[u8]) -> bool {
        let (algorithm, public): (&dyn signature::VerificationAlgorithm, &[u8]) = match self {
            Self::Rsa(pair) => (
                &signature::RSA_PKCS1_2048_8192_SHA256,
                pair.public_key().as_ref(),
            ),
            Self::Ed25519(pair) => (&signature::ED25519, pair.public_key().as_ref()),
            Self::P256(pair) => (
                &signature::ECDSA_P256_SHA256_FIXED,
                pair.public_key().as_ref(),
            ),
        };
        UnparsedPublicKey::new(algorithm, public)
            .verify(message, signed)
            .is_ok()
    }
}
