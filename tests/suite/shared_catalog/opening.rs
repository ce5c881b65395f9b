//! Naming a shared catalog, rightly and wrongly.

use firndb::{Database, ErrorKind, Options, Result};

use crate::simulator::venue::{bucket, catalog_for};
use crate::support::*;

fn open(url: &str) -> Result<Database> {
    Database::open_with(tempfile::tempdir().unwrap(), &Options::default().catalog(url).storage(bucket()))
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn a_directory_remembers_its_catalog_but_not_the_password() -> Result<()> {
    let (directory, password) = (tempfile::tempdir().unwrap(), std::env::var("PGPASSWORD").unwrap());
    let url = catalog_for(directory.path()).replace('@', &format!(":{password}@"));
    Database::open_with(&directory, &Options::default().catalog(url).storage(bucket()))?.create_table("t", &spec())?;
    Database::open(&directory)?.table("t")?;
    for file in files_below(directory.path()) {
        assert!(!String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains(&password), "{file:?}");
    }
    Ok(())
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn tls_verifies_the_server_and_its_name() -> Result<()> {
    let name = tempfile::tempdir().unwrap();
    let url = catalog_for(name.path()) + "&sslmode=verify-full";
    open(&url)?;
    let strangers = name.path().join("none.pem");
    std::fs::write(&strangers, "").unwrap();
    fails(open(&format!("{url}&sslrootcert={}", strangers.display())), ErrorKind::Io, &["TLS", "sslrootcert"]);
    fails(open(&url.replace("127.0.0.1", "localhost")), ErrorKind::Io, &["TLS", "localhost"]);
    Ok(())
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn a_wrong_password_database_or_schema_is_named() {
    let name = tempfile::tempdir().unwrap();
    let url = catalog_for(name.path());
    let refusal = open(&url.replace('@', ":hunter2@")).unwrap_err().to_string();
    assert!(refusal.contains("PGPASSWORD") && !refusal.contains("hunter2"), "{refusal}");
    fails(open(&url.replace("/postgres?", "/nowhere?")), ErrorKind::Io, &["nowhere", "create that database"]);
    fails(open(&format!("{url}&schema=information_schema")), ErrorKind::AlreadyExists, &["another program's"]);
    fails(open(&format!("{url}&schema=a;b")), ErrorKind::Invalid, &["schema takes"]);
    fails(Database::open_with(&name, &Options::default().catalog(url)), ErrorKind::NotFound, &["no database"]);
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn a_directory_serves_one_database_only() -> Result<()> {
    let [first, second, local] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let on = |owner: &tempfile::TempDir| Options::default().catalog(catalog_for(owner.path())).storage(bucket());
    Database::open_with(&first, &on(&first))?;
    Database::open_with(&second, &on(&second))?;
    Database::open(&local)?;
    fails(Database::open_with(&first, &on(&second)), ErrorKind::Invalid, &["belongs to another database"]);
    fails(Database::open_with(&local, &on(&second)), ErrorKind::Invalid, &["a catalog of its own", "move"]);
    fails(Database::open_with(&first, &on(&first).storage("/elsewhere")), ErrorKind::Invalid, &["keeps its files in"]);
    Ok(())
}
