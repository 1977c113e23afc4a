//! Random operations, outside edits and kills, checked against a simple model of the registry.
//!
//! `KILLS` sets the length of the run, and `SEED` its course.

use std::{
    collections::{BTreeMap, BTreeSet},
    process::Stdio,
    time::Duration,
};

use serde_json::{Value, json};

use crate::support::*;

const IDS: [&str; 3] = ["acme.a", "acme.b", "acme.c"];

/// Installations by scope and id, which is the order in which names are handed out.
#[derive(Clone, Default, Debug)]
struct Model(BTreeMap<Key, Installed>);

type Key = (&'static str, &'static str);

#[derive(Clone, Copy, Debug, PartialEq)]
struct Installed {
    /// Its version is `N.0.0`, and its one tool `tN`.
    number: u8,
    linked: bool,
    disabled: bool,
    broken: bool,
}

impl Model {
    fn statuses(&self) -> BTreeMap<Key, &'static str> {
        let mut taken = Vec::new();
        let judge = |(&key @ (scope, id), one): (&Key, &Installed)| {
            let status = match one {
                _ if scope == "user" && self.0.contains_key(&("project", id)) => "shadowed",
                Installed { broken: true, .. } => "invalid",
                Installed { disabled: true, .. } => "disabled",
                _ if taken.contains(&one.number) => "conflicted",
                _ => "active",
            };
            taken.extend((status == "active").then_some(one.number));
            (key, status)
        };
        self.0.iter().map(judge).collect()
    }

    fn describe(&self) -> BTreeSet<String> {
        let describe = |((scope, id), status)| {
            let Installed { number, linked, disabled, broken } = self.0[&(scope, id)];
            json!([id, scope, status, format!("{number}.0.0"), linked, disabled, broken])
                .to_string()
        };
        self.statuses().into_iter().map(describe).collect()
    }

    /// Whether a change to one installation makes it lose a name, or take one.
    fn makes_conflict(&self, next: &Self, key: Key) -> bool {
        let (before, after) = (self.statuses(), next.statuses());
        let is_robbed = |other: &Key| {
            after[other] == "conflicted"
                && before[other] != "conflicted"
                && next.0[other].number == next.0[&key].number
        };
        after[&key] == "conflicted" || (after[&key] == "active" && after.keys().any(is_robbed))
    }

    /// As another workspace sees it.
    fn user_only(&self) -> Self {
        Self(self.0.clone().into_iter().filter(|((scope, _), _)| *scope == "user").collect())
    }
}

fn observe(world: &World) -> BTreeSet<String> {
    let listing = world.json("extensions list");
    let items = |key: &str| listing[key].as_array().unwrap().iter();
    let describe = |one: &Value| {
        let is_broken = items("diagnostics").any(|problem| {
            (&problem["extensionId"], &problem["scope"]) == (&one["id"], &one["scope"])
                && problem["code"] == "invalid_tool"
        });
        json!([
            one["id"],
            one["scope"],
            one["status"],
            one["version"],
            one["linked"],
            one["disabled"],
            is_broken
        ])
        .to_string()
    };
    items("extensions").chain(items("inactive")).map(describe).collect()
}

#[test]
fn the_warm_daemon_a_restarted_one_and_the_model_agree() {
    let (world, mut model) = (World::new(), Model::default());
    let mut random = fastrand::Rng::with_seed(setting("SEED", 1));
    let write = |path, id, number: u8| {
        Package::new(path, id)
            .with("version", format!("{number}.0.0"))
            .tool(&format!("t{number}"), "true")
    };
    let mut kills = 0;
    while kills < setting("KILLS", 40) {
        let key @ (scope, id) =
            (random.choice(["project", "user"]).unwrap(), random.choice(IDS).unwrap());
        let root =
            if scope == "user" { world.home.clone() } else { world.workspace.join(".autohand") };
        let (entry, number) = (root.join("extensions").join(id), random.u8(1..=4));
        let (old, mut next) = (model.0.get(&key).copied(), model.clone());
        let (mut operation, mut may_conflict) = (None, false);
        match (random.u8(..8), old) {
            (0, Some(_)) => {
                next.0.remove(&key);
                operation = Some(format!("remove {id}"));
            }
            (1..=2, Some(old)) => {
                next.0.insert(key, Installed { disabled: !old.disabled, ..old });
                operation =
                    Some(format!("{} {id}", if old.disabled { "enable" } else { "disable" }));
                may_conflict = old.disabled;
            }
            (3, Some(old)) => {
                world.write(entry.join(format!("tools/t{}.json", old.number)), "{");
                next.0.insert(key, Installed { broken: true, ..old });
            }
            (4..=5, Some(old)) => {
                std::fs::remove_dir_all(entry.join("tools")).unwrap();
                write(entry, id, number);
                next.0.insert(key, Installed { number, broken: false, ..old });
            }
            _ => {
                let (source, linked) = (
                    write(world.root.join(format!("source-{}", random.u64(..))), id, number),
                    random.bool(),
                );
                next.0.insert(
                    key,
                    Installed {
                        number,
                        linked,
                        disabled: old.is_some_and(|old| old.disabled),
                        broken: false,
                    },
                );
                operation = Some(format!(
                    "install {source} --replace {}",
                    if linked { "--link" } else { "" }
                ));
                // The same content in the same mode is left alone, conflict or not.
                may_conflict = linked || old != next.0.get(&key).copied();
            }
        }
        if may_conflict
            && (model.makes_conflict(&next, key)
                || (scope == "user" && model.user_only().makes_conflict(&next.user_only(), key)))
        {
            next = model.clone();
        }
        if let Some(operation) = &operation {
            let daemon = world.daemon();
            let mut command =
                world.command(&format!("extensions {operation} --scope {scope} --yes"));
            let mut client = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            let is_killed = random.bool();
            if is_killed {
                std::thread::sleep(Duration::from_micros(random.u64(..20_000)));
                daemon.kill();
                kills += 1;
            }
            if !client.wait().unwrap().success() && is_killed && observe(&world) == model.describe()
            {
                next = model.clone();
            }
        }
        assert_eq!(
            observe(&world),
            next.describe(),
            "after {operation:?} on {key:?} in {model:#?}"
        );
        model = next;
        if random.u8(..4) == 0 {
            let warm = world.json("extensions list");
            world.ok("daemon stop");
            assert_eq!(world.json("extensions list"), warm);
        }
    }
}
