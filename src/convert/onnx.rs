//! Writing an ONNX graph, with its weights in a file beside it that ONNX Runtime can map.

use std::fs::File;
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use prost::Message;

const WEIGHTS_FILE: &str = "weights.bin";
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

pub struct Graph {
    folder: PathBuf,
    weights: BufWriter<File>,
    proto: GraphProto,
}

impl Graph {
    pub fn create(folder: &Path) -> Result<Self> {
        let weights = BufWriter::with_capacity(1 << 20, File::create(folder.join(WEIGHTS_FILE))?);
        let proto = GraphProto { name: "cleanse".to_owned(), ..GraphProto::default() };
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
        let attribute = |&(name, value): &(&str, Attribute)| {
            let blank = AttributeProto { name: name.to_owned(), ..AttributeProto::default() };
            match value {
                Attribute::Float(x) => AttributeProto { kind: 1, float: Some(x), ..blank },
                Attribute::Int(x) => AttributeProto { kind: 2, int: Some(x), ..blank },
                Attribute::Ints(x) => AttributeProto { kind: 7, ints: x.to_vec(), ..blank },
            }
        };
        self.proto.node.push(NodeProto {
            input: inputs.iter().map(|&input| input.clone()).collect(),
            output: vec![name.clone()],
            op_type: kind.to_owned(),
            attribute: attributes.iter().map(attribute).collect(),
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
            opset_import: vec![OperatorSet { version: 20 }],
        };
        Ok(std::fs::write(self.folder.join("model.onnx"), model.encode_to_vec())?)
    }
}

fn value_info(name: &str, element: Element, rank: usize) -> ValueInfo {
    let shape = Shape { dim: vec![AnySize {}; rank] };
    let tensor = TensorType { elem_type: element as i32, shape: Some(shape) };
    ValueInfo { name: name.to_owned(), kind: Some(Type { tensor: Some(tensor) }) }
}

// The fields of onnx.proto that the graph uses.

#[derive(Message)]
struct ModelProto {
    #[prost(int64, tag = 1)]
    ir_version: i64,
    #[prost(message, optional, tag = 7)]
    graph: Option<GraphProto>,
    #[prost(message, repeated, tag = 8)]
    opset_import: Vec<OperatorSet>,
}

#[derive(Message)]
struct OperatorSet {
    #[prost(int64, tag = 2)]
    version: i64,
}

#[derive(Message)]
struct GraphProto {
    #[prost(message, repeated, tag = 1)]
    node: Vec<NodeProto>,
    #[prost(string, tag = 2)]
    name: String,
    #[prost(message, repeated, tag = 5)]
    initializer: Vec<TensorProto>,
    #[prost(message, repeated, tag = 11)]
    input: Vec<ValueInfo>,
    #[prost(message, repeated, tag = 12)]
    output: Vec<ValueInfo>,
}

#[derive(Message)]
struct NodeProto {
    #[prost(string, repeated, tag = 1)]
    input: Vec<String>,
    #[prost(string, repeated, tag = 2)]
    output: Vec<String>,
    #[prost(string, tag = 4)]
    op_type: String,
    #[prost(message, repeated, tag = 5)]
    attribute: Vec<AttributeProto>,
}

#[derive(Message)]
struct AttributeProto {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(float, optional, tag = 2)]
    float: Option<f32>,
    #[prost(int64, optional, tag = 3)]
    int: Option<i64>,
    #[prost(int64, repeated, tag = 8)]
    ints: Vec<i64>,
    #[prost(int32, tag = 20)]
    kind: i32,
}

#[derive(Message)]
struct TensorProto {
    #[prost(int64, repeated, tag = 1)]
    dims: Vec<i64>,
    #[prost(int32, tag = 2)]
    data_type: i32,
    #[prost(int64, repeated, tag = 7)]
    int64_data: Vec<i64>,
    #[prost(string, tag = 8)]
    name: String,
    #[prost(message, repeated, tag = 13)]
    external_data: Vec<Entry>,
    #[prost(int32, tag = 14)]
    data_location: i32,
}

#[derive(Message)]
struct Entry {
    #[prost(string, tag = 1)]
    key: String,
    #[prost(string, tag = 2)]
    value: String,
}

#[derive(Message)]
struct ValueInfo {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(message, optional, tag = 2)]
    kind: Option<Type>,
}

#[derive(Message)]
struct Type {
    #[prost(message, optional, tag = 1)]
    tensor: Option<TensorType>,
}

#[derive(Message)]
struct TensorType {
    #[prost(int32, tag = 1)]
    elem_type: i32,
    #[prost(message, optional, tag = 2)]
    shape: Option<Shape>,
}

#[derive(Message)]
struct Shape {
    #[prost(message, repeated, tag = 1)]
    dim: Vec<AnySize>,
}

#[derive(Clone, Message)]
struct AnySize {}
