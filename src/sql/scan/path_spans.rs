//! Bounds what a cast makes of a path, by running the cast on the bounds of a facet whose order it keeps.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_expr::{ScalarFunctionExpr, expressions};

use super::monotony::{Monotony, zone_of};
use super::spans::{Operand, Physical, Zones, changes_nothing};
use crate::prune::Span;
use crate::sql::query::Cast;
use crate::types::variant::to_variants;
use crate::types::{Column, ColumnType, Facet};

/// With one argument, `TO_` and one of these is a cast, with or without `TRY_`.
const CASTING_FUNCTIONS: [&str; 10] = [
    "boolean",
    "number",
    "decimal",
    "numeric",
    "double",
    "date",
    "timestamp",
    "timestamp_ntz",
    "timestamp_ltz",
    "timestamp_tz",
];

/// What a function of one VARIANT makes of it.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Cast(ColumnType),
    /// A cast to text, and then to this type.
    CastOfText(ColumnType),
    /// The key by which it is compared with an exact number.
    NumberKey,
    /// The key by which it is sorted, which JSON's null has too.
    OrderKey,
}

impl Reading {
    fn of(call: &ScalarFunctionExpr) -> Option<Self> {
        if let Some(cast) = call.fun().inner().downcast_ref::<Cast>() {
            return Some(Self::Cast(cast.to));
        }
        match call.name().trim_start_matches("try_") {
            "number$key" => Some(Self::NumberKey),
            "order$key" => Some(Self::OrderKey),
            name if CASTING_FUNCTIONS.contains(&name.trim_start_matches("to_")) => {
                ColumnType::from_arrow(call.return_type()).map(Self::Cast)
            }
            _ => None,
        }
    }

    /// The facets in whose order its results are.
    fn facets(self) -> &'static [Facet] {
        use Facet::*;
        match self {
            Self::OrderKey => &[Boolean, Number, Text],
            Self::NumberKey | Self::Cast(ColumnType::Int | ColumnType::Number { .. } | ColumnType::Float) => &[Number],
            Self::Cast(ColumnType::Boolean) => &[Boolean],
            Self::Cast(to) if changes_nothing(Some(DataType::Utf8), to) => &[Text],
            Self::Cast(ColumnType::Date) => &[WallClock, Instant],
            Self::Cast(ColumnType::Timestamp { .. }) => &[WallClock, Instant, ExactNumber],
            Self::Cast(ColumnType::TimestampLtz { .. }) => &[LocalTime, OffsetTime, Instant, ExactNumber],
            Self::CastOfText(ColumnType::Date | ColumnType::Timestamp { .. }) => &[WallClock],
            Self::Cast(_) | Self::CastOfText(_) => &[],
        }
    }
}

impl Zones<'_> {
    /// `None` unless the call is a cast of a path, or the like.
    pub(super) fn of_path(&self, expr: &Physical, call: &ScalarFunctionExpr) -> Option<Vec<Span>> {
        let (reading, path) = self.path_read_by(call)?;
        let first_column = |node: Physical| match node.downcast_ref::<expressions::Column>() {
            Some(_) => Ok(Transformed::yes(Arc::new(expressions::Column::new("", 0)) as Physical)),
            None => Ok(Transformed::no(node)),
        };
        let step = expr.clone().transform_up(first_column).ok()?.data;
        let evaluate = |bounds: &[ArrayRef]| {
            let variants = to_variants(bounds.first()?, ColumnType::Variant).ok()?;
            let batch = RecordBatch::try_from_iter_with_nullable([("", variants, true)]).ok()?;
            step.evaluate(&batch).ok()?.into_array(batch.num_rows()).ok()
        };
        let (result, mut spans) = (ColumnType::from_arrow(call.return_type())?, vec![Span::UNKNOWN; self.count]);
        let with_json_nulls = if reading == Reading::OrderKey { Some((self.stats_of)(path)?.values) } else { None };
        for facet in reading.facets() {
            let (stats, kind) = ((self.stats_of)(&path.facet(*facet)?)?, facet.column_type());
            let monotony = match (reading, facet) {
                (Reading::Cast(_), Facet::Boolean | Facet::Text) | (Reading::NumberKey | Reading::OrderKey, _) => {
                    Monotony::EVERYWHERE
                }
                (Reading::Cast(to) | Reading::CastOfText(to), _) => Monotony::of_cast(kind, to, zone_of(call)?),
            };
            let input = |zone| match &with_json_nulls {
                Some(values) if values[zone] != stats.values[zone] => Span::UNKNOWN,
                _ => Span::of_zone(&stats, zone),
            };
            let operand = Operand { kind, spans: (0..self.count).map(input).collect() };
            let found = self.at_corners(vec![operand], result, monotony, true, &evaluate);
            spans.iter_mut().zip(found).filter(|(span, _)| **span == Span::UNKNOWN).for_each(|(span, it)| *span = it);
        }
        Some(spans)
    }

    fn path_read_by(&self, call: &ScalarFunctionExpr) -> Option<(Reading, &Column)> {
        let (reading, [argument]) = (Reading::of(call)?, call.args()) else { return None };
        if let Some(column) = argument.downcast_ref::<expressions::Column>() {
            return Some((reading, self.columns.get(column.index()).filter(|column| column.derivation.is_some())?));
        }
        match (reading, self.path_read_by(argument.downcast_ref()?)?) {
            (Reading::Cast(to), (Reading::Cast(ColumnType::VARCHAR), path)) => {
                Some((Reading::CastOfText(to), path)).filter(|(reading, _)| !reading.facets().is_empty())
            }
            // A TIMESTAMP_TZ is compared by its instant.
            (Reading::Cast(ColumnType::TimestampLtz { .. }), (Reading::Cast(ColumnType::TimestampTz { .. }), path)) => {
                Some((reading, path))
            }
            _ => None,
        }
    }
}
