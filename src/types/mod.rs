//! Schemas with stable column ids, values and their order, and identifiers.

mod column;
mod column_path;
mod column_type;
mod conform;
mod key;
mod name;
mod row_id;
mod search;
mod time_text;
mod value;
pub(crate) mod variant;

pub use column::{Column, ColumnSpec};
pub(crate) use column::{ColumnDefault, ColumnId, DefaultSpec, arrow_schema, bytes_of, find_column, record_batch};
pub(crate) use column_path::{ColumnPath, Derivation, Facet};
pub use column_type::ColumnType;
pub(crate) use column_type::UTC;
pub(crate) use conform::conform;
pub(crate) use key::{Key, KeyRef, Keys, float_key, normalize_float};
pub(crate) use name::{Identifier, Name, check_identifier, display_name, suggestion};
pub(crate) use row_id::{MAX_PARTITION_ROWS, PartitionId, RowAddress, row_id_text};
pub(crate) use search::IndexKey;
pub use search::SearchMethod;
pub(crate) use time_text::{parse_time_of_day, parse_timestamp};
pub use value::Value;
pub use variant::json_texts;
