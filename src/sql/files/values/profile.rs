//! Chooses a column's type from a sample of its values, and holds every later value to that choice.
//!
//! A column that is not all of one kind stays text. One that can be read in two ways is an error that names the
//! option to settle it.

use std::path::Path;

use super::spelling::{self, DateOrder, DecimalMark, Moment, Number};
use super::{plain, quoted};
use crate::error::Error;
use crate::types::{ColumnType, display_name};

/// What the user has said of how values are written.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Conventions {
    pub decimal_mark: Option<DecimalMark>,
    pub date_order: Option<DateOrder>,
}

/// How a column's text becomes values.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub column_type: ColumnType,
    pub is_declared: bool,
    /// This and `order` are `None` if neither the options nor the sample showed them.
    mark: Option<DecimalMark>,
    order: Option<DateOrder>,
}

impl Reading {
    /// For values that have only one spelling.
    pub fn plain(column_type: ColumnType, is_declared: bool) -> Self {
        Self { column_type, is_declared, mark: Some(DecimalMark::Point), order: None }
    }

    pub fn has_decimal_comma(&self) -> bool {
        self.mark == Some(DecimalMark::Comma)
            && matches!(self.column_type, ColumnType::Number { .. } | ColumnType::Float)
    }

    pub fn misfit(&self, text: &str) -> String {
        let remedy = if self.is_declared {
            "; mend the value, or give the column another type"
        } else {
            ", the type of the first rows; pass sample_size => -1 to choose types from all rows, or set it with types"
        };
        format!("{} does not fit {}{remedy}", quoted(text), self.column_type)
    }

    /// Spells `text` so that a cast to the column's type loses nothing, or returns `None` if it has no such spelling.
    pub fn respell<'a>(&self, text: &'a str, out: &'a mut String) -> Option<&'a str> {
        let fits = match self.column_type {
            ColumnType::Boolean if !self.is_declared => return is_boolean(text).then_some(text),
            ColumnType::Boolean | ColumnType::Varchar { .. } | ColumnType::Binary { .. } => return Some(text),
            ColumnType::Int | ColumnType::Number { .. } | ColumnType::Float => {
                let number = spelling::number(text, self.mark.unwrap_or(DecimalMark::Point), out)?;
                let spare_zeros = out.bytes().rev().take_while(|&digit| digit == b'0').count();
                let needed_scale = number.scale.saturating_sub(spare_zeros);
                let is_exact = match self.column_type {
                    ColumnType::Float => true,
                    ColumnType::Number { scale, .. } => !number.is_float && needed_scale <= scale.into(),
                    _ => !number.is_float && needed_scale == 0,
                };
                is_exact && (self.is_declared || !number.is_code) && (self.mark.is_some() || !number.has_comma)
            }
            temporal => {
                let moment = spelling::moment(text, self.order.unwrap_or(DateOrder::Dmy), out)?;
                let is_same_kind = match temporal {
                    ColumnType::Date => !moment.has_time,
                    ColumnType::Time { .. } => !moment.has_date,
                    ColumnType::Timestamp { precision } | ColumnType::TimestampLtz { precision } => {
                        let is_instant = matches!(temporal, ColumnType::TimestampLtz { .. });
                        let loses_nothing =
                            moment.has_offset == is_instant && (precision > 6 || !moment.has_nanoseconds);
                        moment.has_date && (self.is_declared || loses_nothing)
                    }
                    _ => moment.has_date,
                };
                is_same_kind && (self.order.is_some() || !moment.needs_order)
            }
        };
        fits.then_some(out.as_str())
    }
}

fn is_boolean(text: &str) -> bool {
    text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false")
}

/// Whether `text` is a number, date, time or boolean in any spelling, and so unlikely to be a column's name.
pub(crate) fn is_typed(text: &str) -> bool {
    let out = &mut String::new();
    let has_digits = text.contains(|character: char| character.is_ascii_digit());
    is_boolean(text)
        || (has_digits && MARKS.into_iter().any(|mark| spelling::number(text, mark, out).is_some()))
        || ORDERS.into_iter().any(|order| spelling::moment(text, order, out).is_some())
}

const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];
const ORDERS: [DateOrder; 2] = [DateOrder::Dmy, DateOrder::Mdy];

/// Where a value stands: its file's position among those read, and its line.
pub(crate) type Place = (usize, u64);

