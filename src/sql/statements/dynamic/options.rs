//! The options that schedule a dynamic table and choose how it is refreshed.

use crate::catalog::{Directory, Dynamic, Flavor, Lag, Lineage, RefreshMode};
use crate::error::{Error, Result};
use crate::sql::constant::{Constant, Properties};
use crate::sql::error::excerpt;

const MAX_LAG_DAYS: u32 = 365;

/// The value of an option, which must be one of these words.
pub(super) fn word(
    properties: &mut Properties,
    name: &'static str,
    words: &[&'static str],
) -> Result<Option<&'static str>> {
    let Some(given) = properties.take(name, Constant::text)? else { return Ok(None) };
    let found = words.iter().copied().find(|word| word.eq_ignore_ascii_case(&given));
    let invalid = || Error::invalid(format!("{name} cannot be {}; write {}", excerpt(&given, 100), words.join(", ")));
    found.ok_or_else(invalid).map(Some)
}

fn lag(value: &Constant) -> Result<Lag> {
    let given = value.text()?;
    let text = given.trim().to_lowercase();
    if text == "downstream" {
        return Ok(Lag::Downstream);
    }
    let (count, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim_start();
    let size = Lag::UNITS.into_iter().find(|(name, _)| *name == unit.strip_suffix('s').unwrap_or(unit));
    let seconds = count.parse::<u32>().ok().zip(size).and_then(|(count, (_, size))| count.checked_mul(size));
    seconds.filter(|seconds| (1..=MAX_LAG_DAYS * 86_400).contains(seconds)).map(Lag::Seconds).ok_or_else(|| {
        Error::invalid(format!(
            "TARGET_LAG cannot be '{}'; write DOWNSTREAM, or 'n seconds', minutes, hours or days, from 1 second to \
             {MAX_LAG_DAYS} days",
            excerpt(&given, 100)
        ))
    })
}

/// Takes TARGET_LAG, SCHEDULER and WAREHOUSE. `has_lag` tells whether `dynamic` has a schedule that may stay.
pub(super) fn take_schedule(dynamic: &mut Dynamic, properties: &mut Properties, has_lag: bool) -> Result<()> {
    if dynamic.flavor == Flavor::MaterializedView {
        return Ok(());
    }
    properties.apply("WAREHOUSE", Constant::text, &mut dynamic.warehouse)?;
    let keeps_lag = has_lag && !properties.has("TARGET_LAG");
    dynamic.lag = match (properties.take("TARGET_LAG", lag)?, word(properties, "SCHEDULER", &["ENABLE", "DISABLE"])?) {
        (Some(_), Some("DISABLE")) => {
            return Err(Error::invalid("SCHEDULER = DISABLE allows no TARGET_LAG; leave one of them out"));
        }
        (Some(lag), _) => lag,
        (None, Some("DISABLE")) => Lag::Unscheduled,
        (None, scheduler) if keeps_lag && (scheduler.is_none() || dynamic.joins_graphs()) => dynamic.lag,
        (None, _) => return Err(Error::invalid("it needs a TARGET_LAG; give one, or SCHEDULER = DISABLE")),
    };
    Ok(())
}

/// `None` is AUTO, for a query.
pub(super) fn take_mode(properties: &mut Properties, is_custom: bool) -> Result<Option<RefreshMode>> {
    let words = ["AUTO", "INCREMENTAL", "ADAPTIVE", "FULL", "CUSTOM_INCREMENTAL"];
    match (word(properties, "REFRESH_MODE", &words)?.unwrap_or("AUTO"), is_custom) {
        ("AUTO" | "CUSTOM_INCREMENTAL", true) => Ok(Some(RefreshMode::Custom)),
        (mode, true) => {
            Err(Error::invalid(format!("REFRESH USING cannot go with REFRESH_MODE = {mode}; leave that out")))
        }
        ("CUSTOM_INCREMENTAL", _) => Err(Error::invalid("CUSTOM_INCREMENTAL needs REFRESH USING (…) in place of AS")),
        ("INCREMENTAL", _) => Ok(Some(RefreshMode::Incremental)),
        ("ADAPTIVE", _) => Ok(Some(RefreshMode::Adaptive)),
        ("FULL", _) => Ok(Some(RefreshMode::Full)),
        _ => Ok(None),
    }
}

/// No table may ask to be fresher than one that it reads.
pub(super) fn check_lags(directory: Directory<'_>, table: &Lineage) -> Result<()> {
    let check = |reader: &Lineage, source: &Lineage| match (reader.dynamic()?.lag, source.dynamic()?.lag) {
        (Lag::Seconds(own), Lag::Seconds(upstream)) if own < upstream => Err(Error::invalid(format!(
            "the TARGET_LAG of {reader} would be shorter than that of {source}, which is upstream; lengthen the one, \
             or make the other DOWNSTREAM"
        ))),
        _ => Ok(()),
    };
    directory.upstream_of(table.dynamic()?)?.iter().try_for_each(|source| check(table, source))?;
    if table.object.created == Default::default() {
        return Ok(());
    }
    for other in directory.dynamic_tables()? {
        if directory.upstream_of(other.dynamic()?)?.iter().any(|source| source.object.id == table.object.id) {
            check(&other, table)?;
        }
    }
    Ok(())
}
