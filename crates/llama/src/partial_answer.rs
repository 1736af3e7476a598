//! The tokens of one answer so far, and the answer that they make once it ends.

use std::ops::Range;

use cleanse_method::evidence::{Answer, Finish, TokenState};
use cleanse_method::prompt::stops::Stop;
use cleanse_method::text;
use cleanse_method::traits::{Stops, Thinking};

/// After a line end, this many blank tokens are read to see whether anything follows.
const LOOKAHEAD: usize = 4;

/// When an answer ends, unless the model ends it first.
pub struct Limits {
    pub stops: Stops,
    pub answer_tokens: usize,
    /// With 0, thinking counts against `answer_tokens`.
    pub thinking_tokens: usize,
    /// The most tokens that fit in the model's context after the prompt.
    pub all_tokens: usize,
}

#[derive(Clone, Default)]
pub struct PartialAnswer {
    steps: Vec<Step>,
    output: Vec<u8>,
    /// There is one for each token that has been decoded. Those of thinking are empty.
    states: Vec<TokenState>,
    /// Where the answer's text begins in the output; `None` while the model is thinking.
    start: Option<usize>,
    /// The first stop after that start. Only a line end leaves the answer open.
    stop: Option<Stop>,
    /// Where the answer's text ends in the output, and why, once that is known.
    end: Option<(usize, Finish)>,
}

#[derive(Clone)]
struct Step {
    token: u32,
    logprob: f32,
    entropy: f32,
    bytes: Range<usize>,
}

impl Limits {
    /// A supplied text is taken whole.
    pub fn none() -> Self {
        let most = usize::MAX;
        Self { stops: Stops::default(), answer_tokens: most, thinking_tokens: 0, all_tokens: most }
    }
}

impl PartialAnswer {
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn has_ended(&self) -> bool {
        self.end.is_some()
    }

    /// The tokens that the model has read. The newest may not be among them.
    pub fn decoded_tokens(&self) -> Vec<u32> {
        self.steps[..self.states.len()].iter().map(|step| step.token).collect()
    }

    /// Adds a token, and ends the answer if that completes a stop or reaches a limit. `bytes` is
    /// `None` for the model's end-of-text token.
    pub fn push(
        &mut self,
        token: u32,
        bytes: Option<&[u8]>,
        logprob: f32,
        entropy: f32,
        limits: &Limits,
    ) {
        let newest = self.output.len();
        self.output.extend(bytes.unwrap_or_default());
        self.steps.push(Step { token, logprob, entropy, bytes: newest..self.output.len() });
        self.start = limits.stops.answer_start(&self.output);
        self.stop = self.start.and_then(|start| limits.stops.first(&self.output, start, newest));
        if bytes.is_none() {
            self.close(Finish::Stop);
        } else if self.len() >= limits.all_tokens || !self.goes_on(limits) {
            self.close(Finish::Length);
        }
    }

    fn goes_on(&self, limits: &Limits) -> bool {
        let tokens_from = |at: usize| {
            self.steps.iter().filter(|step| step.bytes.end > at || step.bytes.start == at).count()
        };
        let may_think = match limits.thinking_tokens {
            0 => self.len() < limits.answer_tokens,
            most => self.len() <= most,
        };
        match (self.start, self.stop) {
            (None, _) => may_think,
            (Some(_), None) if limits.thinking_tokens == 0 => may_think,
            // Blank tokens may stand between a thought and its answer, but not without end.
            (Some(start), None) if start == self.output.len() => {
                tokens_from(self.output.trim_ascii_end().len()) <= LOOKAHEAD
            }
            (Some(start), None) => tokens_from(start) < limits.answer_tokens,
            (_, Some(Stop { is_line_end: false, .. })) => false,
            (_, Some(Stop { at, .. })) if self.is_blank_from(at) => tokens_from(at) <= LOOKAHEAD,
            // A closing tag may yet show that these lines were thinking.
            (Some(start), Some(_)) => {
                limits.stops.thinking == Thinking::Possible
                    && !self.is_after_a_thought(start)
                    && may_think
            }
        }
    }