/// A value that can be read in two ways.
#[derive(Debug)]
pub(crate) struct Ambiguity {
    pub place: Place,
    message: String,
}

impl Ambiguity {
    pub fn error(&self, path: &Path, column: &str) -> Error {
        let (path, line, column, message) = (path.display(), self.place.1, display_name(column), &self.message);
        let as_text = format!("{column} VARCHAR").replace('\'', "''");
        Error::invalid(format!(
            "{path}: line {line}, column {column}: {message}, or types => '{as_text}' to keep the text"
        ))
    }
}

/// The readings that fit every value of a column so far, each with the most that it has had to hold.
#[derive(Clone, Debug)]
pub(crate) struct Profile {
    has_values: bool,
    all_boolean: bool,
    numbers: Vec<(DecimalMark, Number)>,
    exceeds_int: bool,
    moments: Vec<(DateOrder, Moment)>,
    /// The first value whose meaning depends on the decimal mark or the date order.
    example: Option<(Place, String)>,
}

impl Profile {
    pub fn new(options: Conventions) -> Self {
        let marks = options.decimal_mark.map_or(MARKS.to_vec(), |mark| vec![mark]);
        let orders = options.date_order.map_or(ORDERS.to_vec(), |order| vec![order]);
        Self {
            has_values: false,
            all_boolean: true,
            numbers: marks.into_iter().map(|mark| (mark, Number::default())).collect(),
            exceeds_int: false,
            moments: orders.into_iter().map(|order| (order, Moment::default())).collect(),
            example: None,
        }
    }

    pub fn add(&mut self, text: &str, place: Place, scratch: &mut String) {
        if self.has_values && self.is_nothing_new(text.as_bytes()) {
            return;
        }
        let is_first = !std::mem::replace(&mut self.has_values, true);
        let mut depends_on_style = false;
        self.all_boolean &= is_boolean(text);
        self.numbers.retain_mut(|(mark, most)| {
            let Some(number) = spelling::number(text, *mark, scratch) else { return false };
            most.whole_digits = most.whole_digits.max(number.whole_digits);
            most.scale = most.scale.max(number.scale);
            most.is_float |= number.is_float;
            most.is_code |= number.is_code;
            most.has_point |= number.has_point;
            most.has_comma |= number.has_comma;
            self.exceeds_int |= number.whole_digits > 18 && scratch.parse::<i64>().is_err();
            depends_on_style |= number.has_point || number.has_comma;
            true
        });
        self.moments.retain_mut(|(order, most)| {
            let Some(moment) = spelling::moment(text, *order, scratch) else { return false };
            if is_first {
                *most = moment;
            }
            most.has_time |= moment.has_time;
            most.has_nanoseconds |= moment.has_nanoseconds;
            most.needs_order |= moment.needs_order;
            most.has_short_year |= moment.has_short_year;
            depends_on_style |= moment.needs_order;
            (most.has_date, most.has_offset) == (moment.has_date, moment.has_offset)
        });
        if depends_on_style && self.example.is_none() {
            self.example = Some((place, quoted(text)));
        }
    }

    /// Whether no further value could make the column anything but text.
    pub fn is_text(&self) -> bool {
        self.numbers.is_empty() && self.moments.is_empty() && !self.all_boolean
    }

    /// A quick test, which spares most values a thorough reading.
    fn is_nothing_new(&self, text: &[u8]) -> bool {
        match (&self.numbers[..], &self.moments[..]) {
            ([], []) => self.is_text(),
            ([(mark, most), others @ ..], []) => plain::decimal(text).is_some_and(|number| {
                let has_known_mark = number.scale == 0 || (*mark == DecimalMark::Point && others.is_empty());
                has_known_mark && number.whole_digits <= most.whole_digits && number.scale <= most.scale
            }),
            ([], [(_, most), ..]) if most.has_date => {
                (!most.has_offset && plain::date(text).is_some())
                    || (most.has_time && plain::timestamp(text, 6, most.has_offset).is_some())
            }
            _ => false,
        }
    }

    /// The type into which COPY can load the values, if that is not text.
    pub fn loadable_type(&self) -> Option<ColumnType> {
        let needs_describing = self.numbers.iter().any(|(_, most)| most.has_comma)
            || self.moments.iter().any(|(_, most)| most.needs_order);
        let reading = self.reading(None, Conventions::default(), None).ok().filter(|_| !needs_describing)?;
        Some(reading.column_type).filter(|&found| found != ColumnType::VARCHAR)
    }

