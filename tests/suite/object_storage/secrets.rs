//! Secrets reach neither the database's directory nor any message.

use super::proxy::{Proxy, Treatment};
use super::{Site, column, has_all};
use crate::support::files_below;

const SECRET: &str = "hush-hush";

fn site() -> Site {
    let mut site = Site::behind(Proxy::start(None), "s3://lake");
    site.set("AWS_ACCESS_KEY_ID", "someone");
    ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].into_iter().for_each(|name| site.set(name, SECRET));
    site
}

#[track_caller]
fn assert_kept_secret(site: &Site, printed: &str) {
    assert!(!printed.contains(SECRET), "{printed}");
    for file in files_below(site.directory.path()) {
        assert!(!String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains(SECRET), "{}", file.display());
    }
}

#[test]
fn statements_with_secrets_are_refused_and_recorded_without_them() {
    let site = site();
    let clause = format!("CREDENTIALS = (AWS_KEY_ID = 'a' AWS_SECRET_KEY = '{SECRET}')");
    let create = format!("CREATE STAGE s URL = 's3://lake' {clause}");
    let statements = [
        create.clone(),
        format!("CREATE STAGE s URL 's3://a:{SECRET}@lake'"),
        format!("CREATE STAGE s URL = 's3://a:{SECRET}@lake/x'"),
        format!("CREATE STAGE s URL = 's3://lake/x?X-Amz-Signature={SECRET}'"),
        format!("COPY INTO t FROM 's3://lake/x' {clause}"),
        format!("CREATE PIPE p AS COPY INTO t FROM @~ {clause}"),
        format!("CREATE TASK k AS {create}"),
        format!("CREATE TASK k AS EXECUTE IMMEDIATE $${create}$$"),
        format!("CREATE TASK k AS CREATE STAGE s URL = 's3://a:{SECRET}@lake'"),
        format!("CREATE PROCEDURE p() RETURNS INT AS $$ BEGIN /* {clause} */ RETURN 1; END $$"),
        format!("BEGIN {create}; END"),
        format!("EXECUTE IMMEDIATE $${create}$$"),
    ];
    site.rows("CREATE TABLE t (n INT)");
    for statement in &statements {
        assert_kept_secret(&site, &site.fails(statement, &["environment"]));
    }
    let url = format!("s3://a:{SECRET}@lake/x");
    assert_kept_secret(&site, &site.fails(&format!("SELECT * FROM read_parquet('{url}')"), &["through a stage"]));
    assert_kept_secret(&site, &site.fails(&format!("COPY INTO t FROM '{url}'"), &["not a stage"]));
    assert_kept_secret(&site, &site.fails(&format!("EXPORT TABLE t TO ICEBERG '{url}'"), &["not a local directory"]));
    assert_kept_secret(&site, &has_all(site.call(&["new", "--storage", &url]).unwrap_err(), &["environment"]));
    assert_kept_secret(&site, &has_all(site.call(&["db", "backup", &url]).unwrap_err(), &["local directory"]));
    let failed =
        site.rows("SELECT query_text FROM TABLE(INFORMATION_SCHEMA.QUERY_HISTORY()) WHERE error_message <> ''");
    assert_eq!(column(&failed, 0).iter().filter(|text| text.contains("***")).count(), statements.len() + 3);
    assert_eq!(site.proxy.requests().len(), 0);
}

#[test]
fn a_token_that_the_server_repeats_is_not_passed_on() {
    let site = site();
    site.proxy.treat(|_| Treatment::Refuse(403, "SignatureDoesNotMatch"));
    let error = site.fails("CREATE STAGE s URL = 's3://lake'", &["credentials were refused", "SignatureDoesNotMatch"]);
    assert!(!error.contains("someone"), "{error}");
    assert_kept_secret(&site, &error);
}
