//! Digests, hashes and random values.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::Decimal128Type;
use arrow::row::{RowConverter, SortField};
use md5::Md5;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};
use twox_hash::XxHash64;
use uuid::Uuid;

use super::call::{Call, Numbers, Output};
use super::moment::Moments;
use super::scalar::{Function, INT, Returns, TEXT, function};
use super::shape::Shape;
use crate::error::{Error, Result};
use crate::sql::convert::{display, normalize_float};
use crate::types::ColumnType;

pub(super) const FUNCTIONS: &[Function] = &[
    function("MD5|MD5_HEX(text)", TEXT, md5),
    function("SHA2|SHA2_HEX(text [, bits])", TEXT, sha2),
    function("HASH(value [, ...])", INT, hash).seeing_nulls().seeing_variants(),
    function("COUNT$OF(value [, ...])", Returns::Always(ColumnType::BINARY), tuple).seeing_variants(),
    function("RANDOM([seed])", INT, random).volatile(),
    function("UNIFORM(low, high, generator)", Returns::Depending(uniform_type), uniform),
    function("UUID_STRING()", TEXT, |call| call.texts(|_, output| output.push(&Uuid::new_v4().to_string()))).volatile(),
];

/// A BINARY argument's bytes, or any other's as text, for every row.
fn bytes(call: &Call, index: usize) -> Result<ArrayRef> {
    let binary = matches!(call.type_of(index), ColumnType::Binary { .. });
    let array = call.argument(index, if binary { ColumnType::BINARY } else { ColumnType::VARCHAR })?;
    call.spread(arrow::compute::cast(&array, &ColumnType::BINARY.to_arrow())?)
}

fn push_hex(digest: &[u8], output: &mut Output) -> Result<()> {
    let digit = |value: u8| char::from(b"0123456789abcdef"[usize::from(value)]);
    let mut hex = String::with_capacity(digest.len() * 2);
    for byte in digest {
        hex.push(digit(byte >> 4));
        hex.push(digit(byte & 15));
    }
    output.push(&hex)
}

fn md5(call: &Call) -> Result<ArrayRef> {
    let messages = bytes(call, 0)?;
    let messages = messages.as_binary::<i32>();
    call.texts(|row, output| push_hex(&Md5::digest(messages.value(row)), output))
}

fn sha2(call: &Call) -> Result<ArrayRef> {
    let (messages, bits) = (bytes(call, 0)?, call.int_or(1, 256)?);
    let messages = messages.as_binary::<i32>();
    call.texts(|row, output| match bits.at(row) {
        224 => push_hex(&Sha224::digest(messages.value(row)), output),
        256 => push_hex(&Sha256::digest(messages.value(row)), output),
        384 => push_hex(&Sha384::digest(messages.value(row)), output),
        512 => push_hex(&Sha512::digest(messages.value(row)), output),
        other => Err(Error::invalid(format!("there is no digest of {other} bits; use 224, 256, 384 or 512"))),
    })
}

/// Users store these hashes, so the bytes fed in must never change. Equal values hash alike whatever their precision.
fn hash(call: &Call) -> Result<ArrayRef> {
    let mut hashes = vec![0; call.rows];
    for index in 0..call.count() {
        let nulls = call.spread(call.raw(index)?.clone())?.logical_nulls();
        let mut fold = |mix: &dyn Fn(usize, u64) -> u64| {
            for (row, hash) in hashes.iter_mut().enumerate() {
                let null = nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
                *hash = if null { XxHash64::oneshot(!*hash, &[]) } else { mix(row, *hash) };
            }
        };
        match call.type_of(index) {
            ColumnType::Int | ColumnType::Number { .. } => {
                let (digits, scale) = call.exact(index)?;
                fold(&|row, seed| hash_exact(seed, digits.at(row), scale));
            }
            ColumnType::Float => {
                let floats = call.float(index)?;
                fold(&|row, seed| match floats.at(row) {
                    whole if whole.fract() == 0.0 && whole.abs() < 1e38 => hash_exact(seed, whole as i128, 0),
                    other => XxHash64::oneshot(seed, &normalize_float(other).to_le_bytes()),
                });
            }
            ColumnType::Boolean | ColumnType::Varchar { .. } | ColumnType::Binary { .. } => {
                let bytes = bytes(call, index)?;
                let bytes = bytes.as_binary::<i32>();
                fold(&|row, seed| XxHash64::oneshot(seed, bytes.value(row)));
            }
            ColumnType::Variant | ColumnType::Object | ColumnType::Array => {
                let json = call.spread(display(call.raw(index)?, call.zone)?)?;
                let json = json.as_string::<i32>();
                fold(&|row, seed| XxHash64::oneshot(seed, json.value(row).as_bytes()));
            }
            temporal => {
                let moments = Moments::read(call, index, temporal)?;
                fold(&|row, seed| XxHash64::oneshot(seed, &moments.at(row).epoch_nanos().to_le_bytes()));
            }
        }
    }
    call.ints(|row| Ok(hashes[row].cast_signed()))
}

