//! The kernel's parts, as operators that ONNX Runtime calls on its own threads.

mod attention;
#[cfg(target_arch = "x86_64")]
mod linear;

use std::cell::Cell;

use cleanse_kernel::Threads;
use ort::operator::ComputeContext;

pub use attention::DebertaAttention;
#[cfg(target_arch = "x86_64")]
pub use linear::Linears;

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