    fn is_after_a_thought(&self, start: usize) -> bool {
        !self.output[..start].trim_ascii().is_empty()
    }

    fn is_blank_from(&self, at: usize) -> bool {
        self.output[at..].trim_ascii().is_empty()
    }

    /// Ends the answer at its stop, or else after its newest token for this reason.
    pub fn close(&mut self, otherwise: Finish) {
        self.end = Some(match self.stop {
            Some(Stop { at, is_line_end: true }) if !self.is_blank_from(at) => {
                (at, Finish::Newline)
            }
            Some(Stop { at, .. }) => (at, Finish::Stop),
            None => (self.output.len(), otherwise),
        });
    }

    /// Takes the state of the newest token.
    pub fn record(&mut self, state: TokenState) {
        self.states.push(self.start.map(|_| state).unwrap_or_default());
    }

    /// Gives as much of the answer's text as no later token can turn into a stop or another character.
    pub fn settled_text(&self, stops: &Stops) -> String {
        let text = String::from_utf8_lossy(&self.output[self.settled(stops)]);
        let is_open = self.end.is_none() && self.stop.is_none();
        let is_unfinished = |letter| is_open && letter == char::REPLACEMENT_CHARACTER;
        text.trim_end_matches(is_unfinished).trim().to_owned()
    }

    /// The places of the tokens that hold any of that text.
    pub fn settled_tokens(&self, stops: &Stops) -> Range<usize> {
        let bytes = self.settled(stops);
        let end = bytes.start + self.output[bytes.clone()].trim_ascii_end().len();
        if end == bytes.start {
            return 0..0;
        }
        let first = self.steps.partition_point(|step| step.bytes.end <= bytes.start);
        first..self.steps.partition_point(|step| step.bytes.start < end)
    }

    /// Those tokens themselves.
    pub fn said(&self, stops: &Stops) -> Vec<u32> {
        self.steps[self.settled_tokens(stops)].iter().map(|step| step.token).collect()
    }

    /// Whether it is only being read on to see what follows its line.
    pub fn has_stop(&self) -> bool {
        self.stop.is_some()
    }

    fn settled(&self, stops: &Stops) -> Range<usize> {
        let may_be_thinking = |&start: &usize| {
            self.end.is_none()
                && stops.thinking == Thinking::Possible
                && !self.is_after_a_thought(start)
        };
        let Some(start) = self.start.filter(|start| !may_be_thinking(start)) else { return 0..0 };
        let end = self.end.map(|(end, _)| end).or(self.stop.map(|stop| stop.at));
        start..end.unwrap_or_else(|| self.output.len() - stops.undecided(&self.output[start..]))
    }

    /// Where its first sentence ends in the output, if another has begun.
    pub fn first_of_several_sentences(&self) -> Option<usize> {
        let (start, end) = (self.start?, self.end.map_or(self.output.len(), |(end, _)| end));
        let text = self.output[start..end].utf8_chunks().next()?.valid();
        Some(start + text::first_of_several(text)?)
    }

    /// Takes back all that follows the first sentence.
    pub fn keep_first_sentence(&mut self) {
        if let Some(end) = self.first_of_several_sentences() {
            self.steps.retain(|step| step.bytes.start < end);
            self.end = Some((end, Finish::Stop));
        }
    }

