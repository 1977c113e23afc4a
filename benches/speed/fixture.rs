//! A home with packages installed. Each has three tools, one agent and one skill.

use std::{path::Path, sync::OnceLock};

use crate::{
    peers::Codex,
    report::process,
    support::{Package, Process, World, quote},
};

pub struct Fixture {
    pub world: World,
    pub size: usize,
    /// The package that `show` and calls use. Their cost grows with its place in order of id.
    pub middle: usize,
    codex: OnceLock<Codex>,
}

impl Fixture {
    pub fn new(size: usize) -> Self {
        let world = world();
        for index in 0..size {
            world
                .ok(&format!("extensions install {}", package(&world.root.join("sources"), index)));
        }
        Self::ready(world, size)
    }

    /// Writes the packages straight into the root, since installing them one by one takes long.
    /// So it has no lock file.
    pub fn without_installing(size: usize) -> Self {
        let world = world();
        for index in 0..size {
            package(&world.home.join("extensions"), index);
        }
        Self::ready(world, size)
    }

    fn ready(world: World, size: usize) -> Self {
        let mut by_id = Vec::from_iter(0..size);
        by_id.sort_by_key(usize::to_string);
        let middle = by_id[size / 2];
        world.ok(&format!("permissions allow noop_{middle} --yes"));
        world.ok("daemon stop");
        world.sh("sync");
        Self { world, size, middle, codex: OnceLock::new() }
    }

    /// A tool that does nothing, and is granted.
    pub fn granted_tool(&self) -> String {
        format!("noop_{}", self.middle)
    }

    /// Codex, with as many plugins.
    pub fn codex(&self) -> &Codex {
        self.codex.get_or_init(|| Codex::new(self.size))
    }

    pub fn cli(&self, line: &str) -> f64 {
        process(self.world.command(line))
    }

    pub fn label(&self, what: &str) -> String {
        format!("{what}, {} packages", self.size)
    }
}

/// Its workspace is a git repository, as most are.
pub fn world() -> World {
    let mut world = World::new();
    world.executable = std::env::var_os("AUTOHAND").expect("start it with benches/run").into();
    world.sh(&format!("ln -sf {} ../bin/autohand", quote(&world.executable)));
    world.commit("start");
    world
}

pub fn package(parent: &Path, index: usize) -> Package {
    let id = format!("bench.p{index}");
    Package::new(parent.join(&id), &id)
        .tool(&format!("noop_{index}"), "true")
        .tool(&format!("history_{index}"), "git log --max-count={{count}} --oneline")
        .tool(&format!("search_{index}"), "git grep -n -e {{word}} -- {{path}}")
        .agent(&format!("agent-{index}"), &format!("tools: read_file, search_{index}"))
        .skill(&format!("skill-{index}"))
}

/// Links packages into the user's root as `install --link` does, without its cost for each.
pub fn link_all(world: &World, size: usize) -> Vec<Package> {
    let root = world.home.join("extensions");
    let link = |index| {
        let package = package(&world.root.join("sources"), index);
        let name = format!("bench.p{index}");
        world.write(
            root.join(format!(".state/{name}.json")),
            r#"{"disabled": false, "linked": true}"#,
        );
        std::os::unix::fs::symlink(&package.path, root.join(name)).unwrap();
        package
    };
    (0..size).map(link).collect()
}

/// A field of the process's status, such as `VmRSS`.
pub fn megabytes(process: Process, field: &str) -> f64 {
    process.number(field) as f64 * 1024.0 / 1e6
}
