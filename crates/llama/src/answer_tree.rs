//! The answers to one question as they grow. Answers with the same tokens so far form one branch,
//! which takes one row of the batch, and they part where they choose different tokens.

use std::sync::Arc;

use anyhow::{Result, ensure};
use cleanse_method::evidence::{Answer, Finish, TokenState};
use cleanse_method::prompt::reasoning;
use cleanse_method::strays;
use cleanse_method::traits::{Round, Token};
use itertools::Itertools;

use super::context::{BatchToken, Context};
use super::partial_answer::{Limits, PartialAnswer};
use super::reply::ChatReply;
use super::sampler::{Distribution, Sampler, not_finite};
use super::vocabulary::Vocabulary;

pub enum TokenSource {
    Drawn(Sampler),
    /// Each answer's text and its tokens.
    Supplied(Vec<(String, Vec<u32>)>),
}

pub struct AnswerTree {
    source: TokenSource,
    /// In a chat, this takes the greedy answer's place.
    pub reply: Option<ChatReply>,
    limits: Limits,
    /// The question's tokens, if samples that stray are stopped.
    question: Option<Vec<u32>>,
    /// A branch rests if all its answers have this number or a higher one.
    awake: usize,
    pub round: Round,
    /// The probed layer at the prompt's last token.
    pub after_prompt: Arc<[f32]>,
    /// Each waits for its newest token to be decoded.
    branches: Vec<Branch>,
    finished: Vec<Arc<PartialAnswer>>,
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
    pub fn new(
        source: TokenSource,
        limits: Limits,
        reply: Option<ChatReply>,
        question: Option<Vec<u32>>,
    ) -> Self {
        let (awake, count) = match &source {
            // The greedy answer comes before the samples.
            TokenSource::Drawn(Sampler { sampling, .. }) => {
                (1 + sampling.first_round(), 1 + sampling.samples)
            }
            TokenSource::Supplied(texts) => (texts.len(), texts.len()),
        };
        let finished = (0..count).map(|_| Arc::default()).collect();
        let (round, after_prompt, branches, text, sent) = Default::default();
        Self {
            source,
            reply,
            limits,
            question,
            awake,
            round,
            after_prompt,
            branches,
            finished,
            text,
            sent,
        }
    }

    /// The tokens of a chat's reply so far. Any other task has none.
    pub fn reply_tokens(&self) -> &[u32] {
        self.reply.as_ref().map_or(&[], |reply| &reply.drawn)
    }

    pub fn answer_count(&self) -> usize {
        self.finished.len()
    }

    pub fn is_done(&self) -> bool {
        self.branches.is_empty()
    }

    /// How many branches take a row of the next batch.
    pub fn branch_count(&self) -> usize {
        self.growing().count()
    }

    fn growing(&self) -> impl Iterator<Item = &Branch> {
        self.branches.iter().filter(|branch| branch.answers[0] < self.awake)
    }

    /// Tells, once, that all the branches which are left rest.
    pub fn ends_first_round(&mut self) -> bool {
        let ends = self.round == Round::Only && !self.is_done() && self.branch_count() == 0;
        self.round = if ends { Round::First } else { self.round };
        ends
    }

    pub fn begin_second_round(&mut self) {
        (self.round, self.awake) = (Round::Second, self.answer_count());
    }

    /// The token that each branch waits on, after a prompt of this length.
    pub fn waiting(&self, sequences: &[i32], prompt: usize) -> Vec<BatchToken> {
        let token = |branch: &Branch| BatchToken {
            token: branch.newest,
            sequence: sequences[branch.lane],
            position: prompt + branch.partial.len() - 1,
        };
        self.growing().map(token).collect()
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
        self.branch_out(&root, 0, context, sequences, vocabulary)?;
        self.prune();
        Ok(())
    }

    /// Takes each waiting token's row in the batch and its vector, and chooses the next tokens.
    pub fn advance(
        &mut self,
        decoded: impl IntoIterator<Item = (usize, TokenState)>,
        context: &mut Context,
        sequences: &[i32],
        vocabulary: &Vocabulary,
    ) -> Result<()> {
        let growing =
            self.branches.extract_if(.., |branch| branch.answers[0] < self.awake).collect_vec();
        for (mut parent, (row, state)) in growing.into_iter().zip_eq(decoded) {
            ensure!(state.vector.iter().all(|x| x.is_finite()), not_finite("vectors"));
            parent.partial.record(state);
            // One that has ended was decoded once more only for its last token's vector.
            if !self.finish(&parent) {
                self.branch_out(&parent, row, context, sequences, vocabulary)?;
            }
        }
        self.prune();
        Ok(())
    }

    /// Ends the samples that the answer has no further use for.
    fn prune(&mut self) {
        let Some(reply) = &self.reply else { return self.stop_strays() };
        if reply.has_several_sentences {
            self.awake = self.finished.len();
        }
        for Branch { answers, partial, .. } in &mut self.branches {
            if answers[0] != 0 && !partial.has_ended() && reply.has_enough_of(partial) {
                partial.close(Finish::Unneeded);
            }
        }
    }

