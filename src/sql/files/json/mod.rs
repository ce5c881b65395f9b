//! JSON: values one to a line, side by side, spread over lines, or in one outer array.

mod decode;
mod fields;
mod framing;
mod survey;
mod table;
mod write;

pub(super) use self::decode::{JsonFormat, read};
pub(super) use self::survey::infer;
pub(super) use self::table::open;
pub(super) use self::write::JsonWriter;
