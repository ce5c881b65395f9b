//! The grammar of ALTER and COMMENT.

use datafusion::sql::sqlparser::ast::{Expr, ObjectName, Value};
use datafusion::sql::sqlparser::dialect::{Dialect, Precedence, SnowflakeDialect};

use super::{Change, Command, Cursor, DefaultClause, Define, FileObject, Point, Property, TableElements, TaskChange};
use crate::catalog::ObjectKind;
use crate::error::Result;
use crate::sql::syntax;
use crate::table::{ClusterKey, SearchChoice};
use crate::types::{ColumnType, Identifier};

pub(crate) struct Alter {
    pub kind: ObjectKind,
    pub name: ObjectName,
    pub if_exists: bool,
    pub alteration: Alteration,
}

pub(crate) enum Alteration {
    Rename(ObjectName),
    Swap(ObjectName),
    Properties(Vec<Property>),
    Add {
        elements: TableElements,
        if_not_exists: bool,
    },
    Columns(Vec<(Identifier, ColumnChange)>),
    DropConstraint(Identifier),
    ClusterBy(ClusterKey),
    DropClusteringKey,
    Task(TaskChange),
    Files(FileObject),
    SuspendRecluster(bool),
    AddSearch(Vec<SearchChoice>),
    DropSearch(Vec<SearchChoice>),
    CreateReference {
        kind: ObjectKind,
        name: Identifier,
        if_not_exists: bool,
        point: Option<Point>,
        retain_days: Option<Box<Expr>>,
    },
    DropReference {
        kind: ObjectKind,
        name: Identifier,
        if_exists: bool,
    },
}

pub(crate) enum ColumnChange {
    Drop { if_exists: bool },
    Rename(Identifier),
    Widen(ColumnType),
    NotNull(bool),
    Default(Option<DefaultClause>),
    Comment(Option<String>),
}

