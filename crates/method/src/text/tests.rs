use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::referents::Referents;
use super::*;

fn texts(text: &str) -> Vec<&str> {
    segments(text).into_iter().map(|segment| &text[segment.span]).collect()
}

#[test]
fn abbreviations_and_decimals_end_no_sentence_and_chinese_stops_do() {
    assert_eq!(
        texts("Dr. Holm paid $3.50, e.g. in cash. It rained!  长城很长。它在中国。"),
        ["Dr. Holm paid $3.50, e.g. in cash.", "It rained!", "长城很长。", "它在中国。"]
    );
}

#[test]
fn a_german_ordinal_ends_no_sentence() {
    assert_eq!(
        texts("Das Bad bleibt bis zum 3. Mai geschlossen. Danach öffnet es wieder.").len(),
        2
    );
}

#[test]
fn accents_and_spaces_are_read_alike_however_they_were_saved() {
    assert_eq!(segments("The cafe\u{301}\u{a0}opens.")[0].plain, "The café opens.");
}

#[test]
fn a_wrapped_line_goes_on_and_a_short_one_ends() {
    assert_eq!(
        texts("Opening hours\r\nWe open at nine and\r\nclose at five.\r\n\r\n    Indented text."),
        ["Opening hours", "We open at nine and\r\nclose at five.", "Indented text."]
    );
}

#[test]
fn markdown_gives_items_rows_and_code_without_their_marks() {
    let text = "# Plans\n\n1. Pick a [**plan**](http://a.b). Pay.\n2. Run `go`\n\n\
                | Plan | Price |\n|-|-|\n| Team | $14 |\n\n```sh\nls. Then cd.\n```\n";
    let found =
        segments(text).into_iter().map(|segment| (segment.form, segment.plain)).collect_vec();
    let expected = [
        (Form::Heading, "Plans"),
        (Form::Item, "Pick a plan."),
        (Form::Prose, "Pay."),
        (Form::Item, "Run go"),
        (Form::Header, "Plan, Price"),
        (Form::Row, "Plan: Team; Price: $14."),
        (Form::Code, "ls. Then cd."),
    ];
    assert_eq!(found, expected.map(|(form, plain)| (form, plain.to_owned())));
}

#[test]
fn a_cell_beyond_the_header_is_read() {
    assert_eq!(segments("| Plan |\n|-|\n| Team | is free |")[1].plain, "Plan: Team; is free.");
}

#[test]
fn a_word_that_print_has_broken_is_whole_again() {
    assert_eq!(
        segments("It ran for two grow-\ning seasons.")[0].plain,
        "It ran for two growing seasons."
    );
}

#[test]
fn a_sentence_stands_under_its_heading_its_lead_in_and_its_outer_item() {
    let found = segments(
        "# A\n\nText.\n\nBring:\n\n- Papers. All.\n  - ID\n- Cash\n\nEnd.\n\n**B**\n\nMore.\n\n# C",
    );
    let parents = outline::parents(&found, |_| true).into_iter();
    let parents = parents.map(|parent| parent.map_or("", |at| &found[at].plain)).collect_vec();
    assert_eq!(parents, ["", "A", "A", "Bring:", "Bring:", "Papers.", "Bring:", "A", "A", "B", ""]);
}

#[test]
fn both_of_two_fields_with_one_key_are_read() {
    let json = r#"{"fee": 0, "fee": 5, "is free": {}}"#;
    assert_eq!(
        records::of_json(json, 0..json.len()).unwrap()[0].plain,
        "fee: 0; fee: 5; is free: none."
    );
}

#[test]
fn offsets_count_code_points() {
    let text = "Ål 😀. Two.";
    assert_eq!(code_points(text, &segments(text)[1].span), [6, 10]);
}

#[test]
fn a_pronoun_stands_for_the_latest_subject_or_name() {
    let mut referents = Referents::after_question("Who was Ada Lovelace?");
    for (sentence, expected) in [
        ("She wrote notes.", "Ada Lovelace wrote notes."),
        ("The engine used cards.", "The engine used cards."),
        ("It was never built.", "The engine was never built."),
        ("In 1852, her life ended.", "In 1852, Ada Lovelace's life ended."),
        ("Born on May 3, 1815, she wrote.", "Born on May 3, 1815, Ada Lovelace wrote."),
        ("Designed in London, it was large.", "Designed in London, The engine was large."),
        ("It is important to know.", "It is important to know."),
    ] {
        assert_eq!(referents.resolve(sentence), expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn segments_are_in_order_and_leave_out_no_word(
        parts in prop::collection::vec(
            prop::sample::select(vec![
                "word", "Éa", "東", ". ", "。", "\n", "\r\n", "\n\n", "- ", "# ", "**", "`", "    ",
                "> ", "\"", "(", " ", "!", "<b>", "```\n", "\\", ",", "|", "\t", "-\n",
            ]),
            0..40,
        ),
    ) {
        let text = parts.concat();
        let spans = all_segments(&text).into_iter().map(|segment| segment.span).collect_vec();
        prop_assert!(spans.iter().tuple_windows().all(|(a, b)| a.end <= b.start));
        let mut words = text.match_indices("word");
        prop_assert!(words.all(|(at, _)| spans.iter().any(|span| span.contains(&at))));
    }
}
