//! Runs parts of plans on workers.

mod resources;

pub(crate) use self::resources::Resources;
