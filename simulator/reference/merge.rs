//! Merging, as a nested loop over the target's rows and the source's.

use super::rows::{admit, bind, cell, column_id, fits, rows_of};
use super::writing::Edit;
use super::*;

/// The updates and deletes, and the rows to insert.
pub fn merge(columns: &Columns, target: &Rows, merge: &Merge) -> Verdict<(Edit, Vec<Row>)> {
    let source = rows_of(columns, &merge.source)?;
    let keys = merge.keys.iter().map(|name| column_id(columns, name)).collect::<Verdict<Vec<_>>>()?;
    skip_unless(!merge.clauses.is_empty())?;
    skip_unless(source.iter().all(|row| keys.iter().all(|key| fits(&columns[key], row[key]))))?;
    let joins =
        |new: &Row, old: &Row| keys.iter().all(|key| new[key].is_some() && new[key] == cell(columns, old, *key));
    let mut clauses = Vec::new();
    for Clause { when, of_source, of_target, action } in &merge.clauses {
        if let Action::Copy(name) | Action::Set(name, _) = action {
            column_id(columns, name)?;
        }
        clauses.push((*when, bind(columns, of_source)?, bind(columns, of_target)?, *action));
    }
    // The values that the first clause to fire writes, which are `None` if it deletes.
    let fire = |when: When, new: &Row, old: &Row| {
        let (.., action) =
            clauses.iter().find(|(its, of_new, of_old, _)| *its == when && of_new(new) && of_old(old))?;
        let id = |name| column_id(columns, name).unwrap();
        Some(match *action {
            Action::CopyAll => Some(new.clone()),
            Action::Copy(name) => Some(Row::from([(id(name), new[&id(name)])])),
            Action::Set(name, value) => Some(Row::from([(id(name), value)])),
            Action::Delete => None,
        })
    };
    let (mut edit, absent) = (Edit::default(), Row::new());
    for (id, old) in target {
        let matches: Vec<&Row> = source.iter().filter(|new| joins(new, old)).collect();
        let mut fired: Vec<_> = matches.iter().filter_map(|new| fire(When::Matched, new, old)).collect();
        if matches.is_empty() {
            fired.extend(fire(When::NotMatchedBySource, &absent, old));
        }
        match &fired[..] {
            [] => {}
            [Some(values)] => {
                edit.updated.insert(*id, admit(columns, old.clone().into_iter().chain(values.clone()).collect())?);
            }
            _ if fired.iter().all(Option::is_none) => edit.deleted.push(*id),
            _ => return Err(Stop::Refused(Refusal::Invalid)),
        }
    }
    let unmatched = source.iter().filter(|new| !target.values().any(|old| joins(new, old)));
    Ok((edit, unmatched.filter_map(|new| fire(When::NotMatched, new, &absent)?).collect()))
}
