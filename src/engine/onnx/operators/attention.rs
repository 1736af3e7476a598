//! DeBERTa's attention in one node. As plain nodes it needs several `[heads, tokens, tokens]` arrays.

use cleanse_kernel::attention::Attention;
use ndarray::{ArrayView, Dimension, IxDyn};
use ort::operator::{
    BoxedKernel, ComputeContext, KernelContext, Operator, OperatorInput, OperatorOutput,
};
use ort::value::TensorElementType::{Float32, Int64};
use ort::value::{PrimitiveTensorElementType, ValueRef};

use super::{present, with_threads};
use crate::engine::onnx::graph::rewrite::ATTENTION;

pub struct DebertaAttention;

impl Operator for DebertaAttention {
    type Kernel<'a> = BoxedKernel<'a>;

    fn name(&self) -> &str {
        ATTENTION
    }

    fn inputs(&self) -> impl IntoIterator<Item = OperatorInput> {
        [Float32; 6].into_iter().chain([Int64]).map(OperatorInput::required)
    }

    fn outputs(&self) -> impl IntoIterator<Item = OperatorOutput> {
        [OperatorOutput::required(Float32)]
    }

    fn create_kernel<'a>(&self, _: &KernelContext<'a>) -> ort::Result<BoxedKernel<'a>> {
        Ok(Box::new(compute))
    }
}

fn compute(context: &ComputeContext) -> ort::Result<()> {
    let inputs =
        (0..7).map(|index| present(context.input(index))).collect::<ort::Result<Vec<_>>>()?;
    let attention = Attention {
        queries: view(&inputs[0])?,
        keys: view(&inputs[1])?,
        values: view(&inputs[2])?,
        position_queries: view(&inputs[3])?,
        position_keys: view(&inputs[4])?,
        mask: view(&inputs[5])?,
        buckets: view(&inputs[6])?,
    };
    let mut output = present(context.output(0, attention.queries.shape().to_vec()))?;
    let (_, outputs) = output.try_extract_tensor_mut()?;
    with_threads(context, |threads| attention.compute(outputs, threads))
}

fn view<'a, T: PrimitiveTensorElementType, D: Dimension>(
    value: &'a ValueRef<'_>,
) -> ort::Result<ArrayView<'a, T, D>> {
    let (shape, values) = value.try_extract_tensor()?;
    let shape: Vec<_> = shape.iter().map(|&size| size as usize).collect();
    let view =
        ArrayView::from_shape(IxDyn(&shape), values).and_then(ArrayView::into_dimensionality);
    view.map_err(|error| ort::Error::new(error.to_string()))
}
