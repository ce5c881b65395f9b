//! Workers reach a bucket with their own credentials, and keep their own copies of what they read.

use super::*;
use crate::support::{fails, files_below};

#[test]
#[ignore = "needs scripts/test-cluster"]
fn workers_read_and_write_a_bucket() {
    let start = || {
        let token = std::env::var(TOKEN_VARIABLE).unwrap();
        let mut command = worker_command();
        command.args(["--listen", "127.0.0.1:0"]).env(TOKEN_VARIABLE, token);
        command
    };
    let workers = [Worker::start_as(&mut start()), Worker::start_as(&mut start())];
    let options = Options::default().tiny_thresholds().storage(std::env::var("FIRNDB_TEST_STORAGE").unwrap());
    let mut pair = Pair::with(options, &workers).filled();
    pair.agree("SELECT k, COUNT(*), MAX(s) FROM t GROUP BY k ORDER BY k");
    assert!(workers.iter().all(|worker| files_below(&worker.directory.path().join("cache")).len() > 1));
    pair.on_workers("CREATE TABLE copy AS SELECT * FROM t");
    assert_eq!(pair.agree("SELECT * FROM copy"), pair.here("SELECT * FROM t"));
    assert!(pair.database.check().unwrap().is_sound());

    let stranger = Worker::start_as(start().env("AWS_SECRET_ACCESS_KEY", "not the secret"));
    pair.on_workers(&format!("CREATE WAREHOUSE other WORKERS = ('{}')", stranger.url));
    pair.on_workers("USE WAREHOUSE other");
    fails(rows(&mut pair.coordinator, "SELECT * FROM t"), firndb::ErrorKind::Io, &[&stranger.url, "credentials"]);
}
