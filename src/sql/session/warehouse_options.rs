//! A warehouse's `NAME = value` options.

use crate::catalog::{Scaling, WarehouseDefinition, WarehouseSize};
use crate::error::{Error, Result};
use crate::sql::command::WarehouseOptions;
use crate::sql::constant::{Constant, Properties};
use crate::sql::error::excerpt;
use crate::sql::query::Planner;

const MAX_CLUSTERS: u32 = 10;

/// Options with their values.
pub(super) struct Given {
    pub properties: Properties,
    workers: Option<Vec<String>>,
}

impl Given {
    pub fn evaluate(planner: &Planner<'_>, options: &WarehouseOptions) -> Result<Self> {
        let evaluate = |expr| address(Constant::evaluate(planner, "WORKERS", expr)?.text()?);
        let workers = options.workers.as_ref().map(|all| all.iter().map(evaluate).collect()).transpose()?;
        Ok(Self { properties: Properties::evaluate(planner, &options.properties)?, workers })
    }

    pub fn apply(self, definition: &mut WarehouseDefinition) -> Result<()> {
        let mut given = self.properties;
        if let Some(workers) = self.workers {
            definition.workers = workers;
        }
        // The grammar has taken it. This is for the list of options in an error.
        given.take("WORKERS", Constant::text)?;
        given.apply("WAREHOUSE_SIZE", size, &mut definition.size)?;
        given.apply("SCALING_POLICY", scaling, &mut definition.scaling)?;
        given.apply("AUTO_SUSPEND", seconds_or_never, &mut definition.auto_suspend_seconds)?;
        given.apply("AUTO_RESUME", Constant::boolean, &mut definition.auto_resume)?;
        given.apply("COMMENT", Constant::text, &mut definition.comment)?;
        given.apply_within("MIN_CLUSTER_COUNT", 1..=MAX_CLUSTERS, &mut definition.min_clusters)?;
        given.apply_within("MAX_CLUSTER_COUNT", 1..=MAX_CLUSTERS, &mut definition.max_clusters)?;
        given.apply_within("MAX_CONCURRENCY_LEVEL", 1..=1000, &mut definition.concurrency)?;
        given.apply_within(
            "STATEMENT_QUEUED_TIMEOUT_IN_SECONDS",
            0..=u32::MAX,
            &mut definition.queue_timeout_seconds,
        )?;
        given.finish("warehouse")?;
        check(definition)
    }
}

fn check(definition: &WarehouseDefinition) -> Result<()> {
    let (least, most, workers) = (definition.min_clusters(), definition.max_clusters(), &definition.workers);
    if least > most {
        return Err(Error::invalid(format!(
            "MIN_CLUSTER_COUNT = {least} is above MAX_CLUSTER_COUNT = {most}; raise that"
        )));
    }
    if !workers.is_empty() && (definition.size.is_some() || most > 1) {
        return Err(Error::invalid(
            "WORKERS are one cluster that their operator sizes, so they cannot go with WAREHOUSE_SIZE or more clusters; \
             leave out or UNSET the one or the other",
        ));
    }
    let mut seen = std::collections::HashSet::new();
    match workers.iter().find(|worker| !seen.insert(*worker)) {
        Some(repeated) => Err(Error::invalid(format!("WORKERS has {repeated} twice; give it once"))),
        None => Ok(()),
    }
}

/// What is refused is not repeated, since it may hold a password.
fn address(text: String) -> Result<String> {
    let place = ["http://", "https://"].iter().find_map(|scheme| text.strip_prefix(scheme)).unwrap_or(&text);
    let is_valid = place.rsplit_once(':').is_some_and(|(host, port)| {
        let is_host = match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(numeric) => numeric.parse::<std::net::Ipv6Addr>().is_ok(),
            None => !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)),
        };
        is_host && !port.starts_with('+') && port.parse::<u16>().is_ok_and(|port| port > 0)
    });
    let malformed = || Error::invalid("an address in WORKERS is malformed; write 'host:port' or 'https://host:port'");
    is_valid.then_some(text).ok_or_else(malformed)
}

fn size(value: &Constant) -> Result<WarehouseSize> {
    let text = value.text()?;
    WarehouseSize::parse(&text).ok_or_else(|| {
        let known = "XSMALL, SMALL, MEDIUM, LARGE, XLARGE, XXLARGE, XXXLARGE, X4LARGE, X5LARGE or X6LARGE";
        Error::invalid(format!("WAREHOUSE_SIZE cannot be {}; write {known}", excerpt(&text, 100)))
    })
}

fn scaling(value: &Constant) -> Result<Scaling> {
    let text = value.text()?;
    let found = [Scaling::Standard, Scaling::Economy].into_iter().find(|it| it.keyword().eq_ignore_ascii_case(&text));
    found.ok_or_else(|| {
        Error::invalid(format!("SCALING_POLICY cannot be {}; write STANDARD or ECONOMY", excerpt(&text, 100)))
    })
}

fn seconds_or_never(value: &Constant) -> Result<u32> {
    value.text_or_null()?.map_or(Ok(0), |_| value.whole())
}
