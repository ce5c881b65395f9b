//! A stage's plan as bytes, and back.
//!
//! The codec of `datafusion-distributed` would take every function for a stock one, so we encode each stage ourselves
//! and give it only a parcel to carry.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use bytes::Bytes;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, ScalarValue, internal_datafusion_err, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{AggregateUDF, ScalarUDF};
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion_distributed::DistributedCodec;
use datafusion_proto::physical_plan::to_proto::serialize_physical_expr_with_converter;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalPlanNodeExt,
    PhysicalProtoConverterExtension as Converter,
};
use datafusion_proto::protobuf::physical_plan_node::PhysicalPlanType;
use datafusion_proto::protobuf::{PhysicalExprNode, PhysicalExtensionNode, PhysicalPlanNode};
use parking_lot::Mutex;
use prost::Message;
use serde::{Deserialize, Serialize};

use super::functions::{Aggregate, Scalar};
use super::job::Job;
use super::task::TaskExec;
use super::{Physical, Plan, finish, from_bytes, to_bytes};
use crate::error::Error;
use crate::monitor::Monitor;
use crate::sql::query::{FlattenExec, FlattenOptions, ForgetExec};
use crate::sql::scan::Share;
use crate::table::Outpost;

/// The steps that DataFusion cannot encode.
#[derive(Serialize, Deserialize)]
pub(super) enum Step {
    /// A whole stage, and what the worker of this name is to do with its rows.
    Task {
        plan: Bytes,
        job: Job,
        worker: String,
    },
    /// Any step, wrapped so that a deep plan does not pass the decoder's limit on nesting.
    Nested(Bytes),
    Network(Bytes),
    /// With its place among the attempt's scans.
    Scan(usize, Share),
    Flatten(Arc<FlattenOptions>),
    Forget,
}

/// A step that is encoded already.
#[derive(Debug)]
pub(super) struct ParcelExec {
    bytes: Bytes,
    properties: Arc<PlanProperties>,
}

impl ParcelExec {
    pub fn of(step: &Step, properties: &Arc<PlanProperties>) -> Result<Plan> {
        Ok(Arc::new(Self { bytes: to_bytes(step)?, properties: properties.clone() }))
    }
}

impl DisplayAs for ParcelExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for ParcelExec {
    fn name(&self) -> &str {
        "ParcelExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Physical) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        internal_err!("a step was run before it was sent")
    }
}

#[derive(Debug)]
pub(super) struct Encoder;

impl Encoder {
    pub fn encode(plan: &Plan) -> Result<Bytes> {
        Ok(PhysicalPlanNode::try_from_physical_plan_with_converter(plan.clone(), &Self, &Self)?.encode_to_vec().into())
    }
}

impl PhysicalExtensionCodec for Encoder {
    fn try_encode(&self, plan: Plan, output: &mut Vec<u8>, converter: &dyn Converter) -> Result<()> {
        let bytes = if let Some(parcel) = plan.downcast_ref::<ParcelExec>() {
            parcel.bytes.clone()
        } else if let Some(flatten) = plan.downcast_ref::<FlattenExec>() {
            to_bytes(&Step::Flatten(flatten.options.clone()))?
        } else if plan.is::<ForgetExec>() {
            to_bytes(&Step::Forget)?
        } else {
            let mut network = Vec::new();
            DistributedCodec.try_encode(plan, &mut network, converter)?;
            to_bytes(&Step::Network(network.into()))?
        };
        output.extend_from_slice(&bytes);
        Ok(())
    }

    fn try_encode_udf(&self, function: &ScalarUDF, output: &mut Vec<u8>) -> Result<()> {
        output.extend(to_bytes(&Scalar::of(function).ok_or_else(|| unknown(function.name()))?)?);
        Ok(())
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, output: &mut Vec<u8>) -> Result<()> {
        output.extend(to_bytes(&Aggregate::of(function).ok_or_else(|| unknown(function.name()))?)?);
        Ok(())
    }

    fn try_decode(&self, _: &[u8], _: &[Plan], _: &TaskContext, _: &dyn Converter) -> Result<Plan> {
        internal_err!("only a worker decodes")
    }
}

