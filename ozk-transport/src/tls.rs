use std::io;
use std::sync::Arc;

use ozk_core::{Error, Result, Verbatim};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::failure;
use crate::socket::Socket;

pub(crate) struct Tls {
    connector: TlsConnector,
    name: ServerName<'static>,
}

impl Tls {
    /// Trusts `roots` and the platform's.
    pub(crate) fn new(host: &str, mut roots: RootCertStore) -> Result<Self> {
        let name = ServerName::try_from(host.to_owned())
            .map_err(|_| Error::invalid_option("origin", "must have a valid host name"))?;
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        if roots.is_empty() {
            let rule = "is needed, because this platform has no root certificates";
            return Err(Error::invalid_option("extra_ca", rule));
        }
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let mut config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|cause| failure::caused("TLS is not available", &cause).permanent())?
            .with_root_certificates(roots)
            .with_no_client_auth();
        // An HTTP/2 request that waits for a stream cannot be recalled.
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        let connector = Arc::new(config).into();
        Ok(Self { connector, name })
    }

    pub(crate) async fn handshake(&self, socket: Socket) -> Result<TlsStream<Socket>> {
        let handshake = self.connector.connect(self.name.clone(), socket);
        handshake.await.map_err(|cause| handshake_failure(&cause))
    }
}

fn handshake_failure(cause: &io::Error) -> Error {
    match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(_) | rustls::Error::NoCertificatesPresented) => {
            failure::caused("the peer's certificate is not trusted", cause).permanent()
        }
        _ => failure::caused("the TLS handshake failed", cause),
    }
}

pub(crate) fn read_roots(files: &[Vec<u8>]) -> Result<RootCertStore> {
    let invalid = || Error::invalid_option("extra_ca", "must hold PEM certificates");
    let mut roots = RootCertStore::empty();
    for file in files {
        let before = roots.len();
        for certificate in CertificateDer::pem_slice_iter(tidy(file).as_bytes()) {
            // The PEM error is left out: it quotes the file, which may be a key by mistake.
            let certificate = certificate.map_err(|_| invalid())?;
            (roots.add(certificate)).map_err(|cause| invalid().with_source(&Verbatim, &cause))?;
        }
        if roots.len() == before {
            return Err(invalid());
        }
    }
    Ok(roots)
}

/// Removes the byte order mark and the indentation that editors and config files add.
fn tidy(pem: &[u8]) -> String {
    let text = String::from_utf8_lossy(pem).replace('\u{feff}', "");
    text.lines().flat_map(|line| [line.trim(), "\n"]).collect()
}
