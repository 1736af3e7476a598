//! The fixtures were written by other programs, and tests/fixtures/documents/make.py says what they hold.

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::*;

const PRICES: &str = "| Item | Price |\n| --- | --- |\n| Kettle | $40 |\n| Toaster | $55 |";

fn bytes_of(name: &str) -> Vec<u8> {
    std::fs::read(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/documents").join(name),
    )
    .unwrap()
}

fn paragraphs(name: &str) -> Vec<String> {
    extract(name.as_ref(), &bytes_of(name))
        .unwrap()
        .text
        .trim()
        .split("\n\n")
        .map(str::to_owned)
        .collect()
}

fn refusal(name: &str, bytes: &[u8]) -> String {
    extract(name.as_ref(), bytes).err().unwrap().to_string()
}

#[test]
fn a_pdf_keeps_its_shape_and_its_pages_and_loses_its_furniture() {
    let returns = "You may return any item within 30 days of delivery. A well-known exception is food, a well-known risk.";
    let warranty = "The warranty on a kettle lasts two years.";
    assert_eq!(
        paragraphs("returns.pdf"),
        [
            "# Returns",
            returns,
            "- Keep the receipt.",
            "- Use the original box.",
            "# Prices",
            PRICES,
            "# Warranty",
            warranty
        ]
    );
    let Extracted { text, pages, .. } =
        extract("any name".as_ref(), &bytes_of("returns.pdf")).unwrap();
    let starts = pages.iter().map(|&start| {
        text.chars().skip(start).take_while(|&letter| letter != '\n').collect::<String>()
    });
    assert_eq!(starts.collect_vec(), ["# Returns", "# Prices", "# Warranty"]);
}

#[test]
fn word_a_workbook_and_a_web_page_give_what_a_reader_sees() {
    assert_eq!(
        paragraphs("shipping.docx"),
        ["## Shipping", "Shipping is free above $50.", "- We ship on weekdays.", PRICES]
    );
    assert_eq!(
        paragraphs("hours.xlsx"),
        ["# Hours", "| Branch | Opens |\n| --- | --- |\n| Leeds | 9 am |\n| York | 10 am |"]
    );
    let page =
        paragraphs("help.html").iter().map(|text| text.split_whitespace().join(" ")).collect_vec();
    let plans = "| Plan | Support | | --- | --- | | Basic | by email | | Plus | by email |";
    assert_eq!(
        page,
        ["# Help", "Our phone line opens at 8 am.", "* Have your order number ready.", plans]
    );
}

#[test]
fn a_scanned_locked_or_packed_file_gets_its_cause() {
    assert!(refusal("scan.pdf", &bytes_of("scan.pdf")).contains("may be a scan"));
    assert!(refusal("locked.pdf", &bytes_of("locked.pdf")).contains("locked with a password"));
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let quickly = zip::write::SimpleFileOptions::default().compression_level(Some(1));
    archive.start_file("word/document.xml", quickly).unwrap();
    let spaces = vec![b' '; 1_000_000];
    (0..501).for_each(|_| archive.write_all(&spaces).unwrap());
    assert!(
        refusal("packed.docx", archive.finish().unwrap().get_ref())
            .contains("unpacks to more than the limit")
    );
}

#[test]
fn a_file_that_is_cut_short_is_never_taken_for_whole() {
    for name in ["returns.pdf", "shipping.docx", "hours.xlsx"] {
        let bytes = bytes_of(name);
        let whole = extract(name.as_ref(), &bytes).unwrap().text;
        for length in (1..20).map(|part| part * bytes.len() / 20) {
            let read = extract(name.as_ref(), &bytes[..length]);
            assert!(
                read.ok().is_none_or(|read| read.text == whole || read.gap.is_some()),
                "{name} at {length}"
            );
        }
    }
}

#[test]
fn only_a_file_that_has_changed_is_indexed_again() {
    let folder = tempfile::tempdir().unwrap();
    let [docs, index] = ["docs", "index"].map(|name| folder.path().join(name));
    let write = |name: &str, price: &str| {
        std::fs::write(docs.join(name), format!("It costs {price}.\n\n").repeat(3000)).unwrap()
    };
    let prices = || {
        read(std::slice::from_ref(&docs), &[], Some(&index))
            .unwrap()
            .iter()
            .map(|one| one.text()[9..11].to_owned())
            .collect_vec()
    };
    let entries = || {
        index
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .sorted()
            .collect::<Vec<PathBuf>>()
    };
    let versions = || {
        entries()
            .iter()
            .map(|path| std::os::unix::fs::MetadataExt::ino(&path.metadata().unwrap()))
            .collect_vec()
    };
    std::fs::create_dir(&docs).unwrap();
    write("a.txt", "$1");
    write("b.txt", "$2");
    assert_eq!(prices(), ["$1", "$2"]);
    let before = versions();
    write("b.txt", "$33");
    assert_eq!(prices(), ["$1", "$3"]);
    assert_eq!(before.iter().zip(versions()).filter(|&(was, now)| *was != now).count(), 1);
    entries().iter().for_each(|path| std::fs::write(path, "damaged").unwrap());
    assert_eq!(prices(), ["$1", "$3"]);
}

#[test]
fn a_csv_file_is_one_table_however_it_was_saved() {
    let clean = "Item,Price\nKettle,$40\nToaster,$55\n";
    let others = [
        clean.replace('\n', "\r"),
        clean.replace('\n', ",\n"),
        clean.replace(',', ";"),
        format!("Our prices\n\n{clean}"),
    ];
    for saved in others.iter().map(String::as_str).chain([clean]) {
        assert!(
            extract("prices.csv".as_ref(), saved.as_bytes())
                .unwrap()
                .text
                .trim_end()
                .ends_with(PRICES),
            "{saved:?}"
        );
    }
}
