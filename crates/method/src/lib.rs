//! The method as pure functions of evidence, and the traits that it asks of models.

#![forbid(unsafe_code)]

pub mod assessment;
pub mod calibration;
pub mod case;
pub mod chat;
pub mod cluster;
pub mod conditions;
pub mod divergence;
pub mod evidence;
pub mod gates;
pub mod grade;
pub mod head;
pub mod intent;
pub mod judge;
pub mod language;
pub mod literal;
pub mod long;
pub mod model_facts;
pub mod passage;
pub mod probe;
pub mod prompt;
pub mod question;
pub mod refusal;
pub mod restating;
pub mod score;
pub mod sources;
pub mod stats;
pub mod strays;
pub mod terms;
pub mod text;
pub mod traits;
mod values;
