//! The method as pure functions of evidence, and the two traits that it asks of models.
//! Imports only `settings/`.

pub mod assessment;
pub mod calibration;
pub mod cluster;
pub mod conditions;
pub mod evidence;
pub mod gates;
pub mod grade;
pub mod known_judgements;
pub mod language;
pub mod model_facts;
pub mod question;
pub mod score;
pub mod stats;
pub mod traits;
