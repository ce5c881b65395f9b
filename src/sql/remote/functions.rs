//! Functions as plain data. None is looked up by its name alone, since several of DataFusion's share a name with ours.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use datafusion::functions::core::r#struct;
use datafusion::functions_aggregate::{first_last, min_max, sum};
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, ScalarUDFImpl, Volatility};
use serde::{Deserialize, Serialize};

use crate::sql::functions::{Path, aggregate_functions, scalar_functions};
use crate::sql::query::{Arithmetic, Cast, Chain, LikePattern, Opaque, Sole, Sum};

static SCALARS: LazyLock<HashMap<String, Arc<ScalarUDF>>> =
    LazyLock::new(|| scalar_functions().into_iter().map(|function| (function.name().to_owned(), function)).collect());

static OUR_AGGREGATES: LazyLock<Vec<Arc<AggregateUDF>>> = LazyLock::new(|| {
    aggregate_functions().into_iter().chain([Sum::Total, Sum::Average].map(|sum| Arc::new(sum.into()))).collect()
});

/// Those that plans use although no name in SQL means them.
static STOCK_AGGREGATES: LazyLock<Vec<Arc<AggregateUDF>>> =
    LazyLock::new(|| vec![sum::sum_udaf(), min_max::min_udaf(), min_max::max_udaf(), first_last::first_value_udaf()]);

#[derive(Serialize, Deserialize)]
pub(super) enum Scalar {
    BuiltIn(String),
    Arithmetic(Arithmetic),
    Cast(Cast),
    Chain(Chain),
    LikePattern(LikePattern),
    Path(Path),
    Opaque,
    Sole,
    Struct,
}

impl Scalar {
    /// `None` for one that must run in the session's process, as those that count or draw must.
    pub fn of(function: &ScalarUDF) -> Option<Self> {
        fn kind<T: ScalarUDFImpl + Clone>(function: &ScalarUDF) -> Option<T> {
            function.inner().downcast_ref().cloned()
        }
        let is_built_in = || {
            function.signature().volatility == Volatility::Immutable
                && SCALARS.get(function.name()).is_some_and(|known| **known == *function)
        };
        (kind(function).map(Self::Arithmetic))
            .or_else(|| kind(function).map(Self::Cast))
            .or_else(|| kind(function).map(Self::Chain))
            .or_else(|| kind(function).map(Self::LikePattern))
            .or_else(|| kind(function).map(Self::Path))
            .or_else(|| is_built_in().then(|| Self::BuiltIn(function.name().to_owned())))
            .or_else(|| function.inner().is::<Opaque>().then_some(Self::Opaque))
            .or_else(|| function.inner().is::<Sole>().then_some(Self::Sole))
            .or_else(|| (*function == *r#struct()).then_some(Self::Struct))
    }

    pub fn into_function(self) -> Option<Arc<ScalarUDF>> {
        Some(Arc::new(match self {
            Self::BuiltIn(name) => return SCALARS.get(&name).cloned(),
            Self::Struct => return Some(r#struct()),
            Self::Arithmetic(function) => function.into(),
            Self::Cast(function) => function.into(),
            Self::Chain(function) => function.into(),
            Self::LikePattern(function) => function.into(),
            Self::Path(function) => function.into(),
            Self::Opaque => Opaque.into(),
            Self::Sole => Sole.into(),
        }))
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Aggregate {
    name: String,
    is_stock: bool,
}

fn aggregates(is_stock: bool) -> impl Iterator<Item = &'static Arc<AggregateUDF>> {
    if is_stock { STOCK_AGGREGATES.iter() } else { OUR_AGGREGATES.iter() }
}

impl Aggregate {
    pub fn of(function: &AggregateUDF) -> Option<Self> {
        let is_stock =
            [false, true].into_iter().find(|is_stock| aggregates(*is_stock).any(|known| **known == *function))?;
        Some(Self { name: function.name().to_owned(), is_stock })
    }

    pub fn into_function(self) -> Option<Arc<AggregateUDF>> {
        aggregates(self.is_stock).find(|known| known.name() == self.name).cloned()
    }
}
