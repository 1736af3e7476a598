//! The rows of a CSV or TSV file, as spreadsheets save them.

use anyhow::{Context, Result, bail, ensure};
use csv::{Reader, ReaderBuilder, StringRecord};
use itertools::Itertools;
use serde_json::{Map, Value};

use super::header;
use crate::fields::Record;

const DELIMITERS: &[u8] = b",\t;|";

/// The delimiter is the one under which a header with one of `key_names` appears.
pub fn records(text: &str, key_names: &[&str]) -> Result<Vec<Record>> {
    let header_with = |delimiter: u8| {
        let rows = reader(text, delimiter).into_records().map_while(Result::ok);
        let rows = rows.map(|row| row.iter().map(str::to_owned).collect());
        header::find(rows, key_names).map(|(index, names)| (delimiter, index, names))
    };
    let Some((delimiter, header_index, header)) = DELIMITERS.iter().copied().find_map(header_with)
    else {
        let first: String =
            text.trim_start().lines().next().unwrap_or_default().chars().take(200).collect();
        bail!("row 1: {}", header::missing(key_names, &format!("{first:?}")));
    };
    header::check(&header)?;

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
            let fields = check_quotes(written, &row, delimiter)
                .and_then(|()| named_cells(&header, &row, records.is_empty()));
            records.push(Record { fields: fields.context(place.clone())?, place });
        }
    }
    Ok(records)
}

/// The rows of a table whose columns are unknown. The delimiter is the one that cuts most rows to one width.
pub fn cells(text: &str) -> Option<Vec<Vec<String>>> {
    let rows = |delimiter| reader(text, delimiter).into_records().map_while(Result::ok);
    let alike = |delimiter| {
        let widths =
            rows(delimiter).take(200).map(|row| row.len()).filter(|&width| width > 1).counts();
        Some((widths.into_iter().map(|(width, count)| (count, width)).max()?, delimiter))
    };
    let (_, delimiter) = DELIMITERS.iter().copied().filter_map(alike).max()?;
    Some(rows(delimiter).map(|row| row.iter().map(str::to_owned).collect()).collect())
}

fn reader(text: &str, delimiter: u8) -> Reader<&[u8]> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

/// The reader accepts a stray quote silently, and then takes later rows into the cell.
fn check_quotes(mut written: &str, row: &StringRecord, delimiter: u8) -> Result<()> {
    for cell in row {
        let quoted = || format!("\"{}\"", cell.replace('"', "\"\""));
        let expected = if written.starts_with('"') { quoted() } else { cell.to_owned() };
        // Many programs write TSV with no quoting, so a cell may open with a quoted title.
        let up_to_tab = || {
            let end = written.find(['\t', '\n']).unwrap_or(written.len());
            let is_one_cell =
                written[..end].matches('"').count() > 1 && !cell.contains(['\t', '\n']);
            (delimiter == b'\t' && is_one_cell).then(|| &written[end..])
        };
        let rest = written.strip_prefix(&expected).or_else(up_to_tab).context(
            "a cell opens with a quote that does not close at its end\n  \
             put the whole cell in quotes, and double each quote inside it",
        )?;
        written = rest.get(1..).unwrap_or_default();
    }
    Ok(())
}

/// The first record has every column, so that even one that no row reaches is known.
fn named_cells(
    header: &[String],
    row: &StringRecord,
    is_first: bool,
) -> Result<Map<String, Value>> {
    let filled =
        row.iter().positions(|cell| !cell.trim().is_empty()).last().map_or(0, |last| last + 1);
    ensure!(
        filled <= header.len(),
        "there are {filled} cells, and the header has {}\n  put quotes around any cell that holds the delimiter",
        header.len()
    );
    let cells = row.iter().chain(std::iter::repeat_n("", if is_first { header.len() } else { 0 }));
    Ok(header.iter().zip(cells).map(|(name, cell)| (name.to_owned(), cell.into())).collect())
}
