//! Decides whether any key is worth its rewrite. It goes by bytes and partitions, which repeat, and never by time.

use serde::Serialize;

use super::{Layout, units};

/// A smaller gain than this would not survive a small change in the workload.
const LEAST_SAVING: f64 = 0.2;
/// Of keys whose savings differ by less, the first tried wins, as it is the simplest.
const TIE: f64 = 0.02;

/// The verdict on the keys that were tried.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Recommendation {
    /// What should follow `CLUSTER BY`, or `None` if no key is worth it.
    pub key: Option<String>,
    /// The statement that sets the key.
    pub statement: Option<String>,
    /// The position in [`Report::layouts`](super::Report::layouts) of the recommended key or, failing that, of the
    /// one that came nearest. It is 0 if no key was tried.
    pub best_layout: usize,
    /// The share of the workload's bytes that this layout saves.
    pub saving: f64,
    /// After how many runs of the workload it has saved the bytes that its rewrite reads and writes, if ever.
    pub payback_runs: Option<u64>,
    /// The verdict, with its gain and cost, in words.
    pub summary: String,
}

struct Gain<'a> {
    position: usize,
    before: &'a Layout,
    after: &'a Layout,
}

impl Gain<'_> {
    fn bytes_saved(&self) -> u64 {
        self.before.total.bytes_scanned.saturating_sub(self.after.total.bytes_scanned)
    }

    fn saving(&self) -> f64 {
        self.bytes_saved() as f64 / self.before.total.bytes_scanned.max(1) as f64
    }

    fn payback_runs(&self) -> Option<u64> {
        (self.bytes_saved() > 0).then(|| (2 * self.after.bytes_rewritten).div_ceil(self.bytes_saved()))
    }

    /// Why the key is not worth it.
    fn objection(&self, payback_limit: u64) -> Option<String> {
        match self.payback_runs() {
            None => Some("scans no fewer bytes than arrival order".into()),
            Some(_) if self.saving() < LEAST_SAVING => {
                Some(format!("saves only {} of the bytes scanned", units::percent(self.saving())))
            }
            Some(_) if self.after.total.partitions_scanned >= self.before.total.partitions_scanned => {
                Some("scans no fewer partitions than arrival order".into())
            }
            Some(runs) if runs > payback_limit => Some(format!(
                "needs {} of the workload to repay its rewrite, and the limit is {payback_limit}",
                runs_in_words(runs)
            )),
            Some(_) => None,
        }
    }

    fn in_words(&self) -> String {
        let (before, after) = (self.before, self.after);
        format!(
            "Cluster by {}. The workload then scans {} of the partitions instead of {}, and {} instead of {}. \
             Reclustering wrote {} in {}, which is repaid after {} of the workload.",
            after.name(),
            units::percent(after.scanned_share()),
            units::percent(before.scanned_share()),
            units::bytes(after.total.bytes_scanned),
            units::bytes(before.total.bytes_scanned),
            units::bytes(after.bytes_rewritten),
            units::seconds(after.rewrite_seconds),
            runs_in_words(self.payback_runs().unwrap_or(0)),
        )
    }
}

fn runs_in_words(runs: u64) -> String {
    format!("{} {}", units::count(runs), if runs == 1 { "run" } else { "runs" })
}

impl Recommendation {
    /// `layouts` are arrival order and then the keys, all in partitions of one size.
    pub(super) fn choose(table: &str, layouts: &[Layout], payback_limit: u64) -> Self {
        let keyed = layouts.iter().enumerate().skip(1);
        let mut gains: Vec<Gain<'_>> =
            keyed.map(|(position, after)| Gain { position, before: &layouts[0], after }).collect();
        if gains.iter().any(|gain| gain.objection(payback_limit).is_none()) {
            gains.retain(|gain| gain.objection(payback_limit).is_none());
        }
        let greatest = gains.iter().map(Gain::saving).fold(0.0, f64::max);
        let best = gains.iter().find(|gain| gain.saving() + TIE >= greatest);
        let verdict = match best.map(|best| (best, best.objection(payback_limit))) {
            Some((best, None)) => Ok(best),
            _ if layouts.iter().all(|layout| layout.partitions == 1) => {
                Err("the table fits in one partition, so there is nothing to skip".to_owned())
            }
            Some((best, Some(objection))) => Err(format!("the best, {}, {objection}", best.after.name())),
            None => Err("no filter rules out any rows of the table".to_owned()),
        };
        let key = verdict.as_ref().ok().and_then(|best| best.after.key.clone());
        Self {
            statement: key.as_ref().map(|key| format!("ALTER TABLE {table} CLUSTER BY {key};")),
            key,
            best_layout: best.map_or(0, |best| best.position),
            saving: best.map_or(0.0, Gain::saving),
            payback_runs: best.and_then(Gain::payback_runs),
            summary: verdict.map_or_else(|reason| format!("No clustering key is worth it: {reason}."), Gain::in_words),
        }
    }
}
