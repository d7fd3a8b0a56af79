//! Header schemes: the request is left as it is, and the signature travels in a header.

mod recipe;
mod sign;
mod venues;

use std::borrow::Cow;
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use ozk_core::{Error, Result, Secret};

pub use self::recipe::{Part, TimeFormat};
use crate::account::{Setup, sensitive};
use crate::key::pasted;
use crate::stamp::RecvWindow;
use crate::{Encoding, Hash, Key, Nonce};

/// Joins the [`Part`]s of a recipe, signs the text, and sends the signature in a header.
///
/// A bad key or option is remembered, and returned by [`check`](crate::Signer::check) and by
/// [`sign`](crate::Signer::sign). A request with a query or a body that the recipe does not
/// cover is an error. Bytes without a `Content-Type` are declared to be JSON.
///
/// ```
/// use ozk_sign::{Encoding, Hash, HeaderSigner, Key, Part, Signer, TimeFormat};
///
/// let key = Key::hmac(Hash::Sha256, "my-secret")?;
/// let recipe = [Part::Timestamp, Part::Method, Part::Target, Part::Body];
/// let signer = HeaderSigner::new("my-api-key", key, recipe)
///     .encoding(Encoding::Base64)
///     .key_header("Acme-Key")
///     .signature_header("Acme-Signature")
///     .timestamp_header("Acme-Time", TimeFormat::Millis);
/// signer.check()?;
/// # Ok::<(), ozk_sign::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct HeaderSigner {
    setup: Setup,
    recipe: Vec<Part>,
    separator: Cow<'static, str>,
    encoding: Encoding,
    key_header: HeaderName,
    signature_header: HeaderName,
    timestamp_header: HeaderName,
    time_format: TimeFormat,
    nonce_header: Option<(HeaderName, Nonce)>,
    window_header: Option<HeaderName>,
    window: Option<Duration>,
    recv_window: Option<RecvWindow>,
    /// In the order given, so that a later one of the same name wins.
    fixed_headers: Vec<(HeaderName, HeaderValue)>,
    secret_headers: Vec<(HeaderName, Secret)>,
    allows_unsigned_query: bool,
    allows_unsigned_body: bool,
}

impl HeaderSigner {
    /// A scheme of your own. The signature is in base64 for RSA, Ed25519 and P-256, otherwise
    /// in hex.
    pub fn new(
        api_key: impl Into<Secret>,
        key: Key,
        recipe: impl IntoIterator<Item = Part>,
    ) -> Self {
        Self::with_key(api_key, Ok(key), recipe)
    }

    /// A general scheme: `X-Signature` is the HMAC-SHA256, in lower-case hex, of the timestamp,
    /// the method, the path with its query, and the body, joined by line feeds.
    pub fn hmac_sha256(api_key: impl Into<Secret>, secret: impl Into<Secret>) -> Self {
        let recipe = [Part::Timestamp, Part::Method, Part::Target, Part::Body];
        Self::with_key(api_key, Key::hmac(Hash::Sha256, secret), recipe).separator("\n")
    }

    fn with_key(
        api_key: impl Into<Secret>,
        key: Result<Key>,
        recipe: impl IntoIterator<Item = Part>,
    ) -> Self {
        let setup = Setup::new(&api_key.into(), key);
        Self {
            encoding: setup.usual_encoding(),
            setup,
            recipe: recipe.into_iter().collect(),
            separator: Cow::Borrowed(""),
            key_header: HeaderName::from_static("x-api-key"),
            signature_header: HeaderName::from_static("x-signature"),
            timestamp_header: HeaderName::from_static("x-timestamp"),
            time_format: TimeFormat::Seconds,
            nonce_header: None,
            window_header: None,
            window: None,
            recv_window: None,
            fixed_headers: Vec::new(),
            secret_headers: Vec::new(),
            allows_unsigned_query: false,
            allows_unsigned_body: false,
        }
    }

    /// The text between the recipe's parts. Default: none.
    pub fn separator(mut self, separator: impl Into<Cow<'static, str>>) -> Self {
        self.separator = separator.into();
        self
    }

    /// How the signature is written.
    pub fn encoding(mut self, encoding: Encoding) -> Self {
        self.encoding = encoding;
        self
    }

