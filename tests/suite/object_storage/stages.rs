//! External stages in a bucket, and the internal stages of a database that is in one.

use std::fs;

use firndb::{ServiceOptions, Session};
use serde_json::json;

use super::proxy::Treatment;
use super::{Site, column};
use crate::support::{TestDb, read, write_file};

const COPY: &str = "COPY INTO t FROM @s/in/";
const TOTAL: &str = "SELECT COUNT(*), SUM(id) FROM t";

/// A local database with a table `t` and a stage `s` in the bucket.
fn landing() -> Site {
    let site = Site::new();
    site.rows(&format!("CREATE TABLE t (id INT, v INT); CREATE STAGE s URL = '{}'", site.url));
    site
}

impl Site {
    fn put(&self, stage: &str, name: &str, text: &str) {
        write_file(&self.path(name), text);
        self.rows(&format!("PUT 'file://{name}' {stage} AUTO_COMPRESS = FALSE OVERWRITE = TRUE"));
    }

    /// The objects that were fetched since the last call, by their last names.
    fn fetched(&self) -> Vec<String> {
        let reads = self.proxy.requests().into_iter().filter(|it| it.method == "GET" && !it.target.contains('?'));
        reads.map(|request| request.target.rsplit('/').next().unwrap().to_owned()).collect()
    }
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn each_object_loads_once_and_one_that_is_unchanged_is_not_fetched_again() {
    let site = landing();
    for (name, text) in [("a.csv", "1,0\n2,0\n"), ("b é%+.csv", "3,0\n"), ("empty.csv", "")] {
        site.put("@s/in", name, text);
    }
    let listed = site.rows("LIST @s");
    assert_eq!(column(&listed, 0), ["a.csv", "b é%+.csv", "empty.csv"].map(|name| format!("{}/in/{name}", site.url)));
    assert_eq!(site.fetched().len(), 0);
    assert_eq!(json!([[listed[0][2]]]), site.rows("SELECT MD5('1,0\\n2,0\\n')"));
    assert_eq!(site.rows("SELECT $1, METADATA$FILENAME FROM @s/in/b"), json!([["3", "in/b é%+.csv"]]));
    assert_eq!(site.rows(&format!("{COPY}; {TOTAL}")), json!([[3, 6]]));
    site.fetched();
    assert_eq!((site.rows(&format!("{COPY}; {TOTAL}")), site.fetched().len()), (json!([[3, 6]]), 0));
    // Of the same size, and perhaps of the same second.
    site.put("@s/in", "a.csv", "4,0\n5,0\n");
    assert_eq!(site.rows(&format!("{COPY} PURGE = TRUE; {TOTAL}")), json!([[5, 15]]));
    assert_eq!(site.fetched(), ["a.csv"]);
    site.fails(&format!("{COPY} FILES = ('a.csv')"), &["in/a.csv was not found"]);
    assert_eq!(column(&site.rows("REMOVE @s/in/"), 1), ["removed"; 2]);
    assert_eq!(site.objects().len(), 0);
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn an_outage_fails_a_load_instead_of_counting_against_its_files() {
    let site = landing();
    site.put("@s/in", "a.csv", "1,0\n");
    site.put("@s/in", "b.csv", "2,0\n");
    site.proxy.treat_next(9, |request| request.target.ends_with("b.csv"), Treatment::Refuse(403, "AccessDenied"));
    site.fails(&format!("{COPY} ON_ERROR = CONTINUE"), &["in/b.csv", "refused"]);
    site.proxy.treat(|_| Treatment::Pass);
    assert_eq!(site.rows(TOTAL), json!([[0, null]]));
    assert_eq!(site.rows(&format!("{COPY}; {TOTAL}")), json!([[2, 3]]));
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn an_unload_survives_lost_replies_and_one_that_fails_leaves_no_object() {
    let site = landing();
    let unload = "COPY INTO @s/in/ FROM t PARTITION BY v::VARCHAR FILE_FORMAT = (TYPE = CSV)";
    site.rows("INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)");
    site.proxy.treat_next(1, |it| it.method == "PUT" && it.target.contains("/3/"), Treatment::Refuse(400, "Invalid"));
    site.fails(unload, &["cannot write", "in/3/"]);
    assert_eq!(site.objects().len(), 0);
    site.proxy.treat_next(1, |request| request.method == "PUT", Treatment::LoseReply);
    assert_eq!(site.rows(&format!("{unload}; {COPY}; {TOTAL}")), json!([[6, 12]]));
    site.rows("COPY INTO @s/out FROM t FILE_FORMAT = (TYPE = PARQUET) HEADER = TRUE");
    site.fails("COPY INTO @s/out FROM t FILE_FORMAT = (TYPE = PARQUET)", &["already exists", "OVERWRITE"]);
    let load = "COPY INTO t FROM @s/out FILE_FORMAT = (TYPE = PARQUET) MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE";
    assert_eq!(site.rows(&format!("{load}; {TOTAL}")), json!([[12, 24]]));
    assert_eq!(fs::read_dir(site.path("db/data")).unwrap().count(), 0);
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn a_large_file_moves_in_parts_through_an_internal_stage() {
    let site = Site::new();
    site.call(&["db", "--storage", &site.url, "-c", "CREATE STAGE inner"]).unwrap();
    let text: String = (0..900_000).map(|number| format!("{number:09}\n")).collect();
    site.proxy.requests();
    // The reply to the request that joins the parts.
    site.proxy.treat_next(1, |it| it.method == "POST" && it.target.contains("uploadId"), Treatment::LoseReply);
    site.put("@inner/x", "large.csv", &text);
    assert_eq!(site.proxy.requests().iter().filter(|request| request.method == "PUT").count(), 2);
    site.rows("GET @inner/x file://back/");
    assert_eq!(site.fetched(), ["large.csv.staged"; 2]);
    assert!(fs::read_to_string(site.path("back/large.csv")).unwrap() == text);
    assert_eq!(site.objects().len(), 1);
    site.rows("DROP STAGE inner; VACUUM");
    assert_eq!(site.objects().len(), 0);
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn a_stage_around_the_database_cannot_reach_its_files() {
    let site = Site::with_table();
    let objects = site.objects();
    let folder = objects[0][site.url.len()..].split('/').nth(1).unwrap();
    assert_eq!(site.rows(&format!("CREATE STAGE s URL = '{}'; REMOVE @s", site.url)), json!([]));
    site.fails(&format!("REMOVE @s/{folder}/data/"), &["the database's own folder"]);
    site.fails(&format!("CREATE STAGE inside URL = '{}/{folder}/data'", site.url), &["inside the database"]);
    assert_eq!(site.objects(), objects);
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn a_pipe_loads_each_new_object_once() {
    let (site, database) = (landing(), TestDb::new());
    site.put("@s", "earlier.csv", "1,1\n");
    let mut session = Session::new(&database).unwrap();
    let stage = format!("CREATE STAGE s URL = '{}'", site.url);
    for statement in ["CREATE TABLE t (id INT, v INT)", &stage, "CREATE PIPE p AS COPY INTO t FROM @s"] {
        session.execute(statement).unwrap();
    }
    let service = database.reopen_patiently().start_service(&ServiceOptions::default()).unwrap();
    for id in [2, 3] {
        site.put("@s", &format!("{id}.csv"), &format!("{id},0\n"));
        database.clock.advance(2_000_000);
        (0..2).for_each(|_| service.catch_up().unwrap());
    }
    assert_eq!(read(&database.table("t").unwrap()), [(2, 0), (3, 0)]);
}
