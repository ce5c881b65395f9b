//! The grammar of SHOW.

use datafusion::sql::sqlparser::ast::ObjectName;

use super::Cursor;
use crate::catalog::{Flavor, ObjectKind};
use crate::error::Result;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Listing {
    Objects(ObjectKind),
    Dynamic(Flavor),
    Columns,
    Versions,
    Refs,
    Exports,
    Warehouses,
    Parameters,
    Variables,
}

pub(crate) struct Show {
    pub listing: Listing,
    /// Whether dropped objects are listed too.
    pub with_history: bool,
    pub like: Option<String>,
    /// `IN ACCOUNT` has neither a kind nor a name; `IN SCHEMA` means the current one.
    pub within: Option<(Option<ObjectKind>, Option<ObjectName>)>,
    pub starts_with: Option<String>,
    pub limit: Option<u64>,
}

const LISTINGS: [(&str, Listing); 22] = [
    ("TABLES", Listing::Objects(ObjectKind::Table)),
    ("VIEWS", Listing::Objects(ObjectKind::View)),
    ("STREAMS", Listing::Objects(ObjectKind::Stream)),
    ("SEQUENCES", Listing::Objects(ObjectKind::Sequence)),
    ("TASKS", Listing::Objects(ObjectKind::Task)),
    ("STAGES", Listing::Objects(ObjectKind::Stage)),
    ("FILE FORMATS", Listing::Objects(ObjectKind::FileFormat)),
    ("PIPES", Listing::Objects(ObjectKind::Pipe)),
    ("SCHEMAS", Listing::Objects(ObjectKind::Schema)),
    ("DATABASES", Listing::Objects(ObjectKind::Database)),
    ("PROCEDURES", Listing::Objects(ObjectKind::Procedure)),
    ("FUNCTIONS", Listing::Objects(ObjectKind::Function)),
    ("USER FUNCTIONS", Listing::Objects(ObjectKind::Function)),
    ("DYNAMIC TABLES", Listing::Dynamic(Flavor::DynamicTable)),
    ("MATERIALIZED VIEWS", Listing::Dynamic(Flavor::MaterializedView)),
    ("COLUMNS", Listing::Columns),
    ("VERSIONS", Listing::Versions),
    ("REFS", Listing::Refs),
    ("EXPORTS", Listing::Exports),
    ("WAREHOUSES", Listing::Warehouses),
    ("PARAMETERS", Listing::Parameters),
    ("VARIABLES", Listing::Variables),
];

impl Cursor<'_> {
    pub(super) fn show(&mut self) -> Result<Show> {
        let words = LISTINGS.map(|(word, _)| word);
        let word = self.one_of(&words, &words.join(", "))?;
        let listing =
            LISTINGS.iter().find(|(known, _)| *known == word).map_or(Listing::Variables, |(_, listing)| *listing);
        let with_history = matches!(listing, Listing::Objects(kind) if kind.can_be_undropped()) && self.eat("HISTORY");
        let like = self.after("LIKE", Self::string)?;
        let mut within = None;
        if !matches!(listing, Listing::Variables | Listing::Exports | Listing::Warehouses)
            && (self.eat("IN") || self.eat("FOR"))
            && !(listing == Listing::Parameters && self.eat("SESSION"))
        {
            let (is_account, kind) = (self.eat("ACCOUNT"), self.eat_object_kind());
            let has_name = !is_account
                && (kind.is_none() || !(self.at_end() || self.at("STARTS WITH") || self.at("LIMIT") || self.at(")")));
            within = Some((kind, has_name.then(|| self.name()).transpose()?));
        }
        let starts_with = self.after("STARTS WITH", Self::string)?;
        Ok(Show {
            listing,
            with_history,
            like,
            within,
            starts_with,
            limit: self.after("LIMIT", |cursor| Ok(cursor.parser.parse_literal_uint()?))?,
        })
    }
}
