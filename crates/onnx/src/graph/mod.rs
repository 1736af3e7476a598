//! Writing an ONNX graph, with its weights in a file beside it that ONNX Runtime can map.

mod proto;
pub mod rewrite;

use std::fs::File;
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use prost::Message;

use proto::{
    AnySize, AttributeProto, Entry, GraphProto, ModelProto, NodeProto, OperatorSet, Shape,
    TensorProto, TensorType, Type, ValueInfo,
};

pub const GRAPH_NAME: &str = "cleanse";
pub const WEIGHTS_FILE: &str = "weights.bin";
/// A mapping must start on a page; this is the largest page size in use.
const PAGE: u64 = 1 << 16;

/// The name of a value in the graph.
pub type Name = String;

#[derive(Clone, Copy)]
pub enum Element {
    Float = 1,
    Int64 = 7,
}

#[derive(Clone, Copy)]
pub enum Attribute<'a> {
    Float(f32),
    Int(i64),
    Ints(&'a [i64]),
}

impl Attribute<'_> {
    pub fn named(self, name: &str) -> AttributeProto {
        let blank = AttributeProto { name: name.to_owned(), ..AttributeProto::default() };
        match self {
            Self::Float(x) => AttributeProto { kind: 1, float: Some(x), ..blank },
            Self::Int(x) => AttributeProto { kind: 2, int: Some(x), ..blank },
            Self::Ints(x) => AttributeProto { kind: 7, ints: x.to_vec(), ..blank },
        }
    }
}

pub struct Graph {
    folder: PathBuf,
    weights: BufWriter<File>,
    proto: GraphProto,
}

impl Graph {
    pub fn create(folder: &Path) -> Result<Self> {
        let weights = BufWriter::with_capacity(1 << 20, File::create(folder.join(WEIGHTS_FILE))?);
        let proto = GraphProto { name: GRAPH_NAME.to_owned(), ..GraphProto::default() };
        Ok(Self { folder: folder.to_owned(), weights, proto })
    }

    pub fn input(&mut self, name: &str, element: Element, rank: usize) -> Name {
        self.proto.input.push(value_info(name, element, rank));
        name.to_owned()
    }

    pub fn weight(
        &mut self,
        shape: &[usize],
        values: impl IntoIterator<Item = f32>,
    ) -> Result<Name> {
        let offset = self.weights.stream_position()?.next_multiple_of(PAGE);
        self.weights.seek(SeekFrom::Start(offset))?;
        for value in values {
            self.weights.write_all(&value.to_le_bytes())?;
        }
        let entry = |key: &str, value: String| Entry { key: key.to_owned(), value };
        Ok(self.constant(TensorProto {
            dims: shape.iter().map(|&size| size as i64).collect(),
            data_type: Element::Float as i32,
            external_data: vec![
                entry("location", WEIGHTS_FILE.to_owned()),
                entry("offset", offset.to_string()),
            ],
            data_location: 1,
            ..TensorProto::default()
        }))
    }

    pub fn ints(&mut self, values: &[i64]) -> Name {
        self.constant(TensorProto {
            dims: vec![values.len() as i64],
            data_type: Element::Int64 as i32,
            int64_data: values.to_vec(),
            ..TensorProto::default()
        })
    }

    fn constant(&mut self, tensor: TensorProto) -> Name {
        let name = format!("constant_{}", self.proto.initializer.len());
        self.proto.initializer.push(TensorProto { name: name.clone(), ..tensor });
        name
    }

    pub fn op(&mut self, kind: &str, inputs: &[&Name], attributes: &[(&str, Attribute)]) -> Name {
        let name = format!("{kind}_{}", self.proto.node.len());
        self.proto.node.push(NodeProto {
            input: inputs.iter().map(|&input| input.clone()).collect(),
            output: vec![name.clone()],
            op_type: kind.to_owned(),
            attribute: attributes.iter().map(|(name, value)| value.named(name)).collect(),
            ..NodeProto::default()
        });
        name
    }

    /// Writes `model.onnx`, whose one output is this matrix.
    pub fn finish(mut self, output: &Name) -> Result<()> {
        self.weights.into_inner()?.sync_all()?;
        self.proto.output.push(value_info(output, Element::Float, 2));
        let model = ModelProto {
            ir_version: 9,
            graph: Some(self.proto),
            opset_import: vec![OperatorSet { domain: String::new(), version: 20 }],
        };
        Ok(std::fs::write(self.folder.join("model.onnx"), model.encode_to_vec())?)
    }
}

fn value_info(name: &str, element: Element, rank: usize) -> ValueInfo {
    let shape = Shape { dim: vec![AnySize {}; rank] };
    let tensor = TensorType { elem_type: element as i32, shape: Some(shape) };
    ValueInfo { name: name.to_owned(), kind: Some(Type { tensor: Some(tensor) }) }
}
