//! The rows of an Arrow file (Feather), or of the Arrow stream that `datasets` saves.

use std::io::Cursor;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float32Type, Float64Type};
use arrow_array::{
    Array, RecordBatchReader, StructArray, downcast_dictionary_array, downcast_integer_array,
    downcast_temporal_array,
};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::DataType;
use itertools::Itertools;
use serde_json::{Map, Value};

use super::columnar::{self, UnpackedSize};
use super::damaged;
use crate::fields::Record;

pub const FILE_MARK: &[u8] = b"ARROW1\0\0";
pub const STREAM_MARK: &[u8] = b"\xff\xff\xff\xff";

pub fn records(bytes: &[u8]) -> Result<Vec<Record>> {
    let damaged = |error| damaged("Arrow", error);
    let batches: Box<dyn RecordBatchReader> = if bytes.starts_with(FILE_MARK) {
        Box::new(FileReader::try_new(Cursor::new(bytes), None).map_err(damaged)?)
    } else {
        Box::new(StreamReader::try_new(bytes, None).map_err(damaged)?)
    };
    let (mut records, mut size) = (Vec::new(), UnpackedSize::default());
    for batch in batches {
        let rows = StructArray::from(batch.map_err(damaged)?);
        for row in 0..rows.len() {
            let fields = members(&rows, row, &mut size)?;
            size.add_row(fields, &mut records)?;
        }
    }
    Ok(records)
}

fn members(array: &StructArray, row: usize, size: &mut UnpackedSize) -> Result<Map<String, Value>> {
    (array.fields().iter().zip(array.columns()))
        .map(|(field, column)| Ok((field.name().clone(), value(column, row, size)?)))
        .collect()
}

fn list(items: &dyn Array, size: &mut UnpackedSize) -> Result<Value> {
    (0..items.len()).map(|index| value(items, index, size)).try_collect()
}

fn value(array: &dyn Array, row: usize, size: &mut UnpackedSize) -> Result<Value> {
    let value = match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::Null => Value::Null,
        DataType::Boolean => array.as_boolean().value(row).into(),
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::LargeUtf8 => array.as_string::<i64>().value(row).into(),
        DataType::Utf8View => array.as_string_view().value(row).into(),
        DataType::Binary => columnar::bytes(array.as_binary::<i32>().value(row)),
        DataType::Float32 => columnar::short_float(array.as_primitive::<Float32Type>().value(row)),
        DataType::Float64 => array.as_primitive::<Float64Type>().value(row).into(),
        DataType::Decimal128(..) => {
            array.as_primitive::<Decimal128Type>().value_as_string(row).into()
        }
        DataType::List(_) => list(&array.as_list::<i32>().value(row), size)?,
        DataType::LargeList(_) => list(&array.as_list::<i64>().value(row), size)?,
        DataType::FixedSizeList(..) => list(&array.as_fixed_size_list().value(row), size)?,
        DataType::Struct(_) => members(array.as_struct(), row, size)?.into(),
        DataType::Dictionary(..) => downcast_dictionary_array!(
            array => match array.key(row) {
                Some(index) => return value(array.values(), index, size),
                None => Value::Null,
            },
            _ => columnar::unreadable(),
        ),
        kind if kind.is_temporal() => downcast_temporal_array!(
            array => (array.value_as_datetime(row))
                .map_or_else(columnar::unreadable, |moment| columnar::moment(&moment.to_string())),
            _ => columnar::unreadable(),
        ),
        _ => downcast_integer_array!(
            array => array.value(row).into(),
            _ => columnar::unreadable(),
        ),
    };
    size.count(value)
}
