//! Whether this machine is ready to run the models, and whether its device computes correctly.

pub mod device_check;
