//! RECLUSTER, and the functions that measure clustering.

use datafusion::sql::sqlparser::ast::ObjectName;
use serde::Serialize;

use super::command::parse_cluster_key;
use super::constant::Constant;
use super::context::Context;
use super::result::Output;
use crate::catalog::{Clustering, Lineage, ObjectKind};
use crate::error::{Error, ErrorKind, Result};
use crate::service::{ClusteringInfo, ReclusterReport};
use crate::store::format_time;
use crate::version::ObjectId;

pub(super) fn table_to_recluster(
    context: &Context<'_>,
    name: &ObjectName,
    if_exists: bool,
) -> Result<Option<ObjectId>> {
    let name = context.planner().name(name)?;
    match context.statement.resolve(&name, ObjectKind::Table) {
        Err(error) if if_exists && error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(table) if table.object.dynamic().is_some() && context.settings.branch.is_none() => Ok(Some(table.object.id)),
        _ => context.writable(&name).map(|table| Some(table.object.id)),
    }
}

pub(super) fn report(report: ReclusterReport) -> Result<Output> {
    Output::counts([
        ("partitions_replaced", report.partitions_replaced),
        ("partitions_written", report.partitions_written),
        ("rows_rewritten", report.rows_rewritten),
        ("bytes_rewritten", report.bytes_rewritten),
    ])
}

/// `arguments` are the key and the condition, as far as they are given.
fn measure(context: &Context<'_>, table: Lineage, arguments: &[Constant]) -> Result<ClusteringInfo> {
    let texts: Vec<String> = arguments.iter().map(Constant::text).collect::<Result<_>>()?;
    let parse = |text: &String| {
        parse_cluster_key(text).map_err(|error| error.within(format_args!("the key '{text}' is not like '(a, b)'")))
    };
    let key = texts.first().map(parse).transpose()?;
    context.statement.clustering_info(&context.on_branch(table)?, key.as_ref(), texts.get(1).map(String::as_str))
}

fn to_four_decimals(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}

pub(super) fn depth(context: &Context<'_>, table: Lineage, arguments: &[Constant]) -> Result<f64> {
    measure(context, table, arguments).map(|info| to_four_decimals(info.average_depth))
}

/// Snowflake's fields, in its order.
#[derive(Serialize)]
struct Information {
    cluster_by_keys: String,
    version: &'static str,
    total_partition_count: u64,
    total_constant_partition_count: u64,
    average_overlaps: f64,
    average_depth: f64,
    partition_depth_histogram: std::collections::BTreeMap<String, u64>,
    clustering_errors: Vec<Failure>,
}

#[derive(Serialize)]
struct Failure {
    timestamp: String,
    error: String,
}

pub(super) fn information(context: &Context<'_>, table: Lineage, arguments: &[Constant]) -> Result<String> {
    let failures = context.directory(|directory| directory.reader.clustering_errors(table.object.id))?;
    let info = measure(context, table, arguments)?;
    let buckets = info.depth_histogram.iter().map(|(depth, partitions)| (format!("{depth:05}"), *partitions));
    let failures = failures.into_iter().map(|(micros, error)| Failure { timestamp: format_time(micros), error });
    let information = Information {
        cluster_by_keys: info.key,
        version: "CLASSIC",
        total_partition_count: info.partitions,
        total_constant_partition_count: info.constant_partitions,
        average_overlaps: to_four_decimals(info.average_overlaps),
        average_depth: to_four_decimals(info.average_depth),
        partition_depth_histogram: buckets.collect(),
        clustering_errors: failures.collect(),
    };
    serde_json::to_string_pretty(&information).map_err(Error::internal)
}

impl Lineage {
    fn clustering(&self) -> Option<&Clustering> {
        self.table_definition().ok()?.clustering.as_ref()
    }

    pub(super) fn cluster_by(&self) -> Option<String> {
        Some(self.clustering()?.describe(&self.table_definition().ok()?.columns))
    }

    pub(super) fn is_reclustered(&self) -> bool {
        self.clustering().is_some_and(|key| !key.is_suspended)
    }
}
