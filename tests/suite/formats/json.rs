use super::staged;
use crate::files::assert_fails;

const BY_NAME: &str = "MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE";

#[test]
fn json_is_loaded_as_its_options_say() {
    let mut folder = staged();
    for (options, text, expected) in [
        ("", "[1, 2]\n3 \"a\"", "[1,2] 3 a"),
        ("STRIP_OUTER_ARRAY = TRUE", "[[1], 2]\n[]\n[3]", "[1] 2 3"),
        ("STRIP_NULL_VALUES = TRUE", r#"{"a": null, "b": [null, {"c": null}]}"#, r#"{"b":[undefined,{}]}"#),
        ("ALLOW_DUPLICATE = TRUE", r#"{"a": 1, "a": 2}"#, r#"{"a":2}"#),
    ] {
        assert_eq!(folder.load("v VARIANT", text, &format!("(TYPE = JSON {options})")).unwrap().join(" "), expected);
    }
    for (options, text, cause) in [
        ("", "{\n  \"a\": 1,\n  \"a\": 2\n}", "ALLOW_DUPLICATE"),
        ("MULTI_LINE = FALSE", "{\n}", "MULTI_LINE"),
        ("STRIP_OUTER_ARRAY = TRUE", "[1,\n2", "ends inside"),
        ("", &"[".repeat(100_000), "at most 256"),
    ] {
        assert_fails(folder.load("v VARIANT", text, &format!("(TYPE = JSON {options})")), &[cause]);
    }
}

#[test]
fn fields_load_by_name_with_the_rules_of_csv() {
    let (mut folder, columns) = (staged(), "n INT, t VARCHAR, d DATE, v VARIANT");
    let text = r#"{"N": "7", "t": {"b": 1, "a": 2}, "d": " 01.02.2026", "v": "x", "other": [1]}
{"t": "-", "v": 1.50}
{"n": 1.6}
[1]"#;
    let format = "(TYPE = JSON DATE_FORMAT = 'DD.MM.YYYY' NULL_IF = ('-'))";
    let rows = folder.load(columns, text, &format!("{format} {BY_NAME} ON_ERROR = CONTINUE")).unwrap();
    assert_eq!(rows, [r#"7|{"a":2,"b":1}|2026-02-01|x"#, "NULL|NULL|NULL|1.5"]);
    assert_eq!(folder.rejected(), [r#"3|7|{"n": 1.6}"#, "4|1|[1]"]);
    assert_fails(folder.load(columns, r#"[{"n": 1}]"#, &format!("{format} {BY_NAME}")), &["STRIP_OUTER_ARRAY"]);
}

#[test]
fn reading_goes_on_after_a_broken_line_but_not_inside_a_broken_document() {
    let mut folder = staged();
    let text = "{\"a\": 1}\n{\"a\":\n{\"a\": 3}\n{\"a\": 4}, \"b\": 5}\n{\"a\": \"x\n{\"a\": 6}\n{\"a\"";
    let rows = folder.load("a INT", text, &format!("(TYPE = JSON) {BY_NAME} ON_ERROR = CONTINUE")).unwrap();
    assert_eq!(rows, ["1", "3", "6"]);
    assert_eq!(folder.rejected().iter().map(|row| &row[..1]).collect::<Vec<_>>(), ["2", "4", "5", "7"]);
    let document = "{\n\"a\": oops,\n\"b\": [\n{\"a\": 2}\n]\n}";
    assert!(folder.load("v VARIANT", document, "(TYPE = JSON) ON_ERROR = CONTINUE").unwrap().is_empty());
}

#[test]
fn nested_objects_that_look_like_records_stay_nested_wherever_a_chunk_ends() {
    let mut folder = staged();
    let inner = vec![format!("{{\"n\": -1, \"t\": \"{}\"}}", "é".repeat(100)); 20].join(",\n");
    let records: Vec<String> = (0..550).map(|row| format!("{{\"n\": {row}, \"in\": [\n{inner}]}}")).collect();
    for text in [records.join("\n"), format!("[{}]", records.join(",").replace('\n', ""))] {
        folder.copy("n INT", text, &format!("(TYPE = JSON STRIP_OUTER_ARRAY = TRUE) {BY_NAME}")).unwrap();
        assert_eq!(folder.rows("SELECT COUNT(*) AS c, SUM(n) AS s FROM t").unwrap(), ["550|150975"]);
    }
}
