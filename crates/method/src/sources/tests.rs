use futures_util::future::BoxFuture;

use super::search::{FIRST_LOOK, Query, Search};
use super::*;
use crate::judge::Embedder;
use crate::traits::Meaning;

fn pieces(text: &str) -> Vec<(&str, String)> {
    indexed(&[text]).pieces.into_iter().map(|piece| (&text[piece.span], piece.text)).collect()
}

/// Every text means something else, so the words alone decide.
struct Wordless;

impl Embedder for Wordless {
    fn embed_few(&self, texts: Vec<String>) -> BoxFuture<'_, anyhow::Result<Vec<Meaning>>> {
        Box::pin(async move { Ok(vec![Meaning::default(); texts.len()]) })
    }
}

fn read_for(claim: &str, texts: &[impl AsRef<str> + Sync]) -> String {
    let sources = indexed(texts);
    let search = futures_executor::block_on(Search::new(&sources, &[claim], None, &Wordless));
    let query = Query { claim, lead: "", vector: Default::default(), among: None };
    sources.as_read(&search.unwrap().passages(&query, FIRST_LOOK))
}

#[test]
fn a_record_is_one_piece_with_its_keys_and_keeps_its_place() {
    let record = r#"{"name": "Café Ål", "roofTerrace": false, "tags": ["tea", "cake"],
        "hours": {"Mon": "9:00-17:30", "Tue": "9:00-17:30", "Sun": null}}"#;
    let expected = [
        (
            r#""name": "Café Ål", "roofTerrace": false, "tags": ["tea", "cake"]"#,
            "name: Café Ål; roof Terrace: no; tags: tea, cake.",
        ),
        (
            r#""Mon": "9:00-17:30", "Tue": "9:00-17:30", "Sun": null"#,
            "Café Ål: hours: Mon, Tue: 9:00-17:30; Sun: unknown.",
        ),
    ];
    assert_eq!(pieces(record), expected.map(|(place, text)| (place, text.to_owned())));
}

#[test]
fn json_lines_are_records_and_text_that_only_starts_like_json_is_prose() {
    assert_eq!(pieces("{\"a\": 1}\n{\"b\": 2}\n").len(), 2);
    assert_eq!(pieces("[1] The mill opened.")[0].1, "[1] The mill opened.");
    let deep = format!("{}1{}", "[".repeat(100), "]".repeat(100));
    assert_eq!(indexed(&[deep]).pieces.len(), 1);
}

#[test]
fn a_row_has_its_columns_names_however_the_table_is_written() {
    for table in [
        "Rooms\nroom,guests,sea_view\nAttic,2,true\n",
        "room;guests;sea_view\r\n\"Attic\";2;yes\r\n",
        "room\tguests\tsea view\nAttic\t2\tyes",
        "| room | guests | sea view |\n| Attic | 2 | ✅ |",
        "| room | guests | sea view |\n|-|-|-|\n| Attic | 2 | ✔️ |",
    ] {
        let last = pieces(table).pop().unwrap().1;
        assert_eq!(last, "room: Attic; guests: 2; sea view: yes.", "{table}");
    }
    for prose in [
        "Well, yes, it rained.\nStill, no, we went.",
        "A is $1,200,000.\nB is $2,400,000.",
        "Hue\tRed.\nSize\tBig.",
    ] {
        assert_eq!(pieces(prose)[1].0, prose.lines().last().unwrap());
        assert!(!pieces(prose)[1].1.contains(':'), "{prose}");
    }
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
fn a_passage_comes_whole_in_order_and_under_its_heading() {
    let filler: String = (0..200).map(|n| format!("Shelf {n} holds paint.\n\n")).collect();
    let myth = "Guides tell a story. Romans built the tower. That is false.";
    let source = format!("# Stores\n\n{filler}# Wexford\n\n{filler}{myth}\n\n{filler}");
    let read = read_for("Romans built the tower.", &[source]);
    assert!(read.contains("Wexford: ") && read.contains(myth), "{read}");
    assert!(read.find("Wexford") < read.find(myth) && text::size(&read) <= 200, "{read}");
}

#[test]
fn the_same_sentence_in_another_section_is_not_read() {
    let filler: String = (0..60).map(|n| format!("Shelf {n} holds paint.\n\n")).collect();
    let section = |name, fee| format!("# {name}\n\n{filler}Parking costs ${fee} a day.\n\n");
    let read = read_for(
        "Parking at Oakley costs $77 a day.",
        &[section("Oakley", 99) + &section("Pinner", 77)],
    );
    assert!(read.contains("$99") && !read.contains("$77"), "{read}");
}

#[test]
fn documents_are_joined_only_if_they_speak_of_the_same_thing() {
    let texts = ["The ferry Vela is red.", "Paint is sold by weight.", "Tickets for Vela cost $4."];
    let read = read_for("The red ferry's tickets are sold for $4.", &texts);
    assert_eq!(read, "The ferry Vela is red. | Tickets for Vela cost $4.");
}

#[test]
fn a_citation_means_a_sources_own_number_or_else_its_place() {
    let labelled = indexed(&["[2] Tea is hot. So is soup.\n\n[5] Ice is cold."]);
    assert_eq!([2, 5, 1].map(|n| labelled.cited(n, 1)), [vec![0, 1], vec![2], vec![]].map(Some));
    assert_eq!(indexed(&["Tea is hot.", "Ice is cold."]).cited(2, 2), Some(vec![1]));
    assert_eq!(indexed(&["Tea is hot."]).cited(2, 1), None);
}

#[test]
fn a_pronoun_stays_as_written_and_brings_the_sentence_before_it() {
    let sources = indexed(&["Ada runs the mill. It rained. Eva hired Bo. He was born in 1990."]);
    assert_eq!(sources.text(&[0, 3]), "Ada runs the mill. Eva hired Bo. He was born in 1990.");
}

#[test]
fn comments_scripts_and_tags_say_nothing() {
    let text = "<!-- Dogs are free.\n\nCafé --><p class=\"a\">Cats cost &pound;5.</p><script>owls</script>";
    assert_eq!(pieces(text), [("Cats cost &pound;5.", "Cats cost £5.".to_owned())]);
}
