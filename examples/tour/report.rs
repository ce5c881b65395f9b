//! Prints each step: its time, its result, and what it skipped, read and wrote.

use std::fmt::Display;
use std::time::Instant;

use firndb::Stats;

pub struct Step(Instant);

impl Step {
    pub fn begin(title: impl Display) -> Self {
        println!("{title}");
        Self(Instant::now())
    }

    pub fn end(self, result: impl Display, stats: Stats) {
        let Stats { partitions_total, partitions_scanned, partitions_written, .. } = stats;
        let written = format!("wrote {} in {}", size(stats.bytes_written), count(partitions_written, "partition"));
        let work = if partitions_total == 0 {
            written
        } else {
            let skipped = number(partitions_total.saturating_sub(partitions_scanned));
            let written = if partitions_written == 0 { "wrote no partition" } else { &written };
            format!(
                "skipped {skipped} of {}, read {}, {written}",
                count(partitions_total, "partition"),
                size(stats.bytes_scanned)
            )
        };
        self.end_with(format!("{result}\n{:14}{work}", ""));
    }

    pub fn end_with(self, result: impl Display) {
        println!("{:>12.1?}  {result}\n", self.0.elapsed());
    }
}

pub fn count(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

pub fn number(value: u64) -> String {
    if value < 1000 { value.to_string() } else { format!("{},{:03}", number(value / 1000), value % 1000) }
}

pub fn size(bytes: u64) -> String {
    match bytes {
        ..1_000 => format!("{bytes} B"),
        1_000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
