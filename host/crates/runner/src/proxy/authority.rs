//! A certificate authority that lasts for one run, and whose key never leaves the shim's memory.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fs, io};

use copilotd_sandbox::CA_VARIABLES;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

pub struct CertificateAuthority(CertifiedIssuer<'static, KeyPair>);

impl CertificateAuthority {
    pub fn new() -> io::Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "copilotd, for one run");
        (params.is_ca, params.key_usages) =
            (IsCa::Ca(BasicConstraints::Constrained(0)), vec![KeyUsagePurpose::KeyCertSign]);
        let issuer = KeyPair::generate().and_then(|key| CertifiedIssuer::self_signed(params, key));
        issuer.map(Self).map_err(io::Error::other)
    }

    /// The authority's certificate, with the system's certificates and those that the operator's variables name.
    pub fn bundle(&self) -> String {
        let named = CA_VARIABLES.iter().filter_map(env::var_os).map(PathBuf::from);
        let files: BTreeSet<PathBuf> = named.chain(openssl_probe::probe().cert_file).collect();
        files.iter().filter_map(|file| fs::read_to_string(file).ok()).fold(self.0.pem(), |all, more| all + &more + "\n")
    }

    pub fn acceptor_for(&self, host: &str) -> anyhow::Result<TlsAcceptor> {
        let mut params = CertificateParams::new([host.to_owned()])?;
        params.distinguished_name.push(DnType::CommonName, host);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &self.0)?;
        let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
        let config = config.with_safe_default_protocol_versions()?.with_no_client_auth();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        Ok(Arc::new(config.with_single_cert(vec![certificate.into()], key)?).into())
    }
}