    /// `None` until the answer has ended and its last token has been decoded.
    pub fn answer(&self) -> Option<Answer> {
        let (end, finish) = self.end?;
        let start = self.start.unwrap_or(end);
        let text = String::from_utf8_lossy(&self.output[start..end]).trim().to_owned();
        // A token that holds the start of the stop belongs to the answer only if it holds text too.
        let is_content = |step: &Step| {
            let part = &self.output[step.bytes.start.min(end)..step.bytes.end.min(end)];
            !step.bytes.is_empty() && step.bytes.end <= end || !part.trim_ascii().is_empty()
        };
        let count = self.steps.iter().rposition(is_content).map_or(0, |last| last + 1);
        let (before_stop, stop) = self.steps.split_at(count);
        // What was read past a line end is no part of the stop.
        let is_line_end = self.stop.is_some_and(|stop| stop.is_line_end);
        let stop = stop.iter().filter(|step| !is_line_end || step.bytes.start <= end);
        let stop_logprob = stop.map(|step| step.logprob).reduce(|sum, logprob| sum + logprob);
        if text.is_empty() {
            return Some(Answer { stop_logprob, finish, ..Answer::default() });
        }
        let content = || before_stop.iter().skip_while(|step| step.bytes.end <= start);
        let states = self.states.get(count - content().count()..count)?;
        let first = end - self.output[start..end].trim_ascii_start().len();
        Some(Answer {
            token_ends: content().map(|step| step.bytes.end.saturating_sub(first)).collect(),
            vector: states.last().map(|state| state.vector.to_vec()),
            states: states.to_vec(),
            text,
            tokens: content().map(|step| step.token).collect(),
            logprobs: content().map(|step| step.logprob).collect(),
            entropies: content().map(|step| step.entropy).collect(),
            stop_logprob,
            finish,
            ..Answer::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use cleanse_base::settings::Settings;

    use super::*;

    fn stops_of(prompt: &str) -> Stops {
        let template = &Settings::built_in().prompts[prompt];
        Stops {
            strings: template.stop.clone(),
            tokens: template.stop_tokens.clone(),
            is_chat: template.chat,
            ..Stops::default()
        }
    }

    fn run(stops: &Stops, tokens: &[impl AsRef<[u8]>]) -> Answer {
        let limits = Limits { stops: stops.clone(), all_tokens: tokens.len(), ..Limits::none() };
        run_within(&limits, tokens).0
    }

    /// Token `i` has id `i` and the vector `[i]`. An empty token is end-of-text. The settled text
    /// after each token comes with the answer.
    fn run_within(limits: &Limits, tokens: &[impl AsRef<[u8]>]) -> (Answer, Vec<String>) {
        let (mut partial, mut settled) = (PartialAnswer::default(), Vec::new());
        for (index, bytes) in tokens.iter().enumerate() {
            let bytes = Some(bytes.as_ref()).filter(|bytes| !bytes.is_empty());
            partial.push(index as u32, bytes, -1.0, 0.0, limits);
            settled.push(partial.settled_text(&limits.stops));
            let before_decoding = partial.answer();
            partial.record(TokenState { vector: [index as f32].into(), ..TokenState::default() });
            if let Some(answer) = before_decoding.or(partial.answer()) {
                return (answer, settled);
            }
        }
        panic!("the answer did not end");
    }

    #[test]
    fn a_chat_answer_that_goes_on_after_its_line_says_so_and_a_base_models_does_not() {
        let (chat, base) = (stops_of("short"), Stops { is_chat: false, ..stops_of("short") });
        let list = ["Red", "\n", "\n", "Blue", ""];
        for (stops, tokens, finish) in [
            (&chat, &list[..], Finish::Newline),
            (&chat, &["Red", "\nBlue", ""], Finish::Newline),
            (&chat, &["Red", "\n", " ", ""], Finish::Stop),
            (&chat, &["Red", "\n", "\n", "\n", "\n", "\n", "\n", "late"], Finish::Stop),
            (&base, &list, Finish::Stop),
        ] {
            let answer = run(stops, tokens);
            assert_eq!(summary(&answer), ("Red", &[0][..], Some(&[0.0][..]), Some(-1.0)));
            assert_eq!(answer.finish(), finish, "{tokens:?}");
        }
    }

    #[test]
    fn only_a_chat_answer_may_start_with_a_line_end() {
        let tokens = ["\n", "Oslo", ""];
        assert_eq!(summary(&run(&stops_of("short"), &tokens)).1, [1]);
        assert_eq!(run(&stops_of("paper"), &tokens).text(), "");
    }

    #[test]
    fn lines_before_a_lone_closing_tag_are_thinking_in_a_model_that_thinks() {
        let stops = Stops { thinking: Thinking::Possible, ..stops_of("short") };
        let answer = run(&stops, &["Bergen?", "\n", "No.", "\n", "</think>", "\n", "Oslo", ""]);
        assert_eq!(summary(&answer), ("Oslo", &[6][..], Some(&[6.0][..]), Some(-1.0)));
        let answer = run(&stops, &["Red", "\n", "Blue", "\n", "Green", ""]);
        assert_eq!((answer.text(), answer.finish()), ("Red", Finish::Newline));
    }

    #[test]
    fn thinking_and_the_answer_each_have_their_own_budget() {
        let tokens = ["[THINK]", "a", "b", "[/THINK]", "\n", "Os", "lo", "!", ""];
        let texts = [(3, 4), (3, 2), (2, 4), (0, 6)].map(|(thinking_tokens, answer_tokens)| {
            let limits =
                Limits { stops: stops_of("short"), thinking_tokens, answer_tokens, all_tokens: 99 };
            run_within(&limits, &tokens).0.text
        });
        assert_eq!(texts, ["Oslo!", "Oslo", "", "Os"]);
    }

    #[test]
    fn settled_text_holds_back_half_a_stop_and_half_a_character() {
        let stops = Stops { strings: vec!["END".into()], ..Stops::default() };
        let tokens = [&b"Z\xc3"[..], b"\xbcrich E", b"N", b"T E", b"ND"];
        let (answer, settled) = run_within(&Limits { stops, ..Limits::none() }, &tokens);
        assert_eq!(settled, ["Z", "Zürich", "Zürich", "Zürich ENT", "Zürich ENT"]);
        assert_eq!(answer.text(), "Zürich ENT");
    }

    fn summary(answer: &Answer) -> (&str, &[u32], Option<&[f32]>, Option<f32>) {
        (answer.text(), answer.tokens(), answer.vector(), answer.stop_logprob)
    }

    #[test]
    fn only_the_paper_prompt_cuts_at_a_full_stop() {
        let tokens = ["John", " F", ".", " Kennedy", "\n", "more"];
        assert_eq!(run(&stops_of("short"), &tokens).text(), "John F. Kennedy");
        assert_eq!(run(&stops_of("short"), &["3", ".", "5", " million", ""]).text(), "3.5 million");
        assert_eq!(run(&stops_of("short"), &["U", ".", "S", ".", ""]).text(), "U.S.");
        assert_eq!(run(&stops_of("paper"), &tokens).text(), "John F");
    }

    #[test]
    fn at_end_of_text_the_vector_is_the_last_content_tokens() {
        let answer = run(&stops_of("short"), &["Os", "lo", ""]);
        assert_eq!(summary(&answer), ("Oslo", &[0, 1][..], Some(&[1.0][..]), Some(-1.0)));
    }

    #[test]
    fn a_stop_split_over_two_tokens_is_found_and_left_out() {
        let stops = Stops { strings: vec!["END".into()], ..Stops::default() };
        let answer = run(&stops, &["Oslo", " E", "ND", "more"]);
        assert_eq!(summary(&answer), ("Oslo", &[0][..], Some(&[0.0][..]), Some(-2.0)));
    }

    #[test]
    fn a_token_with_text_and_the_stop_gives_the_vector() {
        let answer = run(&stops_of("short"), &["(a", ")\n", "more"]);
        assert_eq!(summary(&answer), ("(a)", &[0, 1][..], Some(&[1.0][..]), None));
    }

    #[test]
    fn thinking_is_no_part_of_the_answer_and_nothing_stops_it() {
        let tokens = ["<think>", "\n", "Bergen", ".", "</think>", "\n\n", "Oslo", "\n", "more"];
        let expected = ("Oslo", &[6][..], Some(&[6.0][..]), Some(-1.0));
        assert_eq!(summary(&run(&stops_of("paper"), &tokens)), expected);
        let opened_by_prompt = Stops { thinking: Thinking::Opened, ..stops_of("short") };
        assert_eq!(run(&opened_by_prompt, &tokens[1..]).text(), "Oslo");
    }

    #[test]
    fn thinking_that_is_cut_off_leaves_an_empty_answer() {
        let answer = run(&stops_of("short"), &["<think>", "Bergen"]);
        assert_eq!((answer.text(), answer.vector(), answer.finish()), ("", None, Finish::Length));
    }
}
