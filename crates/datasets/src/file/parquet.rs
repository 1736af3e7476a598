//! The rows of a Parquet file.

use std::collections::HashSet;

use anyhow::Result;
use bytes::Bytes;
use itertools::Itertools;
use parquet::basic::{LogicalType, TimeUnit};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;
use serde_json::{Map, Value};

use super::columnar::{self, UnpackedSize};
use super::{check_size, damaged};
use crate::fields::{Record, scalar};

pub fn records(bytes: Vec<u8>) -> Result<Vec<Record>> {
    let damaged = |error| damaged("Parquet", error);
    let reader = SerializedFileReader::new(Bytes::from(bytes)).map_err(damaged)?;
    let sizes = reader.metadata().row_groups().iter().map(|group| group.total_byte_size());
    check_size(sizes.map(i64::unsigned_abs).fold(0, u64::saturating_add))?;
    let columns = reader.metadata().file_metadata().schema().get_fields().iter();
    let in_nanoseconds: HashSet<_> =
        columns.filter(|column| is_in_nanoseconds(column)).map(|column| column.name()).collect();

    let (mut records, mut size) = (Vec::new(), UnpackedSize::default());
    for row in reader.get_row_iter(None).map_err(damaged)? {
        let mut fields = Map::new();
        for (name, field) in row.map_err(damaged)?.into_columns() {
            let field = match field {
                Field::Long(nanoseconds) if in_nanoseconds.contains(&*name) => {
                    Field::TimestampMicros(nanoseconds / 1000)
                }
                other => other,
            };
            fields.insert(name, value(&field, &mut size)?);
        }
        size.add_row(fields, &mut records)?;
    }
    Ok(records)
}

/// pandas stores dates so, and the crate hands them over as plain integers.
fn is_in_nanoseconds(column: &Type) -> bool {
    matches!(
        column.get_basic_info().logical_type_ref(),
        Some(LogicalType::Timestamp(stamp)) if stamp.unit == TimeUnit::NANOS
    )
}

fn value(field: &Field, size: &mut UnpackedSize) -> Result<Value> {
    let value = match field {
        Field::Null => Value::Null,
        Field::Bool(flag) => (*flag).into(),
        Field::Str(text) => text.as_str().into(),
        Field::Bytes(bytes) => columnar::bytes(bytes.data()),
        Field::Byte(_) | Field::Short(_) | Field::Int(_) | Field::Long(_) => {
            field.to_string().parse::<i64>()?.into()
        }
        Field::UByte(_) | Field::UShort(_) | Field::UInt(_) | Field::ULong(_) => {
            field.to_string().parse::<u64>()?.into()
        }
        Field::Float16(number) => columnar::short_float(number.to_f32()),
        Field::Float(number) => columnar::short_float(*number),
        Field::Double(number) => (*number).into(),
        Field::Decimal(_) => field.to_string().trim_end_matches('.').into(),
        Field::Date(_)
        | Field::TimeMillis(_)
        | Field::TimeMicros(_)
        | Field::TimestampMillis(_)
        | Field::TimestampMicros(_) => columnar::moment(&field.to_string()),
        Field::ListInternal(list) => {
            list.elements().iter().map(|item| value(item, size)).try_collect()?
        }
        Field::Group(row) => (row.get_column_iter())
            .map(|(name, member)| anyhow::Ok((name.clone(), value(member, size)?)))
            .try_collect()?,
        Field::MapInternal(map) => (map.entries().iter())
            .map(|(name, member)| {
                anyhow::Ok((scalar(&value(name, size)?).unwrap_or_default(), value(member, size)?))
            })
            .try_collect()?,
    };
    size.count(value)
}
