//! Databases and stages in a bucket. Each call is a new process of the program, which reaches only a proxy of ours.

mod faults;
mod proxy;
mod reads;
mod secrets;
mod stages;
mod upkeep;

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use self::proxy::Proxy;
use crate::support::files_below;

/// Six partitions of about 700 KB. `SUMS` of it has the same answer wherever it is kept.
const TABLE: &str = "CREATE TABLE t (id INT, a INT, b INT, c INT) MAX_PARTITION_ROWS = 30000;
    INSERT INTO t SELECT n, HASH(n, 1), HASH(n, 2), HASH(n, 3) FROM (SELECT SEQ8() n FROM TABLE(GENERATOR(ROWCOUNT => 180000)))";
const SUMS: &str = "SELECT SUM(id), SUM(a), SUM(b), SUM(c) FROM t";

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run this through scripts/test-cluster"))
}

/// A directory with the database `db` in it, and a folder of its own in the bucket.
struct Site {
    directory: TempDir,
    proxy: Proxy,
    url: String,
    variables: Vec<(&'static str, String)>,
}

impl Site {
    fn new() -> Self {
        let server = setting("AWS_ENDPOINT").trim_start_matches("http://").trim_end_matches('/').to_owned();
        let mut site = Self::behind(Proxy::start(Some(server)), &setting("FIRNDB_TEST_STORAGE"));
        site.variables.extend(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|name| (name, setting(name))));
        site
    }

    /// Without credentials.
    fn behind(proxy: Proxy, bucket: &str) -> Self {
        let mut variables = vec![("AWS_ALLOW_HTTP", "true".to_owned())];
        variables.extend(["AWS_ENDPOINT", "AWS_METADATA_ENDPOINT"].map(|name| (name, proxy.endpoint.clone())));
        let url = format!("{bucket}/{:016x}", fastrand::u64(..));
        Self { directory: TempDir::new().unwrap(), proxy, url, variables }
    }

    /// With `TABLE` in the bucket, and nothing cached or counted.
    fn with_table() -> Self {
        let site = Self::new();
        site.call(&["db", "--storage", &site.url, "-c", TABLE]).unwrap();
        site.clear_cache();
        site.proxy.requests();
        site
    }

    fn set(&mut self, name: &'static str, value: &str) {
        self.variables.push((name, value.to_owned()));
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// All that it prints, as an error if it fails.
    fn call(&self, arguments: &[&str]) -> Result<String, String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_firndb"));
        command.current_dir(&self.directory).env_clear().envs(self.variables.clone());
        let output = command.args(arguments).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!printed.contains("panicked"), "{printed}");
        if output.status.success() { Ok(printed) } else { Err(printed) }
    }

    /// The answer to the last statement.
    fn ask_in(&self, database: &str, sql: &str) -> Result<Value, String> {
        let sql = format!("ALTER SESSION SET USE_CACHED_RESULT = FALSE; {sql}");
        let printed = self.call(&[database, "--format", "json", "-c", &sql])?;
        Ok(serde_json::from_str(printed.lines().last().unwrap()).unwrap())
    }

    #[track_caller]
    fn rows_in(&self, database: &str, sql: &str) -> Value {
        self.ask_in(database, sql).unwrap()["rows"].take()
    }

    #[track_caller]
    fn rows(&self, sql: &str) -> Value {
        self.rows_in("db", sql)
    }

    #[track_caller]
    fn fails(&self, sql: &str, fragments: &[&str]) -> String {
        has_all(self.ask_in("db", sql).unwrap_err(), fragments)
    }

    /// The answer to `SUMS` in a database that has no bucket.
    fn local_sums(&self) -> Value {
        self.rows_in("local", &format!("{TABLE}; {SUMS}"))
    }

    /// The URL of each object in the site's folder, by way of another database, whose stage `s` is that folder.
    fn objects(&self) -> Vec<String> {
        let rows = self.rows_in("outside", &format!("CREATE OR REPLACE STAGE s URL = '{}'; LIST @s", self.url));
        column(&rows, 0)
    }

    fn cached_files(&self) -> Vec<PathBuf> {
        files_below(&self.path("db/cache")).into_iter().filter(|path| !path.ends_with("used")).collect()
    }

    fn clear_cache(&self) {
        std::fs::remove_dir_all(self.path("db/cache")).unwrap();
    }
}

fn column(rows: &Value, position: usize) -> Vec<String> {
    rows.as_array().unwrap().iter().map(|row| row[position].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn has_all(text: String, fragments: &[&str]) -> String {
    for fragment in fragments {
        assert!(text.contains(fragment), "`{fragment}` is not in: {text}");
    }
    text
}
