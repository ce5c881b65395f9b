//! A catalog's URL: which server and schema it names, and how the connection is secured.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;
use url::Url;

use crate::error::{Error, Result};

const DEFAULT_SCHEMA: &str = "firndb";
const DEFAULT_LEASE: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Address {
    /// The URL without its password.
    pub shown: String,
    pub config: Config,
    pub tls: MakeRustlsConnect,
    pub schema: String,
    /// How long a silent process keeps its locks and pins.
    pub lease: Duration,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        // Until the password has been found, no part of the text may be repeated.
        let malformed = |cause: &dyn std::fmt::Display| {
            Error::invalid(format!(
                "the catalog's URL is not valid ({cause}); write it as postgresql://user@host:port/database"
            ))
        };
        let mut url = Url::parse(text).map_err(|cause| malformed(&cause))?;
        if !["postgres", "postgresql"].contains(&url.scheme()) {
            return Err(malformed(&"only PostgreSQL can hold a shared catalog"));
        }
        let (mut schema, mut lease, mut wants_tls) = (DEFAULT_SCHEMA.to_owned(), DEFAULT_LEASE, None);
        let mut authority = std::env::var_os("PGSSLROOTCERT").map(PathBuf::from);
        let (mut shown, mut for_driver) = (Vec::new(), Vec::new());
        for pair in url.query().unwrap_or_default().split('&') {
            let Some((key, value)) = url::form_urlencoded::parse(pair.as_bytes()).next() else { continue };
            match (&*key, &*value) {
                ("schema", name) if is_plain_name(name) => name.clone_into(&mut schema),
                ("schema", _) => return Err(malformed(&"schema takes up to 63 lower-case letters, digits and _")),
                ("lease_seconds", seconds) => match seconds.parse() {
                    Ok(seconds @ 1..=3600) => lease = Duration::from_secs(seconds),
                    _ => return Err(malformed(&"lease_seconds takes a number from 1 to 3600")),
                },
                ("sslmode", "disable") => wants_tls = Some(false),
                ("sslmode", "require" | "verify-ca" | "verify-full") => wants_tls = Some(true),
                ("sslmode", _) => return Err(malformed(&"sslmode is verify-full or disable")),
                ("sslrootcert", path) => authority = Some(path.into()),
                _ => for_driver.push(pair),
            }
            shown.extend((key != "password").then_some(pair));
        }
        let (shown, for_driver) = (shown.join("&"), for_driver.join("&"));
        url.set_query(Some(&for_driver));
        let mut config: Config = url.as_str().parse().map_err(|cause| malformed(&super::explain(&cause)))?;
        url.set_query(Some(&*shown).filter(|shown| !shown.is_empty()));
        _ = url.set_password(None);

        let wants_tls = wants_tls.unwrap_or_else(|| !is_on_this_machine(&config));
        config.ssl_mode(if wants_tls { SslMode::Require } else { SslMode::Disable });
        config.keepalives_idle(lease).tcp_user_timeout(lease);
        if let (None, Some(password)) = (config.get_password(), std::env::var_os("PGPASSWORD")) {
            config.password(password.as_encoded_bytes());
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if config.get_application_name().is_none() {
            config.application_name("firndb");
        }
        let roots = if wants_tls { trusted(authority)? } else { RootCertStore::empty() };
        #[allow(deprecated, reason = "object_store and tonic bring ring, and the other provider is a second C library")]
        let tls = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(Error::internal)?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self { shown: url.into(), config, tls: MakeRustlsConnect::new(tls), schema, lease })
    }
}

/// Such a name needs no escaping in SQL.
fn is_plain_name(name: &str) -> bool {
    (1..=63).contains(&name.len()) && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}

fn is_on_this_machine(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()),
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(std::net::IpAddr::is_loopback)
}

/// The authorities in a PEM file, or else the system's.
fn trusted(file: Option<PathBuf>) -> Result<RootCertStore> {
    let certificates = match file {
        None => rustls_native_certs::load_native_certs().certs,
        Some(file) => CertificateDer::pem_file_iter(&file).and_then(Iterator::collect).map_err(|cause| {
            Error::invalid(format!("cannot read certificates from {}: {cause}; correct sslrootcert", file.display()))
        })?,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    Ok(roots)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_used_and_never_shown() {
        for url in ["postgres://u:hunter2@localhost/d?schema=s", "postgres://u@localhost/d?password=hunter2&schema=s"] {
            let address = Address::parse(url).unwrap();
            assert_eq!(address.config.get_password(), Some(&b"hunter2"[..]));
            assert_eq!(address.shown, "postgres://u@localhost/d?schema=s");
        }
        for url in ["postgres://u:hunter2@localhost:port/d", "mysql://u:hunter2@h/d", "postgres://u:hunter2@h/d?x=1"] {
            let message = Address::parse(url).err().unwrap().to_string();
            assert!(message.contains("not valid") && !message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn only_this_machine_is_spoken_to_in_the_clear_unasked() {
        let mode = |url: &str| Address::parse(url).unwrap().config.get_ssl_mode();
        assert_eq!(mode("postgres://u@127.0.0.1/d"), SslMode::Disable);
        assert_eq!(mode("postgres://u@catalog.example/d"), SslMode::Require);
        assert_eq!(mode("postgres://u@catalog.example/d?sslmode=disable"), SslMode::Disable);
    }
}
