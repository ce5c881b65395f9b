//! Pruning a million partitions: `cargo bench --no-default-features --bench million`.

fn main() -> firndb::Result<()> {
    for (label, time) in firndb::time_pruning_a_million_partitions()? {
        println!("{label}: {time:.2?}");
    }
    Ok(())
}
