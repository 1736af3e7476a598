//! Text to tokens and back, such that users' text can never become a control token.

use std::sync::Arc;

use anyhow::Result;
use cleanse_base::error::ensure_or;
use cleanse_method::prompt::reasoning;
use cleanse_method::traits::{ChatFormat, Piece, Prompt};
use itertools::Itertools;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::token::LlamaToken;
use llama_cpp_2::token_type::LlamaTokenAttr;

/// Some pre-tokenizers match with a regex engine that overflows the stack on a long run.
const LONGEST_RUN: usize = 4096;

pub struct Vocabulary {
    model: Arc<LlamaModel>,
    /// llama.cpp finds "user-defined" tokens in any text, and these ones are markup.
    markup: Vec<String>,
}

/// Text with no control token in it, which is tokenized whole but for its `breaks`.
#[derive(Default)]
struct Stretch {
    text: String,
    breaks: Vec<usize>,
}

impl Vocabulary {
    pub fn new(model: Arc<LlamaModel>, chat_template: Option<&str>) -> Self {
        let mut vocabulary = Self { model, markup: Vec::new() };
        let is_markup = |text: &String| {
            let is_known = chat_template.is_some_and(|template| template.contains(text))
                || reasoning::tags().any(|tag| tag == text);
            text.chars().nth(2).is_some()
                && (text.starts_with("<|") || is_known && text.starts_with(['<', '[', '◁']))
        };
        let vocab = vocabulary.model.vocab();
        let tokens = (0..vocabulary.model.n_vocab()).map(LlamaToken);
        let added = tokens.filter(|&token| vocab.attr(token).contains(LlamaTokenAttr::UserDefined));
        vocabulary.markup = added.map(|token| vocabulary.name(token)).filter(is_markup).collect();
        vocabulary
    }

    pub fn chat_format(&self, template: String) -> ChatFormat {
        let vocab = self.model.vocab();
        let [bos_token, eos_token] = [vocab.bos(), vocab.eos()].map(|token| self.name(token));
        ChatFormat { template, bos_token, eos_token }
    }

    /// Cuts the prompt's `tokens` before the passage and before each turn. The cuts depend on
    /// this prompt alone, so it is computed alike whether or not its start is in the cache.
    pub fn chunks(&self, pieces: &[Piece], tokens: &[u32]) -> Result<Vec<Vec<u32>>> {
        let mut cuts = vec![0];
        for end in pieces.iter().positions(|piece| !matches!(piece, Piece::Template(_))) {
            let mut before = pieces[..end].to_vec();
            // A last space would merge with some questions' first word, and not with others'.
            // Before an answer it stays, so that the cut is the end of the prompt just answered.
            if let (Some(Piece::Template(text)), Piece::User(_)) = (before.last_mut(), &pieces[end])
            {
                text.truncate(text.trim_end().len());
            }
            cuts.push(self.tokens(&before)?.iter().zip(tokens).take_while(|(a, b)| a == b).count());
        }
        let cuts = cuts.into_iter().chain([tokens.len()]).sorted().dedup();
        Ok(cuts.tuple_windows().map(|(start, end)| tokens[start..end].to_vec()).collect())
    }

    /// The tokens that come before any user's text.
    pub fn instructions(&self, pieces: &[Piece]) -> Result<Vec<u32>> {
        let count = pieces.iter().take_while(|piece| matches!(piece, Piece::Template(_))).count();
        self.tokens(&pieces[..count])
    }

    /// The tokens of a supplied answer as they would follow the prompt.
    pub fn continuation(
        &self,
        prompt: &Prompt,
        prompt_tokens: &[u32],
        text: &str,
    ) -> Result<Vec<u32>> {
        if text.is_empty() {
            return Ok(Vec::new());
        }
        let needs_space = prompt_tokens.last().is_some_and(|&last| self.ends_in_a_word(last));
        let text = if needs_space { format!(" {text}") } else { text.to_owned() };
        let together = self.tokens(&[&prompt.pieces[..], &[Piece::User(text.clone())]].concat())?;
        if let Some(tokens) = together.strip_prefix(prompt_tokens) {
            return Ok(tokens.to_vec());
        }
        // The text's start has merged with the prompt's end.
        let mut alone = Stretch::default();
        self.add_as_text(&mut alone, &text);
        self.tokens_of(&alone)
    }

