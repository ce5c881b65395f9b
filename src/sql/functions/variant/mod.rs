//! The functions on VARIANT, OBJECT and ARRAY values, and how a call reads and builds such values.

mod array;
mod json;
mod kind;
mod object;
mod order;

use arrow::array::{Array, ArrayRef, AsArray, StructArray};
use arrow::datatypes::Int64Type;
use parquet::variant::Variant;

pub(super) use self::order::sort_keys;
use super::call::Call;
use super::scalar::{Function, Returns};
use crate::error::{Error, Result};
use crate::types::ColumnType;
use crate::types::variant::{Datum, VariantColumn, Variants};

const VARIANT: Returns = Returns::Always(ColumnType::Variant);
const OBJECT: Returns = Returns::Always(ColumnType::Object);
const ARRAY: Returns = Returns::Always(ColumnType::Array);

pub(super) fn functions() -> impl Iterator<Item = Function> {
    let families = [array::FUNCTIONS, json::FUNCTIONS, kind::FUNCTIONS, object::FUNCTIONS, order::FUNCTIONS];
    families
        .into_iter()
        .flatten()
        .map(|function| function.seeing_variants())
        .chain(json::PARSERS.iter().copied())
        .chain([array::SPLIT])
}

/// An argument's values as VARIANTs, by row.
struct Values(StructArray);

impl Values {
    fn of(array: ArrayRef) -> Self {
        Self(array.as_struct().clone())
    }

    fn at(&self, row: usize) -> Option<Variant<'_, '_>> {
        Variants::in_parts(&self.0).get(row.min(self.0.len() - 1))
    }

    /// NULL is `Undefined`.
    fn datum(&self, row: usize) -> Result<Datum<'_>> {
        self.at(row).map_or(Ok(Datum::Undefined), Datum::read)
    }
}

impl Call<'_> {
    fn variants(&self, index: usize) -> Result<Values> {
        self.argument(index, ColumnType::Variant).map(Values::of)
    }

    /// The arguments from `first` on.
    fn all_variants(&self, first: usize) -> Result<Vec<Values>> {
        (first..self.count()).map(|index| self.variants(index)).collect()
    }

    /// An argument that must be semi-structured already: JSON text in its place would be taken for one string.
    fn containers(&self, index: usize) -> Result<Values> {
        let found = self.type_of(index);
        if !found.is_semi_structured() && !self.raw(index)?.data_type().is_null() {
            return Err(not_semi_structured(found));
        }
        self.variants(index)
    }

    /// A BOOLEAN argument by row, in which NULL is the default.
    fn flags_or(&self, index: usize, default: bool) -> Result<impl Fn(usize) -> bool> {
        let given = self.has(index).then(|| self.spread(self.argument(index, ColumnType::Boolean)?)).transpose()?;
        Ok(move |row| {
            given.as_ref().filter(|flags| flags.is_valid(row)).map_or(default, |flags| flags.as_boolean().value(row))
        })
    }

    /// An INT argument by row, which is NULL for JSON's null too.
    fn wholes(&self, index: usize) -> Result<impl Fn(usize) -> Option<i64>> {
        let values = self.spread(self.argument(index, ColumnType::Int)?)?.as_primitive::<Int64Type>().clone();
        Ok(move |row| values.is_valid(row).then(|| values.value(row)))
    }

    /// Builds a result that may be NULL although no argument is.
    fn optional<T: Clone, Built: FromIterator<Option<T>>>(
        &self,
        compute: impl FnMut(usize) -> Result<Option<T>>,
    ) -> Result<Built> {
        Ok(self.values(compute)?.0.into_iter().collect())
    }

    /// Builds a VARIANT, OBJECT or ARRAY result. `Undefined` is NULL.
    fn datums<'d>(&self, compute: impl FnMut(usize) -> Result<Datum<'d>>) -> Result<ArrayRef> {
        self.datums_of(self.result, compute)
    }

    fn datums_of<'d>(&self, kind: ColumnType, mut compute: impl FnMut(usize) -> Result<Datum<'d>>) -> Result<ArrayRef> {
        let mut column = VariantColumn::default();
        for row in 0..self.rows {
            column.push(&if self.is_valid(row) { compute(row)? } else { Datum::Undefined })?;
        }
        column.finish(kind)
    }
}

pub(crate) fn not_semi_structured(found: ColumnType) -> Error {
    Error::invalid(format!("a value of type {found} is no VARIANT, OBJECT or ARRAY; read JSON text with PARSE_JSON"))
}
