//! Schemas with stable column ids, values and their order, and identifiers.

mod column_type;
mod name;

pub use column_type::ColumnType;
pub(crate) use column_type::UTC;
pub(crate) use name::{Identifier, Name, check_identifier, display_name, suggestion};
