//! What to write in place of the words that other databases have taught. Each remedy ends an error's message.

pub(super) fn function(name: &str) -> Option<&'static str> {
    Some(match name {
        "NOW" => "; use CURRENT_TIMESTAMP",
        "TODAY" | "CURDATE" => "; use CURRENT_DATE",
        "STRING_AGG" | "GROUP_CONCAT" => "; use LISTAGG",
        "STRFTIME" | "DATE_FORMAT" => "; use TO_CHAR(value, 'YYYY-MM-DD')",
        "STRPTIME" | "STR_TO_DATE" => "; use TO_DATE or TO_TIMESTAMP, with a format such as 'YYYY-MM-DD'",
        "JSON_EXTRACT" | "JSON_VALUE" => "; use a path, as in PARSE_JSON(text):key",
        "STRPOS" | "INSTR" => "; use POSITION(part, text)",
        "IF" | "IIF" => "; use IFF",
        _ => return None,
    })
}

pub(super) fn column_type(name: &str) -> Option<&'static str> {
    Some(match name {
        "JSON" | "JSONB" => "; use VARIANT",
        "SERIAL" | "BIGSERIAL" => "; use INT IDENTITY",
        "BLOB" | "BYTEA" => "; use BINARY",
        "UUID" => "; use VARCHAR",
        _ => return None,
    })
}

pub(super) fn keyword(word: &str) -> Option<&'static str> {
    Some(match word {
        "INDEX" => "; in place of an index, use ALTER TABLE … ADD SEARCH OPTIMIZATION or CLUSTER BY",
        "GRANT" | "REVOKE" | "ROLE" | "ROLES" | "GRANTS" => "; there are no roles or grants, so protect the directory",
        "CONFLICT" | "DUPLICATE" | "UPSERT" => "; use MERGE to update or insert",
        _ => return None,
    })
}

/// For a table that does not exist, and whose name looks like that of a file.
pub(super) fn file_as_table(name: &str) -> Option<String> {
    let function = match name.to_lowercase().trim_end_matches(".gz").rsplit_once('.')?.1 {
        "csv" | "tsv" => "read_csv",
        "json" | "jsonl" | "ndjson" => "read_json",
        "parquet" => "read_parquet",
        _ => return None,
    };
    Some(format!("; to read a file, write {function}('path')"))
}
