//! The kinds of table: what `--table` calls each, and how one is known again in a file.

#[derive(Clone, Copy, Default)]
pub struct Kind {
    pub name: &'static str,
    /// Every title of this kind holds these words.
    phrase: &'static str,
}

macro_rules! kinds {
    ($($constant:ident: $name:literal, $phrase:literal;)+) => {
        $(pub const $constant: Kind = Kind { name: $name, phrase: $phrase };)+
        const ALL: &[Kind] = &[$($constant),+];
    };
}

kinds! {
    ACCURACY: "accuracy", "Accuracy (%), graded by ";
    PAPER: "paper", "AUROC / PCC (%)";
    CLUSTERING: "clustering", "Clustering models";
    DETECTION: "detection", "Finding wrong answers (%): ";
    DIFFERENCES: "differences", "Paired difference from Cleanse (%): ";
    RELIABILITY: "reliability", "Reliability (%)";
    FURTHER: "further", "Further scores (%): ";
    UNGRADED: "ungraded", "Questions with no reference, least certain first: ";
    QUESTIONS: "questions", "Questions, least certain first: ";
    UNDETECTED: "undetected", "Undetected errors (%): ";
    FILES: "files", "Files beside ";
    DIVERGENCE: "divergence", "Divergence on ";
    PROBABILITY: "probability", "The probability (%)";
    COST: "cost", "Cost";
    THRESHOLD: "threshold", ", used unchanged (%)";
    CLUSTERS: "clusters", "Clusters a question";
    RANKS: "ranks", "Rank correlation with ";
    DRIFT: "drift", "Drift";
    FIT: "fit", "Cross-validated on ";
    SENTENCES: "sentences", "Finding wrong sentences (%)";
    REPLIES: "replies", "Finding wrong replies (%)";
    BUDGET: "budget", "Error budget of ";
}

/// A header opens with one of these. The second cell counts where a title is a common word.
const HEADER_STARTS: [&str; 17] = [
    "Model Size",
    "Model Off",
    "Sentences Probability",
    "Probability Id",
    "Run ",
    "Score ",
    "Questions Probability",
    "Cleanse Id",
    "Least probability",
    "Model Undetected",
    "Model Right",
    "Model Bits",
    "Model AUROC",
    "Model Coverage",
    "Model Mean",
    "Model Perplexity",
    "Model Layer",
];

/// Whether a table of ours has this title and this header line.
pub fn is_known(title: &str, header: &str) -> bool {
    let header = header.replace('|', " ").split_whitespace().collect::<Vec<_>>().join(" ");
    ALL.iter().any(|kind| title.contains(kind.phrase))
        && HEADER_STARTS.iter().any(|start| header.starts_with(start))
}

/// Leaves out a comparison's recommendation, or an earlier release's conclusion. No other text
/// stands above a first table.
pub fn after_conclusion(text: &str) -> &str {
    let concludes = |lead: &str| {
        let lead = lead.replace('\n', " ");
        let openings = ["Take ", "No file ", "Nothing can be concluded about "];
        lead.contains(", with a margin of ") || openings.iter().any(|own| lead.starts_with(own))
    };
    text.split_once("\n\n").filter(|(lead, _)| concludes(lead)).map_or(text, |(_, rest)| rest)
}
