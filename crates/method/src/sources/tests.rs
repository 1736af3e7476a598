use super::*;

fn pieces(text: &str) -> Vec<(&str, String)> {
    indexed(&[text]).pieces.into_iter().map(|piece| (&text[piece.span], piece.text)).collect()
}

#[test]
fn a_records_fields_become_sentences_that_keep_their_places() {
    let record = r#"{"name": "Café Ål", "RoofTerrace": false, "parking": {"valet": null},
        "hours": {"Mon": "9:0-17:30", "Tue": "9:0-17:30"}, "tags": ["tea"]}"#;
    let expected = [
        (r#""name": "Café Ål""#, "The name is Café Ål."),
        (r#""RoofTerrace": false"#, "Café Ål has no roof terrace."),
        (r#""valet": null"#, "Nothing is known about valet parking."),
        (
            r#""Mon": "9:0-17:30", "Tue": "9:0-17:30""#,
            "Café Ål's mon, tue hours is 9:00 AM to 5:30 PM (9:00-17:30).",
        ),
        (r#""tea""#, "Café Ål's tags is tea."),
    ];
    assert_eq!(pieces(record), expected.map(|(place, text)| (place, text.to_owned())));
}

#[test]
fn json_lines_are_records_and_text_that_only_starts_like_json_is_prose() {
    assert_eq!(pieces("{\"a\": 1}\n{\"b\": 2}\n").len(), 2);
    assert!(!indexed(&["[1] The mill opened.", "1850"]).has_records);
    let deep = format!("{}1{}", "[".repeat(100), "]".repeat(100));
    assert_eq!(indexed(&[deep]).pieces.len(), 1);
}

#[test]
fn a_window_joins_the_places_that_a_sentence_rests_on_across_documents() {
    let filler = "The weather was fine that day. ".repeat(500);
    let sources = indexed(&[
        format!("{filler}The mill opened in 1850. {filler}"),
        format!("{filler}The ferry closed in 1920."),
    ]);
    let window = sources.window("The mill opened in 1850 and the ferry closed in 1920.", 60);
    assert_eq!(sources.text(&window), "The mill opened in 1850. The ferry closed in 1920.");
}

#[test]
fn an_item_is_read_with_its_heading() {
    assert_eq!(pieces("## Team\n- phone support")[1].1, "Team: phone support.");
}

#[test]
fn a_pronoun_stays_as_written_and_brings_the_sentence_before_it() {
    let sources = indexed(&["Ada runs the mill. It rained. Eva hired Bo. He was born in 1990."]);
    assert_eq!(sources.text(&[0, 3]), "Ada runs the mill. Eva hired Bo. He was born in 1990.");
}

#[test]
fn comments_and_scripts_say_nothing() {
    let text = "<!-- Dogs are free.\n\nCafé -->Cats cost $5. <script>owls</script>";
    assert_eq!(pieces(text), [("Cats cost $5.", "Cats cost $5.".to_owned())]);
}
