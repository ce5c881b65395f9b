//! Which expressions reach a worker unchanged. `datafusion-proto` drops what it has no field for, without a word.

use std::sync::Arc;

use arrow::datatypes::Schema;
use bytes::Bytes;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CaseExpr, CastExpr, Column, DynamicFilterPhysicalExpr, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr,
    Literal, NegativeExpr, NotExpr, TryCastExpr,
};
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion_proto::physical_plan::PhysicalProtoConverterExtension;
use datafusion_proto::protobuf;
use prost::Message;

use super::Physical;
use super::codec::Encoder;
use super::functions::Scalar;
use crate::error::Result;

/// A decoder refuses messages nested a hundred deep, and each level of an expression takes up to three.
const MAX_DEPTH: usize = 26;

pub(in crate::sql) fn can_send_expression(expr: &Physical) -> bool {
    fits(expr, MAX_DEPTH)
}

pub(in crate::sql) fn encode_expression(expr: &Physical) -> Result<Bytes> {
    Ok(Encoder.physical_expr_to_proto(expr, &Encoder)?.encode_to_vec().into())
}

fn fits(expr: &Physical, depth: usize) -> bool {
    let operator = |expr: &Physical| expr.downcast_ref::<BinaryExpr>().map(|binary| *binary.op());
    // A chain of one operator is sent as a list.
    let is_chained = |index, child| index == 0 && operator(expr).is_some() && operator(expr) == operator(child);
    let child_fits = |(index, child)| fits(child, depth - usize::from(!is_chained(index, child)));
    depth > 0 && survives(expr) && expr.children().into_iter().enumerate().all(child_fits)
}

fn survives(expr: &Physical) -> bool {
    if let Some(literal) = expr.downcast_ref::<Literal>() {
        let (value, sent) = (literal.value(), protobuf::ScalarValue::try_from(literal.value()).ok());
        let arrived = sent.and_then(|sent| ScalarValue::try_from(&sent).ok());
        return arrived.is_some_and(|arrived| arrived == *value && arrived.data_type() == value.data_type());
    }
    if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
        return Operator::from_proto_name(&format!("{:?}", binary.op())).is_some()
            && !checks_overflow(expr, *binary.op());
    }
    if let Some(cast) = expr.downcast_ref::<CastExpr>() {
        return cast.cast_options()
            == CastExpr::new(cast.expr().clone(), cast.cast_type().clone(), None).cast_options();
    }
    if let Some(call) = expr.downcast_ref::<ScalarFunctionExpr>() {
        return Scalar::of(call.fun()).is_some();
    }
    // It is sent as its value.
    if expr.is::<ScalarSubqueryExpr>() {
        return expr.data_type(&Schema::empty()).is_ok_and(|data_type| !data_type.is_nested());
    }
    expr.is::<Column>()
        || expr.is::<CaseExpr>()
        || expr.is::<DynamicFilterPhysicalExpr>()
        || expr.is::<InListExpr>()
        || expr.is::<IsNotNullExpr>()
        || expr.is::<IsNullExpr>()
        || expr.is::<LikeExpr>()
        || expr.is::<NegativeExpr>()
        || expr.is::<NotExpr>()
        || expr.is::<TryCastExpr>()
}

/// Only a comparison reveals it.
fn checks_overflow(binary: &Physical, operator: Operator) -> bool {
    let operand: Physical = Arc::new(Literal::new(ScalarValue::Null));
    let plain: Physical = Arc::new(BinaryExpr::new(operand.clone(), operator, operand.clone()));
    !binary.clone().with_new_children(vec![operand.clone(), operand]).is_ok_and(|same| same.eq(&plain))
}

#[cfg(test)]
mod tests {
    use arrow::compute::CastOptions;
    use arrow::datatypes::DataType;

    use super::*;

    #[test]
    fn what_would_arrive_changed_is_not_sent() {
        let column: Physical = Arc::new(Column::new("a", 0));
        let sum = || BinaryExpr::new(column.clone(), Operator::Plus, column.clone());
        let cast = |options| CastExpr::new(column.clone(), DataType::Int8, options);
        assert!(can_send_expression(&(Arc::new(sum()) as Physical)));
        assert!(!can_send_expression(&(Arc::new(sum().with_fail_on_overflow(true)) as Physical)));
        assert!(can_send_expression(&(Arc::new(cast(None)) as Physical)));
        assert!(!can_send_expression(&(Arc::new(cast(Some(CastOptions::default()))) as Physical)));
    }
}
