//! The rows that hold objects, each valid between two versions.

use rusqlite::params;

use super::known::Question;
use crate::catalog::record::{seal, unseal};
use crate::catalog::row::Params;
use crate::catalog::{Commit, Object, ObjectKind, Reader};
use crate::error::Result;
use crate::version::{ObjectId, Version};

impl Reader {
    fn objects(&self, sql: &str, params: impl Params) -> Result<Vec<Object>> {
        self.all(sql, params, |row| {
            unseal(row, format_args!("the definition of {}", row.get::<_, String>("name")?), Object::decode)
        })
    }

    fn known_or_read(
        &self,
        question: Question,
        version: Version,
        sql: &str,
        params: impl Params,
    ) -> Result<Vec<Object>> {
        if let Some(known) = self.known_objects.borrow().get(&question, version) {
            return Ok(known);
        }
        self.objects(sql, params).inspect(|read| self.known_objects.borrow_mut().remember(question, version, read))
    }

    /// The object as it was at a version, dropped or not.
    pub fn object(&self, id: ObjectId, version: Version) -> Result<Option<Object>> {
        let sql = "SELECT name, body FROM objects WHERE id = ?1 AND valid_to > ?2 AND valid_from <= ?2 ORDER BY valid_to LIMIT 1";
        Ok(self.known_or_read(Question::Id(id), version, sql, params![id, version])?.pop())
    }

    /// In order of name.
    pub fn children(&self, parent: ObjectId, dropped: bool, version: Version) -> Result<Vec<Object>> {
        let sql = "SELECT name, body FROM objects WHERE parent = ?1 AND dropped = ?2 AND valid_to > ?3 AND valid_from <= ?3 ORDER BY name";
        self.objects(sql, params![parent, dropped, version])
    }

    pub(in crate::catalog) fn children_named(
        &self,
        parent: ObjectId,
        name: &str,
        version: Version,
    ) -> Result<Vec<Object>> {
        let sql = "SELECT name, body FROM objects WHERE parent = ?1 AND dropped = 0 AND name = ?2 AND valid_to > ?3 AND valid_from <= ?3";
        self.known_or_read(Question::Child(parent, name.to_owned()), version, sql, params![parent, name, version])
    }

    /// Whether an object's record has changed or ended, or its log has grown, after a version.
    pub fn has_changed(&self, id: ObjectId, version: Version) -> Result<bool> {
        let sql = "SELECT NOT EXISTS (SELECT 1 FROM objects WHERE id = ?1 AND valid_to = ?3 AND valid_from <= ?2)
            OR EXISTS (SELECT 1 FROM entries WHERE log = ?1 AND version > ?2)";
        self.value(sql, params![id, version, Version::END])
    }

    /// Every object that is live or can be brought back.
    pub fn all_objects(&self) -> Result<Vec<Object>> {
        self.objects_since(Version::END)
    }

    /// Every record that holds at `version` or later.
    pub fn objects_since(&self, version: Version) -> Result<Vec<Object>> {
        self.objects("SELECT name, body FROM objects WHERE valid_to > ?", [version.min(Version::END.previous())])
    }
}

impl Commit<'_> {
    pub fn create(&self, object: Object) -> Result<()> {
        self.update(Object { created: self.stamp, ..object })
    }

    pub fn update(&self, object: Object) -> Result<()> {
        self.erase(object.id)?;
        if matches!(object.kind(), ObjectKind::Database | ObjectKind::Schema | ObjectKind::Task) {
            self.note_change_to_tasks()?;
        }
        if object.dynamic().is_some() {
            self.enrol_dynamic_table(object.id)?;
        }
        let object = Object { altered: self.stamp, ..object };
        let body = seal(serde_json::to_vec(&object))?;
        let values = params![
            object.id,
            self.stamp.version,
            Version::END,
            object.parent,
            object.dropped.is_some(),
            object.name,
            body
        ];
        self.execute("INSERT INTO objects VALUES (?, ?, ?, ?, ?, ?, ?)", values).map(drop)
    }

    /// Ends the object with this version. Earlier versions still see it.
    pub fn erase(&self, id: ObjectId) -> Result<()> {
        if !self.has_changed_objects.replace(true) {
            self.execute("UPDATE counter SET objects_changed_in = ?", [self.stamp.version])?;
        }
        let values = params![id, self.stamp.version, Version::END];
        self.execute("DELETE FROM objects WHERE id = ?1 AND valid_from = ?2 AND valid_to = ?3", values)?;
        self.execute("UPDATE objects SET valid_to = ?2 WHERE id = ?1 AND valid_to = ?3", values).map(drop)
    }
}
