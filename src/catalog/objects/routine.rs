//! Procedures and SQL functions. Several may share a name, if their parameters differ in number or kind of type.

use serde::{Deserialize, Serialize};

use crate::catalog::{Definition, Directory, Lineage, Object, ObjectKind};
use crate::error::{Error, ErrorKind, Result};
use crate::types::{ColumnType, Name, display_name};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Routine {
    pub parameters: Vec<Parameter>,
    pub returns: Returns,
    pub body: String,
    /// If any argument is NULL, so is the result, and the body does not run.
    pub is_strict: bool,
    /// Names in the body are read in the caller's schema, not in its own.
    pub runs_as_caller: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Parameter {
    pub name: String,
    pub column_type: ColumnType,
    pub default: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Returns {
    Value {
        column_type: ColumnType,
        not_null: bool,
    },
    /// With no columns, a procedure may return any.
    Table(Vec<(String, ColumnType)>),
}

/// What tells overloads apart: a type without its length, precision or scale.
pub(crate) fn type_family(column_type: ColumnType) -> String {
    match column_type {
        ColumnType::Int => "NUMBER".to_owned(),
        other => other.to_string().chars().take_while(|letter| *letter != '(').collect(),
    }
}

fn families(types: impl IntoIterator<Item = ColumnType>) -> String {
    types.into_iter().map(type_family).collect::<Vec<_>>().join(", ")
}

impl Object {
    pub fn routine(&self) -> Option<&Routine> {
        match &self.definition {
            Definition::Procedure(routine) | Definition::Function(routine) => Some(routine),
            _ => None,
        }
    }

    /// `None` for the kinds of object that have no overloads.
    pub(in crate::catalog) fn overload(&self) -> Option<String> {
        self.routine().map(|routine| families(routine.parameters.iter().map(|parameter| parameter.column_type)))
    }
}

impl Lineage {
    pub fn routine(&self) -> Result<&Routine> {
        self.object.routine().ok_or_else(|| Error::invalid(format!("{self} is not a procedure or function")))
    }

    /// As in `AREA(NUMBER, FLOAT)`.
    pub fn signature(&self) -> String {
        format!("{}({})", display_name(&self.object.name), self.object.overload().unwrap_or_default())
    }
}

pub(crate) fn signatures<'a>(overloads: impl IntoIterator<Item = &'a Lineage>) -> String {
    overloads.into_iter().map(Lineage::signature).collect::<Vec<_>>().join(" or ")
}

impl Directory<'_> {
    /// All the procedures, or all the functions, of one name. There is at least one.
    pub fn overloads(&self, name: &Name, kind: ObjectKind) -> Result<Vec<Lineage>> {
        let (container, last) = self.container(name, kind)?;
        let any = self.child(container.as_ref(), kind, &last)?.object;
        let mut found: Vec<Lineage> = Vec::new();
        for object in self.visible(self.reader.children_named(any.parent, &any.name, self.version)?) {
            // A temporary one comes first, and hides a lasting one.
            if object.kind() == kind && found.iter().all(|other| other.object.overload() != object.overload()) {
                found.push(Lineage::within(container.as_ref(), object));
            }
        }
        Ok(found)
    }

    /// The overload with these types of parameters. They may be left out if there is only one.
    pub fn overload(&self, name: &Name, kind: ObjectKind, types: Option<&[ColumnType]>) -> Result<Lineage> {
        let all = self.overloads(name, kind)?;
        let Some(wanted) = types.map(|types| families(types.iter().copied())) else {
            let ambiguous = |all: Vec<Lineage>| {
                Error::invalid(format!("{kind} {name} has several overloads; write {}", signatures(&all)))
            };
            return <[Lineage; 1]>::try_from(all).map(|[only]| only).map_err(ambiguous);
        };
        all.iter().find(|known| known.object.overload().as_ref() == Some(&wanted)).cloned().ok_or_else(|| {
            let message = format!("{kind} {name}({wanted}) does not exist; did you mean {}?", signatures(&all));
            Error::new(ErrorKind::NotFound, message)
        })
    }
}
