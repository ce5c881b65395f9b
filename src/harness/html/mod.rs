//! The report as one page. Every name and query passes through [`text`], so it cannot become markup.

mod charts;

use super::ranges::{Axis, MAX_DRAWN_PARTITIONS};
use super::{Layout, Report, units};
use crate::types::display_name;

const STYLE: &str = include_str!("style.css");
const MAX_DRAWN_COLUMNS: usize = 2;

fn text(raw: &str) -> String {
    raw.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// The layouts that are drawn, each with the class that colours it.
type Sides<'a> = [(&'static str, &'a Layout)];

pub(super) fn page(report: &Report) -> String {
    let best = Some(report.recommendation.best_layout).filter(|position| *position > 0);
    let drawn = [("before", report.layouts.first()), ("after", best.and_then(|best| report.layouts.get(best)))];
    let sides: Vec<_> = drawn.into_iter().filter_map(|(class, layout)| Some((class, layout?))).collect();
    let table = text(&report.table);
    format!(
        r#"<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Pruning of {table}</title><style>{STYLE}</style></head>
<body><h1>Pruning of {table} <small>{}</small></h1>
{}{}{}{}</body></html>
"#,
        report.subject(),
        verdict(report),
        ranges(&sides, report.recommendation.key.is_some()),
        queries(report, &sides),
        layouts(report),
    )
}

fn verdict(report: &Report) -> String {
    let advice = &report.recommendation;
    let statement = advice.statement.as_ref().map(|sql| format!("<pre>{}</pre>", text(sql))).unwrap_or_default();
    let class = if advice.key.is_some() { "after" } else { "before" };
    let warnings = report.warnings.iter().map(|warning| format!("<p class=\"warning\">Warning: {}</p>", text(warning)));
    let warnings: String = warnings.collect();
    format!("<div class=\"verdict {class}\"><p>{}</p>{statement}</div>{warnings}\n", text(&advice.summary))
}

fn ranges(sides: &Sides<'_>, is_recommended: bool) -> String {
    let (Some((_, before)), Some((_, after))) = (sides.first(), sides.last()) else { return String::new() };
    // The key's own columns show best what it does.
    let mut columns: Vec<usize> = (0..before.ranges.len().min(after.ranges.len())).collect();
    let name = |column: usize| display_name(before.ranges[column].column.name());
    columns.sort_by_key(|column| !after.name().contains(&name(*column)));
    columns.truncate(MAX_DRAWN_COLUMNS);
    if columns.is_empty() {
        return String::new();
    }
    let axes: Vec<Axis> = columns.iter().map(|at| Axis::spanning(&before.ranges[*at], &after.ranges[*at])).collect();
    let side = |(class, layout): &(&str, &Layout)| {
        let series = |(column, axis): (&usize, &Axis)| charts::Series {
            name: name(*column),
            labels: axis.labels(),
            ranges: layout.ranges[*column].along(axis),
        };
        let series: Vec<_> = columns.iter().zip(&axes).map(series).collect();
        let mut panels: String = series.iter().map(charts::ranges).collect();
        if let [across, up] = series.as_slice() {
            panels += &charts::boxes(across, up);
        }
        let tag = if *class == "after" && !is_recommended { "after, not worth it" } else { class };
        let (name, share) = (text(&layout.name()), units::percent(layout.scanned_share()));
        format!(
            "<div class=\"side {class}\"><div><span class=\"tag\">{tag}</span><h3>{name}</h3><b>{share}</b>\
             <p class=\"note\">of {} partitions scanned by the average query</p></div>{panels}</div>\n",
            units::count(layout.partitions)
        )
    };
    let is_sampled = sides.iter().any(|(_, layout)| layout.partitions > MAX_DRAWN_PARTITIONS as u64);
    format!(
        "<h2>The partitions' ranges</h2><p class=\"note\">Each bar or box is a partition, from its least value to its \
         greatest. A filter can skip those that it does not touch.{}</p>\n{}",
        if is_sampled { " An even sample of the partitions is drawn." } else { "" },
        sides.iter().map(side).collect::<String>()
    )
}

fn queries(report: &Report, sides: &Sides<'_>) -> String {
    let heading = |(class, layout): &(&str, &Layout)| format!("<th class=\"{class}\">{}</th>", text(&layout.name()));
    let mut rows = String::new();
    for (index, query) in report.queries.iter().enumerate() {
        let bar = |(class, layout): &(&str, &Layout)| {
            let bar = layout.queries.get(index).map(|cost| charts::share(cost, layout.partitions));
            format!("<td class=\"{class}\">{}</td>", bar.unwrap_or_default())
        };
        rows += &format!(
            "<tr><td>{}</td><td class=\"name\"><code>{}</code></td>{}</tr>\n",
            query.line,
            text(&query.sql),
            sides.iter().map(bar).collect::<String>()
        );
    }
    format!(
        "<h2>The share of partitions that each query scans</h2><p class=\"note\">The pale bar is what was scanned, and \
         the solid one what holds matching rows. The tick is the fewest partitions that those rows could fill.</p>\n\
         <table class=\"queries\"><tr><th>line</th><th class=\"name\">query</th>{}</tr>\n{rows}</table>\n",
        sides.iter().map(heading).collect::<String>()
    )
}

fn layouts(report: &Report) -> String {
    let row = |(position, layout): (usize, &Layout)| {
        format!(
            "<tr{}><td class=\"name\">{}</td>{}</tr>\n",
            if report.is_chosen(position) { " class=\"chosen\"" } else { "" },
            text(&layout.name()),
            layout.figures().map(|figure| format!("<td>{figure}</td>")).concat()
        )
    };
    format!(
        "<h2>All layouts</h2><p class=\"note\">Totals for one run of every query: the partitions scanned, those that \
         hold matching rows, the fewest that those rows could fill, and the bytes scanned.</p>\n\
         <table><tr><th class=\"name\">layout</th>{}</tr>\n{}</table>\n",
        Layout::HEADINGS.map(|heading| format!("<th>{heading}</th>")).concat(),
        report.layouts.iter().enumerate().map(row).collect::<String>()
    )
}
