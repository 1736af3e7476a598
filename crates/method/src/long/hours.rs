//! Opening hours. The entailment model cannot tell that "Monday to Friday" takes in a Wednesday
//! with other hours, so the days are counted out.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::sources::Sources;
use crate::text::pattern;

const DAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    let day = r"\b(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:days?)?\b";
    let (to, time) =
        (r"\s*(?:-|–|to|through|until)\s*", r"([0-9]{1,2})(?::([0-9]{1,2}))?\s*([ap]\.?m\.?)?");
    let groups = "weekdays?|weekends?|daily|every day|seven days|7 days";
    pattern(&format!("(?<from>{day})(?:{to}(?<until>{day}))?|(?<group>{groups})|{time}{to}{time}"))
});

/// Minutes on a twelve-hour clock, since "5 to 9" leaves the half of the day open.
type Times = [u32; 2];

enum Mention {
    Days(Vec<usize>),
    Times(Times),
}

/// Finds a piece that gives a day other hours than the statement does, where none gives the same.
pub fn opposed(statement: &str, sources: &Sources) -> Option<usize> {
    let said = timetable(statement);
    let pieces = sources.pieces.iter().enumerate().filter(|_| !said.is_empty());
    let stated = pieces
        .flat_map(|(at, piece)| timetable(&piece.text).into_iter().map(move |hours| (hours, at)));
    let stated = stated.collect_vec();
    said.iter().find_map(|&(day, _)| {
        let mut on_that_day = stated.iter().filter(|((stated_day, _), _)| *stated_day == day);
        let is_said = on_that_day.clone().any(|(entry, _)| said.contains(entry));
        on_that_day.next().filter(|_| !is_said).map(|&(_, piece)| piece)
    })
}

/// Days and times alternate, and whichever comes first opens each pair.
fn timetable(text: &str) -> Vec<(usize, Times)> {
    let joined = |a, b| match (a, b) {
        (Mention::Days(a), Mention::Days(b)) => Ok(Mention::Days([a, b].concat())),
        (Mention::Times(a), Mention::Times(b)) if a == b => Ok(Mention::Times(a)),
        other => Err(other),
    };
    let lower = text.to_lowercase();
    let mentions =
        MENTION.captures_iter(&lower).filter_map(|found| mention(&found)).coalesce(joined);
    let entries = |pair| match pair {
        (Mention::Days(days), Mention::Times(times))
        | (Mention::Times(times), Mention::Days(days)) => {
            days.into_iter().map(|day| (day, times)).collect()
        }
        _ => Vec::new(),
    };
    mentions.tuples().flat_map(entries).collect()
}

fn mention(found: &regex::Captures<'_>) -> Option<Mention> {
    let day = |name| {
        DAYS.iter()
            .position(|day| found.name(name).is_some_and(|group| group.as_str().starts_with(day)))
    };
    if let Some(from) = day("from") {
        let count = (day("until").unwrap_or(from) + 7 - from) % 7 + 1;
        return Some(Mention::Days((from..from + count).map(|day| day % 7).collect()));
    }
    let days = match found.name("group").map(|group| group.as_str().trim_end_matches('s')) {
        Some("weekday") => 0..5,
        Some("weekend") => 5..7,
        Some(_) => 0..7,
        None => {
            let number = |at: usize| {
                found.get(at).and_then(|group| group.as_str().parse().ok()).unwrap_or(0_u32)
            };
            // "2 to 3" alone may count anything.
            let is_time = [5, 6, 8, 9].into_iter().any(|at| found.get(at).is_some());
            return is_time
                .then(|| Mention::Times([4, 7].map(|at| number(at) % 12 * 60 + number(at + 1))));
        }
    };
    Some(Mention::Days(days.collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_of_days_takes_in_each_of_them() {
        let sources = crate::sources::indexed(&[
            r#"{"hours": {"Monday": "9:0-17:0", "Tuesday": "9:0-17:0", "Wednesday": "9:0-13:30"}}"#,
        ]);
        for (statement, expected) in [
            ("It is open Monday to Wednesday from 9 am to 5 pm.", Some(1)),
            ("Open 9am-5pm on Mondays and Tuesdays, and 9:00 to 13:30 on Wednesday.", None),
            ("It opens daily from 9 AM to 1:30 PM.", Some(0)),
            ("On Monday it serves 2 to 3 soups.", None),
        ] {
            assert_eq!(opposed(statement, &sources), expected, "{statement}");
        }
    }
}
