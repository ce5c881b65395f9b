//! Makes the shop's files, and works out from them, without firndb, what the mart must hold.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::{fs, io};

use serde_json::{Value, json};

const CUSTOMERS: u32 = 20;
const ORDERS_PER_DAY: u32 = 60;
const REGIONS: [&str; 3] = ["north", "south", "west"];

/// Lands one day's files. Some customers' moves are a day late, and one order is sent twice. Returns how many of the
/// events are malformed.
pub fn land_day(landing: &Path, day: u32, malformed: u32) -> io::Result<u32> {
    let mut random = fastrand::Rng::with_seed(day.into());
    let time = |day: u32, hour: u32, second: u32| format!("2026-03-{day:02} {hour:02}:00:{second:02}");
    let mut customers = Vec::new();
    for id in 0..CUSTOMERS {
        let region = REGIONS[random.usize(..REGIONS.len())];
        if day == 1 {
            customers.push(json!({"id": id, "region": region, "at": time(1, 0, 0)}).to_string());
        } else if random.u8(..4) == 0 {
            customers.push(json!({"id": id, "region": region, "at": time(day - id % 2, 12, day)}).to_string());
        }
    }
    let mut orders = Vec::new();
    for id in day * ORDERS_PER_DAY..(day + 1) * ORDERS_PER_DAY {
        let (customer, at, count) = (random.u32(..CUSTOMERS), time(day, random.u32(..24), 0), random.u32(1..4));
        let line = |sku| json!({"sku": format!("sku-{sku}"), "quantity": random.u32(1..5), "price": random.u32(1..4000) as f64 / 100.0});
        let lines: Vec<Value> = (0..count).map(line).collect();
        orders.push(json!({"id": id, "customer": customer, "at": at, "lines": lines}).to_string());
    }
    orders.push(orders[0].clone());
    orders.extend((0..malformed).map(|nth| match nth % 3 {
        0 => format!(r#"{{"id": {nth}, "customer": oops}}"#),
        1 => json!({"id": nth, "customer": 1, "at": "yesterday", "lines": [{"quantity": 1, "price": 1}]}).to_string(),
        _ => json!({"id": nth, "customer": 1, "at": time(day, 1, 0), "lines": [{"quantity": 1}]}).to_string(),
    }));
    for (folder, events) in [("orders", orders), ("customers", customers)] {
        fs::create_dir_all(landing.join(folder))?;
        fs::write(landing.join(folder).join(format!("day-{day:02}.json")), events.join("\n") + "\n")?;
    }
    Ok(malformed)
}

fn read_events(folder: &Path) -> io::Result<Vec<Value>> {
    let mut events = Vec::new();
    for file in fs::read_dir(folder)? {
        events.extend(
            fs::read_to_string(file?.path())?.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()),
        );
    }
    Ok(events)
}

/// Each day and region with its revenue, in order, as `2026-03-01 north 812.40`.
pub fn recompute_revenue(landing: &Path) -> io::Result<Vec<String>> {
    let moves = read_events(&landing.join("customers"))?;
    let sale = |order: &Value| {
        let at = order["at"].as_str().filter(|at| at.starts_with("2026"))?;
        let earlier = moves.iter().filter(|event| event["id"] == order["customer"] && event["at"].as_str() <= Some(at));
        let region = earlier.max_by_key(|event| event["at"].as_str())?["region"].as_str()?;
        let cents = |line: &Value| Some(line["quantity"].as_i64()? * (line["price"].as_f64()? * 100.0).round() as i64);
        Some((format!("{} {region}", &at[..10]), order["lines"].as_array()?.iter().map(cents).sum::<Option<i64>>()?))
    };
    let (mut seen, mut revenue) = (HashSet::new(), BTreeMap::<String, i64>::new());
    for order in read_events(&landing.join("orders"))? {
        if let Some((day_and_region, cents)) = sale(&order).filter(|_| seen.insert(order["id"].to_string())) {
            *revenue.entry(day_and_region).or_default() += cents;
        }
    }
    Ok(revenue.iter().map(|(key, cents)| format!("{key} {}.{:02}", cents / 100, cents % 100)).collect())
}
