//! The formulas that all models share. `scripts/ship-calibrations` fits them, and `scripts/fit-chat`
//! that for chats.

use anyhow::Result;
use serde::Deserialize;

use super::Formula;
use crate::method::score::{Score, Scores};

/// Who wrote the texts that are judged.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Authorship {
    Model,
    /// The model, in a sentence of its own choosing.
    Chat,
    SuppliedAnswer,
    SuppliedSamples,
}

/// Of each list, the first formula applies that has all its scores.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct General {
    own: Vec<Formula>,
    /// It is for a chat with no sources. With them, `own` holds for free wording too.
    chat: Vec<Formula>,
    supplied_answer: Vec<Formula>,
    supplied_samples: Vec<Formula>,
    answerable: Vec<Formula>,
}

impl General {
    pub const GRADER: &str = "meaning";

    pub fn built_in() -> Result<Self> {
        Ok(toml::from_str(concat!(
            include_str!("../../../calibrations/general.toml"),
            include_str!("../../../calibrations/chat.toml")
        ))?)
    }

    pub fn probability(&self, scores: &Scores, authorship: Authorship) -> Option<f64> {
        let formulas = match authorship {
            Authorship::Chat if Score::Quoted.value(scores).is_none() => &self.chat,
            Authorship::Model | Authorship::Chat => &self.own,
            Authorship::SuppliedAnswer => &self.supplied_answer,
            Authorship::SuppliedSamples => &self.supplied_samples,
        };
        formulas.iter().find_map(|formula| formula.probability(scores))
    }

    pub fn answerable(&self, scores: &Scores) -> Option<f64> {
        self.answerable.iter().find_map(|formula| formula.probability(scores))
    }
}
