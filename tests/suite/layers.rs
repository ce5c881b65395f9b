//! The source's imports point one way, in the order of docs/architecture.md.

use std::fs;
use std::path::Path;

use crate::support::files_below;

/// Each may use those before it.
const LAYERS: &str = "error limits monitor types store partition version catalog prune compute warehouse \
                      table service iceberg sql pipeline harness cli fuzzing";
/// `lib.rs` hands these to the core, with stand-ins for a build without SQL.
const HANDED_IN: [&str; 2] = ["compile_expression", "pipeline_duties"];

/// Without comments, and without the unit tests at its end, which may use any layer.
fn code_of(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty())
}

/// The `a` of `crate::a::b`, and both names of `crate::{A, B}`.
fn names_at_root(code: &str) -> impl Iterator<Item = &str> {
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.filter_map(|path| words(path).next())
}

/// The position of a layer, or of the layer from which `lib.rs` takes a name.
fn rank(name: &str, lib: &str) -> Option<usize> {
    let position = |layer: &str| words(LAYERS).position(|known| known == layer);
    let mut imports = lib.split("use ").skip(1).filter_map(|rest| rest.split(';').next());
    position(name).or_else(|| words(imports.find(|import| words(import).any(|word| word == name))?).find_map(position))
}

#[test]
fn no_layer_uses_one_that_builds_on_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (lib, mut breaches, mut checked) = (code_of(&source.join("lib.rs")), Vec::new(), 0);
    for file in files_below(&source) {
        let path = file.strip_prefix(&source).unwrap().to_str().unwrap();
        if !path.ends_with(".rs") || ["lib.rs", "main.rs"].contains(&path) {
            continue;
        }
        let own = rank(words(path).next().unwrap(), &lib).unwrap_or_else(|| panic!("{path} is in no layer"));
        for name in names_at_root(&code_of(&file)).filter(|name| !HANDED_IN.contains(name)) {
            checked += 1;
            if rank(name, &lib).is_none_or(|used| used > own) {
                breaches.push(format!("{path} uses crate::{name}"));
            }
        }
    }
    assert!(checked > 0, "no imports were found in {}", source.display());
    assert!(breaches.is_empty(), "{breaches:#?}");
}
