//! Where tests run. `scripts/test-cluster` sets `FIRNDB_TEST_ON` to `catalog`, for PostgreSQL with the files in the
//! test's own directory, or to `cluster`, for PostgreSQL, a bucket and workers. Otherwise they are embedded.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use firndb::{Database, Options, Result};

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run this through scripts/test-cluster"))
}

/// A catalog of the directory's own.
pub fn catalog_for(directory: &Path) -> String {
    let mut hasher = DefaultHasher::new();
    directory.hash(&mut hasher);
    format!("{}?schema=test_{:x}", setting("FIRNDB_TEST_CATALOG"), hasher.finish())
}

pub fn bucket() -> String {
    setting("FIRNDB_TEST_STORAGE")
}

pub fn open(directory: &Path, options: &Options) -> Result<Database> {
    let is_new = directory.read_dir().map_or(true, |mut entries| entries.next().is_none());
    let storage = match std::env::var("FIRNDB_TEST_ON").ok().filter(|_| is_new).as_deref() {
        None => return Database::open_with(directory, options),
        Some("catalog") => directory.display().to_string(),
        Some("cluster") => bucket(),
        Some(other) => panic!("FIRNDB_TEST_ON is {other}, and should be catalog or cluster"),
    };
    let database = Database::open_with(directory, &options.clone().catalog(catalog_for(directory)).storage(storage))?;
    #[cfg(feature = "sql")]
    if is_cluster() {
        let workers = setting("FIRNDB_TEST_WORKERS").replace(',', "', '");
        firndb::Session::new(&database)?.execute(&format!("CREATE WAREHOUSE test_cluster WORKERS = ('{workers}')"))?;
    }
    Ok(database)
}

#[cfg(feature = "sql")]
fn is_cluster() -> bool {
    std::env::var("FIRNDB_TEST_ON").is_ok_and(|venue| venue == "cluster")
}

/// How many processes share a scan.
#[cfg(all(test, feature = "sql"))]
pub fn workers() -> u64 {
    if is_cluster() { setting("FIRNDB_TEST_WORKERS").split(',').count() as u64 } else { 1 }
}

#[cfg(feature = "sql")]
pub fn session(database: &Database) -> Result<firndb::Session> {
    let mut session = firndb::Session::new(database)?;
    if is_cluster() {
        session.execute("USE WAREHOUSE test_cluster")?;
    }
    Ok(session)
}
