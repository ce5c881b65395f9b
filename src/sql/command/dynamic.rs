//! The grammar of dynamic tables and materialized views.

use datafusion::sql::sqlparser::ast::{Expr, ObjectName, Value};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::create::check_replacing;
use super::{Alteration, Change, Command, Cursor, Define, Point, Property, TableElements};
use crate::catalog::{Flavor, ObjectKind};
use crate::error::{Error, Result};
use crate::table::ClusterKey;

/// These take a bare word as well as a string.
const WORD_OPTIONS: [&str; 5] = ["TARGET_LAG", "WAREHOUSE", "REFRESH_MODE", "INITIALIZE", "SCHEDULER"];

pub(crate) enum DynamicCommand {
    Refresh { flavor: Flavor, names: Vec<ObjectName>, if_exists: bool, is_full: bool },
    Verify { flavor: Flavor, name: ObjectName, against: Option<String>, into: Option<ObjectName> },
    Describe(Flavor, ObjectName),
}

pub(crate) struct CreateDynamic {
    pub flavor: Flavor,
    pub name: ObjectName,
    pub replaces: bool,
    pub alters: bool,
    pub if_not_exists: bool,
    pub is_transient: bool,
    pub elements: TableElements,
    pub properties: Vec<Property>,
    pub cluster_key: Option<ClusterKey>,
    pub backfill: Option<ObjectName>,
    pub start: Option<Point>,
    pub body: DynamicBody,
}

pub(crate) enum DynamicBody {
    Query(String),
    /// The whole clause `REFRESH USING (…)`.
    Custom(String),
    Clone(ObjectName, Option<Point>),
}

pub(crate) struct ChangeDynamic {
    pub flavor: Flavor,
    pub name: ObjectName,
    pub if_exists: bool,
    pub change: DynamicChange,
}

pub(crate) enum DynamicChange {
    Suspend,
    Resume,
    Options(Vec<Property>),
    /// One that any table can undergo.
    AsTable(Box<Alteration>),
    Drop,
    Undrop,
}

/// Reads the stored text of a custom table.
pub(crate) fn parse_refresh_clause(sql: &str) -> Result<Change> {
    let mut cursor = Cursor::new(sql)?;
    let change = cursor.refresh_clause()?;
    cursor.finish().map(|()| change)
}

