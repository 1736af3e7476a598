//! What each sentence stands under: a heading, a lead-in, or an item of an outer list.

use super::{Form, Segment, size};

/// These ranks follow the six of Markdown's headings.
const TITLE: usize = 7;
const LEAD_IN: usize = 8;
const MOST_IN_TITLE: usize = 8;

/// Gives each segment the index of its parent. `is_title` says whether a short line with no final
/// stop may be a heading.
pub fn parents(segments: &[Segment], is_title: impl Fn(&Segment) -> bool) -> Vec<Option<usize>> {
    let mut open: Vec<(usize, usize)> = Vec::new();
    let parent = |(at, segment): (usize, &Segment)| {
        let before = at.checked_sub(1).map(|before| &segments[before]);
        let goes_on = before.is_some_and(|before| before.block == segment.block);
        let follows_lead = at > 0 && open.last() == Some(&(at - 1, LEAD_IN));
        let (rank, leads) = match segment.form {
            Form::Heading => (segment.depth, true),
            Form::Item => (LEAD_IN + segment.depth, true),
            Form::Prose if is_lead_in(segment) => (LEAD_IN + segment.depth, true),
            Form::Prose if segment.depth > 0 => (LEAD_IN + segment.depth, false),
            Form::Prose if !goes_on && is_bare_line(segment) && is_title(segment) => (TITLE, true),
            Form::Prose if !goes_on && !follows_lead => (LEAD_IN, false),
            _ => (LEAD_IN + segment.depth + 1, false),
        };
        let above = open.partition_point(|&(_, other)| other < rank);
        let parent = open[..above].last().map(|&(parent, _)| parent);
        // An item stays open after its further sentences, for the list inside it.
        if leads || segment.depth == 0 {
            open.truncate(above);
        }
        open.extend(leads.then_some((at, rank)));
        parent
    };
    segments.iter().enumerate().map(parent).collect()
}

pub fn is_lead_in(segment: &Segment) -> bool {
    segment.plain.ends_with([':', '：'])
}

/// A few words with no final stop.
pub fn is_bare_line(Segment { plain, form, .. }: &Segment) -> bool {
    *form == Form::Prose
        && size(plain) <= MOST_IN_TITLE
        && plain.ends_with(|last: char| last.is_alphanumeric() || "),".contains(last))
        && !plain.contains(": ")
}

/// Ends a heading or a sentence as it must end when other text follows on the same line.
pub fn closed(text: &str, leads: bool) -> String {
    let is_open = text.ends_with(|last: char| last.is_alphanumeric() || ")%".contains(last));
    format!(
        "{text}{}",
        if !is_open {
            ""
        } else if leads {
            ":"
        } else {
            "."
        }
    )
}
