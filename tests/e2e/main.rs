//! End-to-end tests of the real executable. Each has its own home, workspace and daemon.

#![allow(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod api;
mod appearance;
mod authoring;
mod built_in_tools;
mod catalogue;
mod compaction;
mod conversations;
mod corpus;
mod crashes;
mod daemon;
mod doctor;
mod documentation;
mod gate;
mod grants;
mod guides;
mod hosts;
mod import;
mod language_server;
mod limits;
mod mcp;
mod model;
mod output;
mod paths;
mod privileged;
mod providers;
mod quoting;
mod registry;
mod sandbox;
mod saved_files;
mod sessions;
mod soak;
mod sources;
mod stored;
mod support;
mod teams;
mod tools;
mod transactions;
mod validation;
mod watch;
mod writing;
