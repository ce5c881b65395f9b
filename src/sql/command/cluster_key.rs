//! The grammar of a clustering key: `[LINEAR | HILBERT] (term, …)`.

use datafusion::sql::sqlparser::ast::Expr;

use super::Cursor;
use crate::error::Result;
use crate::sql::syntax;
use crate::table::{ClusterKey, TermSpec};

/// Reads a key that a function is given as text.
pub(crate) fn parse_cluster_key(sql: &str) -> Result<ClusterKey> {
    let mut cursor = Cursor::new(sql)?;
    let key = cursor.cluster_key()?;
    cursor.finish().map(|()| key)
}

impl Cursor<'_> {
    pub(super) fn cluster_key(&mut self) -> Result<ClusterKey> {
        let is_hilbert = !self.eat("LINEAR") && self.eat("HILBERT");
        let term = |cursor: &mut Self| {
            Ok(match cursor.with_text(Self::expr)? {
                (Expr::Identifier(name), _) => TermSpec::Column(syntax::identifier(&name)),
                (_, sql) => TermSpec::Expression(sql),
            })
        };
        Ok(ClusterKey { terms: self.bracketed(term)?, is_hilbert })
    }
}
