//! Schedules: an interval, or a cron line in a time zone.

use chrono::DateTime;
use chrono_tz::{TZ_VARIANTS, Tz};
use croner::Cron;
use croner::parser::CronParser;

use crate::catalog::{RootState, TaskDefinition};
use crate::error::{Error, Result};
use crate::sql::error::excerpt;
use crate::store::MICROS_PER_DAY;

const SECOND: i64 = 1_000_000;
const MAX_INTERVAL_DAYS: i64 = 8;
const FORMS: &str = "write 'n SECONDS', 'n MINUTES', 'n HOURS' or 'USING CRON minute hour day month weekday zone'";

pub(crate) enum Schedule {
    Every { micros: i64 },
    Cron(Box<Cron>, Tz),
}

impl Schedule {
    pub fn of(definition: &TaskDefinition) -> Result<Option<Self>> {
        definition.schedule.as_deref().map(Self::parse).transpose()
    }

    pub(super) fn parse(text: &str) -> Result<Self> {
        let upper = text.to_uppercase();
        let parsed = match upper.split_whitespace().collect::<Vec<_>>()[..] {
            ["USING", "CRON", ref fields @ .., zone] if fields.len() == 5 => Self::cron(fields, zone),
            ["USING", "CRON", ..] => Err(format!("a cron line has five fields and a time zone; {FORMS}")),
            _ => Self::interval(upper.trim()),
        };
        parsed.map_err(|cause| Error::invalid(format!("the schedule '{}' is invalid: {cause}", excerpt(text, 100))))
    }

    fn interval(text: &str) -> Result<Self, String> {
        let (count, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let seconds = match unit.trim_start() {
            "S" | "SECOND" | "SECONDS" => 1,
            "M" | "MINUTE" | "MINUTES" => 60,
            "H" | "HOUR" | "HOURS" => 3600,
            _ => return Err(FORMS.to_owned()),
        };
        let micros = count.parse::<i64>().ok().and_then(|count| count.checked_mul(seconds * SECOND));
        match micros.filter(|micros| (SECOND..=MAX_INTERVAL_DAYS * MICROS_PER_DAY).contains(micros)) {
            Some(micros) => Ok(Self::Every { micros }),
            None => Err(format!("give an interval from 1 second to {MAX_INTERVAL_DAYS} days, or use cron")),
        }
    }

    fn cron(fields: &[&str], zone: &str) -> Result<Self, String> {
        let known = TZ_VARIANTS.iter().find(|known| known.name().eq_ignore_ascii_case(zone));
        let zone = known.ok_or("its time zone is unknown; use a name such as UTC or America/Los_Angeles")?;
        // Sloppy ranges are steps with only a start, as in `5/15`.
        let parsed = CronParser::builder().sloppy_ranges(true).build().parse(&fields.join(" "));
        let mut cron = parsed.map_err(|cause| format!("its cron line is malformed ({cause}); {FORMS}"))?;
        // Unless a field counts as a wildcard, croner moves a local time that is skipped, and runs a repeated one once.
        cron.pattern.seconds.from_wildcard = true;
        let schedule = Self::Cron(Box::new(cron), *zone);
        schedule.tick_after(0, 0).ok_or("its cron line never matches; name a day that the month has")?;
        Ok(schedule)
    }

    /// The first tick of a resumed root that has been neither run nor dropped.
    pub fn next_tick(&self, resumed_at: i64, state: RootState) -> Option<i64> {
        self.tick_after(resumed_at, state.served_until.unwrap_or(resumed_at).max(resumed_at))
    }

    fn tick_after(&self, start: i64, after: i64) -> Option<i64> {
        match self {
            Self::Every { micros } => after.checked_add(micros - after.checked_sub(start)? % micros),
            Self::Cron(cron, zone) => {
                let after = DateTime::from_timestamp(after.div_euclid(SECOND), 0)?.with_timezone(zone);
                cron.find_next_occurrence(&after, false).ok().map(|tick| tick.timestamp_micros())
            }
        }
    }
}
