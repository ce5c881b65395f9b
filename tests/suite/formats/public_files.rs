//! The test files of apache/parquet-testing and csv-spectrum, if they are at hand.

use std::path::{Path, PathBuf};

use super::staged;

/// The files with that extension, in the folder of the same name.
fn public_files(extension: &str) -> Vec<PathBuf> {
    let beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/conformance");
    let folder = std::env::var_os("FIRNDB_PUBLIC_FILES").map_or(beside, PathBuf::from).join(extension);
    let Ok(entries) = folder.read_dir() else {
        eprintln!("skipped: there is no {}", folder.display());
        return Vec::new();
    };
    entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == extension))
        .collect()
}

#[test]
fn csv_files_hold_what_their_json_twins_do() {
    let mut folder = staged();
    for path in public_files("csv") {
        let twin = std::fs::read(path.with_extension("json")).unwrap();
        let twin: Vec<std::collections::BTreeMap<String, String>> = serde_json::from_slice(&twin).unwrap();
        let expected: Vec<_> = twin.iter().map(|row| row.values().cloned().collect::<Vec<_>>().join("|")).collect();
        let names = |suffix| twin[0].keys().map(|key| format!("\"{key}\"{suffix}")).collect::<Vec<_>>().join(", ");
        let read = format!("SELECT {} FROM read_csv('{}', all_varchar => TRUE)", names(""), path.display());
        assert_eq!(folder.rows(&read).unwrap(), expected, "{path:?}");
        let by_name = "(PARSE_HEADER = TRUE) MATCH_BY_COLUMN_NAME = CASE_SENSITIVE";
        assert_eq!(
            folder.load(&names(" VARCHAR"), std::fs::read(&path).unwrap(), by_name).unwrap(),
            expected,
            "{path:?}"
        );
    }
}

#[test]
fn parquet_files_load_as_they_are_read() {
    let mut folder = staged();
    for path in public_files("parquet") {
        let read = format!("SELECT * FROM read_parquet('{}')", path.display());
        let rows = folder.rows(&read).unwrap();
        let known = match path.file_stem().and_then(|stem| stem.to_str()) {
            Some("dict-page-offset-zero") => Some("1552"),
            Some("int96_from_spark") => Some("+290000-12-30 23:00:00.000"),
            Some("old_list_structure") => Some("[[1,2],[3,4]]"),
            _ => None,
        };
        assert!(known.is_none() || rows.last().map(String::as_str) == known, "{path:?}: {:?}", rows.last());
        folder.write("in/data", std::fs::read(&path).unwrap());
        folder.lines(&format!("CREATE OR REPLACE TABLE t AS {read} LIMIT 0")).unwrap();
        let format = "(TYPE = PARQUET BINARY_AS_TEXT = FALSE) MATCH_BY_COLUMN_NAME = CASE_SENSITIVE";
        folder.lines(&format!("COPY INTO t FROM @s/data FILE_FORMAT = {format}")).unwrap();
        assert_eq!(folder.rows("SELECT * FROM t").unwrap(), rows, "{path:?}");
    }
}
