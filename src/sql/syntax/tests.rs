use super::*;
use crate::types::ColumnType;

fn parse(sql: &str) -> Result<String> {
    let statement = parser(sql)?.parse_statement()?;
    Ok(with_deep_stack(|| statement.to_string()))
}

#[test]
fn words_fold_except_in_quotes_and_paths() {
    assert_eq!(
        parse(r#"select a, "b""c", v:Key.sub[i].x::int, $v from db..t"#).unwrap(),
        r#"SELECT A, "b""c", V:Key.sub[I].x::INT, $V FROM DB.PUBLIC.T"#
    );
}

#[test]
fn backslashes_escape_except_between_dollars() {
    for (written, meant) in [
        (r"'a''b\'c\\'", r"a'b'c\"),
        (r"'\d\a\Z\n\0'", "daZ\n\0"),
        (r"'\x41\101\u00e9\xg'", "AAéxg"),
        (r"$$a\n'$$", r"a\n'"),
    ] {
        assert_eq!(parser(written).unwrap().parse_literal_string().unwrap(), meant);
    }
}

#[test]
fn syntax_errors_give_their_position() {
    for (sql, place) in [
        ("select 1 +", "line 1, column 11"),
        ("select\n  (1 2)", "line 2, column 6"),
        ("select 'open", "line 1, column 8"),
        (&format!("select {}", "x".repeat(256)), "line 1, column 8"),
    ] {
        let message = parse(sql).unwrap_err().to_string();
        assert!(message.contains(place), "{message}");
    }
}

#[test]
fn deep_statements_are_refused_and_long_lists_are_not() {
    for link in ["+1", " union select 1, 2", "::int", " is null", "+case when a then 1 end", "[0]", " or f(1, 2)"] {
        let error = parse(&format!("select 1{}", link.repeat(100_000))).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::LimitExceeded, "{link}");
        assert!(parse(&format!("select a{}", link.repeat(1000))).is_ok(), "{link}");
    }
    assert_eq!(parse(&format!("select {}", "cast(".repeat(70))).unwrap_err().kind(), ErrorKind::LimitExceeded);
    for opening in ["(", "not ", "- "] {
        assert_eq!(parse(&format!("select {}1", opening.repeat(5000))).unwrap_err().kind(), ErrorKind::LimitExceeded);
    }
    assert!(parse(&format!("select 1 in (0{})", ", -1".repeat(20_000))).is_ok());
    assert!(parse(&format!("select case{} end", " when a = 1 then 2".repeat(5000))).is_ok());
    assert!(parse(&format!("select a{}", " or t.a = -1 and t.b is not null".repeat(1000))).is_ok());
    assert!(parse(&format!("select {}a{}", "trim(".repeat(40), ")".repeat(40))).is_ok());
}

#[test]
fn words_that_only_look_like_connectives_do_not_hide_a_chain() {
    let sum = "+1".repeat(1000);
    for link in [format!("{sum} + or"), format!("{} between 1 and 2", " is null".repeat(500))] {
        assert_eq!(parse(&format!("select 1{}", link.repeat(100))).unwrap_err().kind(), ErrorKind::LimitExceeded);
    }
}

#[test]
fn a_syntax_error_inside_forms_that_are_read_twice_ends_the_parse() {
    for (opening, closing) in [
        ("cast(", ")"),
        ("current_time(", ")"),
        ("not - ", ""),
        ("case - ", ""),
        ("a.not - ", ""),
        ("1 in ((select ", "))"),
        ("* from ((select ", ") a join t)"),
    ] {
        assert!(parse(&format!("select {}, ,{}", opening.repeat(30), closing.repeat(30))).is_err(), "{opening}");
    }
}

#[test]
fn type_names_have_snowflakes_defaults() {
    let read = |text| column_type(&parser(text)?.parse_data_type()?);
    assert_eq!(read("number").unwrap(), ColumnType::Number { precision: 38, scale: 0 });
    assert_eq!(read("char").unwrap(), ColumnType::Varchar { length: 1 });
    assert_eq!(read("timestamp(3) with time zone").unwrap(), ColumnType::TimestampTz { precision: 3 });
    for refused in ["number(39)", "number(300, 2)", "decimal(5,-1)", "varchar(0)", "int(3)", "geography"] {
        assert!(read(refused).is_err(), "{refused}");
    }
}
