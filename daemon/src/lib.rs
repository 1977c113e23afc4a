//! The daemon: all state and every decision. `docs/architecture.md` maps its layers.

mod access;
mod approval;
mod authoring;
mod caller;
mod capped_log;
mod config;
mod diagnostic;
mod diff;
mod doctor;
mod error;
mod foreign;
#[cfg(test)]
mod fuzz;
mod hosts;
mod library;
mod lifecycle;
mod names;
mod package;
mod process;
mod registry;
mod rpc;
mod secrets;
mod server;
mod session;
mod shell;
mod store;
mod tools;
mod tree;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use server::{embedded, run};

/// Locks a mutex even after a panic elsewhere. What ours guard is replaced whole or not at all.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value as the text of a JSON file that people and git will read.
fn to_json_file(value: &impl serde::Serialize) -> std::io::Result<String> {
    Ok(serde_json::to_string_pretty(value)? + "\n")
}
