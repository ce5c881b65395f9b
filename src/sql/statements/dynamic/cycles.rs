//! Refuses to commit a definition or a name by which a dynamic table would come to read itself.
//!
//! Names are looked up afresh for each refresh, so replacing or renaming anything can close a cycle.

use std::collections::HashSet;

use crate::catalog::{Definition, Directory, Lineage, ObjectKind, RefreshMode};
use crate::error::{Error, Result};
use crate::sql::command::{Alteration, Change, Define, DynamicChange, parse_query, parse_refresh_clause};
use crate::sql::syntax::{self, Node, for_each_node};
use crate::table::Statement;
use crate::types::{Name, display_name};
use crate::version::ObjectId;

/// The error for a path of objects, each of which reads the next, and the last the first.
pub(super) fn cycle(path: &[Lineage]) -> Error {
    let names: Vec<_> = path.iter().chain(path.first()).map(|step| display_name(&step.object.name)).collect();
    Error::invalid(format!("dynamic tables cannot form a cycle, as in {}; break it", names.join(" reads ")))
}

impl Define {
    pub(in crate::sql::statements) fn may_close_cycle(&self) -> bool {
        let renames = |alteration: &Alteration| matches!(alteration, Alteration::Rename(_) | Alteration::Swap(_));
        match self {
            Self::Create(create) => matches!(create.kind, ObjectKind::View | ObjectKind::Schema | ObjectKind::Database),
            Self::Alter(alter) => renames(&alter.alteration),
            Self::ChangeDynamic(command) => match &command.change {
                DynamicChange::AsTable(alteration) => renames(alteration),
                change => matches!(change, DynamicChange::Undrop),
            },
            other => matches!(other, Self::CreateDynamic(_) | Self::Undrop { .. }),
        }
    }
}

pub(in crate::sql::statements) fn refuse_cycles_at_commit(statement: &mut Statement<'_>) {
    statement.at_commit(|_, directory| {
        let mut cleared = HashSet::new();
        directory.dynamic_tables()?.into_iter().try_for_each(|table| walk(directory, table, &mut cleared))
    });
}

fn walk(directory: Directory<'_>, start: Lineage, cleared: &mut HashSet<ObjectId>) -> Result<()> {
    let (mut path, mut waiting): (Vec<Lineage>, _) = (Vec::new(), vec![vec![start]]);
    while let Some(siblings) = waiting.last_mut() {
        let Some(next) = siblings.pop() else {
            waiting.pop();
            cleared.extend(path.pop().map(|done| done.object.id));
            continue;
        };
        if let Some(start) = path.iter().position(|step| step.object.id == next.object.id) {
            if path[start..].iter().any(|step| step.object.dynamic().is_some()) {
                return Err(cycle(&path[start..]));
            }
        } else if !cleared.contains(&next.object.id) {
            let in_its_schema = Directory { scope: &next.scope(None), ..directory };
            // What a name fails to mean is for a refresh to report.
            let read = |name: &Name| in_its_schema.resolve_any(name, ObjectKind::Table).ok();
            waiting.push(names_read(&next)?.iter().filter_map(read).collect());
            path.push(next);
        }
    }
    Ok(())
}

fn names_read(object: &Lineage) -> Result<Vec<Name>> {
    let (mut read, mut given_by_with) = (Vec::new(), Vec::new());
    let note = |node: Node<'_>| match node {
        Node::Query(query) => {
            given_by_with
                .extend(query.with.iter().flat_map(|with| &with.cte_tables).map(|it| it.alias.name.value.clone()));
        }
        Node::Relation(name) => read.extend(syntax::name(name).ok()),
        _ => {}
    };
    match (&object.object.definition, object.object.dynamic()) {
        (Definition::View(view), _) => for_each_node(&parse_query(&view.query)?, note),
        (_, Some(dynamic)) if dynamic.mode != RefreshMode::Custom => for_each_node(&parse_query(&dynamic.text)?, note),
        (_, Some(dynamic)) => {
            match parse_refresh_clause(&dynamic.text)? {
                Change::Insert(insert) => for_each_node(&insert.rows, note),
                Change::Merge { source, .. } => for_each_node(&source, note),
                _ => {}
            }
            given_by_with.push("SELF".to_owned());
        }
        _ => {}
    }
    read.retain(|name| !matches!(&name.0[..], [only] if given_by_with.contains(&only.text)));
    Ok(read)
}
