//! Times each feature of the release executable through each interface, beside its peers.
//! `benches/run` installs the peers and starts this. Arguments select sections by name.

#![allow(
    clippy::unwrap_used,
    clippy::print_stdout,
    clippy::print_stderr,
    reason = "it prints a report, or fails"
)]

mod authoring;
mod calls;
mod delivery;
mod fixture;
mod peers;
mod registry;
mod report;
mod sandbox;
mod scale;
mod sessions;
mod shapes;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/e2e/support/mod.rs"]
mod support;
mod watch;

use fixture::Fixture;
use report::Report;

type Section = fn(&mut Report, &Fixture);

/// Each runs at every size. `registry` is first, because it reads the daemon's memory.
const SIZED: [(&str, Section); 6] = [
    ("registry", registry::measure),
    ("tools", calls::tools),
    ("mcp", calls::mcp),
    ("sessions", sessions::measure),
    ("authoring", authoring::measure),
    ("watch", watch::measure),
];

fn main() {
    let named: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let is_wanted = |name: &str| named.is_empty() || named.iter().any(|wanted| wanted == name);
    let sections: Vec<_> = SIZED.into_iter().filter(|(name, _)| is_wanted(name)).collect();
    let mut report = Report::default();
    let sizes: &[usize] = if sections.is_empty() { &[] } else { &[10, 100, 1_000] };
    for &size in sizes {
        let fixture = Fixture::new(size);
        for (name, measure) in &sections {
            eprintln!("{name}, {size} packages");
            report.column(format!("{size} packages"));
            measure(&mut report, &fixture);
        }
    }
    if is_wanted("scale") {
        scale::measure(&mut report);
    }
    if is_wanted("sandbox") {
        sandbox::measure(&mut report);
    }
    if is_wanted("delivery") {
        delivery::measure(&mut report);
    }
    if is_wanted("shapes") {
        shapes::measure(&mut report);
    }
    print!("{report}");
}
