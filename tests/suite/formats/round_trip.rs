//! What is unloaded loads back unchanged.

use super::staged;
use crate::files::{Folder, assert_fails};

/// Unloads the table `source`, loads it into an empty copy, and compares their rows.
#[track_caller]
fn assert_loads_back(folder: &mut Folder, format: &str, load_options: &str) {
    let unload = format!("COPY INTO @s/out FROM source FILE_FORMAT = ({format}) SINGLE = TRUE OVERWRITE = TRUE");
    let load = format!("COPY INTO back FROM @s/out FILE_FORMAT = ({format}) {load_options}");
    for statement in [&unload, "CREATE OR REPLACE TABLE back LIKE source", &load] {
        folder.lines(statement).unwrap_or_else(|error| panic!("{statement}: {error}"));
    }
    assert_eq!(folder.lines("SELECT * FROM back").unwrap(), folder.lines("SELECT * FROM source").unwrap(), "{format}");
}

#[test]
fn every_type_loads_back() {
    let mut folder = staged();
    for statement in [
        "ALTER SESSION SET TIMEZONE = 'America/Los_Angeles'",
        "CREATE TABLE source (b BOOLEAN, i INT, n NUMBER(38,9), f FLOAT, t VARCHAR, y BINARY, d DATE, c TIME(9),
             ntz TIMESTAMP_NTZ, ltz TIMESTAMP_LTZ(9), tz TIMESTAMP_TZ, v VARIANT, o OBJECT, a ARRAY)",
        r#"INSERT INTO source VALUES
             (TRUE, -9223372036854775808, 12345678901234567890.123456789, 'NaN', 'a,"b"\n', '00FF'::BINARY, '0001-01-01',
              '23:59:59.123456789', '9999-12-31 23:59:59.999999', '1800-01-01 00:00:00.000000001 +0000',
              '2026-01-02 03:04:05 +0530', PARSE_JSON('{"a": [1.5, 1e0, "x\\n"]}'), PARSE_JSON('{}'), PARSE_JSON('[null]')),
             (FALSE, 0, -0.000000001, '-inf', '', ''::BINARY, '2026-02-01', '00:00:00', '1969-12-31', '2026-11-01 01:30:00 -0800',
              '1969-12-31 23:59:59.5 -1100', PARSE_JSON('null'), NULL, NULL),
             (NULL, 1, 1, 1e300, '\\N', '61'::BINARY, NULL, NULL, NULL, NULL, NULL, PARSE_JSON('"12"'), NULL, NULL)"#,
        "INSERT INTO source (b) VALUES (NULL)",
    ] {
        folder.lines(statement).unwrap();
    }
    assert_loads_back(&mut folder, "TYPE = CSV", "");
    for format in ["PARSE_HEADER = TRUE", "TYPE = JSON", "TYPE = JSON STRIP_OUTER_ARRAY = TRUE", "TYPE = PARQUET"] {
        assert_loads_back(&mut folder, format, "MATCH_BY_COLUMN_NAME = CASE_SENSITIVE");
    }
    folder.lines("CREATE OR REPLACE TABLE source AS SELECT v FROM back").unwrap();
    assert_loads_back(&mut folder, "TYPE = JSON", "");
}

#[test]
fn awkward_text_loads_back_in_any_dialect() {
    let mut folder = staged();
    let texts =
        r#"('a;b'), (NULL), (''), (' '), (' é '), ('\\N'), ('"'), ('\\'), ('a\r\nb\rc'), (',|'), ('~'), ('''')"#;
    for columns in ["column1 AS a", "column1 AS a, column1 AS b"] {
        folder.lines(&format!("CREATE OR REPLACE TABLE source AS SELECT {columns} FROM VALUES {texts}")).unwrap();
        for format in [
            "TYPE = CSV",
            "TRIM_SPACE = TRUE ESCAPE = '\\\\' ESCAPE_UNENCLOSED_FIELD = '\\\\'",
            "FIELD_DELIMITER = '||' RECORD_DELIMITER = '~~' FIELD_OPTIONALLY_ENCLOSED_BY = ''''",
            "NULL_IF = () SKIP_BLANK_LINES = FALSE ENCODING = 'UTF-16LE'",
            "FIELD_DELIMITER = ',' FIELD_OPTIONALLY_ENCLOSED_BY = NONE ESCAPE_UNENCLOSED_FIELD = '\\\\' \
             EMPTY_FIELD_AS_NULL = FALSE SKIP_BLANK_LINES = FALSE ENCODING = 'ISO-8859-1'",
        ] {
            assert_loads_back(&mut folder, format, "");
        }
    }
}

#[test]
fn a_value_that_would_not_load_back_is_refused() {
    let mut folder = staged();
    for (value, format, remedy) in [
        ("'a,b'", "FIELD_OPTIONALLY_ENCLOSED_BY = NONE", "FIELD_OPTIONALLY_ENCLOSED_BY"),
        ("'a|', 1", "FIELD_OPTIONALLY_ENCLOSED_BY = NONE FIELD_DELIMITER = '||'", "FIELD_OPTIONALLY_ENCLOSED_BY"),
        ("'n/a'", "NULL_IF = ('n/a')", "NULL_IF"),
        ("NULL::INT", "NULL_IF = ()", "SKIP_BLANK_LINES"),
        ("'日'", "ENCODING = 'WINDOWS-1252'", "ENCODING"),
    ] {
        assert_fails(
            folder.lines(&format!("COPY INTO @s/out/ FROM (SELECT {value}) FILE_FORMAT = ({format})")),
            &[remedy],
        );
    }
}
