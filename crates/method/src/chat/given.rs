//! What a chat's model was given: its question, and the sources of its reply, if it has any.
//! `docs/serving.md` states the rule.

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::Result;
use itertools::Itertools;

use super::pasted::{Layout, Mark};
use super::{Chat, Message, Origin};
use crate::question::{Question, Turn};
use crate::sources::library::Library;
use crate::text::{code_points, lines_of, size, trimmed};
use crate::traits::Meaning;

/// Unmarked text is a document if this many of its words, in two sentences or more, are material.
/// With fewer, a question could vouch for its own false premise.
const DOCUMENT: usize = 20;
/// So many such sentences make a document of a system message, however many instructions it has too.
const AMID_INSTRUCTIONS: usize = 5;
/// The cosine from which a fact bears on the question.
const RELATED: f32 = 0.45;
/// The embedder reads this many stretches, and of each so many sentences from so many bytes at either end.
const MOST_READ: [usize; 3] = [8, 16, 8000];

/// The sources of a server's operator.
#[derive(Debug, Clone, PartialEq)]
pub struct Imposed {
    pub library: Library,
    /// Whether a chat's own take their place.
    pub give_way: bool,
}

impl Imposed {
    pub const OVERRULING: &str =
        "this server checks every reply against its own sources, so the request's were not used";
}

pub struct Given {
    /// What is asked last, with the sources as its passages.
    pub question: Question,
    pub origins: Vec<Origin>,
    /// The chat has sources of its own, and the operator's were taken.
    pub is_overruled: bool,
}

/// A part of a message.
struct Stretch<'a> {
    message: usize,
    said: &'a Message,
    span: Range<usize>,
    mark: Option<Mark>,
    stands_alone: bool,
    role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    /// The reply should come from it.
    Document,
    /// It may support a reply that should come from documents.
    Background,
    Talk,
}

pub type Embed<'a> = &'a mut dyn FnMut(&[String]) -> Result<Vec<Meaning>>;

#[doc(hidden)]
impl Chat {
    /// Tells with no model that it has no sources, where that is plain.
    pub fn may_have_sources(&self) -> bool {
        let is_named = self.sources.as_ref().map(|named| !named.is_empty());
        self.imposed.is_some() || is_named.unwrap_or_else(|| !self.stretches().is_empty())
    }

    pub fn given(&self, embed: Embed<'_>) -> Result<Given> {
        let mut found = if self.sources.is_none() { self.stretches() } else { Vec::new() };
        self.weigh(&mut found, embed)?;
        found.retain(|stretch| stretch.role != Role::Talk);
        let is_filled =
            |stretch: &Stretch<'_>| stretch.role == Role::Document && !stretch.span.is_empty();
        let has_document = found.iter().any(is_filled);
        let question = self.asked(|message| {
            let is_marked = || {
                Layout::of(&self.messages[message]).marks.iter().any(|(_, mark)| *mark == Mark::Tag)
            };
            found.iter().any(|stretch| stretch.message == message)
                || self.sources.is_some() && is_marked()
        });
        // A blank document stands where a search found nothing, and counts only if there is no other.
        found.retain(|stretch| {
            if has_document { !stretch.span.is_empty() } else { stretch.role == Role::Document }
        });
        // A citation counts the documents.
        found.sort_by_key(|stretch| stretch.role);
        let named = self.sources.iter().flatten().map(|text| (Origin::Request, text.as_str()));
        let all = named.chain(found.iter().map(Stretch::source)).collect_vec();
        let has_its_own = self.sources.is_some() || !all.is_empty();
        let imposed = self.imposed.as_ref().filter(|imposed| !(imposed.give_way && has_its_own));
        let (mut origins, sources): (Vec<_>, Vec<_>) = all.into_iter().unzip();
        let library = imposed.map(|imposed| &imposed.library);
        library.inspect(|library| origins = vec![Origin::Settings; library.documents().len()]);
        let question = question.with_contexts(sources).with_library(library);
        Ok(Given { question, origins, is_overruled: imposed.is_some() && has_its_own })
    }

