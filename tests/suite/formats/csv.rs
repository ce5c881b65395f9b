use super::staged;
use crate::files::assert_fails;

const PAIR: &str = "n INT, t VARCHAR";

#[test]
fn csv_is_loaded_as_its_options_say() {
    let mut folder = staged();
    for (options, text, expected) in [
        ("TYPE = CSV", "1,\"a,\"\"b\"\"\r\nc\"\r\r,\r2,\\N\r3,\"\\N\"", "1|a,\"b\"\r\nc 2|NULL 3|\\N"),
        ("TYPE = CSV", "1,a\\,\n2,\"\",\n", "1|a\\ 2|"),
        ("SKIP_HEADER = 3", "Title\n\n\"n\",\"two\nlines\"\n1,a", "1|a"),
        ("FIELD_DELIMITER = '||' RECORD_DELIMITER = '~~'", "1||a|b~c\n~~2||\"~~\"~~\n", "1|a|b~c\n 2|~~"),
        ("FIELD_OPTIONALLY_ENCLOSED_BY = NONE", "1,\"a\"", "1|\"a\""),
        ("FIELD_OPTIONALLY_ENCLOSED_BY = '0x27' ESCAPE = '\\\\'", "1,'it\\'s\\\\'", "1|it's\\"),
        ("ESCAPE_UNENCLOSED_FIELD = '\\\\'", "1,a\\,b\\\nc\n2,\\N\n3,\\\\N", "1|a,b\nc 2|NULL 3|\\N"),
        ("TRIM_SPACE = TRUE", " 1 , \" a\" \n2,  b ", "1| a 2|b"),
        ("NULL_IF = ('n/a', '-')", "n/a,\"-\"\n2,\\N", "NULL|NULL 2|\\N"),
        ("EMPTY_FIELD_AS_NULL = FALSE", "1,", "1|"),
        ("SKIP_BLANK_LINES = FALSE", ",\n", "NULL|NULL"),
        ("ERROR_ON_COLUMN_COUNT_MISMATCH = FALSE", "1\n2,a,b", "1|NULL 2|a"),
    ] {
        assert_eq!(folder.load(PAIR, text, &format!("({options})")).unwrap().join(" "), expected, "{options}");
    }
    let by_name = "(PARSE_HEADER = TRUE) MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE";
    assert_eq!(folder.load(PAIR, "Report\n\nx,t,y\n1,a,2", by_name).unwrap(), ["NULL|a"]);
}

#[test]
fn options_that_would_not_be_honoured_are_refused() {
    let mut folder = staged();
    for (options, cause) in [
        ("SKIP_HEADERS = 1", "did you mean SKIP_HEADER"),
        ("STRIP_OUTER_ARRAY = TRUE", "TYPE = JSON"),
        ("TYPE = XML", "XML"),
        ("COMPRESSION = BROTLI", "GZIP"),
        ("ENCODING = 'KLINGON'", "KLINGON"),
        ("FIELD_DELIMITER = '\"'", "must all differ"),
        ("FIELD_OPTIONALLY_ENCLOSED_BY = 'ab'", "one ASCII character"),
        ("PARSE_HEADER = TRUE SKIP_HEADER = 1", "SKIP_HEADER"),
        ("TRIM_SPACE = 3", "TRUE"),
    ] {
        assert_fails(folder.load(PAIR, "1,a", &format!("({options})")), &[cause]);
    }
}

#[test]
fn a_file_that_could_be_misread_names_the_option_that_settles_it() {
    let mut folder = staged();
    for (columns, text, option, first_row) in [
        (PAIR, "1;a\n2;b", "FIELD_DELIMITER = ';'", "1|a"),
        ("t VARCHAR", "a\tb\nc\td", "FIELD_DELIMITER = ','", "a\tb"),
        (PAIR, "n,t\n1,a", "SKIP_HEADER = 1", "1|a"),
        ("d DATE", "01/02/2026", "DATE_FORMAT = 'DD/MM/YYYY'", "2026-02-01"),
        ("d DATE", "20260201", "DATE_FORMAT = 'YYYYMMDD'", "2026-02-01"),
    ] {
        assert_fails(folder.load(columns, text, "(TYPE = CSV)"), &[option]);
        assert_eq!(folder.load(columns, text, &format!("({option})")).unwrap()[0], first_row);
    }
    assert_fails(folder.load("d TIMESTAMP", "1/2/2026 10:00", "(TYPE = CSV)"), &["ambiguous", "TIMESTAMP_FORMAT"]);
    assert_fails(folder.load(PAIR, "n, t\n1, a", "(SKIP_HEADER = 1)"), &["TRIM_SPACE = TRUE"]);
    assert_eq!(folder.load(PAIR, "n, t\n1, a", "(SKIP_HEADER = 1 TRIM_SPACE = FALSE)").unwrap(), ["1| a"]);
    assert_fails(folder.load("d DATE", "46024", "(TYPE = CSV)"), &["46024", "ambiguous"]);
    let dates = folder.load("d DATE", "25/03/2026\n3/25/2026\n\"Mar 25, 2026\"\n25.03.2026", "(TYPE = CSV)");
    assert_eq!(dates.unwrap(), ["2026-03-25"; 4]);
}