impl Converter for Encoder {
    fn execution_plan_to_proto(&self, plan: &Plan, _: &dyn PhysicalExtensionCodec) -> Result<PhysicalPlanNode> {
        let nested =
            PhysicalExtensionNode { node: to_bytes(&Step::Nested(Self::encode(plan)?))?.into(), inputs: Vec::new() };
        Ok(PhysicalPlanNode { physical_plan_type: Some(PhysicalPlanType::Extension(nested)) })
    }

    fn physical_expr_to_proto(&self, expr: &Physical, _: &dyn PhysicalExtensionCodec) -> Result<PhysicalExprNode> {
        if !expr.is::<ScalarSubqueryExpr>() {
            return serialize_physical_expr_with_converter(expr, self, self);
        }
        // Subqueries have run by the time that the steps which use them are asked for rows.
        let value = expr.evaluate(&RecordBatch::new_empty(Arc::new(Schema::empty())))?.into_array(1)?;
        self.physical_expr_to_proto(
            &(Arc::new(Literal::new(ScalarValue::try_from_array(&value, 0)?)) as Physical),
            self,
        )
    }

    fn proto_to_execution_plan(&self, _: &PhysicalPlanNode, _: &PhysicalPlanDecodeContext<'_>) -> Result<Plan> {
        internal_err!("only a worker decodes")
    }

    fn proto_to_physical_expr(
        &self,
        _: &PhysicalExprNode,
        _: &Schema,
        _: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Physical> {
        internal_err!("only a worker decodes")
    }
}

fn unknown(function: &str) -> Error {
    Error::internal(format_args!("workers do not have the function {function}"))
}

/// Serves one task.
pub(super) struct Decoder {
    pub outpost: Arc<Outpost>,
    pub scans: Mutex<Vec<(usize, Monitor)>>,
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Decoder")
    }
}

impl PhysicalExtensionCodec for Decoder {
    /// The one converter sees the whole task, and so ties each runtime filter to the operator that sets it.
    fn try_decode(&self, bytes: &[u8], inputs: &[Plan], task: &TaskContext, converter: &dyn Converter) -> Result<Plan> {
        let context = PhysicalPlanDecodeContext::new(task, self);
        let plan_of = |bytes: Bytes| {
            converter.proto_to_execution_plan(&Message::decode(bytes).map_err(Error::internal)?, &context)
        };
        let input = || inputs.first().cloned().ok_or_else(|| internal_datafusion_err!("a step lost its input"));
        Ok(match from_bytes(bytes)? {
            Step::Task { plan, job, worker } => {
                let plan = finish(plan_of(plan)?, task.session_config().options())?;
                Arc::new(TaskExec::new(plan, job, worker, self.scans.lock().clone(), self.outpost.clone()))
            }
            Step::Nested(plan) => plan_of(plan)?,
            Step::Network(bytes) => DistributedCodec.try_decode(&bytes, inputs, task, converter)?,
            Step::Scan(place, share) => {
                let scan = share.into_scan(&self.outpost, &|bytes, schema| {
                    Ok(converter.proto_to_physical_expr(
                        &Message::decode(bytes).map_err(Error::internal)?,
                        schema,
                        &context,
                    )?)
                })?;
                self.scans.lock().push((place, scan.monitor().clone()));
                Arc::new(scan)
            }
            Step::Flatten(options) => FlattenExec::above(input()?, options)?,
            Step::Forget => ForgetExec::above(input()?),
        })
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        Ok(from_bytes::<Scalar>(bytes)?.into_function().ok_or_else(|| unknown(name))?)
    }

    fn try_decode_udaf(&self, name: &str, bytes: &[u8]) -> Result<Arc<AggregateUDF>> {
        Ok(from_bytes::<Aggregate>(bytes)?.into_function().ok_or_else(|| unknown(name))?)
    }

    fn try_encode(&self, _: Plan, _: &mut Vec<u8>, _: &dyn Converter) -> Result<()> {
        internal_err!("only a coordinator encodes")
    }
}