    /// A message that `has_documents` asks only what stands beside them.
    pub fn asked(&self, has_documents: impl Fn(usize) -> bool) -> Question {
        let asked_in = |at: usize| {
            let said = &self.messages[at];
            if has_documents(at) { &said.text()[Layout::of(said).question] } else { said.text() }
        };
        let is_users = |&at: &usize| matches!(self.messages[at], Message::User(_));
        let Some(last) = (0..self.messages.len()).rfind(is_users) else {
            return Question::default();
        };
        let exchange = |at: usize| match &self.messages[at + 1] {
            Message::Assistant(reply) => {
                vec![Turn::User(asked_in(at).into()), Turn::Assistant(reply.clone())]
            }
            _ => Vec::new(),
        };
        Question::new(asked_in(last)).with_history((0..last).filter(is_users).flat_map(exchange))
    }

    /// All that could be a source. What is not marked counts as talk until it is weighed.
    fn stretches(&self) -> Vec<Stretch<'_>> {
        let mut all = Vec::new();
        for (message, said) in self.messages.iter().enumerate() {
            let Layout { marks, others, .. } = Layout::of(said);
            let stands_alone = marks.is_empty();
            let may_count = |span: &Range<usize>| {
                size(&said.text()[span.clone()])
                    >= if matches!(said, Message::User(_)) { DOCUMENT } else { 1 }
            };
            let marked = marks.into_iter().map(|(span, mark)| (span, Some(mark), Role::Document));
            let others = others.into_iter().filter(may_count).map(|span| (span, None, Role::Talk));
            all.extend(marked.chain(others).map(|(span, mark, role)| Stretch {
                message,
                said,
                span: trimmed(said.text(), span),
                mark,
                stands_alone,
                role,
            }));
        }
        all
    }

    fn weigh(&self, stretches: &mut [Stretch<'_>], embed: Embed<'_>) -> Result<()> {
        let open = stretches
            .iter_mut()
            .filter(|stretch| stretch.mark != Some(Mark::Tag) && !stretch.span.is_empty());
        let order = |stretch: &&mut Stretch<'_>| {
            (matches!(stretch.said, Message::User(_)), Reverse(stretch.span.len()))
        };
        let mut asked = None;
        for stretch in open.sorted_by_key(order).take(MOST_READ[0]) {
            let sentences = stretch.some_sentences();
            let read = sentences.iter().zip(embed(&sentences)?);
            let material = read
                .filter(|(text, meaning)| meaning.is_material && !text.ends_with(['?', '？']))
                .collect_vec();
            let (count, words) =
                (material.len(), material.iter().map(|(text, _)| size(text)).sum::<usize>());
            let is_systems = matches!(stretch.said, Message::System(_));
            let mut is_document = match stretch.mark {
                Some(_) => count > 0 || sentences.is_empty(),
                None => {
                    words >= DOCUMENT
                        && (2 * count >= sentences.len().max(3)
                            || is_systems && count >= AMID_INSTRUCTIONS)
                }
            };
            if is_systems && !is_document && count > 0 {
                let question = match &asked {
                    Some(known) => known,
                    None => asked.insert(embed(&[self.asked(|_| false).text])?.remove(0).vector),
                };
                is_document = material.iter().any(|(_, fact)| fact.vector.dot(question) >= RELATED);
            }
            let is_background = is_systems && (count > 0 || stretch.stands_alone);
            let lesser = if is_background { Role::Background } else { Role::Talk };
            stretch.role = if is_document { Role::Document } else { lesser };
        }
        Ok(())
    }
}

impl<'a> Stretch<'a> {
    fn source(&self) -> (Origin, &'a str) {
        let [start, end] = code_points(self.said.text(), &self.span);
        (
            Origin::Messages { message: self.message, start, end },
            &self.said.text()[self.span.clone()],
        )
    }

    /// They are spread evenly. A line of a word or two tells too little.
    fn some_sentences(&self) -> Vec<String> {
        let ([_, most, bytes], text) = (MOST_READ, &self.said.text()[self.span.clone()]);
        let opening = text.floor_char_boundary(bytes);
        let ends = [
            0..opening,
            text.ceil_char_boundary(text.len().saturating_sub(bytes).max(opening))..text.len(),
        ];
        let all = ends.iter().flat_map(|end| lines_of(text, end)).map(|sentence| sentence.plain);
        let all = all.filter(|sentence| size(sentence) > 2).collect_vec();
        let count = all.len().min(most);
        (0..count).map(|at| all[at * all.len() / count].clone()).collect()
    }
}
