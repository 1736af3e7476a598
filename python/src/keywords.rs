//! The settings, from keyword arguments. Each has the name of the builder's method.

use std::path::PathBuf;

use cleanse::{Detector, DetectorBuilder};
use cleanse_base::error::unknown_name;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

macro_rules! setters {
    ($($kind:ty: $($name:ident)*;)*) => {
        fn set(builder: DetectorBuilder, name: &str, value: &Bound<'_, PyAny>) -> PyResult<DetectorBuilder> {
            let misfit = |error: PyErr| PyTypeError::new_err(format!("{name}: {}", error.value(value.py())));
            match name {
                $($(stringify!($name) => Ok(builder.$name(value.extract::<$kind>().map_err(misfit)?)),)*)*
                _ => {
                    let known = [$($(stringify!($name),)*)* "model", "nli", "upstream", "user_settings"];
                    Err(PyTypeError::new_err(unknown_name("setting", name, known).to_string()))
                }
            }
        }
    };
}

setters! {
    String: prompt cache_type_k cache_type_v nli_device;
    PathBuf: calibration config home;
    bool: fast all_scores offline vectors;
    u32: samples top_k max_tokens max_thinking_tokens seed layer ctx_size threads gpu_layers;
    f64: temp top_p;
}

pub fn builder(settings: &Bound<'_, PyDict>) -> PyResult<DetectorBuilder> {
    let text = |name| {
        settings
            .get_item(name)
            .map(|value| value.filter(|value| !value.is_none()).map(|value| value.to_string()))
    };
    let mut builder = match (text("upstream")?, text("model")?) {
        (Some(url), Some(model)) => Detector::builder().upstream(url, model),
        (Some(_), None) => {
            return Err(PyTypeError::new_err(
                "upstream needs model, which is the upstream's name for it",
            ));
        }
        (None, model) => model.into_iter().fold(Detector::builder(), DetectorBuilder::model),
    };
    for (name, value) in settings.iter().filter(|(_, value)| !value.is_none()) {
        builder = match &*name.to_string() {
            "upstream" | "model" => builder,
            "nli" => builder.nli(value.to_string()),
            "user_settings" if value.is_truthy()? => builder,
            "user_settings" => builder.without_user_settings(),
            name => set(builder, name, &value)?,
        };
    }
    Ok(builder)
}
