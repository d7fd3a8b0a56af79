use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use ozk_core::{Error, Redact, Result, Secret};
use redis::{ConnectionAddr, ConnectionInfo, RedisConnectionInfo};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_rustls::TlsConnector;

const MAX_TIMEOUT: Duration = Duration::from_secs(60);

/// Where a fleet keeps its quota: a Redis or Valkey server, or any node of a cluster.
///
/// ```
/// use std::time::Duration;
/// use ozk_ratelimit::{Bucket, Limiter, Redis};
///
/// let limiter = Limiter::builder()
///     .bucket(Bucket::new("weight", 2400, Duration::from_secs(60)))
///     .redis(Redis::new("redis://127.0.0.1:6379").namespace("desk-1").local_share(25))
///     .build()?;
/// # Ok::<(), ozk_ratelimit::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Redis {
    url: Secret,
    password: Option<Secret>,
    /// A secret because a key is sometimes given in place of a certificate.
    extra_ca: Vec<Secret>,
    pub(super) namespace: String,
    pub(super) local_share: Option<u8>,
    pub(super) timeout: Duration,
}

impl Redis {
    /// Takes `redis://[[user]:password@]host[:port][/database]`, or `rediss://` for TLS.
    pub fn new(url: impl Into<Secret>) -> Self {
        Self {
            url: url.into(),
            password: None,
            extra_ca: Vec::new(),
            namespace: "default".to_owned(),
            local_share: None,
            timeout: Duration::from_secs(1),
        }
    }

    /// Names the quota: 1 to 128 characters, with no braces. Default: `default`.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.namespace = namespace.into();
        self
    }

    /// The password, in place of any in the URL. It needs no escaping.
    pub fn password(mut self, password: impl Into<Secret>) -> Self {
        self.password = Some(password.into());
        self
    }

    /// Trusts the certificates in this PEM text as well as the platform's roots.
    pub fn extra_ca(mut self, pem: impl AsRef<[u8]>) -> Self {
        // Editors add a byte order mark, and config files add indentation.
        let text = String::from_utf8_lossy(pem.as_ref()).replace('\u{feff}', "");
        let lines: Vec<_> = text.lines().map(str::trim).collect();
        self.extra_ca.push(lines.join("\n").into());
        self
    }

    /// While Redis is out of reach, carries on with this percentage of each limit, 1 to 100.
    /// The shares of all processes must add up to 100 at most. By default, requests fail.
    pub fn local_share(mut self, percent: u8) -> Self {
        self.local_share = Some(percent);
        self
    }

    /// How long one call to Redis may take, connecting included. Default: 1 s. At most a minute.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    pub(super) fn server(&self) -> Result<Server> {
        let require = |holds: bool, option, rule| match holds {
            true => Ok(()),
            false => Err(Error::invalid_option(option, rule)),
        };
        let odd = |c: char| matches!(c, '{' | '}') || c.is_control();
        let named =
            (1..=128).contains(&self.namespace.chars().count()) && !self.namespace.contains(odd);
        require(
            named,
            "namespace",
            "must be 1 to 128 characters, with no braces",
        )?;
        let share = self
            .local_share
            .is_none_or(|percent| (1..=100).contains(&percent));
        require(share, "local_share", "must be a percentage from 1 to 100")?;
        let timely = !self.timeout.is_zero() && self.timeout <= MAX_TIMEOUT;
        require(timely, "timeout", "must be above zero and at most a minute")?;

        // The parser's own error is left out, since it can quote the URL.
        let bad_url = || {
            Error::invalid_option(
                "url",
                "must be a redis:// or rediss:// URL, with its password escaped",
            )
        };
        let url = self.url.expose().trim_start_matches('\u{feff}').trim();
        let info: ConnectionInfo = url.parse().map_err(|_| bad_url())?;
        let (host, port, tls) = match info.addr() {
            ConnectionAddr::Tcp(host, port) => (host, *port, None),
            ConnectionAddr::TcpTls {
                host,
                port,
                insecure: false,
                ..
            } => (host, *port, Some(self.tls()?)),
            _ => return Err(bad_url()),
        };
        require(
            tls.is_some() || self.extra_ca.is_empty(),
            "extra_ca",
            "needs a rediss:// URL",
        )?;

        let mut login = info.redis_settings().clone().set_skip_set_lib_name();
        let in_url = login.password().map(Secret::from);
        if let Some(password) = &self.password {
            login = login.set_password(password.expose());
        }
        Ok(Server {
            address: (host.clone(), port),
            tls,
            login,
            passwords: in_url.into_iter().chain(self.password.clone()).collect(),
        })
    }

    fn tls(&self) -> Result<TlsConnector> {
        let bad_ca = || Error::invalid_option("extra_ca", "must hold PEM certificates");
        let mut roots = RootCertStore::empty();
        for pem in &self.extra_ca {
            let certificates = CertificateDer::pem_slice_iter(pem.expose().as_bytes());
            let certificates = certificates
                .collect::<Result<Vec<_>, _>>()
                .map_err(|_| bad_ca())?;
            if !matches!(roots.add_parsable_certificates(certificates), (1.., 0)) {
                return Err(bad_ca());
            }
        }
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        // An explicit provider: rustls's default one panics when two are compiled in.
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|_| Error::invalid_option("url", "asks for TLS, which is not available"))?;
        Ok(Arc::new(config.with_root_certificates(roots).with_no_client_auth()).into())
    }
}

/// The checked form of the options that reach and open a connection.
pub(super) struct Server {
    pub(super) address: (String, u16),
    pub(super) tls: Option<TlsConnector>,
    pub(super) login: RedisConnectionInfo,
    pub(super) passwords: Vec<Secret>,
}

/// Redis quotes the arguments of a command that it does not know.
impl Redact for Server {
    fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let passwords = self
            .passwords
            .iter()
            .map(Secret::expose)
            .filter(|it| !it.is_empty());
        passwords.fold(text.into(), |text, password| {
            text.replace(password, "****").into()
        })
    }
}