    /// Strings of digits stay strings, in a format that has numbers too.
    pub fn of_strings(options: Conventions) -> Self {
        Self { all_boolean: false, numbers: Vec::new(), ..Self::new(options) }
    }

    /// Whether the values are numbers only if the comma is their decimal mark.
    pub fn needs_decimal_comma(&self) -> bool {
        matches!(self.numbers[..], [(DecimalMark::Comma, Number { has_comma: true, .. })])
    }

    /// `neighbours` is the decimal mark that the rest of the file leads one to expect, if any.
    pub fn reading(
        &self,
        declared: Option<ColumnType>,
        options: Conventions,
        neighbours: Option<DecimalMark>,
    ) -> Result<Reading, Ambiguity> {
        let mut reading = Reading {
            column_type: declared.unwrap_or(ColumnType::VARCHAR),
            is_declared: declared.is_some(),
            mark: options.decimal_mark,
            order: options.date_order,
        };
        let is_verbatim = |to: ColumnType| matches!(to, ColumnType::Varchar { .. } | ColumnType::Binary { .. });
        if !self.has_values || declared.is_some_and(|to| is_verbatim(to) || to.is_semi_structured()) {
            return Ok(reading);
        }
        let mut inferred = self.all_boolean.then_some(ColumnType::Boolean);
        if let Some(&(mark, most)) = self.numbers.first() {
            let is_open = self.numbers.len() > 1;
            inferred = self.number_type(most);
            if options.decimal_mark.is_none() && (inferred.is_some() || declared.is_some()) {
                let is_doubtful = match mark {
                    DecimalMark::Point if most.has_comma => is_open,
                    DecimalMark::Point => is_open && most.has_point && neighbours == Some(DecimalMark::Comma),
                    DecimalMark::Comma => most.has_comma && neighbours == Some(DecimalMark::Point),
                };
                if is_doubtful {
                    return Err(self.ambiguity("decimal mark", "decimal_separator => '.' or decimal_separator => ','"));
                }
                // With points alone, as in 192.168.100.200, nothing says that they separate thousands.
                if mark == DecimalMark::Comma && !most.has_comma {
                    return Ok(reading);
                }
                reading.mark = (!is_open).then_some(mark);
            }
        } else if let Some(&(order, most)) = self.moments.first() {
            inferred = Some(moment_type(most));
            if options.date_order.is_none() && most.needs_order {
                if self.moments.len() > 1 || most.has_short_year {
                    return Err(self.ambiguity("order of day and month", "date_order => 'DMY', 'MDY' or 'YMD'"));
                }
                reading.order = Some(order);
            }
        }
        reading.column_type = declared.or(inferred).unwrap_or(ColumnType::VARCHAR);
        Ok(reading)
    }

    fn number_type(&self, most: Number) -> Option<ColumnType> {
        let digits = most.whole_digits + most.scale;
        match most {
            _ if most.is_code || digits == 0 => None,
            Number { is_float: true, whole_digits, .. } => (whole_digits <= 17).then_some(ColumnType::Float),
            Number { scale: 0, .. } if !self.exceeds_int => Some(ColumnType::Int),
            // Leaves room for larger values than the sample's.
            Number { scale: scale @ ..38, .. } if digits <= 38 => {
                Some(ColumnType::Number { precision: if digits <= 12 { 18 } else { 38 }, scale: scale as u8 })
            }
            _ => None,
        }
    }

    fn ambiguity(&self, what: &str, remedy: &str) -> Ambiguity {
        let (place, value) = self.example.clone().unwrap_or_default();
        Ambiguity { place, message: format!("{value} is ambiguous, as the {what} is not known; pass {remedy}") }
    }
}

fn moment_type(most: Moment) -> ColumnType {
    let precision = if most.has_nanoseconds { 9 } else { 6 };
    match most {
        Moment { has_time: false, .. } => ColumnType::Date,
        Moment { has_date: false, .. } => ColumnType::Time { precision: 9 },
        Moment { has_offset: false, .. } => ColumnType::Timestamp { precision },
        _ => ColumnType::TimestampLtz { precision },
    }
}
