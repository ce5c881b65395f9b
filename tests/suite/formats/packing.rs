//! Compression and character sets.

use std::io::Write;

use super::staged;
use crate::files::assert_fails;

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn compression_is_recognised_and_a_truncated_file_is_an_error() {
    let mut folder = staged();
    folder.lines("CREATE TABLE numbers AS SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 2000))").unwrap();
    for packing in ["GZIP", "BZ2", "ZSTD", "DEFLATE", "RAW_DEFLATE", "SNAPPY"] {
        let format = format!("(COMPRESSION = {packing})");
        folder.lines(&format!("COPY INTO @s/{packing} FROM numbers FILE_FORMAT = {format} SINGLE = TRUE")).unwrap();
        let bytes = std::fs::read(folder.directory.path().join("in").join(packing)).unwrap();
        let format = if packing == "RAW_DEFLATE" { &format } else { "(COMPRESSION = AUTO)" };
        assert_eq!(folder.load("n INT", &bytes, format).unwrap().len(), 2000, "{packing}");
        for length in [bytes.len() / 2, bytes.len() - 1] {
            assert_fails(folder.load("n INT", &bytes[..length], format), &["truncated"]);
        }
    }
    assert_eq!(folder.load("n INT", [gzip(b"1\n2"), gzip(b"3\n")].concat(), "(TYPE = CSV)").unwrap(), ["1", "23"]);
    for text in ["BZh9 is text", "x^2 + y^2"] {
        assert_eq!(folder.load("t VARCHAR", text, "(TYPE = CSV)").unwrap(), [text]);
    }
}

#[test]
fn a_record_past_the_limit_is_refused() {
    let (mut folder, endless) = (staged(), zstd::encode_all(&[b'x'; 1 << 20][..], 1).unwrap().repeat(10_000));
    let bytes = [zstd::encode_all(&b"[\""[..], 1).unwrap(), endless].concat();
    assert_fails(folder.load("v VARIANT", bytes, "(TYPE = JSON)"), &["line 1", "32 MiB"]);
    assert_fails(folder.load("n INT", ",".repeat(20_000), "(TYPE = CSV)"), &["16384 fields"]);
}

#[test]
fn text_is_utf8_unless_a_mark_or_the_format_says_otherwise() {
    let mut folder = staged();
    let wide = |text: &str| text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>();
    for (bytes, options, expected) in [
        (wide("\u{feff}café"), "TYPE = CSV", "café"),
        (wide("café"), "ENCODING = 'UTF16BE'", "café"),
        (b"\x80 caf\xe9".into(), "ENCODING = 'WINDOWS1252'", "€ café"),
        (b"\x93\xfa".into(), "ENCODING = 'SHIFTJIS'", "日"),
        (b"caf\xe9".into(), "REPLACE_INVALID_CHARACTERS = TRUE", "caf\u{fffd}"),
    ] {
        assert_eq!(folder.load("t VARCHAR", bytes, &format!("({options})")).unwrap(), [expected]);
    }
    for (bytes, options) in [
        (b"caf\xe9".into(), "TYPE = CSV"),
        (b"\"caf\xe9\"\n".into(), "TYPE = JSON"),
        (wide("cafe"), "TYPE = CSV"),
        (b"a\x93".into(), "ENCODING = 'SHIFTJIS'"),
    ] {
        assert_fails(folder.load("t VARCHAR", bytes, &format!("({options})")), &["ENCODING"]);
    }
}