impl Cursor<'_> {
    /// `None` if the statement is about something else.
    pub(super) fn dynamic_command(&mut self) -> Result<Option<Command>> {
        let flavors = [("DYNAMIC TABLE", Flavor::DynamicTable), ("MATERIALIZED VIEW", Flavor::MaterializedView)];
        let is_word = |ahead, words: &[&str]| matches!(self.token_ahead(ahead), Token::Word(word) if word.quote_style.is_none() && words.contains(&&*word.value));
        let modifiers = ["OR", "REPLACE", "ALTER", "TRANSIENT", "TEMPORARY", "TEMP"];
        let after_modifiers = (1..5).find(|ahead| !is_word(*ahead, &modifiers)).unwrap_or(5);
        let is_named = |(phrase, _): &(&str, Flavor)| {
            phrase.split(' ').zip(after_modifiers..).all(|(word, ahead)| is_word(ahead, &[word]))
        };
        let verbs = ["CREATE", "ALTER", "DROP", "UNDROP", "DESCRIBE", "DESC"];
        let Some((phrase, flavor)) = flavors.into_iter().find(is_named).filter(|_| is_word(0, &verbs)) else {
            return Ok(None);
        };
        let verb = self.one_of(&verbs, "a statement")?;
        if verb == "CREATE" {
            return Ok(Some(Command::Define(Define::CreateDynamic(Box::new(self.create_dynamic(phrase, flavor)?)))));
        }
        self.expect(phrase)?;
        let (if_exists, name) = (matches!(verb, "ALTER" | "DROP") && self.eat("IF EXISTS"), self.name()?);
        let change = match verb {
            "DROP" => DynamicChange::Drop,
            "UNDROP" => DynamicChange::Undrop,
            "DESCRIBE" | "DESC" => return Ok(Some(Command::Dynamic(DynamicCommand::Describe(flavor, name)))),
            _ if self.at(",") || self.at("REFRESH") => {
                let others = self.after(",", |cursor| cursor.list(Self::name))?.unwrap_or_default();
                self.expect("REFRESH")?;
                let (names, is_full) = ([vec![name], others].concat(), self.eat("FULL"));
                return Ok(Some(Command::Dynamic(DynamicCommand::Refresh { flavor, names, if_exists, is_full })));
            }
            _ if !if_exists && self.eat("VERIFY") => {
                let against = self.after("AGAINST", |cursor| {
                    cursor.expect("(")?;
                    let (_, text) = cursor.with_text(Self::query)?;
                    cursor.expect(")").map(|()| text)
                })?;
                let into = self.after("INTO", Self::name)?;
                return Ok(Some(Command::Dynamic(DynamicCommand::Verify { flavor, name, against, into })));
            }
            _ if self.eat("RECLUSTER") => return Ok(Some(Command::Recluster { name, if_exists })),
            _ => self.dynamic_change()?,
        };
        Ok(Some(Command::Define(Define::ChangeDynamic(Box::new(ChangeDynamic { flavor, name, if_exists, change })))))
    }

    fn dynamic_change(&mut self) -> Result<DynamicChange> {
        let of_tables =
            ["SUSPEND RECLUSTER", "RESUME RECLUSTER", "CLUSTER BY", "ADD", "DROP", "ALTER", "MODIFY", "RENAME COLUMN"];
        if of_tables.iter().any(|action| self.at(action)) {
            return Ok(DynamicChange::AsTable(Box::new(self.table_alteration()?)));
        }
        if self.at("UNSET") {
            return self.set_or_unset().map(DynamicChange::Options);
        }
        let what = "REFRESH, VERIFY, SUSPEND, RESUME, SET, UNSET, RENAME TO, SWAP WITH or CLUSTER BY";
        Ok(match self.one_of(&["SUSPEND", "RESUME", "SET", "RENAME TO", "SWAP WITH"], what)? {
            "SUSPEND" => DynamicChange::Suspend,
            "RESUME" => DynamicChange::Resume,
            "RENAME TO" => DynamicChange::AsTable(Box::new(Alteration::Rename(self.name()?))),
            "SWAP WITH" => DynamicChange::AsTable(Box::new(Alteration::Swap(self.name()?))),
            _ => {
                let options = std::iter::from_fn(|| self.dynamic_option().transpose()).collect::<Result<Vec<_>>>()?;
                if options.is_empty() { self.expected("NAME = value")? } else { DynamicChange::Options(options) }
            }
        })
    }

    fn dynamic_option(&mut self) -> Result<Option<Property>> {
        if !matches!((self.token_ahead(0), self.token_ahead(1)), (Token::Word(_), Token::Eq)) {
            return Ok(None);
        }
        let name = self.identifier()?.text;
        self.expect("=")?;
        let value = match self.token_ahead(0) {
            Token::Word(_) if WORD_OPTIONS.contains(&name.as_str()) => {
                Expr::value(Value::SingleQuotedString(self.identifier()?.text))
            }
            _ => self.expr()?,
        };
        self.eat(",");
        Ok(Some((name, Some(value))))
    }

    fn create_dynamic(&mut self, phrase: &str, flavor: Flavor) -> Result<CreateDynamic> {
        let replaces = self.eat("OR REPLACE");
        let (alters, is_transient) = (!replaces && self.eat("OR ALTER"), self.eat("TRANSIENT"));
        self.expect(phrase)?;
        let (if_not_exists, name) = (!alters && self.eat("IF NOT EXISTS"), self.name()?);
        check_replacing(replaces, if_not_exists)?;
        let (mut elements, mut properties) = (TableElements::default(), Vec::new());
        let (mut cluster_key, mut backfill, mut start, mut body) = (None, None, None, None);
        loop {
            if let Some(option) = self.dynamic_option()? {
                properties.push(option);
            } else if elements.columns.is_empty() && self.at("(") {
                self.bracketed(|cursor| cursor.table_element(&mut elements))?;
            } else if cluster_key.is_none() && self.eat("CLUSTER BY") {
                cluster_key = Some(self.cluster_key()?);
            } else if backfill.is_none() && self.eat("BACKFILL FROM") {
                backfill = Some(self.name()?);
            } else if start.is_none() && self.at("START AT") && self.eat("START") {
                start = self.point()?;
            } else if body.is_none() && self.eat("AS") {
                body = Some(DynamicBody::Query(self.with_text(Self::query)?.1));
            } else if body.is_none() && flavor == Flavor::DynamicTable && self.at("REFRESH") {
                body = Some(DynamicBody::Custom(self.with_text(Self::refresh_clause)?.1));
            } else if body.is_none() && !alters && self.eat("CLONE") {
                body = Some(DynamicBody::Clone(self.name()?, self.point()?));
            } else {
                break;
            }
        }
        let Some(body) = body else { return self.expected("an option, AS and a query, REFRESH USING or CLONE") };
        Ok(CreateDynamic {
            flavor,
            name,
            replaces,
            alters,
            if_not_exists,
            is_transient,
            elements,
            properties,
            cluster_key,
            backfill,
            start,
            body,
        })
    }

    fn refresh_clause(&mut self) -> Result<Change> {
        self.expect("REFRESH USING (")?;
        let verb = self.one_of(&["MERGE", "INSERT"], "MERGE INTO SELF or INSERT INTO SELF")?;
        let change = if verb == "MERGE" { self.merge()? } else { self.insert()? };
        let target = match &change {
            Change::Insert(insert) if insert.overwrites && insert.deleting_where.is_none() => {
                return Err(Error::invalid("INSERT OVERWRITE in REFRESH USING needs DELETING WHERE (…); add it"));
            }
            Change::Insert(insert) => &insert.name,
            Change::Merge { target, .. } => &target.name,
            _ => return self.expected("MERGE or INSERT"),
        };
        if target.to_string() != "SELF" {
            return Err(Error::invalid(format!("REFRESH USING cannot write to {target}; write INTO SELF")));
        }
        self.eat(";");
        if self.eat(")") { Ok(change) } else { self.expected("), since REFRESH USING holds exactly one statement") }
    }

    /// What follows ON in CREATE STREAM.
    pub(super) fn stream_source_kind(&mut self) -> Result<(ObjectKind, Option<Flavor>)> {
        Ok(match self.one_of(&["TABLE", "VIEW", "DYNAMIC TABLE"], "TABLE, VIEW or DYNAMIC TABLE")? {
            "TABLE" => (ObjectKind::Table, None),
            "VIEW" => (ObjectKind::View, None),
            _ => (ObjectKind::Table, Some(Flavor::DynamicTable)),
        })
    }
}
