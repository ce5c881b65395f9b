//! Avro container files with Iceberg's schemas and header entries.
//!
//! The library encodes the records. Its own container drops field ids and takes no further header entries.

use std::sync::Arc;

use arrow::datatypes::Schema;
use arrow_avro::reader::ReaderBuilder;
use arrow_avro::schema::SCHEMA_METADATA_KEY;
use arrow_avro::writer::WriterBuilder;
use arrow_avro::writer::format::AvroBinaryFormat;
use serde_json::{Value, json};

use crate::error::{Error, Result};

pub(super) fn record(name: &str, fields: &[Value]) -> Value {
    json!({"type": "record", "name": name, "fields": fields})
}

pub(super) fn required(id: u32, name: &str, field_type: impl Into<Value>) -> Value {
    json!({"name": name, "type": field_type.into(), "field-id": id})
}

pub(super) fn optional(id: u32, name: &str, field_type: impl Into<Value>) -> Value {
    json!({"name": name, "type": ["null", field_type.into()], "default": null, "field-id": id})
}

/// A map from field ids. Avro's own maps take only strings.
pub(super) fn map_by_id(key_id: u32, value_id: u32, value_type: &str) -> Value {
    let pair = [required(key_id, "key", "int"), required(value_id, "value", value_type)];
    json!({"type": "array", "logicalType": "map", "items": record(&format!("k{key_id}_v{value_id}"), &pair)})
}

/// A value for a field of type `bytes`.
pub(super) fn binary(bytes: &[u8]) -> Value {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect::<String>().into()
}

pub(super) fn container(
    schema: &Value,
    entries: &[(&str, String)],
    records: impl Iterator<Item = Value>,
) -> Result<Vec<u8>> {
    let (schema, sync_marker) = (schema.to_string(), uuid::Uuid::new_v4().into_bytes());
    let mut file = b"Obj\x01".to_vec();
    push_length(&mut file, entries.len() + 2)?;
    let own = [(SCHEMA_METADATA_KEY, schema.as_str()), ("avro.codec", "null")];
    for text in own.into_iter().chain(entries.iter().map(|(key, value)| (*key, &**value))).flat_map(<[_; 2]>::from) {
        push_length(&mut file, text.len())?;
        file.extend(text.bytes());
    }
    push_length(&mut file, 0)?;
    file.extend(sync_marker);

    // Reading the header back is the library's way from an Avro schema to Arrow's.
    let fields = ReaderBuilder::new().build(&file[..])?.schema().fields().clone();
    let arrow = Schema::new_with_metadata(fields, [(SCHEMA_METADATA_KEY.to_owned(), schema)].into());
    let mut decoder = arrow::json::ReaderBuilder::new(Arc::new(arrow.clone())).build_decoder()?;
    let mut encoder = WriterBuilder::new(arrow).build_encoder::<AvroBinaryFormat>().map_err(Error::internal)?;
    for record in records {
        decoder.serialize(&[record])?;
        encoder.encode_batches(decoder.flush()?.as_slice()).map_err(Error::internal)?;
    }
    let block = encoder.flush();
    if !block.is_empty() {
        push_length(&mut file, block.len())?;
        push_length(&mut file, block.bytes().len())?;
        file.extend(block.bytes());
        file.extend(sync_marker);
    }
    Ok(file)
}

/// Postcard's signed integers are Avro's: zigzag, then seven bits to a byte.
fn push_length(file: &mut Vec<u8>, length: usize) -> Result<()> {
    postcard::to_io(&(length as i64), file).map(drop).map_err(Error::internal)
}
