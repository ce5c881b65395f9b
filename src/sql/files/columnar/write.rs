//! Writes Parquet files for other tools to read. The Arrow schema in the footer brings back our own types exactly.

use std::fs::File;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::array::timezone::Tz;
use arrow::datatypes::{Field, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use parquet::variant::VariantType;

use crate::error::Result;
use crate::sql::convert::{OnError, column_type_of, convert};
use crate::sql::files::format::unwritable;
use crate::sql::files::values::Target;
use crate::sql::files::{FileWriter, unique_names};
use crate::types::ColumnType;
use crate::types::variant::to_variants;

pub(super) const CREATED_BY: &str = "firndb";
/// A row group is held in memory until it is written.
const ROW_GROUP_BYTES: usize = 32 << 20;

pub(crate) struct ParquetWriter {
    writer: ArrowWriter<File>,
    schema: SchemaRef,
    types: Vec<ColumnType>,
    zone: Tz,
}

impl ParquetWriter {
    pub fn new(schema: &Schema, codec: Compression, zone: Tz, out: File) -> Result<Self> {
        let types =
            schema.fields().iter().map(|field| column_type_of(field.data_type())).collect::<Result<Vec<_>>>()?;
        let names = unique_names(schema.fields().iter().map(|field| field.name().as_str()));
        let fields = names.into_iter().zip(&types).map(|(name, column_type)| {
            let field = Field::new(name, column_type.to_arrow(), true);
            if column_type.is_semi_structured() { field.with_extension_type(VariantType) } else { field }
        });
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let created_by = format!("{CREATED_BY} version {}", env!("CARGO_PKG_VERSION"));
        let properties = WriterProperties::builder().set_compression(codec).set_created_by(created_by).build();
        let writer = ArrowWriter::try_new(out, schema.clone(), Some(properties)).map_err(unwritable)?;
        Ok(Self { writer, schema, types, zone })
    }
}

impl FileWriter for ParquetWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let arrays = batch.columns().iter().zip(&self.types).map(|(array, &to)| match to {
            _ if *array.data_type() == to.to_arrow() => Ok(array.clone()),
            _ if to.is_semi_structured() => to_variants(array, to),
            ColumnType::Varchar { .. } => convert(array, Target::TEXT.column_type, self.zone, OnError::Fail),
            _ => convert(array, to, self.zone, OnError::Fail),
        });
        let batch = RecordBatch::try_new(self.schema.clone(), arrays.collect::<Result<_>>()?)?;
        self.writer.write(&batch).map_err(unwritable)?;
        if self.writer.memory_size() >= ROW_GROUP_BYTES {
            self.writer.flush().map_err(unwritable)?;
        }
        Ok(())
    }

    fn bytes_written(&self) -> u64 {
        (self.writer.bytes_written() + self.writer.in_progress_size()) as u64
    }

    fn finish(self: Box<Self>) -> Result<File> {
        self.writer.into_inner().map_err(unwritable)
    }
}
