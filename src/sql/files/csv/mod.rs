//! Delimited text. A file format says how a file is written, while `read_csv` works that out; both then decode alike.

mod decode;
mod layout;
mod load;
mod records;
mod sample;
mod table;
mod write;

pub(super) use self::decode::Blanks;
pub(super) use self::load::{CsvFormat, infer, read};
pub(super) use self::records::{Dialect, MAX_DELIMITER_BYTES};
pub(super) use self::table::open;
pub(super) use self::write::CsvWriter;
