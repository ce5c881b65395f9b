//! The manual's SQL runs, its links lead somewhere, and it agrees with the program's help.
//!
//! A page's `sql` blocks run in order, in one session and an empty directory. The script beside this file that has the
//! page's name, if there is one, runs first and makes what the examples take for granted.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<PathBuf> {
    let entries = |folder| fs::read_dir(Path::new(ROOT).join(folder)).unwrap().map(|entry| entry.unwrap().path());
    entries("").chain(entries("docs")).filter(|path| path.extension().is_some_and(|end| end == "md")).collect()
}

fn read(page: &Path) -> String {
    fs::read_to_string(page).unwrap()
}

/// Blanks every line but those fenced as `language`, so that line numbers stay the page's. `None` keeps the prose.
fn only(language: Option<&str>, page: &str) -> String {
    let (mut fence, mut kept) = (None, String::new());
    for line in page.lines() {
        match line.strip_prefix("```") {
            Some(opened) => fence = fence.is_none().then_some(opened),
            None if fence == language => kept += line,
            None => {}
        }
        kept.push('\n');
    }
    kept
}

/// Its output or, if it failed, its errors.
fn firndb(directory: &Path, arguments: &[&str]) -> Result<String, String> {
    let output = Command::new(env!("CARGO_BIN_EXE_firndb")).current_dir(directory).args(arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn every_sql_example_runs() {
    let (mut faults, mut pages_run) = (String::new(), 0);
    let server = Regex::new(r"(?i)\b(s3|gs|gcs|az|azure|https?)://|\bWORKERS\s*=").unwrap();
    for page in pages() {
        let (script, name) = (only(Some("sql"), &read(&page)), page.file_name().unwrap().to_str().unwrap());
        if script.trim().is_empty() {
            continue;
        }
        assert!(!server.is_match(&script), "{name} has an example that would call a server; fence it as sql,no_run");
        let directory = tempfile::tempdir().unwrap();
        let fixture = Path::new(ROOT).join("tests/suite/manual").join(name).with_extension("sql");
        if fixture.exists() {
            firndb(directory.path(), &["db", "-f", fixture.to_str().unwrap()]).unwrap();
        }
        fs::write(directory.path().join(name), script).unwrap();
        faults.extend(firndb(directory.path(), &["db", "-f", name]).err());
        pages_run += 1;
    }
    assert!(pages_run > 10 && faults.is_empty(), "of {pages_run} pages:\n{faults}");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let has_heading = |page: &Path, wanted: &str| {
        only(None, &read(page)).lines().filter_map(|line| line.split_once("# ")).any(|(_, text)| anchor(text) == wanted)
    };
    let mut broken = Vec::new();
    for page in pages() {
        for found in link.captures_iter(&only(None, &read(&page))) {
            let target = if found[1].is_empty() { page.clone() } else { page.parent().unwrap().join(&found[1]) };
            if !target.exists() || found.get(2).is_some_and(|wanted| !has_heading(&target, wanted.as_str())) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let readme = read(&Path::new(ROOT).join("README.md"));
    for page in pages().iter().map(|page| page.strip_prefix(ROOT).unwrap().to_str().unwrap()) {
        assert!(page == "README.md" || readme.contains(&format!("]({page})")), "{page}");
    }
}

#[test]
fn every_command_and_option_has_help_a_completion_and_a_place_in_the_manual() {
    let directory = tempfile::tempdir().unwrap();
    let manual: String = pages().iter().map(|page| read(page)).collect();
    let scripts = ["bash", "zsh", "fish"].map(|shell| firndb(directory.path(), &["completions", shell]).unwrap());
    let (mut commands, mut seen) = (vec![Vec::<String>::new()], BTreeSet::new());
    while let Some(command) = commands.pop() {
        let words: Vec<&str> = command.iter().map(String::as_str).chain(["-h"]).collect();
        for section in firndb(directory.path(), &words).unwrap().split("\n\n") {
            let Some((title @ ("Commands" | "Arguments" | "Options"), entries)) = section.split_once(":\n") else {
                continue;
            };
            for entry in entries.lines().map(str::trim) {
                let (usage, about) = entry.split_once("  ").unwrap_or((entry, ""));
                assert!(about.trim().starts_with(char::is_uppercase), "{command:?} does not explain {usage}");
                let name = match (title, usage.split(' ').find(|word| word.starts_with("--"))) {
                    ("Commands", _) if usage != "help" => {
                        commands.push([&command[..], &[usage.to_owned()]].concat());
                        usage
                    }
                    (_, Some(option)) => option,
                    _ => continue,
                };
                assert!(manual.contains(name), "the manual lacks {name}");
                assert!(scripts.iter().all(|script| script.contains(name.trim_start_matches('-'))), "{name}");
                seen.insert(name.to_owned());
            }
        }
    }
    for name in ["serve", "--disk-cache", "--at-version", "--payback-runs", "--listen", "completions"] {
        assert!(seen.contains(name), "the help lacks {name}");
    }
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0, "asking for help made a database");
}
