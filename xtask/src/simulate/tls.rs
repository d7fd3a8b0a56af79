//! The exchange's end of TLS.

use std::sync::Arc;

use anyhow::Result;
use ozk_pipeline::transport::Io;
use ozk_sim::Exchange;
use ozk_testbed::Pki;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

/// A certificate for `localhost`, and the authority that issued it.
#[derive(Clone)]
pub(super) struct Identity {
    pub(super) ca_pem: Vec<u8>,
    acceptor: TlsAcceptor,
}

impl Identity {
    pub(super) fn generate() -> Result<Self> {
        let pki = Pki::generate();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![CertificateDer::from_pem_file(pki.certificate_file())?],
                PrivateKeyDer::from_pem_file(pki.key_file())?,
            )?;
        Ok(Self {
            ca_pem: pki.ca_pem(),
            acceptor: Arc::new(config).into(),
        })
    }

    pub(super) fn spawn_server(&self, exchange: &Exchange, stream: impl Io) {
        let (handshake, exchange) = (self.acceptor.accept(stream), exchange.clone());
        tokio::spawn(async move {
            if let Ok(stream) = handshake.await {
                exchange.serve(stream).await;
            }
        });
    }
}
