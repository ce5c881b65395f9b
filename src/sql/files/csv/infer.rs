//! Chooses a column's type from a sample of its values, and holds every later value to that choice.
//!
//! A column that is not all of one kind stays text. One that can be read in two ways is an error that names the
//! option to settle it.

use super::options::Options;
use super::records::excerpt;
use super::spelling::{self, DateOrder, DecimalMark, Moment, Number};
use crate::types::ColumnType;

/// How a column's text becomes values.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    pub column_type: ColumnType,
    pub is_declared: bool,
    /// This and `order` are `None` if neither the options nor the sample showed them.
    mark: Option<DecimalMark>,
    order: Option<DateOrder>,
}

impl Reading {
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
pub(super) fn is_typed(text: &str) -> bool {
    let out = &mut String::new();
    let has_digits = text.contains(|character: char| character.is_ascii_digit());
    is_boolean(text)
        || (has_digits && MARKS.into_iter().any(|mark| spelling::number(text, mark, out).is_some()))
        || ORDERS.into_iter().any(|order| spelling::moment(text, order, out).is_some())
}

const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];
const ORDERS: [DateOrder; 2] = [DateOrder::Dmy, DateOrder::Mdy];

/// Where a value stands: its file's position among those read, and its line.
pub(super) type Place = (usize, u64);

/// A value that can be read in two ways.
#[derive(Debug)]
pub(super) struct Ambiguity {
    pub place: Place,
    pub message: String,
}

/// The readings that fit every value of a column so far, each with the most that it has had to hold.
#[derive(Clone, Debug)]
pub(super) struct Profile {
    has_values: bool,
    all_boolean: bool,
    numbers: Vec<(DecimalMark, Number)>,
    exceeds_int: bool,
    moments: Vec<(DateOrder, Moment)>,
    /// The first value whose meaning depends on the decimal mark or the date order.
    example: Option<(Place, String)>,
}

impl Profile {
    pub fn new(options: &Options) -> Self {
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
            self.example = Some((place, excerpt(text)));
        }
    }

    /// Whether the values are numbers only if the comma is their decimal mark.
    pub fn needs_decimal_comma(&self) -> bool {
        matches!(self.numbers[..], [(DecimalMark::Comma, Number { has_comma: true, .. })])
    }

    /// `neighbours` is the decimal mark that the rest of the file leads one to expect, if any.
    pub fn reading(
        &self,
        declared: Option<ColumnType>,
        options: &Options,
        neighbours: Option<DecimalMark>,
    ) -> Result<Reading, Ambiguity> {
        let mut reading = Reading {
            column_type: declared.unwrap_or(ColumnType::VARCHAR),
            is_declared: declared.is_some(),
            mark: options.decimal_mark,
            order: options.date_order,
        };
        if !self.has_values || matches!(declared, Some(ColumnType::Varchar { .. } | ColumnType::Binary { .. })) {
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