fn hash_exact(seed: u64, mut digits: i128, mut scale: u8) -> u64 {
    while scale > 0 && digits % 10 == 0 {
        (digits, scale) = (digits / 10, scale - 1);
    }
    let mut bytes = [scale; 17];
    bytes[..16].copy_from_slice(&digits.to_le_bytes());
    XxHash64::oneshot(seed, &bytes)
}

/// Several values as one, for `COUNT(DISTINCT a, b)`. Unlike a hash, it differs whenever they do.
fn tuple(call: &Call) -> Result<ArrayRef> {
    let columns = (0..call.count()).map(|index| call.spread(call.comparable(index, call.type_of(index))?));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    let fields = columns.iter().map(|column| SortField::new(column.data_type().clone())).collect();
    call.skipping_nulls(Arc::new(RowConverter::new(fields)?.convert_columns(&columns)?.try_into_binary()?))
}

fn random(call: &Call) -> Result<ArrayRef> {
    let (high, low) = Uuid::new_v4().as_u64_pair();
    let (seed, drawn) = (call.int_or(0, (high ^ low).cast_signed())?, call.draw());
    call.ints(|row| {
        Ok(XxHash64::oneshot(seed.at(row).cast_unsigned(), &(drawn + row as u64).to_le_bytes()).cast_signed())
    })
}

fn uniform_type(shape: &Shape) -> Result<ColumnType> {
    let scale = |index| match shape.type_of(index) {
        ColumnType::Int => Some(0),
        ColumnType::Number { scale, .. } => Some(scale),
        _ => None,
    };
    Ok(match (scale(0), scale(1)) {
        _ if [0, 1].map(|index| shape.type_of(index)) == [ColumnType::Int; 2] => ColumnType::Int,
        (Some(low), Some(high)) => ColumnType::Number { precision: 38, scale: low.max(high) },
        _ => ColumnType::Float,
    })
}

fn uniform(call: &Call) -> Result<ArrayRef> {
    let generator = call.int(2)?;
    let bits = |row, seed| XxHash64::oneshot(seed, &generator.at(row).to_le_bytes());
    let reversed = || Error::invalid("the low bound is above the high one; swap them");
    let bounds = match call.result {
        ColumnType::Float => {
            let (low, high) = (call.float(0)?, call.float(1)?);
            return call.floats(|row| {
                let (low, high, share) = (low.at(row), high.at(row), bits(row, 0) as f64 / u64::MAX as f64);
                if low > high { Err(reversed()) } else { Ok((low * (1.0 - share) + high * share).max(low).min(high)) }
            });
        }
        ColumnType::Int => ColumnType::Number { precision: 38, scale: 0 },
        number => number,
    };
    let bound = |index| Ok::<_, Error>(Numbers::of::<Decimal128Type>(&call.argument(index, bounds)?));
    let (low, high) = (bound(0)?, bound(1)?);
    call.exacts(|row| {
        let (low, high) = (low.at(row), high.at(row));
        let drawn = u128::from(bits(row, 0)) << 64 | u128::from(bits(row, 1));
        if low > high { Err(reversed()) } else { Ok(low.checked_add_unsigned(drawn % (high.abs_diff(low) + 1))) }
    })
}