    /// The header that carries the API key. Default: `X-API-Key`.
    pub fn key_header(mut self, name: &str) -> Self {
        let name = self.setup.header_name("key_header", name);
        self.key_header = name.unwrap_or(self.key_header);
        self
    }

    /// The header that carries the signature. Default: `X-Signature`.
    pub fn signature_header(mut self, name: &str) -> Self {
        let name = self.setup.header_name("signature_header", name);
        self.signature_header = name.unwrap_or(self.signature_header);
        self
    }

    /// The header that carries the stamp's time. Default: `X-Timestamp`, in seconds.
    pub fn timestamp_header(mut self, name: &str, format: TimeFormat) -> Self {
        let name = self.setup.header_name("timestamp_header", name);
        self.timestamp_header = name.unwrap_or(self.timestamp_header);
        self.time_format = format;
        self
    }

    /// The header that carries the stamp's nonce: an increasing one in decimal, a random one as
    /// 32 hex digits. Default: none.
    pub fn nonce_header(mut self, name: &str, kind: Nonce) -> Self {
        let name = self.setup.header_name("nonce_header", name);
        self.nonce_header = name.zip(Some(kind).filter(|&kind| kind != Nonce::Unused));
        self
    }

    /// How long after its timestamp the venue accepts a request, where the venue fixes that. It
    /// sets [`valid_until`](crate::Signed::valid_until) and is not sent. Default: unknown.
    pub fn window(mut self, window: Duration) -> Self {
        self.window = Some(window);
        self
    }

    /// The header that carries the [`recv_window`](Self::recv_window), in milliseconds.
    pub fn window_header(mut self, name: &str) -> Self {
        self.window_header = self.setup.header_name("window_header", name);
        self
    }

    /// A window to ask the venue for, in the [`window_header`](Self::window_header).
    pub fn recv_window(mut self, window: Duration) -> Self {
        self.recv_window = self.setup.accept(RecvWindow::new(window));
        self
    }

    /// A fixed header for every signed request. It replaces an earlier one of that name.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        let name = self.setup.header_name("header", name);
        let value = sensitive(value.trim())
            .map_err(|_| Error::invalid_option("header", "must have a valid header value"));
        self.fixed_headers
            .extend(name.zip(self.setup.accept(value)));
        self
    }

    /// Like [`header`](Self::header), for a value that must be masked.
    pub fn passphrase_header(mut self, name: &str, passphrase: impl Into<Secret>) -> Self {
        let passphrase = passphrase.into();
        let header = self.setup.header_name("passphrase_header", name);
        let text = self
            .setup
            .accept(pasted::line("the passphrase", passphrase.expose()));
        let Some((header, text)) = header.zip(text) else {
            return self;
        };
        self.secret_headers.push((header, text.into()));
        self.header(name, text)
    }

    /// Lets a query that the recipe does not cover go out **unsigned**.
    pub fn allow_unsigned_query(mut self) -> Self {
        self.allows_unsigned_query = true;
        self
    }

    /// Lets a body that the recipe does not cover go out **unsigned**.
    pub fn allow_unsigned_body(mut self) -> Self {
        self.allows_unsigned_body = true;
        self
    }

    /// The rules that span several options, which may be set in any order.
    fn check_options(&self) -> Result<()> {
        let signs = |part| self.recipe.contains(&part);
        let (option, rule) = if self.recipe.is_empty() {
            ("recipe", "must have at least one part")
        } else if signs(Part::Nonce) && self.nonce_header.is_none() {
            ("nonce_header", "must be set where the recipe has a nonce")
        } else if self.recv_window.is_some() && self.window_header.is_none() {
            ("recv_window", "needs a scheme with a `window_header`")
        } else if (signs(Part::RecvWindow) || self.window_header.is_some())
            && self.recv_window.is_none()
        {
            ("recv_window", "must be set where it is signed or sent")
        } else if self.key_header == self.signature_header
            || [&self.key_header, &self.signature_header].contains(&&self.timestamp_header)
        {
            (
                "signature_header",
                "and the key's and timestamp's headers must all differ",
            )
        } else {
            return Ok(());
        };
        Err(Error::invalid_option(option, rule))
    }
}
