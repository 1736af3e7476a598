//! The kernel's parts, as operators that ONNX Runtime calls on its own threads.

use std::cell::Cell;

use cleanse_kernel::Threads;
use cleanse_kernel::attention::Attention;
use ndarray::{ArrayView, Dimension, Ix1, Ix3, IxDyn, s};
use ort::operator::{
    BoxedKernel, ComputeContext, KernelContext, Operator, OperatorInput, OperatorOutput,
};
use ort::value::TensorElementType::{self, Float32, Int64};
use ort::value::{PrimitiveTensorElementType, ValueRef};

use crate::graph::rewrite;

/// An operator with one output of floats. `kernel_of` makes the function that computes a node.
struct Custom<F> {
    name: &'static str,
    inputs: &'static [TensorElementType],
    kernel_of: F,
}

impl<F: Fn(&KernelContext<'_>) -> ort::Result<BoxedKernel<'static>> + Send + Sync> Operator
    for Custom<F>
{
    type Kernel<'a> = BoxedKernel<'a>;

    fn name(&self) -> &str {
        self.name
    }

    fn inputs(&self) -> impl IntoIterator<Item = OperatorInput> {
        self.inputs.iter().copied().map(OperatorInput::required)
    }

    fn outputs(&self) -> impl IntoIterator<Item = OperatorOutput> {
        [OperatorOutput::required(Float32)]
    }

    fn create_kernel<'a>(&self, node: &KernelContext<'a>) -> ort::Result<BoxedKernel<'a>> {
        (self.kernel_of)(node)
    }
}

/// DeBERTa's attention in one node. As plain nodes it needs several `[heads, tokens, tokens]` arrays.
pub fn attention() -> impl Operator {
    let inputs = &[Float32, Float32, Float32, Float32, Float32, Float32, Int64, Int64];
    let kernel_of = |_: &KernelContext<'_>| Ok(Box::new(attend) as BoxedKernel<'static>);
    Custom { name: rewrite::ATTENTION, inputs, kernel_of }
}

fn attend(context: &ComputeContext) -> ort::Result<()> {
    let inputs =
        (0..8).map(|index| present(context.input(index))).collect::<ort::Result<Vec<_>>>()?;
    // The buckets count from the window's start.
    let start = view::<i64, Ix1>(&inputs[7])?[0] as usize;
    let in_window = |table| view::<f32, Ix3>(table).map(|all| all.slice_move(s![.., start.., ..]));
    let attention = Attention {
        queries: view(&inputs[0])?,
        keys: view(&inputs[1])?,
        values: view(&inputs[2])?,
        position_queries: in_window(&inputs[3])?,
        position_keys: in_window(&inputs[4])?,
        mask: view(&inputs[5])?,
        buckets: view(&inputs[6])?,
    };
    let mut output = present(context.output(0, attention.queries.shape().to_vec()))?;
    let (_, outputs) = output.try_extract_tensor_mut()?;
    with_threads(context, |threads| attention.compute(outputs, threads))
}

/// Takes the linear layers out of the graph into 8 bits, unless this CPU lacks AVX2.
#[cfg(target_arch = "x86_64")]
pub fn linears(graph: &mut rewrite::Rewrite) -> anyhow::Result<Option<impl Operator + use<>>> {
    use std::sync::Arc;

    use cleanse_kernel::dense::Dense;

    let Some(on) = cleanse_kernel::Instructions::best() else { return Ok(None) };
    let mut layers = Vec::new();
    for linear in graph.linears()?.iter().filter(|linear| Dense::takes(linear.rows, linear.columns))
    {
        let [weights, biases] = graph.read(linear)?;
        graph.hand_over(linear, layers.len());
        layers.push(Arc::new(Dense::new(&weights, &biases, on)));
    }
    let kernel_of = move |node: &KernelContext<'_>| -> ort::Result<BoxedKernel<'static>> {
        let number =
            node.get::<i64>(rewrite::LAYER).and_then(|number| usize::try_from(number).ok());
        let layer = Arc::clone(present(Ok(number.and_then(|number| layers.get(number))))?);
        Ok(Box::new(move |context: &ComputeContext| {
            let input = present(context.input(0))?;
            let (shape, inputs) = input.try_extract_tensor::<f32>()?;
            let mut output = present(context.output(0, [shape[0], layer.rows() as i64]))?;
            let (_, outputs) = output.try_extract_tensor_mut()?;
            with_threads(context, |threads| layer.apply(inputs, outputs, threads))
        }))
    };
    Ok(Some(Custom { name: rewrite::LINEAR, inputs: &[Float32], kernel_of }))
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

fn with_threads(context: &ComputeContext, work: impl FnOnce(Threads<'_>)) -> ort::Result<()> {
    let failure = Cell::new(None);
    work(&|count, task| {
        if let Err(error) = context.par_for(count, 0, task) {
            failure.set(Some(error));
        }
    });
    failure.take().map_or(Ok(()), Err)
}

fn present<T>(value: ort::Result<Option<T>>) -> ort::Result<T> {
    value?.ok_or_else(|| ort::Error::new("a node lacks an input or its output"))
}
