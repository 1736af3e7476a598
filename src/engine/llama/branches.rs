//! Decoding all answers together. Answers with the same tokens so far form one branch, which
//! takes one row of the batch, and they part where they choose different tokens.

use anyhow::Result;
use itertools::Itertools;

use super::context::{BatchToken, Context, TRUNK};
use super::partial_answer::PartialAnswer;
use super::sampler::{Distribution, Sampler};
use super::vocabulary::Vocabulary;
use crate::method::evidence::{Answer, Finish};
use crate::method::traits::Stops;

/// Where the tokens come from.
pub enum Guide<'a> {
    Draw {
        sampler: Sampler<'a>,
        stops: &'a Stops,
        max_tokens: usize,
    },
    /// The tokens of each answer are given.
    Follow(&'a [Vec<u32>]),
}

struct Branch {
    sequence: i32,
    answers: Vec<usize>,
    trail: PartialAnswer,
}

/// Continues the prompt in `context`. `None` means that the context ran out of cells.
pub fn grow(
    context: &mut Context,
    vocabulary: &Vocabulary,
    guide: &Guide<'_>,
) -> Result<Option<Vec<Answer>>> {
    let mut finished = vec![Answer::default(); guide.answer_count()];
    let mut finish = |branch: &Branch| {
        let answer = branch.trail.answer(guide.stops());
        answer
            .map(|answer| branch.answers.iter().for_each(|&i| finished[i] = answer.clone()))
            .is_some()
    };
    let root = Branch {
        sequence: TRUNK,
        answers: (0..guide.answer_count()).collect(),
        trail: PartialAnswer::default(),
    };
    let (mut branches, mut last_sequence) = (vec![root], TRUNK);
    loop {
        let (mut children, mut rows) = (Vec::new(), Vec::new());
        for (row, parent) in branches.iter().enumerate() {
            // It was decoded once more only for its last token's vector.
            if finish(parent) {
                continue;
            }
            let next = Distribution::new(context.logits(row))?;
            let mut parts = guide.split(parent, &next, vocabulary);
            parts.retain(|(_, child)| !finish(child));
            for (order, (token, mut child)) in parts.into_iter().enumerate() {
                if order > 0 {
                    last_sequence += 1;
                    child.sequence = last_sequence;
                    context.fork(parent.sequence, child.sequence)?;
                }
                rows.extend(token.map(|token| BatchToken {
                    token,
                    sequence: child.sequence,
                    depth: parent.trail.len(),
                }));
                children.push(child);
            }
        }
        if rows.is_empty() {
            return Ok(Some(finished));
        }
        if rows.len() > context.free_cells() {
            return Ok(None);
        }
        for (child, vector) in children.iter_mut().zip_eq(context.step(&rows)?) {
            child.trail.vectors.push(vector);
        }
        branches = children;
    }
}

impl Guide<'_> {
    pub fn answer_count(&self) -> usize {
        match self {
            Self::Draw { sampler, .. } => sampler.answer_count(),
            Self::Follow(scripts) => scripts.len(),
        }
    }

    fn stops(&self) -> &Stops {
        static NONE: Stops =
            Stops { strings: Vec::new(), tokens: Vec::new(), starts_thinking: false };
        match self {
            Self::Draw { stops, .. } => stops,
            Self::Follow(_) => &NONE,
        }
    }

    /// A child for each token that the branch's answers choose; `None` where a script has ended.
    fn split(
        &self,
        parent: &Branch,
        next: &Distribution<'_>,
        vocabulary: &Vocabulary,
    ) -> Vec<(Option<u32>, Branch)> {
        let depth = parent.trail.len();
        let choices: Vec<Option<u32>> = match self {
            Self::Draw { sampler, .. } => {
                sampler.choose(next, &parent.answers, depth).into_iter().map(Some).collect()
            }
            Self::Follow(scripts) => {
                parent.answers.iter().map(|&i| scripts[i].get(depth).copied()).collect()
            }
        };
        let child = |&token: &Option<u32>| {
            let mut trail = parent.trail.clone();
            match token {
                Some(token) => self.extend(&mut trail, token, next, vocabulary),
                None => trail.close(Finish::Stop),
            }
            let chose_it =
                parent.answers.iter().zip(&choices).filter(|(_, choice)| **choice == token);
            let answers = chose_it.map(|(&answer, _)| answer).collect();
            (token, Branch { sequence: parent.sequence, answers, trail })
        };
        choices.iter().unique().map(child).collect()
    }

    fn extend(
        &self,
        trail: &mut PartialAnswer,
        token: u32,
        next: &Distribution<'_>,
        vocabulary: &Vocabulary,
    ) {
        let ends_text = matches!(self, Self::Draw { .. }) && vocabulary.is_end_of_text(token);
        let bytes = if ends_text { Vec::new() } else { vocabulary.bytes(token) };
        trail.push(token, &bytes, next.logprob(token), next.entropy, self.stops());
        if ends_text {
            trail.close(Finish::Stop);
        } else if matches!(self, Self::Draw { max_tokens, .. } if trail.len() >= *max_tokens) {
            trail.close(Finish::Length);
        }
    }
}
