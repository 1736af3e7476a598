//! The rows of a spreadsheet: xlsx, xls, xlsb or ods.

use std::io::Cursor;

use anyhow::{Context, Result, anyhow};
use calamine::{Data, Dimensions, ExcelDateTime, Range, Reader, SheetType, SheetVisible, Sheets};
use cleanse_base::error::unknown_name;
use itertools::Itertools;
use serde_json::{Map, Value};
use zip::ZipArchive;

use super::columnar::{self, UnpackedSize};
use super::{Contents, check_size, damaged, header};
use crate::fields::{Record, is_blank};

type Workbook<'a> = Sheets<Cursor<&'a [u8]>>;

/// Reads the sheet that is named, or else the first visible one that has a header.
pub fn read(bytes: &[u8], key_names: &[&str], wanted: Option<&str>) -> Result<Contents> {
    let archive = ZipArchive::new(Cursor::new(bytes)).ok();
    let unpacked = archive.and_then(|archive| archive.decompressed_size()).unwrap_or_default();
    check_size(unpacked.try_into().unwrap_or(u64::MAX))?;
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(|_| {
        anyhow!(
            "this is no whole spreadsheet\n  \
             if it is a zip archive, unpack it; if it has a password, save it without"
        )
    })?;
    let names = sheet_names(&workbook, wanted)?;
    let (mut first, mut others) = (None, Vec::new());
    for name in &names {
        let cells =
            workbook.worksheet_range(name).map_err(|error| damaged("spreadsheet", error))?;
        let rows = cells.rows().map(|row| row.iter().map(Data::to_string).collect());
        let header = header::find(rows, key_names).map(|(index, _)| index);
        match header {
            Some(header) if first.is_none() => first = Some((name, cells, header)),
            Some(_) => others.push(format!("{name:?}")),
            None => {}
        }
    }
    let (name, mut cells, header) = first.with_context(|| {
        let sheets = names.iter().map(|name| format!("{name:?}")).join(", ");
        header::missing(key_names, &format!("the sheets {sheets}"))
    })?;
    fill_merged_cells(&mut cells, header, &merged_cells(&mut workbook, name)?)?;
    let warning = (!others.is_empty()).then(|| {
        let others = others.join(", ");
        format!("the sheet {name:?} was read, and not {others}\n  choose one with --sheet")
    });
    Ok(Contents { records: records(&cells, header)?, is_untyped: false, warning })
}

/// A sheet's name, and its rows as text.
type Shown = (String, Vec<Vec<String>>);

/// Gives every visible sheet, or `None` for a file that is no spreadsheet.
pub fn sheets(bytes: &[u8]) -> Option<Result<Vec<Shown>>> {
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).ok()?;
    let shown = |cell: &Data| match value(cell) {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string().trim_end_matches(".0").to_owned(),
    };
    let names = sheet_names(&workbook, None).ok()?;
    let sheet = |name: String| {
        let mut cells = workbook.worksheet_range(&name)?;
        fill_merged_cells(&mut cells, 0, &merged_cells(&mut workbook, &name)?)?;
        Ok((name, cells.rows().map(|row| row.iter().map(shown).collect()).collect()))
    };
    Some(names.into_iter().map(sheet).collect())
}

fn merged_cells(workbook: &mut Workbook<'_>, name: &str) -> Result<Vec<Dimensions>> {
    Ok(match workbook {
        Sheets::Xlsx(workbook) => workbook.merge_cells_by_sheet_name(name)?,
        Sheets::Xls(workbook) => workbook.merge_cells_by_sheet_name(name)?,
        _ => Vec::new(),
    })
}

fn sheet_names(workbook: &Workbook<'_>, wanted: Option<&str>) -> Result<Vec<String>> {
    let sheets = workbook.sheets_metadata().iter().filter(|one| one.typ == SheetType::WorkSheet);
    let Some(wanted) = wanted else {
        let visible = sheets.filter(|sheet| sheet.visible == SheetVisible::Visible);
        return Ok(visible.map(|sheet| sheet.name.clone()).collect());
    };
    let names = sheets.map(|sheet| sheet.name.as_str());
    match names.clone().find(|name| name.to_lowercase() == wanted.to_lowercase()) {
        Some(name) => Ok(vec![name.to_owned()]),
        None => Err(unknown_name("sheet", wanted, names)),
    }
}

/// A passage in a cell that is merged down several rows belongs to each of them.
fn fill_merged_cells(cells: &mut Range<Data>, header: usize, merged: &[Dimensions]) -> Result<()> {
    let ((top, _), (bottom, _)) = cells.start().zip(cells.end()).unwrap_or_default();
    let mut size = UnpackedSize::default();
    for region in merged.iter().filter(|region| region.start.0 > top + header as u32) {
        let Some(cell) = cells.get_value(region.start).cloned() else { continue };
        for row in region.start.0 + 1..=region.end.0.min(bottom) {
            size.count(value(&cell))?;
            cells.set_value((row, region.start.1), cell.clone());
        }
    }
    Ok(())
}

fn records(cells: &Range<Data>, header_index: usize) -> Result<Vec<Record>> {
    let first_number = cells.start().map_or(0, |(row, _)| row as usize) + 1;
    let mut rows = cells.rows().zip(first_number..).skip(header_index);
    let header = rows.next().map_or(&[][..], |(row, _)| row);
    let names = header.iter().map(Data::to_string).collect_vec();
    header::check(&names)?;
    let (mut records, mut size) = (Vec::new(), UnpackedSize::default());
    for (row, number) in rows.filter(|(row, _)| *row != header) {
        // The first record has every column, so that even an empty one is known.
        let filled =
            names.iter().zip(row).filter(|cell| records.is_empty() || *cell.1 != Data::Empty);
        let fields: Map<String, Value> = filled
            .map(|(name, cell)| anyhow::Ok((name.clone(), size.count(value(cell))?)))
            .try_collect()?;
        if !fields.values().all(is_blank) {
            records.push(Record { place: format!("row {number}"), fields });
        }
    }
    Ok(records)
}

fn value(cell: &Data) -> Value {
    match cell {
        // An error such as #N/A is a missing value, as it is for pandas.
        Data::Empty | Data::Error(_) => Value::Null,
        Data::Bool(flag) => (*flag).into(),
        Data::Int(number) => (*number).into(),
        // A spreadsheet shows 15 digits, which hides the rounding of its formulas.
        Data::Float(number) => format!("{number:.14e}").parse::<f64>().ok().into(),
        Data::String(text) => text.replace("\r\n", "\n").into(),
        Data::DateTime(moment) => date_or_time(moment),
        Data::DateTimeIso(text) => columnar::moment(&text.replace('T', " ")),
        Data::DurationIso(text) => text.as_str().into(),
    }
}

fn date_or_time(moment: &ExcelDateTime) -> Value {
    if moment.is_duration() || moment.as_f64() < 1.0 {
        let seconds = (moment.as_f64() * 86_400.0).round() as i64;
        return format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
            .into();
    }
    let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
    columnar::moment(&format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}"))
}
