//! Manifests, which list files, and the list of a snapshot's manifests.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::avro::{container, map_by_id, optional, record, required};
use super::directory::ExportDirectory;
use super::history::Snapshot;
use crate::error::Result;

/// The numbers are Iceberg's.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Content {
    Data = 0,
    Deletes = 1,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Status {
    Existing = 0,
    Added = 1,
    Deleted = 2,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct File {
    pub key: String,
    pub bytes: u64,
    pub rows: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub file: File,
    pub status: Status,
    /// The snapshot that added the file or, if it is deleted, that deleted it.
    pub snapshot_id: i64,
    /// That of the snapshot which added the file.
    pub sequence: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    pub key: String,
    pub bytes: u64,
    pub content: Content,
    /// The snapshot that wrote it.
    pub snapshot_id: i64,
    pub sequence: u64,
    pub entries: Vec<Entry>,
}

impl Manifest {
    pub fn live(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.status != Status::Deleted)
    }

    /// `metrics` gives the optional fields of a live file.
    pub fn encode(
        &self,
        schema: &Value,
        directory: &ExportDirectory,
        metrics: impl Fn(&File) -> Value,
    ) -> Result<Vec<u8>> {
        let header = [
            ("schema", schema.to_string()),
            ("schema-id", schema["schema-id"].to_string()),
            ("partition-spec", "[]".into()),
            ("partition-spec-id", "0".into()),
            ("format-version", "2".into()),
            ("content", if self.content == Content::Data { "data" } else { "deletes" }.into()),
        ];
        let describe = |Entry { file, status, snapshot_id, sequence }: &Entry| {
            let mut data_file = if *status == Status::Deleted { json!({}) } else { metrics(file) };
            data_file["content"] = json!(self.content as u8);
            data_file["file_path"] = json!(directory.uri(&file.key));
            data_file["file_format"] = json!("PARQUET");
            data_file["partition"] = json!({});
            data_file["record_count"] = json!(file.rows);
            data_file["file_size_in_bytes"] = json!(file.bytes);
            json!({
                "status": *status as u8,
                "snapshot_id": snapshot_id,
                "sequence_number": sequence,
                "file_sequence_number": sequence,
                "data_file": data_file,
            })
        };
        container(&entry_schema(), &header, self.entries.iter().map(describe))
    }

    fn listing(&self, directory: &ExportDirectory) -> Value {
        let mut listing = json!({
            "manifest_path": directory.uri(&self.key),
            "manifest_length": self.bytes,
            "partition_spec_id": 0,
            "content": self.content as u8,
            "sequence_number": self.sequence,
            "min_sequence_number": self.live().map(|entry| entry.sequence).min().unwrap_or(self.sequence),
            "added_snapshot_id": self.snapshot_id,
            "partitions": [],
        });
        for (status, name) in [(Status::Added, "added"), (Status::Existing, "existing"), (Status::Deleted, "deleted")] {
            let rows = self.entries.iter().filter(|entry| entry.status == status).map(|entry| entry.file.rows);
            listing[format!("{name}_files_count")] = json!(rows.clone().count());
            listing[format!("{name}_rows_count")] = json!(rows.sum::<u64>());
        }
        listing
    }
}

pub(super) fn encode_list(
    manifests: &[Manifest],
    snapshot: &Snapshot,
    parent: Option<&Snapshot>,
    directory: &ExportDirectory,
) -> Result<Vec<u8>> {
    let header = [
        ("snapshot-id", snapshot.id.to_string()),
        ("parent-snapshot-id", json!(parent.map(|parent| parent.id)).to_string()),
        ("sequence-number", snapshot.sequence.to_string()),
        ("format-version", "2".into()),
    ];
    container(&list_schema(), &header, manifests.iter().map(|manifest| manifest.listing(directory)))
}

fn entry_schema() -> Value {
    let data_file = [
        required(134, "content", "int"),
        required(100, "file_path", "string"),
        required(101, "file_format", "string"),
        required(102, "partition", record("r102", &[])),
        required(103, "record_count", "long"),
        required(104, "file_size_in_bytes", "long"),
        optional(109, "value_counts", map_by_id(119, 120, "long")),
        optional(110, "null_value_counts", map_by_id(121, 122, "long")),
        optional(137, "nan_value_counts", map_by_id(138, 139, "long")),
        optional(125, "lower_bounds", map_by_id(126, 127, "bytes")),
        optional(128, "upper_bounds", map_by_id(129, 130, "bytes")),
        optional(143, "referenced_data_file", "string"),
    ];
    let entry = [
        required(0, "status", "int"),
        optional(1, "snapshot_id", "long"),
        optional(3, "sequence_number", "long"),
        optional(4, "file_sequence_number", "long"),
        required(2, "data_file", record("r2", &data_file)),
    ];
    record("manifest_entry", &entry)
}

fn list_schema() -> Value {
    let summary = [
        required(509, "contains_null", "boolean"),
        optional(518, "contains_nan", "boolean"),
        optional(510, "lower_bound", "bytes"),
        optional(511, "upper_bound", "bytes"),
    ];
    let listing = [
        required(500, "manifest_path", "string"),
        required(501, "manifest_length", "long"),
        required(502, "partition_spec_id", "int"),
        required(517, "content", "int"),
        required(515, "sequence_number", "long"),
        required(516, "min_sequence_number", "long"),
        required(503, "added_snapshot_id", "long"),
        required(504, "added_files_count", "int"),
        required(505, "existing_files_count", "int"),
        required(506, "deleted_files_count", "int"),
        required(512, "added_rows_count", "long"),
        required(513, "existing_rows_count", "long"),
        required(514, "deleted_rows_count", "long"),
        optional(507, "partitions", json!({"type": "array", "items": record("r508", &summary), "element-id": 508})),
    ];
    record("manifest_file", &listing)
}
