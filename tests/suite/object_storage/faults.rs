//! Storage that is slow, refuses, loses replies, or is not what the user thought.

use std::time::Duration;

use serde_json::json;

use super::proxy::{Proxy, Treatment};
use super::{SUMS, Site, has_all};

const COPY_ROWS: &str = "INSERT INTO t SELECT * FROM t WHERE id < 60000";
const COUNT: &str = "SELECT COUNT(*) FROM t WHERE a <> b";

#[test]
#[ignore = "needs scripts/test-cluster"]
fn slow_storage_and_storage_that_refuses_for_a_while_give_the_right_answer() {
    let site = Site::with_table();
    let expected = site.local_sums();
    let slow = Treatment::Delay(Duration::from_millis(300));
    for treatment in [slow, Treatment::Refuse(503, "SlowDown"), Treatment::LoseReply, Treatment::CutReply] {
        site.proxy.treat_next(5, |_| true, treatment);
        assert_eq!(site.rows(SUMS), expected);
        site.clear_cache();
    }
    site.proxy.treat_next(4, |request| request.method == "PUT", Treatment::Refuse(500, "InternalError"));
    assert_eq!(site.rows(&format!("{COPY_ROWS}; {COUNT}")), json!([[240_000]]));
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn a_write_whose_reply_is_lost_happens_once() {
    let site = Site::with_table();
    site.proxy.treat_next(2, |request| request.method == "PUT", Treatment::LoseReply);
    site.rows(COPY_ROWS);
    assert_eq!(site.proxy.requests().iter().filter(|request| request.method == "PUT").count(), 4);
    site.clear_cache();
    assert_eq!((site.rows(COUNT), site.objects().len()), (json!([[240_000]]), 8));
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn storage_that_keeps_refusing_fails_the_statement_and_changes_nothing() {
    let site = Site::with_table();
    let (before, mut writes) = (site.objects(), 0);
    site.proxy.treat(move |request| {
        writes += usize::from(request.method == "PUT");
        if request.method == "PUT" && writes > 1 { Treatment::Refuse(503, "SlowDown") } else { Treatment::Pass }
    });
    site.fails(COPY_ROWS, &["cannot write", &site.url, "keeps refusing", "SlowDown", "try again"]);
    assert_eq!((site.rows(COUNT), site.objects()), (json!([[180_000]]), before));

    site.clear_cache();
    site.proxy.treat(|_| Treatment::Refuse(404, "NoSuchBucket"));
    assert!(!site.fails(SUMS, &["the bucket", "does not exist"]).contains("damaged"));
    has_all(site.call(&["db", "check"]).unwrap_err(), &["the bucket", "does not exist"]);
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn bad_credentials_and_a_missing_bucket_are_named_at_the_first_request() {
    let mut site = Site::with_table();
    let missing = ["the bucket firndb-no-such-bucket does not exist"];
    has_all(site.call(&["new", "--storage", "s3://firndb-no-such-bucket/x", "-c", "SELECT 1"]).unwrap_err(), &missing);
    site.fails("CREATE STAGE s URL = 's3://firndb-no-such-bucket'", &missing);
    assert_eq!(site.proxy.requests().len(), 2);

    site.set("AWS_SECRET_ACCESS_KEY", "not-the-secret");
    let refused = ["credentials were refused", "AWS_SECRET_ACCESS_KEY"];
    has_all(site.call(&["new", "--storage", &site.url, "-c", "SELECT 1"]).unwrap_err(), &refused);
    site.fails("SELECT a FROM t WHERE id = 7", &refused);
    assert_eq!(site.proxy.requests().len(), 2);
    // The failed attempts have left a directory in which a database can still be made.
    assert_eq!(site.rows_in("new", "SELECT 1"), json!([[1]]));
}

#[test]
fn missing_credentials_are_named_even_if_the_metadata_service_never_answers() {
    for treatment in [Treatment::Refuse(404, "NotFound"), Treatment::Delay(Duration::from_secs(3600))] {
        let site = Site::behind(Proxy::start(None), "s3://lake");
        site.proxy.treat(move |_| treatment);
        let error = site.call(&["db", "--storage", &site.url, "-c", "SELECT 1"]).unwrap_err();
        has_all(error, &["the bucket lake", "no credentials were found", "AWS_ACCESS_KEY_ID"]);
        assert_eq!(site.proxy.requests().len(), 1);
    }
}

#[test]
fn a_setting_that_cannot_be_sent_is_named() {
    for (name, value) in [
        ("AWS_ACCESS_KEY_ID", "id\n"),
        ("AWS_SESSION_TOKEN", "a\nb"),
        ("AWS_REGION", "eu west"),
        ("AWS_ENDPOINT", "127.0.0.1"),
        ("AWS_ALLOW_HTTP", "false"),
    ] {
        let mut site = Site::behind(Proxy::start(None), "s3://lake");
        ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].into_iter().for_each(|name| site.set(name, "given"));
        site.set(name, value);
        site.fails("CREATE STAGE s URL = 's3://lake'", &[name]);
        assert_eq!(site.proxy.requests().len(), 0);
    }
}
