//! The answers to one question as they grow. Answers with the same tokens so far form one branch,
//! which takes one row of the batch, and they part where they choose different tokens.

use std::sync::Arc;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::context::{BatchToken, Context};
use super::partial_answer::{Limits, PartialAnswer};
use super::sampler::{Distribution, Sampler, not_finite};
use super::vocabulary::Vocabulary;
use crate::engine::prompt::reasoning;
use crate::method::evidence::{Answer, Finish};

pub enum TokenSource {
    Drawn(Sampler),
    /// Each answer's text and its tokens.
    Supplied(Vec<(String, Vec<u32>)>),
}

pub struct AnswerTree {
    source: TokenSource,
    limits: Limits,
    /// Each waits for its newest token to be decoded.
    branches: Vec<Branch>,
    finished: Vec<Answer>,
    /// The greedy answer's text so far, and how much of it has been handed out.
    text: String,
    sent: String,
}

struct Branch {
    /// An index into the sequences of the tree's question, of which the first holds the prompt.
    lane: usize,
    answers: Vec<usize>,
    partial: PartialAnswer,
    newest: u32,
}

impl AnswerTree {
    pub fn new(source: TokenSource, limits: Limits) -> Self {
        let count = match &source {
            TokenSource::Drawn(sampler) => sampler.answer_count(),
            TokenSource::Supplied(texts) => texts.len(),
        };
        let (finished, text, sent) = (vec![Answer::default(); count], String::new(), String::new());
        Self { source, limits, branches: Vec::new(), finished, text, sent }
    }

    pub fn answer_count(&self) -> usize {
        self.finished.len()
    }

    pub fn branch_count(&self) -> usize {
        self.branches.len()
    }

    /// The token that each branch waits on, after a prompt of this length.
    pub fn waiting(&self, sequences: &[i32], prompt: usize) -> Vec<BatchToken> {
        let token = |branch: &Branch| BatchToken {
            token: branch.newest,
            sequence: sequences[branch.lane],
            position: prompt + branch.partial.len() - 1,
        };
        self.branches.iter().map(token).collect()
    }

    /// Each branch's sequence and the tokens in its cells, should those have to be read again.
    pub fn decoded(&self, sequences: &[i32]) -> Vec<(i32, Vec<u32>)> {
        let of = |branch: &Branch| (sequences[branch.lane], branch.partial.decoded_tokens());
        self.branches.iter().map(of).collect()
    }

    /// Chooses the first tokens, from the logits at the prompt's end.
    pub fn begin(
        &mut self,
        context: &mut Context,
        sequences: &[i32],
        vocabulary: &Vocabulary,
    ) -> Result<()> {
        let answers = (0..self.answer_count()).collect();
        let root = Branch { lane: 0, answers, partial: PartialAnswer::default(), newest: 0 };
        self.branch_out(&root, 0, context, sequences, vocabulary)
    }

    /// Takes each waiting token's row in the batch and its vector, and chooses the next tokens.
    pub fn advance(
        &mut self,
        decoded: impl IntoIterator<Item = (usize, Arc<[f32]>)>,
        context: &mut Context,
        sequences: &[i32],
        vocabulary: &Vocabulary,
    ) -> Result<()> {
        for (mut parent, (row, vector)) in
            std::mem::take(&mut self.branches).into_iter().zip_eq(decoded)
        {
            ensure!(vector.iter().all(|x| x.is_finite()), not_finite("vectors"));
            parent.partial.record(vector);
            // One that has ended was decoded once more only for its last token's vector.
            if !self.finish(&parent) {
                self.branch_out(&parent, row, context, sequences, vocabulary)?;
            }
        }
        Ok(())
    }

    /// The greedy answer's text since the last call, if there is any.
    pub fn new_text(&mut self) -> Option<String> {
        let new = self.text.strip_prefix(&self.sent).filter(|new| !new.is_empty())?.to_owned();
        self.sent.push_str(&new);
        Some(new)
    }

    pub fn into_answers(mut self) -> Vec<Answer> {
        if let TokenSource::Supplied(texts) = &self.source {
            // Tokens may spell a text differently, for example where a vocabulary lacks a byte.
            for (answer, (text, _)) in self.finished.iter_mut().zip(texts) {
                let text = if answer.tokens.is_empty() { "" } else { reasoning::answer_in(text) };
                text.clone_into(&mut answer.text);
            }
        }
        self.finished
    }

    fn branch_out(
        &mut self,
        parent: &Branch,
        row: usize,
        context: &mut Context,
        sequences: &[i32],
        vocabulary: &Vocabulary,
    ) -> Result<()> {
        let mut children =
            self.children(parent, &Distribution::new(context.logits(row))?, vocabulary);
        if let TokenSource::Drawn(_) = self.source
            && let Some(greedy) = children.iter().find(|child| child.answers[0] == 0)
        {
            self.text = greedy.partial.settled_text(&self.limits.stops);
        }
        children.retain(|child| !self.finish(child));
        // A lane is named for one of its answers, so no two branches ever have the same.
        let heir = children.iter().position(|child| child.answers.contains(&parent.lane));
        for (index, mut child) in children.into_iter().enumerate() {
            if Some(index) != heir {
                child.lane = child.answers[0];
                context.fork(sequences[parent.lane], sequences[child.lane], None)?;
            }
            self.branches.push(child);
        }
        Ok(())
    }

    /// Makes a child for each token that the parent's answers choose.
    fn children(
        &self,
        parent: &Branch,
        next: &Distribution<'_>,
        vocabulary: &Vocabulary,
    ) -> Vec<Branch> {
        let depth = parent.partial.len();
        let choices: Vec<Option<u32>> = match &self.source {
            TokenSource::Drawn(sampler) => {
                sampler.choose(next, &parent.answers, depth).into_iter().map(Some).collect()
            }
            TokenSource::Supplied(texts) => {
                parent.answers.iter().map(|&i| texts[i].1.get(depth).copied()).collect()
            }
        };
        let child = |&choice: &Option<u32>| {
            let mut partial = parent.partial.clone();
            match choice {
                Some(token) => {
                    let is_drawn = matches!(self.source, TokenSource::Drawn(_));
                    let bytes = (!is_drawn || !vocabulary.is_end_of_text(token))
                        .then(|| vocabulary.bytes(token));
                    partial.push(
                        token,
                        bytes.as_deref(),
                        next.logprob(token),
                        next.entropy,
                        &self.limits,
                    );
                }
                None => partial.close(Finish::Stop),
            }
            let chose_it = parent.answers.iter().zip(&choices).filter(|(_, own)| **own == choice);
            let answers = chose_it.map(|(&answer, _)| answer).collect();
            Branch { lane: parent.lane, answers, partial, newest: choice.unwrap_or(parent.newest) }
        };
        choices.iter().unique().map(child).collect()
    }

    /// Records the branch's answer if it has one, and tells whether it did.
    fn finish(&mut self, branch: &Branch) -> bool {
        let Some(answer) = branch.partial.answer() else { return false };
        branch.answers.iter().for_each(|&index| self.finished[index] = answer.clone());
        true
    }
}
