//! The integration tests, in one binary so that they link once.

mod histories;
mod model;
mod support;
mod writes;
