//! A graph's linear layers in 16 bits.

use std::sync::Arc;

use anyhow::Result;
use cleanse_kernel::dense::Dense;
use itertools::Itertools;
use ort::operator::{
    BoxedKernel, ComputeContext, KernelContext, Operator, OperatorInput, OperatorOutput,
};
use ort::value::TensorElementType::Float32;

use super::{present, with_threads};
use crate::engine::onnx::graph::rewrite::{LAYER, LINEAR, Linear, Rewrite};

pub struct Linears(Vec<Arc<Dense>>);

impl Linears {
    /// Takes the layers out of the graph, unless this CPU is no faster with them.
    pub fn take_from(graph: &mut Rewrite) -> Result<Option<Self>> {
        let Some(on) = Dense::faster_instructions() else { return Ok(None) };
        let linears =
            graph.linears()?.into_iter().filter(|own| Dense::takes(own.rows, own.columns));
        let take = |(number, linear): (usize, Linear)| -> Result<_> {
            let [weights, biases] = graph.read(&linear)?;
            graph.hand_over(&linear, number);
            Ok(Arc::new(Dense::new(&weights, &biases, on)))
        };
        Ok(Some(Self(linears.enumerate().map(take).try_collect()?)))
    }
}

impl Operator for Linears {
    type Kernel<'a> = BoxedKernel<'a>;

    fn name(&self) -> &str {
        LINEAR
    }

    fn inputs(&self) -> impl IntoIterator<Item = OperatorInput> {
        [OperatorInput::required(Float32)]
    }

    fn outputs(&self) -> impl IntoIterator<Item = OperatorOutput> {
        [OperatorOutput::required(Float32)]
    }

    fn create_kernel<'a>(&self, node: &KernelContext<'a>) -> ort::Result<BoxedKernel<'a>> {
        let number = node.get::<i64>(LAYER).and_then(|number| usize::try_from(number).ok());
        let layer = Arc::clone(present(Ok(number.and_then(|number| self.0.get(number))))?);
        Ok(Box::new(move |context: &ComputeContext| {
            let input = present(context.input(0))?;
            let (shape, inputs) = input.try_extract_tensor::<f32>()?;
            let mut output = present(context.output(0, [shape[0], layer.rows() as i64]))?;
            let (_, outputs) = output.try_extract_tensor_mut()?;
            with_threads(context, |threads| layer.apply(inputs, outputs, threads))
        }))
    }
}
