//! What signing returns.

use std::fmt;
use std::time::SystemTime;

use bytes::Bytes;
use http::HeaderMap;
use ozk_core::Result;

use crate::account::set_content_type;
use crate::request::FORM_TYPE;
use crate::{Payload, Unsigned};

/// What to send. The headers that go with it are in the map that was given to
/// [`Signer::sign`](crate::Signer::sign).
#[derive(Clone)]
pub struct Signed {
    pub(crate) target: Bytes,
    pub(crate) body: Option<Bytes>,
    pub(crate) signature: SignatureText,
    pub(crate) valid_until: Option<SystemTime>,
}

#[derive(Clone)]
pub(crate) enum SignatureText {
    /// The last so many bytes of the target.
    EndOfTarget(usize),
    /// The last so many bytes of the body.
    EndOfBody(usize),
    Apart(String),
}

impl Signed {
    /// For a signer of your own: the path and query to send, and the signature.
    pub fn new(target: impl Into<String>, signature: impl Into<String>) -> Self {
        Self {
            target: target.into().into(),
            body: None,
            signature: SignatureText::Apart(signature.into()),
            valid_until: None,
        }
    }

    /// For a signer of your own that only adds headers: the request as it is. A form becomes
    /// the body, with its `Content-Type` in `headers`.
    ///
    /// # Errors
    /// Those of [`Unsigned::check`].
    pub fn unchanged(
        request: &Unsigned<'_>,
        signature: impl Into<String>,
        headers: &mut HeaderMap,
    ) -> Result<Self> {
        request.check()?;
        let signed = Self::new(request.target(), signature);
        let Payload::Form(form) = request.body() else {
            return Ok(signed);
        };
        set_content_type(headers, FORM_TYPE)?;
        Ok(signed.with_body(form.as_str().to_owned()))
    }

    /// Sets the body to send in place of the caller's.
    #[must_use]
    pub fn with_body(mut self, body: impl Into<Bytes>) -> Self {
        if let SignatureText::EndOfBody(_) = self.signature {
            self.signature = SignatureText::Apart(self.signature().to_owned());
        }
        self.body = Some(body.into());
        self
    }

    /// Sets the moment after which the venue can no longer accept the request.
    #[must_use]
    pub fn with_valid_until(mut self, moment: SystemTime) -> Self {
        self.valid_until = Some(moment);
        self
    }

    /// The path and query, exactly as they are to be sent.
    pub fn target(&self) -> &str {
        text_of(&self.target)
    }

    /// [`target`](Self::target), for a client that can take it without a copy.
    #[inline]
    pub fn target_bytes(&self) -> &Bytes {
        &self.target
    }

    /// The exact body to send, whenever the scheme made or changed it, and so always for a
    /// [form](crate::Payload::Form). `None` means the caller's body as it is.
    #[inline]
    pub fn body(&self) -> Option<&Bytes> {
        self.body.as_ref()
    }

    /// The signature before any URL-encoding; of a JWT, the third segment. A peer may echo it,
    /// so mask it in whatever is logged of the reply.
    pub fn signature(&self) -> &str {
        let (bytes, len) = match &self.signature {
            SignatureText::Apart(text) => return text,
            SignatureText::EndOfTarget(len) => (&self.target[..], len),
            SignatureText::EndOfBody(len) => (self.body.as_deref().unwrap_or_default(), len),
        };
        text_of(&bytes[bytes.len() - len..])
    }

    /// The moment on the venue's clock after which it can no longer accept the request.
    /// `None` where the venue documents no such moment.
    #[inline]
    pub fn valid_until(&self) -> Option<SystemTime> {
        self.valid_until
    }
}

/// For bytes that were made from a `String`.
fn text_of(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap_or_default()
}

impl fmt::Debug for Signed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Signed")
            .field("target_len", &self.target.len())
            .field("body_len", &self.body.as_ref().map(Bytes::len))
            .field("valid_until", &self.valid_until)
            .finish_non_exhaustive()
    }
}
