//! The rows of a CSV or TSV file, as spreadsheets save them.

use anyhow::{Context, Result, bail, ensure};
use csv::{Reader, ReaderBuilder, StringRecord};
use itertools::Itertools;
use serde_json::{Map, Value};

use super::fields::{Record, key};

/// How far down the header may stand, below titles and notes.
const HEADER_WITHIN: usize = 20;

/// The header is the first row with one of `key_names` in it, and it shows the delimiter.
pub fn records(text: &str, key_names: &[&str]) -> Result<Vec<Record>> {
    let is_key = |cell: &str| {
        !cell.contains(['\t', ';', ',', '|']) && key_names.iter().any(|name| key(name) == key(cell))
    };
    let header_with = |delimiter: u8| {
        let rows = reader(text, delimiter).into_records().take(HEADER_WITHIN).map_while(Result::ok);
        let (index, header) = rows.into_iter().find_position(|row| row.iter().any(is_key))?;
        Some((delimiter, index, header))
    };
    let Some((delimiter, header_index, header)) = b",\t;|".iter().copied().find_map(header_with)
    else {
        let first: String =
            text.trim_start().lines().next().unwrap_or_default().chars().take(200).collect();
        let advice = match key_names[0] {
            "id" => "add a header row",
            _ => "add a header row, or name the column with --question-column",
        };
        bail!("row 1: no column is named {:?} in {first:?}\n  {advice}", key_names[0]);
    };
    if let Some(name) =
        header.iter().filter(|name| !key(name).is_empty()).duplicates_by(|name| key(name)).next()
    {
        bail!("the header: two columns are named {name:?}\n  rename one");
    }

    let (mut rows, mut row) = (reader(text, delimiter), StringRecord::new());
    let (mut records, mut number) = (Vec::new(), 0);
    for index in 0.. {
        let start = rows.position().byte() as usize;
        if !rows.read_record(&mut row)? {
            break;
        }
        // The reader passes over empty lines, which a spreadsheet shows as rows.
        let written = text[start..].trim_start_matches('\n');
        number += 1 + text.len() - start - written.len();
        if index > header_index && row != header && !row.iter().all(|cell| cell.trim().is_empty()) {
            let place = format!("row {number}");
            let fields = check_quotes(written, &row).and_then(|()| named_cells(&header, &row));
            records.push(Record { fields: fields.context(place.clone())?, place });
        }
    }
    Ok(records)
}

fn reader(text: &str, delimiter: u8) -> Reader<&[u8]> {
    ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
}

/// The reader accepts a stray quote silently, and then takes later rows into the cell.
fn check_quotes(mut written: &str, row: &StringRecord) -> Result<()> {
    for cell in row {
        let expected = match written.starts_with('"') {
            true => format!("\"{}\"", cell.replace('"', "\"\"")),
            false => cell.to_owned(),
        };
        let rest = written.strip_prefix(&expected).context(
            "a cell opens with a quote that does not close at its end\n  \
             put the whole cell in quotes, and double each quote inside it",
        )?;
        written = rest.get(1..).unwrap_or_default();
    }
    Ok(())
}

fn named_cells(header: &StringRecord, row: &StringRecord) -> Result<Map<String, Value>> {
    let filled =
        row.iter().positions(|cell| !cell.trim().is_empty()).last().map_or(0, |last| last + 1);
    ensure!(
        filled <= header.len(),
        "there are {filled} cells, and the header has {}\n  put quotes around any cell that holds the delimiter",
        header.len()
    );
    let cells = row.iter().chain(std::iter::repeat(""));
    Ok(header.iter().zip(cells).map(|(name, cell)| (name.to_owned(), cell.into())).collect())
}
