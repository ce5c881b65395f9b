//! The table metadata file, which is named and hinted at as in a table that has no catalog.

use serde_json::{Value, json};

use super::directory::{ExportDirectory, METADATA};
use super::history::{History, Snapshot};
use super::schema::schema_json;

pub(super) const VERSION_HINT: &str = "metadata/version-hint.text";
/// The first partition field would be 1000.
const NO_PARTITION_ID: u32 = 999;

pub(super) fn metadata_key(sequence: u64) -> String {
    format!("{METADATA}/v{sequence}.metadata.json")
}

pub(super) fn sequence_of(file_name: &str) -> Option<u64> {
    file_name.strip_prefix('v')?.strip_suffix(".metadata.json")?.parse().ok()
}

/// `current` is the last snapshot of the history.
pub(super) fn table_json(history: &History, current: &Snapshot, directory: &ExportDirectory) -> Value {
    let snapshots = || history.snapshots.iter();
    let parents = std::iter::once(None).chain(snapshots().map(Some));
    let describe = |(snapshot, parent)| snapshot_json(snapshot, parent, directory);
    let logged = |snapshot: &Snapshot| json!({"snapshot-id": snapshot.id, "timestamp-ms": snapshot.millis});
    let logged_file = |snapshot: &Snapshot| json!({"metadata-file": directory.uri(&metadata_key(snapshot.sequence)), "timestamp-ms": snapshot.millis});
    json!({
        "format-version": 2,
        "table-uuid": directory.uuid,
        "location": directory.location,
        "last-sequence-number": current.sequence,
        "last-updated-ms": current.millis,
        "last-column-id": history.schemas.iter().flatten().map(|field| field.id).max(),
        "schemas": Vec::from_iter(history.schemas.iter().enumerate().map(|(id, fields)| schema_json(id, fields))),
        "current-schema-id": current.schema_id,
        "partition-specs": [{"spec-id": 0, "fields": []}],
        "default-spec-id": 0,
        "last-partition-id": NO_PARTITION_ID,
        "sort-orders": [{"order-id": 0, "fields": []}],
        "default-sort-order-id": 0,
        // Spark's vectorized reader long lacked the delta and byte-stream-split encodings that partitions use.
        "properties": {"read.parquet.vectorization.enabled": "false"},
        "current-snapshot-id": current.id,
        "refs": {"main": {"snapshot-id": current.id, "type": "branch"}},
        "snapshots": Vec::from_iter(snapshots().zip(parents).map(describe)),
        "snapshot-log": Vec::from_iter(snapshots().map(logged)),
        "metadata-log": Vec::from_iter(snapshots().filter(|earlier| earlier.id != current.id).map(logged_file)),
    })
}

fn snapshot_json(snapshot: &Snapshot, parent: Option<&Snapshot>, directory: &ExportDirectory) -> Value {
    let mut summary = Value::from_iter(snapshot.summary.iter().cloned());
    summary["firndb.table"] = json!(snapshot.table_name);
    summary["firndb.version"] = json!(snapshot.version.to_string());
    let mut described = json!({
        "snapshot-id": snapshot.id,
        "sequence-number": snapshot.sequence,
        "timestamp-ms": snapshot.millis,
        "manifest-list": directory.uri(&snapshot.manifest_list),
        "schema-id": snapshot.schema_id,
        "summary": summary,
    });
    if let Some(parent) = parent {
        described["parent-snapshot-id"] = json!(parent.id);
    }
    described
}
