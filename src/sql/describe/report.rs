//! Builds a small result, column by column, from a list of things.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Date32Array, Decimal128Array, Int64Array, RecordBatch, StringArray,
    TimestampMicrosecondArray,
};
use arrow::datatypes::DataType;
use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};

use crate::error::Result;
use crate::sql::result::Output;
use crate::types::variant::{Datum, Duplicates, VariantColumn};
use crate::types::{ColumnType, Name, UTC};

pub(crate) struct Report(Vec<(&'static str, ArrayRef)>);

pub(crate) struct Columns<'a, T> {
    items: &'a [T],
    report: Report,
}

impl Report {
    /// A row for each item.
    pub fn of<T>(items: &[T]) -> Columns<'_, T> {
        Columns { items, report: Self(Vec::new()) }
    }

    pub fn into_batch(self) -> Result<RecordBatch> {
        Ok(RecordBatch::try_from_iter_with_nullable(self.0.into_iter().map(|(name, array)| (name, array, true)))?)
    }

    pub(in crate::sql) fn into_output(self) -> Result<Output> {
        self.into_batch().map(Output::Ready)
    }

    pub fn into_table(self) -> Result<Arc<dyn TableProvider>> {
        let batch = self.into_batch()?;
        Ok(Arc::new(MemTable::try_new(batch.schema(), vec![vec![batch]])?))
    }

    pub fn into_plan(self, name: &Name) -> Result<LogicalPlan> {
        Ok(LogicalPlanBuilder::scan(
            TableReference::bare(name.to_string()),
            provider_as_source(self.into_table()?),
            None,
        )?
        .build()?)
    }
}

impl<'a, T> Columns<'a, T> {
    fn with(mut self, name: &'static str, array: ArrayRef) -> Self {
        self.report.0.push((name, array));
        self
    }

    pub fn text<S: AsRef<str>>(self, name: &'static str, value: impl Fn(&'a T) -> S) -> Self {
        self.maybe_text(name, |item| Some(value(item)))
    }

    pub fn maybe_text<S: AsRef<str>>(self, name: &'static str, value: impl Fn(&'a T) -> Option<S>) -> Self {
        let array: StringArray = self.items.iter().map(value).collect();
        self.with(name, Arc::new(array))
    }

    /// A VARIANT, from JSON text.
    pub fn json(self, name: &'static str, value: impl Fn(&'a T) -> Option<String>) -> Result<Self> {
        let mut column = VariantColumn::default();
        for text in self.items.iter().map(value) {
            let datum = text.as_ref().map(|text| Datum::parse(text.as_bytes(), Duplicates::Refuse)).transpose();
            column.push(datum.map_err(|invalid| invalid.error)?.as_ref().unwrap_or(&Datum::Undefined))?;
        }
        Ok(self.with(name, column.finish(ColumnType::Variant)?))
    }

    pub fn number<N: TryInto<i64>>(self, name: &'static str, value: impl Fn(&'a T) -> N) -> Self {
        self.maybe_number(name, |item| Some(value(item)))
    }

    pub fn maybe_number<N: TryInto<i64>>(self, name: &'static str, value: impl Fn(&'a T) -> Option<N>) -> Self {
        let array: Int64Array =
            self.items.iter().map(|item| value(item).and_then(|number| number.try_into().ok())).collect();
        self.with(name, Arc::new(array))
    }

    pub fn boolean(self, name: &'static str, value: impl Fn(&'a T) -> bool) -> Self {
        let array: BooleanArray = self.items.iter().map(|item| Some(value(item))).collect();
        self.with(name, Arc::new(array))
    }

    /// `YES` or `NO`, as INFORMATION_SCHEMA has it.
    pub fn yes_or_no(self, name: &'static str, value: impl Fn(&'a T) -> bool) -> Self {
        self.text(name, |item| if value(item) { "YES" } else { "NO" })
    }

    /// An instant, from microseconds since 1970.
    pub fn time<M: Into<Option<i64>>>(self, name: &'static str, value: impl Fn(&'a T) -> M) -> Self {
        let array: TimestampMicrosecondArray = self.items.iter().map(|item| value(item).into()).collect();
        self.with(name, Arc::new(array.with_timezone(UTC)))
    }

    /// From days since 1970.
    pub fn date(self, name: &'static str, value: impl Fn(&'a T) -> i64) -> Self {
        let array: Date32Array = self.items.iter().map(|item| i32::try_from(value(item)).ok()).collect();
        self.with(name, Arc::new(array))
    }

    /// A number with six places, from microseconds.
    pub fn seconds(self, name: &'static str, value: impl Fn(&'a T) -> i64) -> Self {
        let array = Decimal128Array::from_iter_values(self.items.iter().map(|item| value(item).into()));
        self.with(name, Arc::new(array.with_data_type(DataType::Decimal128(19, 6))))
    }

    pub fn finish(self) -> Report {
        self.report
    }
}
