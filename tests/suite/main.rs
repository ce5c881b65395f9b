//! The integration tests, in one binary so that they link once.

mod corner_cases;
mod histories;
mod model;
mod support;
mod writes;
