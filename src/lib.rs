//! podfit refuses pods that could never schedule.

pub mod cli;
pub mod core;
pub mod faults;
pub mod files;
mod json_list;
pub mod live;
pub mod registration;
pub mod tls;
pub mod webhook;