    fn stop_strays(&mut self) {
        let Some(question) = &self.question else { return };
        let (stops, growing) =
            (&self.limits.stops, self.branches.iter().find(|branch| branch.answers[0] == 0));
        let greedy = growing.map_or(&*self.finished[0], |branch| &branch.partial);
        let (answer, has_ended) = (greedy.said(stops), greedy.has_ended());
        for Branch { answers, partial, .. } in &mut self.branches {
            let is_open = answers[0] != 0 && !partial.has_ended() && !partial.has_stop();
            if is_open && strays::has_strayed(&partial.said(stops), &answer, has_ended, question) {
                partial.close(Finish::Unneeded);
            }
        }
    }

    /// The tokens of a chat's reply since the last call, if they were asked for.
    pub fn new_tokens(&mut self) -> Option<Vec<Token>> {
        self.reply.as_mut().map(ChatReply::new_tokens).filter(|new| !new.is_empty())
    }

    /// The greedy answer's text since the last call, if there is any.
    pub fn new_text(&mut self) -> Option<String> {
        let new = self.text.strip_prefix(&self.sent).filter(|new| !new.is_empty())?.to_owned();
        self.sent.push_str(&new);
        Some(new)
    }

    /// The greedy answer and the samples of the rounds so far.
    pub fn answers(&self) -> Vec<Answer> {
        let is_one_sentence = self.reply.as_ref().is_some_and(ChatReply::is_one_sentence);
        let count = if self.round == Round::First { self.awake } else { self.finished.len() };
        let answer = |(index, partial): (usize, &Arc<PartialAnswer>)| {
            let mut partial = PartialAnswer::clone(partial);
            if is_one_sentence && index > 0 {
                partial.keep_first_sentence();
            }
            Answer {
                after_prompt: Arc::clone(&self.after_prompt),
                ..partial.answer().unwrap_or_default()
            }
        };
        let mut answers = self.finished.iter().take(count).enumerate().map(answer).collect_vec();
        if let TokenSource::Supplied(texts) = &self.source {
            // Tokens may spell a text differently, for example where a vocabulary lacks a byte.
            for (answer, (text, _)) in answers.iter_mut().zip(texts) {
                let text = if answer.tokens.is_empty() { "" } else { reasoning::answer_in(text) };
                text.clone_into(&mut answer.text);
            }
        }
        answers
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
            && let Some(Branch { partial, .. }) =
                children.iter_mut().find(|branch| branch.answers[0] == 0)
        {
            self.text = partial.settled_text(&self.limits.stops);
            if let Some(reply) = &mut self.reply {
                let tokens = partial.settled_tokens(&self.limits.stops);
                reply.follow(&self.text, tokens, partial.has_ended());
                // With no samples to compare it with, its last token's vector is not worth a step.
                if partial.has_ended() && self.finished.len() == 1 {
                    partial.record(TokenState::default());
                }
            }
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
        &mut self,
        parent: &Branch,
        next: &Distribution<'_>,
        vocabulary: &Vocabulary,
    ) -> Vec<Branch> {
        let depth = parent.partial.len();
        let mut choices: Vec<Option<u32>> = match &self.source {
            TokenSource::Drawn(sampler) => {
                sampler.choose(next, &parent.answers, depth).into_iter().map(Some).collect()
            }
            TokenSource::Supplied(texts) => {
                parent.answers.iter().map(|&i| texts[i].1.get(depth).copied()).collect()
            }
        };
        if let (Some(reply), 0) = (&mut self.reply, parent.answers[0]) {
            choices[0] = Some(reply.draw(next, vocabulary));
        }
        let child = |&choice: &Option<u32>| {
            let mut partial = parent.partial.clone();
            match choice {
                Some(token) => {
                    let is_drawn = matches!(self.source, TokenSource::Drawn(_));
                    let bytes = (!is_drawn || !vocabulary.is_end_of_text(token))
                        .then(|| vocabulary.bytes(token));
                    let logprob = next.logprob(token);
                    partial.push(token, bytes.as_deref(), logprob, next.entropy, &self.limits);
                }
                None => partial.close(Finish::Stop),
            }
            let chose_it =
                parent.answers.iter().zip(&choices).filter(|(_, chosen)| **chosen == choice);
            let answers = chose_it.map(|(&answer, _)| answer).collect();
            Branch { lane: parent.lane, answers, partial, newest: choice.unwrap_or(parent.newest) }
        };
        choices.iter().unique().map(child).collect()
    }

    /// Records the branch's answer if it has one, and tells whether it did.
    fn finish(&mut self, branch: &Branch) -> bool {
        if branch.partial.answer().is_none() {
            return false;
        }
        let partial = Arc::new(branch.partial.clone());
        for &index in &branch.answers {
            self.finished[index] = Arc::clone(&partial);
        }
        true
    }
}
