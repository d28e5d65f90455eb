//! TLS to Postgres and Redis, with certificates from an authority that the test makes.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;

use doorbuster::local;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::support::*;

/// Writes `authority.pem`, and `server.pem` and `server.key` for loopback.
fn issue_certificates(directory: &Path) -> impl Fn(&str) -> String {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "An authority for tests");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let server = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
    for (name, pem) in
        [("authority.pem", authority.pem()), ("server.pem", server.pem()), ("server.key", key.serialize_pem())]
    {
        fs::write(directory.join(name), pem).unwrap();
    }
    move |name| directory.join(name).display().to_string()
}

#[tokio::test]
async fn postgres_is_reached_over_tls_and_its_certificate_is_checked() {
    let (directory, strangers) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (file, strangers_file) = (issue_certificates(directory.path()), issue_certificates(strangers.path()));
    // The first start makes the data, and shows which user has to own the key.
    local::Postgres::start(directory.path()).unwrap().stop();
    chown(file("server.key"), Some(fs::metadata(file("postgres/data")).unwrap().uid()), None).unwrap();
    fs::set_permissions(file("server.key"), Permissions::from_mode(0o600)).unwrap();
    fs::write(file("postgres/data/pg_hba.conf"), "hostssl all all 127.0.0.1/32 scram-sha-256\n").unwrap();
    let (certificate, key) = (file("server.pem"), file("server.key"));
    let settings = [("ssl", "on"), ("ssl_cert_file", &certificate), ("ssl_key_file", &key)];
    let postgres = local::Postgres::start_with(directory.path(), &settings).unwrap();
    let trusting = |authority: String| format!("{}?sslmode=verify-full&sslrootcert={authority}", postgres.url());
    let mut shop = Shop::prepare().await;

    for refused in [format!("{}?sslmode=disable", postgres.url()), trusting(strangers_file("authority.pem"))] {
        shop.set("DATABASE_URL", &refused);
        assert!(shop.try_add_node().await.is_err_and(|log| log.contains("cannot connect to Postgres")), "{refused}");
    }

    shop.set("DATABASE_URL", &trusting(file("authority.pem")));
    shop.add_node().await;
    let sale = Sale::of(1).set_up(&shop).await;
    assert_eq!(shop.shopper("ann").buy(&sale.good, 1).await.outcome(), "OK");
}

#[tokio::test]
async fn redis_is_reached_over_tls_and_its_certificate_is_checked() {
    let (directory, strangers) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (file, strangers_file) = (issue_certificates(directory.path()), issue_certificates(strangers.path()));
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let (certificate, key) = (file("server.pem"), file("server.key"));
    let arguments =
        ["--tls-port", &port, "--tls-cert-file", &certificate, "--tls-key-file", &key, "--tls-auth-clients", "no"];
    let redis = local::Redis::start_with(directory.path(), "password", &arguments).unwrap();
    let mut shop = Shop::prepare().await;
    shop.set("REDIS_URL", &format!("rediss://:password@127.0.0.1:{port}"));
    let is_used = async || tell(&redis, &["KEYS", "*"]).await.contains("doorbuster:");

    shop.set("SSL_CERT_FILE", &strangers_file("authority.pem"));
    let node = shop.add_node().await;
    wait_until(true, async || node.log().contains("InvalidCertificate")).await;
    assert!(!is_used().await);

    shop.set("SSL_CERT_FILE", &file("authority.pem"));
    shop.restart().await;
    wait_until(true, is_used).await;
}