#[test]
fn reading_goes_on_after_a_bad_row() {
    let mut folder = staged();
    let text = b"1,a\n1.6,b\n2,\"c\nd\"\n3\n4,\"say \"hi\" now\"\n5,\"open\n6,\"e\"\n7,caf\xe9\n8.0,f\n\xc3\xa9,too long\n9,too long";
    let rows = folder.load("n INT, t VARCHAR(5)", text, "(TYPE = CSV) ON_ERROR = CONTINUE").unwrap();
    assert_eq!(rows, ["1|a", "2|c\nd", "6|e", "8|f"]);
    let rejected = ["2|1|1.6,b", "5|1|3", "6|3|4,\"say \"hi\" now\"", "7|3|5,\"open", "9|6|7,caf\u{fffd}"];
    assert_eq!(folder.rejected(), [&rejected[..], &["11|1|é,too long", "12|3|9,too long"]].concat());
}

#[test]
fn the_rest_of_a_broken_value_is_not_taken_for_rows() {
    let rows = staged().load(PAIR, "1,\"a \"b\" c\nmore\nand more\"\n2,d", "(TYPE = CSV) ON_ERROR = CONTINUE");
    assert_eq!(rows.unwrap(), ["2|d"]);
}

#[test]
fn quoted_lines_that_look_like_rows_stay_in_their_values_wherever_a_chunk_ends() {
    let (mut folder, value) = (staged(), format!("7,{}\r\n", "x".repeat(60)).repeat(50));
    let rows: String = (0..1000).map(|row| format!("{row},\"{value}\"\r\n")).collect();
    folder.copy(PAIR, format!("{rows}bad,row"), "(TYPE = CSV) ON_ERROR = CONTINUE").unwrap();
    let summary = "SELECT COUNT(DISTINCT n) AS n, MIN(LENGTH(t)) AS least, MAX(LENGTH(t)) AS most FROM t";
    assert_eq!(folder.rows(summary).unwrap(), ["1000|3200|3200"]);
    assert_eq!(folder.rejected(), ["51001|1|bad,row"]);
}

/// Values are read from their bytes where they are plain, and cast where they are not.
#[test]
fn a_loaded_value_is_what_a_cast_gives() {
    let (mut folder, mut random) = (staged(), fastrand::Rng::with_seed(7));
    let numbers =
        ["#", "-#.#", "0.##", "####.###", "-##################", "###################", "#e#", "-0", "#.", "+#"];
    let moments = ["2###-0#-2#", "1###-1#-3# 2#:##:##", "####-0#-1#T1#:3#:5#.######", "22##-0#-1# 0#:00:00.#########"];
    let instants = ["2###-0#-1# 1#:3#:5#Z", "19##-0#-1#T1#:3#:5#.#-0#:30", "2###-0#-2# 00:00:00+1#:##"];
    let times = [&moments[..], &instants].concat();
    for (column_type, patterns) in [
        ("INT", &["#", "-####", "00#", "##################", "-9###################", "#.0", "#e#", "-"][..]),
        ("NUMBER(5,2)", &numbers),
        ("NUMBER(38,30)", &numbers),
        ("FLOAT", &numbers),
        ("DATE", &moments),
        ("TIMESTAMP", &times),
        ("TIMESTAMP(1)", &times),
        ("TIMESTAMP_LTZ(9)", &times),
    ] {
        let mut fill = |pattern: &str| pattern.chars().map(|c| if c == '#' { random.digit(10) } else { c }).collect();
        let values: Vec<String> = patterns.iter().cycle().take(300).map(|pattern| fill(pattern)).collect();
        let text: String = values.iter().map(|value| format!("{value},{value}\n")).collect();
        let loaded = folder.load(&format!("t VARCHAR, v {column_type}"), text, "(TYPE = CSV) ON_ERROR = CONTINUE");
        let cast = format!("SELECT $1 AS t, TRY_CAST($1 AS {column_type}) AS v FROM @s/data");
        let cast = folder.rows(&format!("SELECT * FROM ({cast}) WHERE v IS NOT NULL")).unwrap();
        assert!(cast.len() > 50, "{column_type}");
        assert_eq!(loaded.unwrap(), cast, "{column_type}");
    }
}
