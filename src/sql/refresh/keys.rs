//! The keys that changes touch, and the selection of the rows that have them.
//!
//! NULL is a key like any other. Keys that outgrow their memory stand for all keys, which is slower but as right.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use ahash::HashSet;
use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::Result as PlanResult;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, ident, lit,
};

use super::narrowing::narrowed;
use super::plans::{columns_of, filter};
use super::rules::Rules;
use crate::error::Result;
use crate::prune::KeySet;
use crate::sql::delta::{project, union_of};
use crate::sql::scan::Among;
use crate::table::Statement;
use crate::types::{Key, Keys};

/// What one value costs in the sets, besides its own bytes.
const BYTES_PER_VALUE: usize = size_of::<Key>() + 32;
/// Keys may take this part of the working memory.
const SHARE_OF_MEMORY: u64 = 8;

pub(super) fn converter_for(arrays: &[ArrayRef]) -> Result<RowConverter> {
    Ok(RowConverter::new(arrays.iter().map(|array| SortField::new(array.data_type().clone())).collect())?)
}

pub(super) fn encoded(arrays: &[ArrayRef]) -> Result<Rows> {
    Ok(converter_for(arrays)?.convert_columns(arrays)?)
}

pub(super) struct KeyGatherer {
    /// `None` once they have outgrown their memory.
    whole: Option<HashSet<Box<[u8]>>>,
    /// For each part of the key: its type, its values if they have an order, and whether it was NULL.
    parts: Vec<(DataType, Option<Vec<Key>>, bool)>,
    bytes_left: usize,
    has_rows: bool,
}

impl KeyGatherer {
    pub fn new(statement: &Statement<'_>) -> Self {
        let bytes_left = (statement.engine().working_memory() / SHARE_OF_MEMORY) as usize;
        Self { whole: Some(HashSet::default()), parts: Vec::new(), bytes_left, has_rows: false }
    }

    pub fn add(&mut self, arrays: &[ArrayRef], rows: usize) -> Result<()> {
        self.has_rows |= rows > 0;
        let Some(whole) = self.whole.as_mut().filter(|_| !arrays.is_empty()) else { return Ok(()) };
        let keys = encoded(arrays)?;
        let mut is_new = |key: &[u8]| !whole.contains(key) && whole.insert(key.into());
        let new: Vec<usize> = (0..rows).filter(|row| is_new(keys.row(*row).data())).collect();
        let bytes = new.iter().map(|row| 2 * keys.row(*row).data().len() + arrays.len() * BYTES_PER_VALUE).sum();
        let Some(bytes_left) = self.bytes_left.checked_sub(bytes) else {
            (self.whole, self.parts) = (None, Vec::new());
            return Ok(());
        };
        self.bytes_left = bytes_left;
        if self.parts.is_empty() {
            self.parts =
                arrays.iter().map(|it| (it.data_type().clone(), Keys::of(it).map(|_| Vec::new()), false)).collect();
        }
        for (array, (_, values, has_null)) in arrays.iter().zip(&mut self.parts) {
            *has_null |= array.null_count() > 0;
            if let Some((values, keys)) = values.as_mut().zip(Keys::of(array)) {
                values.extend(new.iter().filter(|row| array.is_valid(**row)).map(|row| keys.get(*row).to_owned()));
            }
        }
        Ok(())
    }

    /// `None` if nothing changed.
    pub fn finish(self) -> Option<ChangedKeys> {
        let whole = self.whole.filter(|_| !self.parts.is_empty()).map(|whole| IsChanged(Arc::new(whole)));
        let among = |(data_type, values, has_null): (DataType, Option<Vec<Key>>, bool)| {
            Some(Among { keys: Arc::new(KeySet::new(values?)), has_null, data_type })
        };
        self.has_rows.then(|| ChangedKeys { whole, parts: self.parts.into_iter().map(among).collect() })
    }
}

pub(super) struct ChangedKeys {
    /// `None` selects every row.
    whole: Option<IsChanged>,
    parts: Vec<Option<Among>>,
}

impl ChangedKeys {
    /// Keeps the rows in which `keys` come to a changed key, and lets the scans below skip others.
    pub fn select(&self, mut rows: LogicalPlan, keys: &[Expr]) -> Result<LogicalPlan> {
        let Some(whole) = &self.whole else { return Ok(rows) };
        for (key, values) in keys.iter().zip(&self.parts).filter_map(|(key, values)| Some((key, values.as_ref()?))) {
            rows = narrowed(rows, vec![key.clone()], values)?;
        }
        let (own, test) = (columns_of(rows.schema()), ScalarUDF::from(whole.clone()).call(keys.to_vec()));
        let tested = project(own.iter().cloned().chain([test.alias("IS_CHANGED##")]), rows)?;
        project(own, filter(tested, ident("IS_CHANGED##"))?)
    }
}

impl Rules<'_, '_> {
    /// The values that each change has for its keys. `None` if the changes have no rows.
    pub(super) fn changed_keys<'p>(
        &self,
        changes: impl Iterator<Item = (&'p LogicalPlan, &'p Vec<Expr>)>,
    ) -> Result<Option<ChangedKeys>> {
        let of_change = |(change, keys): (&LogicalPlan, &Vec<Expr>)| {
            let values = [lit(true)].into_iter().chain(keys.iter().cloned());
            project(values.enumerate().map(|(at, key)| key.alias(format!("PART{at}##"))), change.clone())
        };
        let (plans, mut gatherer) =
            (changes.map(of_change).collect::<Result<Vec<_>>>()?, KeyGatherer::new(self.statement));
        if !plans.is_empty() {
            for batch in self.execute(union_of(plans)?)? {
                let batch = batch?;
                gatherer.add(&batch.columns()[1..], batch.num_rows())?;
            }
        }
        Ok(gatherer.finish())
    }
}

/// Whether its arguments together are one of the keys.
#[derive(Clone)]
struct IsChanged(Arc<HashSet<Box<[u8]>>>);

impl std::fmt::Debug for IsChanged {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "one of {} keys", self.0.len())
    }
}

impl PartialEq for IsChanged {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for IsChanged {}

impl Hash for IsChanged {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl ScalarUDFImpl for IsChanged {
    fn name(&self) -> &str {
        "is_changed"
    }

    /// Volatile, so that the optimiser does not move it below the filters that keep its arguments from failing.
    fn signature(&self) -> &Signature {
        static UNMOVED: LazyLock<Signature> = LazyLock::new(|| Signature::variadic_any(Volatility::Volatile));
        &UNMOVED
    }

    fn return_type(&self, _: &[DataType]) -> PlanResult<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> PlanResult<ColumnarValue> {
        let arrays: Vec<_> = call.args.iter().map(|part| part.to_array(call.number_rows)).collect::<PlanResult<_>>()?;
        let found: Vec<bool> = encoded(&arrays)?.iter().map(|key| self.0.contains(key.data())).collect();
        Ok(ColumnarValue::Array(Arc::new(BooleanArray::from(found))))
    }
}
