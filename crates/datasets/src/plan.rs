//! Which questions a run asks, and in what order.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use cleanse_base::digest;
use serde::{Deserialize, Serialize};

use super::Item;

/// A passage's questions go to one shard, which reads it once, but in runs of at most this many,
/// so that a file with few passages still spreads.
const LONGEST_RUN: usize = 16;

/// Part `index` of `count`, counted from 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Shard {
    pub index: u16,
    pub count: u16,
}

pub struct Planned<'a> {
    /// The place in the whole run, counted from 0.
    pub position: usize,
    pub item: &'a Item,
}

/// Passages come in a random order, each with its questions in the file's order. The order depends
/// on neither the limit nor the shard.
pub fn plan(items: &[Item], seed: u32, limit: Option<usize>, shard: Shard) -> Vec<Planned<'_>> {
    let mut passages: BTreeMap<[u8; 32], Vec<&Item>> = BTreeMap::new();
    for item in items {
        let passage = item.question.context.as_ref().unwrap_or(&item.question.text);
        let rank = digest::of_parts([&seed.to_le_bytes()[..], passage.as_bytes()]);
        passages.entry(rank).or_default().push(item);
    }
    let runs = passages.values().flat_map(|items| items.chunks(LONGEST_RUN));
    let dealt = runs.zip((1..=shard.count).cycle());
    let ordered = dealt.flat_map(|(run, owner)| run.iter().map(move |&item| (item, owner)));
    (ordered.take(limit.unwrap_or(usize::MAX)).enumerate())
        .filter(|&(_, (_, owner))| owner == shard.index)
        .map(|(position, (item, _))| Planned { position, item })
        .collect()
}

impl Shard {
    pub const WHOLE: Self = Self { index: 1, count: 1 };
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('/').map(|(index, count)| (index.parse(), count.parse())) {
            Some((Ok(index), Ok(count))) if (1..=count).contains(&index) => {
                Ok(Self { index, count })
            }
            _ => Err("write I/N, such as 2/8; shards count from 1"),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
