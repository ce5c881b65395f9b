//! From the values written in files to typed columns, by the same rules for every format.

mod builder;
mod plain;
mod profile;
mod respell;
mod spell;
mod spelling;

use arrow::array::timezone::Tz;
use arrow::array::{ArrayRef, BooleanArray};
use arrow::compute::FilterBuilder;

pub(super) use self::builder::ColumnBuilder;
pub(super) use self::profile::{Ambiguity, Conventions, Profile, Reading, is_typed};
pub(super) use self::respell::{Formats, not_whole};
pub(super) use self::spell::spell;
pub(super) use self::spelling::{DateOrder, DecimalMark};
use crate::error::Result;
use crate::types::ColumnType;

/// Who is reading, which decides how a message names the options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Caller {
    Copy,
    Function,
}

impl Caller {
    pub fn pick(self, for_copy: &'static str, for_function: &'static str) -> &'static str {
        if self == Self::Copy { for_copy } else { for_function }
    }

    pub fn invalid_text(self, shown: &str) -> String {
        let option = self.pick("ENCODING = 'WINDOWS-1252'", "encoding => 'windows-1252'");
        format!("{shown} has invalid bytes; text is UTF-8 unless its character set is named, as in {option}")
    }
}

/// A column to fill.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub column_type: ColumnType,
    /// How a sample showed its values to be written. Without one, the file format says.
    pub reading: Option<Reading>,
}

impl Target {
    /// Text as it is written, however long.
    pub const TEXT: Self = Self::of(ColumnType::Varchar { length: ColumnType::MAX_VALUE_BYTES });

    pub const fn of(column_type: ColumnType) -> Self {
        Self { column_type, reading: None }
    }
}

impl From<Reading> for Target {
    fn from(reading: Reading) -> Self {
        Self { column_type: reading.column_type, reading: Some(reading) }
    }
}

/// What holds for every column of a file.
#[derive(Clone, Debug)]
pub(super) struct Rules {
    pub caller: Caller,
    pub zone: Tz,
    pub truncates_strings: bool,
    pub formats: Formats,
    pub trim_space: bool,
    pub null_if: Vec<String>,
}

impl Rules {
    pub fn for_function(zone: Tz) -> Self {
        let (formats, null_if) = (Formats::default(), Vec::new());
        Self { caller: Caller::Function, zone, truncates_strings: false, formats, trim_space: false, null_if }
    }

    pub fn spells_null(&self, text: &[u8]) -> bool {
        self.null_if.iter().any(|spelling| spelling.as_bytes() == text)
    }
}

/// Why a row of a batch is bad.
pub(super) struct Fault {
    pub row: usize,
    pub column: Option<usize>,
    /// The offset of the value in its chunk of text.
    pub at: usize,
    pub message: String,
}

/// Drops the bad rows, and leaves the first fault of each, in order.
pub(super) fn sift(arrays: Vec<ArrayRef>, rows: usize, faults: &mut Vec<Fault>) -> Result<Vec<ArrayRef>> {
    if faults.is_empty() {
        return Ok(arrays);
    }
    faults.sort_by_key(|fault| (fault.row, fault.at));
    faults.dedup_by_key(|fault| fault.row);
    let mut is_good = vec![true; rows];
    faults.iter().for_each(|fault| is_good[fault.row] = false);
    let good = FilterBuilder::new(&BooleanArray::from(is_good)).optimize().build();
    arrays.iter().map(|array| Ok(good.filter(array)?)).collect()
}

/// The start of a value, quoted for a message of one line.
pub(super) fn quoted(value: impl AsRef<[u8]>) -> String {
    let value = value.as_ref();
    let start = String::from_utf8_lossy(&value[..value.len().min(256)]);
    format!("'{}'", crate::sql::error::excerpt(&start, 60).replace(char::is_control, " "))
}