    pub fn first_token(&self, text: &str) -> Option<u32> {
        self.plain(text).ok()?.first().copied()
    }

    pub fn is_end_of_text(&self, token: u32) -> bool {
        self.model.vocab().is_eog(LlamaToken(token as i32))
    }

    pub fn bytes(&self, token: u32) -> Vec<u8> {
        self.model.vocab().token_to_piece(LlamaToken(token as i32), true, None)
    }

    /// A model writes a space of its own after such a token, as after `Answer:` or `[/INST]`.
    fn ends_in_a_word(&self, token: u32) -> bool {
        let kinds = self.model.vocab().attr(LlamaToken(token as i32));
        let is_markup = kinds.intersects(LlamaTokenAttr::Control | LlamaTokenAttr::UserDefined);
        !is_markup && !self.bytes(token).last().is_some_and(u8::is_ascii_whitespace)
    }

    /// Control tokens are found in the template alone. The text between them is tokenized whole,
    /// users' text included, so that words merge across pieces as they do in one string.
    pub fn tokens(&self, pieces: &[Piece]) -> Result<Vec<u32>> {
        let vocab = self.model.vocab();
        let (mut tokens, mut stretch) = (Vec::new(), Stretch::default());
        for piece in pieces {
            let Piece::Template(text) = piece else {
                self.add_as_text(&mut stretch, piece.text());
                continue;
            };
            let mut rest = text.as_str();
            let marked = vocab.tokenize(rest.as_bytes(), false, true);
            for control in marked.into_iter().filter(|&token| vocab.is_control(token)) {
                let Some((before, after)) = rest.split_once(&self.name(control)) else { continue };
                stretch.text.push_str(before);
                let strips = |side| vocab.attr(control).contains(side);
                if strips(LlamaTokenAttr::LStrip) {
                    stretch.text.truncate(stretch.text.trim_end().len());
                }
                tokens.extend(self.tokens_of(&std::mem::take(&mut stretch))?);
                tokens.push(control.0 as u32);
                rest = if strips(LlamaTokenAttr::RStrip) { after.trim_start() } else { after };
            }
            stretch.text.push_str(rest);
        }
        tokens.extend(self.tokens_of(&stretch)?);
        let bos = u32::try_from(vocab.bos().0).ok().filter(|_| vocab.should_add_bos());
        Ok(bos.filter(|bos| tokens.first() != Some(bos)).into_iter().chain(tokens).collect())
    }

    /// Markup in the text is broken after its first character, so that llama.cpp cannot find it.
    fn add_as_text(&self, stretch: &mut Stretch, text: &str) {
        let found = self.markup.iter().flat_map(|markup| text.match_indices(markup));
        let breaks =
            found.map(|(at, markup)| stretch.text.len() + at + markup.ceil_char_boundary(1));
        stretch.breaks.extend(breaks.sorted().dedup());
        stretch.text.push_str(text);
    }

    fn tokens_of(&self, Stretch { text, breaks }: &Stretch) -> Result<Vec<u32>> {
        let ends = [0].into_iter().chain(breaks.iter().copied()).chain([text.len()]);
        let parts = ends.tuple_windows().map(|(start, end)| self.plain(&text[start..end]));
        parts.flatten_ok().collect()
    }

    fn plain(&self, text: &str) -> Result<Vec<u32>> {
        let kinds = text.chars().map(|c| (c.is_alphabetic(), c.is_numeric(), c.is_whitespace()));
        let longest = kinds.dedup_with_count().map(|(count, _)| count).max().unwrap_or(0);
        ensure_or!(
            TooLong,
            longest <= LONGEST_RUN,
            "the text has an unbroken run of {longest} characters, and the limit is \
             {LONGEST_RUN}\n  remove it, or break it up"
        );
        let tokens = self.model.vocab().tokenize(text.as_bytes(), false, false);
        Ok(tokens.into_iter().map(|token| token.0 as u32).collect())
    }

    /// The name is empty for a token that the model lacks.
    fn name(&self, token: LlamaToken) -> String {
        let vocab = self.model.vocab();
        let text = (token.0 >= 0).then(|| vocab.text(token)).flatten();
        text.map(|text| text.to_string_lossy().into_owned()).unwrap_or_default()
    }
}
