//! Spells ranks as the values of each column type, and reads them back from Arrow.
//!
//! Higher ranks take more digits or characters, so they cross Parquet's integer sizes and the length at which
//! statistics are truncated. The highest float is NaN.

use std::cmp::Ordering;
use std::sync::Arc;

use firndb::arrow::array::{
    Array, ArrayRef, AsArray, Date32Array, Decimal128Array, Float64Array, Int64Array, RecordBatch, StringArray,
};
use firndb::arrow::datatypes::{DataType, Date32Type, Decimal128Type, FieldRef, Float64Type, Int64Type};
use firndb::{ColumnSpec, ColumnType, Predicate, Value, col};

use super::history::*;

const DIGITS_PER_RANK: u8 = 3;
const CHARACTERS_PER_RANK: u8 = 8;
const SCALE: u8 = 2;
const ROWS_PER_BATCH: usize = 5;

fn int(rank: u8) -> i64 {
    (i64::from(rank) - 3).pow(17)
}

fn float(rank: u8) -> f64 {
    if rank == MAX_RANK { f64::NAN } else { (f64::from(rank) - 3.0) / 2.0 }
}

fn days(rank: u8) -> i32 {
    (i32::from(rank) - 3) * 1000
}

fn digits(rank: u8) -> i128 {
    10i128.pow((rank * DIGITS_PER_RANK).into()) - 1
}

fn text(rank: u8) -> String {
    "é".repeat((rank * CHARACTERS_PER_RANK).into())
}

pub fn column_type(of_type: Type) -> ColumnType {
    match of_type {
        Type::Int => ColumnType::Int,
        Type::Float => ColumnType::Float,
        Type::Date => ColumnType::Date,
        Type::Number(width) => ColumnType::Number { precision: width * DIGITS_PER_RANK, scale: SCALE },
        Type::Text(width) => ColumnType::Varchar { length: (width * CHARACTERS_PER_RANK).into() },
    }
}

pub fn column_spec(column: &Column) -> ColumnSpec {
    let spec = ColumnSpec::new(column.name, column_type(column.of_type));
    let spec = if column.not_null { spec.not_null() } else { spec };
    if column.default.is_some() { spec.default_value(value(column.of_type, column.default)) } else { spec }
}

pub fn value(of_type: Type, cell: Cell) -> Value {
    cell.map_or(Value::Null, |rank| match of_type {
        Type::Int => int(rank).into(),
        Type::Float => float(rank).into(),
        Type::Date => Value::Date(days(rank)),
        Type::Number(_) => Value::Number { digits: digits(rank), scale: SCALE },
        Type::Text(_) => text(rank).into(),
    })
}

fn array(of_type: Type, cells: impl Iterator<Item = Cell>) -> ArrayRef {
    match of_type {
        Type::Int => Arc::new(Int64Array::from_iter(cells.map(|cell| cell.map(int)))),
        Type::Float => Arc::new(Float64Array::from_iter(cells.map(|cell| cell.map(float)))),
        Type::Date => Arc::new(Date32Array::from_iter(cells.map(|cell| cell.map(days)))),
        Type::Number(_) => Arc::new(
            Decimal128Array::from_iter(cells.map(|cell| cell.map(digits)))
                .with_data_type(DataType::Decimal128(38, SCALE as i8)),
        ),
        Type::Text(_) => Arc::new(StringArray::from_iter(cells.map(|cell| cell.map(text)))),
    }
}

/// Panics on a value that no history writes.
pub fn cell(of_type: Type, array: &dyn Array, row: usize) -> Cell {
    let spells = |rank: &u8| match of_type {
        Type::Int => array.as_primitive::<Int64Type>().value(row) == int(*rank),
        Type::Float => array.as_primitive::<Float64Type>().value(row).total_cmp(&float(*rank)).is_eq(),
        Type::Date => array.as_primitive::<Date32Type>().value(row) == days(*rank),
        Type::Number(_) => array.as_primitive::<Decimal128Type>().value(row) == digits(*rank),
        Type::Text(_) => array.as_string::<i32>().value(row) == text(*rank),
    };
    let rank = || (0..=MAX_RANK).find(spells).unwrap_or_else(|| panic!("row {row} was never written: {array:?}"));
    array.is_valid(row).then(rank)
}

/// A table's columns, as the engine reports them.
pub struct Schema(pub Vec<(String, Type)>);

impl Schema {
    /// Arrow does not carry the length of a string column, so those all come out as the widest.
    pub fn of(schema: &firndb::arrow::datatypes::Schema) -> Self {
        let describe = |field: &FieldRef| {
            let others = [Type::Int, Type::Float, Type::Date, Type::Text(MAX_RANK)];
            let mut types = (1..=MAX_RANK).map(Type::Number).chain(others);
            (field.name().clone(), types.find(|known| column_type(*known).to_arrow() == *field.data_type()).unwrap())
        };
        Self(schema.fields().iter().filter(|field| !field.name().starts_with("METADATA$")).map(describe).collect())
    }

    /// A name that the table lacks is left for the engine to refuse.
    pub fn type_of(&self, name: Name) -> Type {
        self.0.iter().find(|(known, _)| known == name).map_or(Type::Int, |(_, of_type)| *of_type)
    }

    pub fn batches(&self, batch: &Batch) -> Vec<RecordBatch> {
        let chunk = |rows: &[Vec<Cell>]| {
            let column = |(index, name): (usize, &Name)| {
                (*name, array(self.type_of(name), rows.iter().map(|row| row[index])), true)
            };
            RecordBatch::try_from_iter_with_nullable(batch.columns.iter().enumerate().map(column)).unwrap()
        };
        batch.rows.chunks(ROWS_PER_BATCH).map(chunk).collect()
    }

    pub fn predicate(&self, condition: &Condition) -> Predicate {
        match condition {
            Condition::True => Predicate::all(),
            Condition::Compare(name, ordering, rank) => {
                let (column, value) = (col(*name), value(self.type_of(name), Some(*rank)));
                match ordering {
                    Ordering::Less => column.lt(value),
                    Ordering::Equal => column.eq(value),
                    Ordering::Greater => column.gt(value),
                }
            }
            Condition::IsNull(name) => col(*name).is_null(),
            Condition::Not(inner) => !self.predicate(inner),
            Condition::And(both) => self.predicate(&both[0]).and(self.predicate(&both[1])),
            Condition::Or(both) => self.predicate(&both[0]).or(self.predicate(&both[1])),
        }
    }
}
