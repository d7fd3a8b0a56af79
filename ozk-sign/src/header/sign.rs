//! Signing one request under a header scheme.

use http::header::CONTENT_TYPE;
use http::{HeaderMap, Method};
use ozk_core::{Result, Secret};

use super::HeaderSigner;
use super::recipe::Ingredients;
use crate::account::{insert, sensitive, set_content_type};
use crate::failure::{cannot_sign, streamed_body};
use crate::request::JSON_TYPE;
use crate::stamp::window_end;
use crate::{Nonce, Payload, Signed, Signer, Stamp, Unsigned};

/// Room for all of a prehash but the query and the body.
const PREHASH_CAPACITY: usize = 256;

/// A stamp as this scheme writes it.
struct Written {
    unix_millis: u64,
    timestamp: String,
    nonce: String,
}

impl HeaderSigner {
    /// The exact bytes that [`sign`](Signer::sign) would sign, to compare with a venue's example
    /// when it refuses a signature. They are not masked, and may hold the API key.
    ///
    /// # Errors
    /// Those of [`sign`](Signer::sign).
    pub fn prehash(&self, request: &Unsigned<'_>, stamp: Stamp) -> Result<Vec<u8>> {
        self.prepare(request, stamp).map(|(prehash, _)| prehash)
    }

    fn prepare(&self, request: &Unsigned<'_>, stamp: Stamp) -> Result<(Vec<u8>, Written)> {
        self.check()?;
        request.check()?;
        self.check_coverage(request)?;
        let unix_millis = stamp.unix_millis()?;
        let written = Written {
            unix_millis,
            timestamp: self.time_format.write(unix_millis),
            nonce: stamp.nonce_text(self.nonce())?,
        };
        let ingredients = Ingredients {
            request,
            timestamp: &written.timestamp,
            nonce: &written.nonce,
            recv_window: self
                .recv_window
                .as_ref()
                .map_or("", |window| &window.millis),
            api_key: self.setup.account()?.api_key.expose(),
        };
        let body_len = request.body().as_bytes().map_or(0, <[u8]>::len);
        let mut prehash =
            Vec::with_capacity(PREHASH_CAPACITY + request.query().as_str().len() + body_len);
        for (index, part) in self.recipe.iter().enumerate() {
            if index > 0 {
                prehash.extend_from_slice(self.separator.as_bytes());
            }
            part.write(&mut prehash, &ingredients);
        }
        Ok((prehash, written))
    }

    fn check_coverage(&self, request: &Unsigned<'_>) -> Result<()> {
        let method = request.method();
        let covers_query = self.recipe.iter().any(|part| part.covers_query(method));
        if !(covers_query || request.query().is_empty() || self.allows_unsigned_query) {
            return Err(cannot_sign(
                "this scheme would leave the query of such a request unsigned: \
                 put the parameters in the body",
            ));
        }
        let covers_body = self.recipe.iter().any(|part| part.covers_body(method));
        match request.body().as_bytes() {
            None if self.signs_body() => Err(streamed_body()),
            Some([_, ..]) if !(covers_body || self.allows_unsigned_body) => Err(cannot_sign(
                "this scheme would leave the body of such a request unsigned: \
                 put the parameters in the query",
            )),
            _ => Ok(()),
        }
    }

    fn insert_headers(
        &self,
        headers: &mut HeaderMap,
        written: &Written,
        signature: &str,
    ) -> Result<()> {
        for (name, value) in &self.fixed_headers {
            insert(headers, name, value.clone())?;
        }
        if let Some((name, _)) = &self.nonce_header {
            insert(headers, name, sensitive(&written.nonce)?)?;
        }
        if let (Some(name), Some(window)) = (&self.window_header, &self.recv_window) {
            insert(headers, name, sensitive(&window.millis)?)?;
        }
        self.identify(headers)?;
        insert(
            headers,
            &self.timestamp_header,
            sensitive(&written.timestamp)?,
        )?;
        insert(headers, &self.signature_header, sensitive(signature)?)
    }
}

impl Signer for HeaderSigner {
    fn sign(
        &self,
        request: &Unsigned<'_>,
        stamp: Stamp,
        headers: &mut HeaderMap,
    ) -> Result<Signed> {
        let (prehash, written) = self.prepare(request, stamp)?;
        let raw = self.setup.account()?.key.sign_joined(&prehash, &[])?;
        let mut signed = Signed::unchanged(request, self.encoding.encode(raw.as_bytes()), headers)?;

        let asked = self.recv_window.as_ref().map(|window| window.length);
        let start = self.time_format.window_start(written.unix_millis);
        signed.valid_until = asked
            .or(self.window)
            .and_then(|window| window_end(start, window));

        let has_bytes = matches!(request.body(), Payload::Bytes([_, ..]));
        if has_bytes && !headers.contains_key(CONTENT_TYPE) {
            set_content_type(headers, JSON_TYPE)?;
        }
        self.insert_headers(headers, &written, signed.signature())?;
        Ok(signed)
    }

    fn secrets(&self) -> Vec<Secret> {
        let mut secrets = self.setup.secrets();
        secrets.extend(self.secret_headers.iter().map(|(_, secret)| secret.clone()));
        secrets
    }

    fn identify(&self, headers: &mut HeaderMap) -> Result<()> {
        self.check_options()?;
        let api_key = self.setup.account()?.api_key_value.clone();
        insert(headers, &self.key_header, api_key)
    }

    fn check(&self) -> Result<()> {
        self.setup.account()?;
        self.check_options()
    }

    fn sensitive_names(&self) -> Vec<String> {
        let secret = self.secret_headers.iter().map(|(name, _)| name);
        let all = [&self.key_header, &self.signature_header]
            .into_iter()
            .chain(secret);
        let mut names: Vec<_> = all.map(ToString::to_string).collect();
        names.dedup();
        names
    }

    fn nonce(&self) -> Nonce {
        self.nonce_header
            .as_ref()
            .map_or(Nonce::Unused, |&(_, kind)| kind)
    }

    fn signs_body(&self) -> bool {
        let is_covered = self
            .recipe
            .iter()
            .any(|part| part.covers_body(&Method::POST));
        is_covered || !self.allows_unsigned_body
    }

    fn key_id(&self) -> Option<String> {
        self.setup.key_id()
    }
}
