//! A scan's filter as plain data, its expressions included.

use std::any::Any;
use std::sync::Arc;

use arrow::datatypes::Schema;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::computed::{self, Computed, Wanted};
use super::spans::Physical;
use crate::error::{Error, Result};
use crate::prune::{Condition, Filter, Test};
use crate::sql::remote::{can_send_expression, encode_expression};
use crate::types::{Column, arrow_schema};

pub(in crate::sql) type DecodeExpression<'a> = dyn Fn(&[u8], &Schema) -> Result<Physical> + 'a;

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum SentFilter {
    And(Vec<SentFilter>),
    Or(Vec<SentFilter>),
    Test(Arc<Column>, Test),
    Computed(Bytes, Wanted, Vec<Column>),
}

fn computed(condition: &dyn Condition) -> Option<&Computed> {
    (condition as &dyn Any).downcast_ref()
}

impl SentFilter {
    pub fn can_hold(filter: &Filter) -> bool {
        match filter {
            Filter::And(parts) | Filter::Or(parts) => parts.iter().all(Self::can_hold),
            Filter::Test(..) => true,
            Filter::Computed(condition) => computed(&**condition).is_some_and(|it| can_send_expression(&it.expr)),
        }
    }

    pub fn new(filter: &Filter) -> Result<Self> {
        let each = |parts: &[Filter]| parts.iter().map(Self::new).collect::<Result<_>>();
        Ok(match filter {
            Filter::And(parts) => Self::And(each(parts)?),
            Filter::Or(parts) => Self::Or(each(parts)?),
            Filter::Test(column, test) => Self::Test(column.clone(), test.clone()),
            Filter::Computed(condition) => {
                let known = computed(&**condition).ok_or_else(|| Error::internal("a filter cannot be sent"))?;
                Self::Computed(encode_expression(&known.expr)?, known.wanted.clone(), known.columns().to_vec())
            }
        })
    }

    pub fn into_filter(self, decode: &DecodeExpression<'_>) -> Result<Filter> {
        let each = |parts: Vec<Self>| parts.into_iter().map(|part| part.into_filter(decode)).collect::<Result<_>>();
        Ok(match self {
            Self::And(parts) => Filter::And(each(parts)?),
            Self::Or(parts) => Filter::Or(each(parts)?),
            Self::Test(column, test) => Filter::Test(column, test),
            Self::Computed(expr, wanted, columns) => {
                computed::filter(decode(&expr, &arrow_schema(&columns))?, wanted, &columns)?
            }
        })
    }
}
