//! The built-in functions, by name.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};

use crate::error::{Error, Result};
use crate::sql::foreign;
use crate::sql::functions;
use crate::sql::query::Environment;
use crate::sql::query::kernels::Sum;
use crate::types::suggestion;

pub(super) const SEQUENCES: [&str; 4] = ["seq1", "seq2", "seq4", "seq8"];

/// The functions by their names, in lower case.
pub(super) struct Registry {
    pub scalar: HashMap<String, Arc<ScalarUDF>>,
    pub aggregate: HashMap<String, Arc<AggregateUDF>>,
    pub window: HashMap<String, Arc<WindowUDF>>,
}

pub(super) static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    fn by_name<F>(functions: Vec<Arc<F>>, names: fn(&F) -> (&str, &[String])) -> HashMap<String, Arc<F>> {
        let entries = functions.iter().flat_map(|function| {
            let (name, aliases) = names(function);
            aliases.iter().cloned().chain([name.to_owned()]).map(|name| (name, Arc::clone(function)))
        });
        entries.collect()
    }
    let mut aggregates = functions::aggregate_functions();
    aggregates.extend([Sum::Total, Sum::Average].map(|sum| Arc::new(sum.into())));
    Registry {
        scalar: by_name(functions::scalar_functions(), |function| (function.name(), function.aliases())),
        aggregate: by_name(aggregates, |function| (function.name(), function.aliases())),
        window: by_name(functions::window_functions(), |function| (function.name(), function.aliases())),
    }
});

/// Whether a call of this name, without a schema, can never mean a user's function.
pub(super) fn is_built_in(environment: &dyn Environment, name: &str) -> bool {
    let (name, title) = (name.to_lowercase(), name.to_uppercase());
    let Registry { scalar, aggregate, window } = &*REGISTRY;
    scalar.contains_key(&name)
        || aggregate.contains_key(&name)
        || window.contains_key(&name)
        || SEQUENCES.iter().chain(&["identifier", "generator", "flatten", "split_to_table"]).any(|known| *known == name)
        || functions::is_restated(&title)
        || environment.is_session_function(&title)
}

pub(super) fn scalar_function(name: &str) -> Result<Arc<ScalarUDF>> {
    REGISTRY.scalar.get(name).cloned().ok_or_else(|| {
        let names = REGISTRY.scalar.keys().chain(REGISTRY.aggregate.keys()).chain(REGISTRY.window.keys());
        let names = names.map(String::as_str).chain(SEQUENCES).filter(|name| !name.contains('$'));
        let (title, names): (_, Vec<_>) = (name.to_uppercase(), names.map(str::to_uppercase).collect());
        let nearest = suggestion(&title, names.iter().map(String::as_str));
        Error::invalid(format!("unknown function {title}{}", foreign::function(&title).unwrap_or(&nearest)))
    })
}