impl Cursor<'_> {
    pub(super) fn alter(&mut self) -> Result<Command> {
        let (kind, if_exists, name) = (self.object_kind()?, self.eat("IF EXISTS"), self.name()?);
        let alteration = match kind {
            _ if self.eat("RENAME TO") => Alteration::Rename(self.name()?),
            _ if kind.can_be_undropped() && self.eat("SWAP WITH") => Alteration::Swap(self.name()?),
            ObjectKind::Task => Alteration::Task(self.task_change()?),
            ObjectKind::Pipe if self.eat("REFRESH") => {
                return Ok(Command::Define(Define::RefreshPipe { name, if_exists, options: self.simple_options()? }));
            }
            ObjectKind::Pipe if self.eat("UNSET PIPE_EXECUTION_PAUSED") => {
                Alteration::Files(FileObject::Pipe(vec![("PIPE_EXECUTION_PAUSED".into(), "FALSE".into())], None))
            }
            _ if kind.is_about_files() && self.eat("SET") => match self.at_end() {
                true => return self.expected("NAME = value"),
                false => Alteration::Files(self.file_object(kind, false)?),
            },
            ObjectKind::Sequence if !self.at("UNSET") => {
                self.eat("SET");
                let properties = [self.counting()?, self.properties()?].concat();
                if properties.is_empty() {
                    return self.expected("INCREMENT, COMMENT or RENAME TO");
                } else {
                    Alteration::Properties(properties)
                }
            }
            ObjectKind::Table if !if_exists && self.eat("SET OFFSET") => {
                return self.offset_of(name).map(Command::Change);
            }
            _ if self.at("SET") || self.at("UNSET") => Alteration::Properties(self.set_or_unset()?),
            ObjectKind::Table if !if_exists && (self.at("RESTORE") || self.at("PUBLISH")) => {
                return self.restore_or_publish(name).map(Command::Change);
            }
            ObjectKind::Table if self.eat("RECLUSTER") => return Ok(Command::Recluster { name, if_exists }),
            ObjectKind::Table => self.table_alteration()?,
            _ => return self.expected("RENAME TO, SET or UNSET"),
        };
        Ok(Command::Define(Define::Alter(Box::new(Alter { kind, name, if_exists, alteration }))))
    }

    fn offset_of(&mut self, name: ObjectName) -> Result<Change> {
        // A whole expression would swallow the equals sign.
        let channel = Box::new(self.parser.parse_subexpr(SnowflakeDialect.prec_value(Precedence::Eq))?);
        self.expect("=")?;
        let position = Box::new(self.expr()?);
        Ok(Change::SetOffset { name, channel, position, expected: self.after("IF", Self::expr)?.map(Box::new) })
    }

    fn restore_or_publish(&mut self, name: ObjectName) -> Result<Change> {
        if self.eat("RESTORE") {
            return self
                .point()?
                .map_or_else(|| self.expected("AT(…) or BEFORE(…)"), |point| Ok(Change::Restore { name, point }));
        }
        self.expect("PUBLISH BRANCH")?;
        let branch = self.reference_name()?;
        let audited_version = self.after("IF VERSION =", Self::expr)?.map(Box::new);
        Ok(Change::Publish { name, branch, audited_version, rebase: self.eat("REBASE") })
    }

    pub(super) fn table_alteration(&mut self) -> Result<Alteration> {
        let actions = [
            "CREATE TAG",
            "CREATE BRANCH",
            "DROP TAG",
            "DROP BRANCH",
            "DROP CONSTRAINT",
            "CLUSTER BY",
            "DROP CLUSTERING KEY",
            "SUSPEND RECLUSTER",
            "RESUME RECLUSTER",
            "ADD",
            "DROP",
            "RENAME COLUMN",
            "ALTER",
            "MODIFY",
        ];
        let action = self.one_of(
            &actions,
            "ADD, DROP, ALTER, RENAME, SWAP WITH, SET, UNSET, CLUSTER BY, RECLUSTER, CREATE TAG, CREATE BRANCH, PUBLISH or RESTORE",
        )?;
        let kind = if action.ends_with("TAG") { ObjectKind::Tag } else { ObjectKind::Branch };
        Ok(match action {
            "CREATE TAG" | "CREATE BRANCH" => {
                let (if_not_exists, name, point) = (self.eat("IF NOT EXISTS"), self.reference_name()?, self.point()?);
                let days = |cursor: &mut Self| {
                    cursor.expr().and_then(|days| cursor.one_of(&["DAYS", "DAY"], "DAYS").map(|_| Box::new(days)))
                };
                Alteration::CreateReference {
                    kind,
                    name,
                    if_not_exists,
                    point,
                    retain_days: self.after("RETAIN", days)?,
                }
            }
            "DROP TAG" | "DROP BRANCH" => {
                Alteration::DropReference { kind, if_exists: self.eat("IF EXISTS"), name: self.reference_name()? }
            }
            "ADD" if self.eat("SEARCH OPTIMIZATION") => Alteration::AddSearch(self.search_choices()?),
            "DROP" if self.eat("SEARCH OPTIMIZATION") => Alteration::DropSearch(self.search_choices()?),
            "DROP CONSTRAINT" => Alteration::DropConstraint(self.identifier()?),
            "CLUSTER BY" => Alteration::ClusterBy(self.cluster_key()?),
            "DROP CLUSTERING KEY" => Alteration::DropClusteringKey,
            "SUSPEND RECLUSTER" | "RESUME RECLUSTER" => Alteration::SuspendRecluster(action == "SUSPEND RECLUSTER"),
            "ADD" => {
                self.eat("COLUMN");
                let (if_not_exists, mut elements) = (self.eat("IF NOT EXISTS"), TableElements::default());
                self.columns(|cursor| cursor.table_element(&mut elements))?;
                Alteration::Add { elements, if_not_exists }
            }
            "DROP" => {
                self.eat("COLUMN");
                let if_exists = self.eat("IF EXISTS");
                Alteration::Columns(
                    self.columns(|cursor| Ok((cursor.identifier()?, ColumnChange::Drop { if_exists })))?,
                )
            }
            "RENAME COLUMN" => {
                let old = self.identifier()?;
                self.expect("TO")?;
                Alteration::Columns(vec![(old, ColumnChange::Rename(self.identifier()?))])
            }
            _ => Alteration::Columns(self.columns(|cursor| Ok((cursor.identifier()?, cursor.column_change()?)))?),
        })
    }

    /// A list, in brackets or not, whose items may each begin with COLUMN.
    fn columns<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let column = |cursor: &mut Self| {
            cursor.eat("COLUMN");
            item(cursor)
        };
        if self.at("(") { self.bracketed(column) } else { self.list(column) }
    }

    fn column_change(&mut self) -> Result<ColumnChange> {
        let changes = [
            "SET NOT NULL",
            "NOT NULL",
            "DROP NOT NULL",
            "SET DEFAULT",
            "DROP DEFAULT",
            "COMMENT",
            "UNSET COMMENT",
            "SET DATA TYPE",
            "TYPE",
        ];
        Ok(match changes.into_iter().find(|change| self.eat(change)) {
            Some("SET NOT NULL" | "NOT NULL") => ColumnChange::NotNull(true),
            Some("DROP NOT NULL") => ColumnChange::NotNull(false),
            Some("SET DEFAULT") => ColumnChange::Default(Some(self.default_expression()?)),
            Some("DROP DEFAULT") => ColumnChange::Default(None),
            Some("COMMENT") => ColumnChange::Comment(Some(self.string()?)),
            Some("UNSET COMMENT") => ColumnChange::Comment(None),
            _ => ColumnChange::Widen(self.column_type()?),
        })
    }

    pub(super) fn comment(&mut self) -> Result<Alter> {
        let if_exists = self.eat("IF EXISTS");
        self.expect("ON")?;
        let is_column = self.eat("COLUMN");
        let is_table = is_column || self.eat("DYNAMIC TABLE") || self.eat("MATERIALIZED VIEW");
        let kind = if is_table { ObjectKind::Table } else { self.object_kind()? };
        let mut name = self.name()?;
        let column = is_column.then(|| name.0.pop()).flatten();
        if name.0.is_empty() {
            return self.expected("a column with its table, as in t.c");
        }
        self.expect("IS")?;
        let text = if self.eat("NULL") { None } else { Some(self.string()?) };
        let alteration = match column.as_ref().map(|column| column.as_ident()) {
            Some(Some(column)) => Alteration::Columns(vec![(syntax::identifier(column), ColumnChange::Comment(text))]),
            Some(None) => return self.expected("a column's own name"),
            None => Alteration::Properties(vec![(
                "COMMENT".to_owned(),
                text.map(|text| Expr::value(Value::SingleQuotedString(text))),
            )]),
        };
        Ok(Alter { kind, name, if_exists, alteration })
    }
}
