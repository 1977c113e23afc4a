//! Turns a source and what a person chose of it into packages, for `install` and `import`.

use std::{
    collections::{BTreeMap, HashSet},
    ops::ControlFlow,
    sync::Arc,
};

use super::{
    fetcher::{Extent, Fetcher, Opened, Place, side_by_side},
    obtained::{Located, Obtained},
    remote::Remote,
};
use crate::{
    diagnostic::{closest, shorten},
    error::{Error, ErrorCode, Result, blocking},
    foreign::{Listed, Marketplace, Part, Plugin, Recipe, slug},
    names::{ExtensionId, SkillName},
    package::MANIFEST_FILE,
    tree::map_parallel,
};

/// A source, and what is wanted of it.
#[derive(Clone, Default)]
pub struct Choice {
    /// A folder, a git URL or `OWNER/REPO`.
    pub source: String,
    pub rev: Option<String>,
    pub subdir: Option<String>,
    pub id: Option<String>,
    pub plugins: Vec<String>,
    pub all: bool,
    pub only: Vec<String>,
    /// Skills, commands, agents, or a marketplace's plugins.
    pub except: Vec<String>,
    /// Each as `OLD=NEW`.
    pub rename: Vec<String>,
}

pub enum Chosen {
    Packages(Vec<Obtained>),
    /// The source is a marketplace, and nobody has said which of these.
    Menu(Vec<Listed>),
}

/// A source's plugins, or else the source itself.
struct Found {
    origin: Opened,
    marketplace: Option<Marketplace>,
}

/// A package that is still to be converted.
struct Job<'a> {
    located: &'a Located,
    plugin: &'a Plugin,
    id: String,
    recipe: Recipe,
}

impl Found {
    fn at(origin: Opened, wants_plugins: bool) -> Result<Self> {
        let is_one_package = !wants_plugins && Located::at(origin.clone()).is_native();
        let marketplace = if is_one_package { None } else { Marketplace::read(&origin.folder)? };
        Ok(Self { origin, marketplace })
    }
}

impl Fetcher {
    pub async fn choose(self: &Arc<Self>, choice: &Choice) -> Result<Chosen> {
        let Found { origin, marketplace } = self.find(choice).await?;
        let located = match marketplace {
            None if !choice.plugins.is_empty() => {
                let message =
                    format!("--plugin needs a marketplace, and {} is none", choice.source);
                return Err(Error::new(ErrorCode::Usage, message));
            }
            None => vec![Located::at(origin)],
            Some(marketplace) if choice.all || !choice.plugins.is_empty() => {
                self.locate_plugins(origin, &marketplace, choice).await?
            }
            Some(marketplace) if marketplace.is_a_plugin => {
                if marketplace.plugins.len() > 1 {
                    let count = marketplace.plugins.len();
                    let notice = format!(
                        "It is also a marketplace of {count} plugins; \
                         --plugin NAME or --all chooses."
                    );
                    self.store.console.notice(notice).await;
                }
                vec![Located::at(origin)]
            }
            Some(marketplace) if marketplace.plugins.len() == 1 => {
                let only_one = Choice { all: true, ..choice.clone() };
                self.locate_plugins(origin, &marketplace, &only_one).await?
            }
            Some(marketplace) => return Ok(Chosen::Menu(marketplace.plugins)),
        };
        for one in &located {
            one.report_gaps(&self.store).await;
        }

        let fetcher = self.clone();
        let choice = choice.clone();
        let (packages, empty) = blocking(move || fetcher.read_all(&located, &choice)).await?;
        if !empty.is_empty() {
            let notice = format!("No skill, command or agent is in: {}", empty.join(", "));
            self.store.console.notice(notice).await;
        }
        Ok(Chosen::Packages(packages))
    }

    async fn find(self: &Arc<Self>, choice: &Choice) -> Result<Found> {
        let Choice { source, subdir, rev, .. } = choice.clone();
        let cwd = self.store.caller.cwd.clone();
        let wants_plugins = !choice.plugins.is_empty();
        let looked_up = blocking(move || {
            Ok(match Place::typed(&source, &cwd, subdir.as_deref(), rev.as_deref())? {
                Place::Folder(folder) => {
                    ControlFlow::Break(Found::at(Opened::folder(folder), wants_plugins)?)
                }
                repository => ControlFlow::Continue(repository),
            })
        });
        let repository = match looked_up.await? {
            ControlFlow::Break(found) => return Ok(found),
            ControlFlow::Continue(repository) => repository,
        };
        let extent = if choice.plugins.len() == 1 { Extent::Marketplace } else { Extent::Whole };
        let origin = self.open(&repository, extent).await?;
        blocking(move || Found::at(origin, wants_plugins)).await
    }

    async fn locate_plugins(
        self: &Arc<Self>,
        origin: Opened,
        marketplace: &Marketplace,
        choice: &Choice,
    ) -> Result<Vec<Located>> {
        for name in &choice.plugins {
            marketplace.require(name)?;
        }
        let mut chosen = marketplace.plugins.clone();
        chosen.retain(|listed| choice.plugins.is_empty() || choice.plugins.contains(&listed.name));
        let mut located = Vec::new();
        let mut tasks = Vec::new();
        chosen.retain(|listed| !choice.except.contains(&listed.name));
        for listed in &chosen {
            tasks.push(self.open_listed(&origin, listed, None));
        }
        let mut failures = Vec::new();
        for (listed, files) in chosen.iter().zip(side_by_side(tasks).await) {
            match files {
                Ok(files) => located.push(Located {
                    origin: origin.clone(),
                    listed: Some(listed.clone()),
                    files,
                }),
                Err(error) => failures.push((&listed.name, error)),
            }
        }
        let Some((name, error)) = failures.first() else { return Ok(located) };
        let error =
            Error { message: format!("cannot get the plugin {name}: {error}"), ..error.clone() };
        if located.is_empty() {
            return Err(error);
        }
        let options: String =
            failures.iter().map(|(name, _)| format!(" --except {name}")).collect();
        Err(error.hint(format!("to take those that can be had, add{options}")))
    }

    /// Also returns the names of the plugins that have nothing for us.
    fn read_all(
        &self,
        located: &[Located],
        choice: &Choice,
    ) -> Result<(Vec<Obtained>, Vec<String>)> {
        let (native, foreign): (Vec<_>, Vec<_>) = located.iter().partition(|one| one.is_native());
        let plugins = map_parallel(&foreign, 2, |one| one.read_plugin());
        let plugins = plugins.into_iter().collect::<Result<Vec<_>>>()?;
        choice.check_names(&plugins, located.first())?;

        let jobs = choice.plan(&foreign, &plugins)?;
        let convert =
            |job: &Job| job.located.clone().convert(self, job.plugin, &job.id, job.recipe.clone());
        let mut packages =
            map_parallel(&jobs, 2, convert).into_iter().collect::<Result<Vec<_>>>()?;
        packages.extend(native.into_iter().map(|one| one.clone().inspect()));
        if packages.is_empty() {
            return Err(choice.nothing_found(&plugins));
        }
        let mut ids = HashSet::new();
        for package in &packages {
            let (id, _) = package.package().installable()?;
            if package.conversion.is_none()
                && choice.id.as_ref().is_some_and(|wanted| *wanted != *id)
            {
                return Err(Error::new(
                    ErrorCode::Usage,
                    format!("--id cannot rename {id}, which has its own"),
                ));
            }
            if let Some(id) = ids.replace(id) {
                return Err(Error::new(
                    ErrorCode::Usage,
                    format!("two of the plugins would be called {id}"),
                )
                .hint("install them one by one, each with its own --id"));
            }
        }
        let empty = plugins.iter().filter(|plugin| plugin.items.is_empty());
        Ok((packages, empty.map(|plugin| plugin.name().to_owned()).collect()))
    }
}

impl Choice {
    fn renames(&self) -> Result<BTreeMap<String, String>> {
        let mut renames = BTreeMap::new();
        for text in &self.rename {
            let Some((old, new)) =
                text.split_once('=').filter(|(_, new)| SkillName::parse(new).is_some())
            else {
                let message =
                    format!("`{}` is not OLD=NEW with a valid new name", shorten(text, 140));
                return Err(Error::new(ErrorCode::Usage, message).hint(SkillName::RULE));
            };
            renames.insert(old.to_owned(), new.to_owned());
        }
        Ok(renames)
    }

    /// A slip in a name would otherwise install what was meant to be left out.
    fn check_names(&self, plugins: &[Plugin], first: Option<&Located>) -> Result<()> {
        let renames = self.renames()?;
        let mut known: Vec<_> =
            plugins.iter().flat_map(|plugin| &plugin.items).map(|item| &*item.name).collect();
        let marketplace = match first {
            Some(Located { origin, listed: Some(_), .. }) if !self.except.is_empty() => {
                Marketplace::read(&origin.folder)?
            }
            _ => None,
        };
        let listed = marketplace.iter().flat_map(|marketplace| &marketplace.plugins);
        let is_plugin = |name: &&String| listed.clone().any(|listed| listed.name == **name);
        let excepted = self.except.iter().filter(|name| !is_plugin(name));
        known.sort_unstable();
        for name in self.only.iter().chain(excepted).chain(renames.keys()) {
            if known.binary_search(&name.as_str()).is_ok() {
                continue;
            }
            let hint = match closest(name, known.iter().copied()) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None if plugins.is_empty() => {
                    "a package in Autohand's own format is taken whole".to_owned()
                }
                None => "--dry-run lists what it has".to_owned(),
            };
            let message =
                format!("there is no skill, command or agent `{}` to choose", shorten(name, 100));
            return Err(Error::new(ErrorCode::NotFound, message).hint(hint));
        }
        Ok(())
    }

    /// Hosts keep each plugin's names apart and we do not, so of two that are installed together
    /// the later one gets a prefix.
    fn plan<'a>(&self, located: &[&'a Located], plugins: &'a [Plugin]) -> Result<Vec<Job<'a>>> {
        let mut jobs = Vec::new();
        let mut taken = HashSet::new();
        for (&located, plugin) in located.iter().zip(plugins) {
            let mut recipe = self.recipe_for(located, plugin)?;
            let parts = plugin.parts_needed(&recipe);
            if parts == 0 || recipe.only.is_empty() != self.only.is_empty() {
                continue;
            }
            let chosen = recipe.clone();
            let mut names = Vec::new();
            for item in plugin.selected(&chosen) {
                let name = plugin.name_of(item, &chosen);
                if taken.contains(&(item.form.kind(), name.clone())) {
                    recipe.rename.insert(item.name.clone(), plugin.prefixed(&name));
                }
                names.push((item.form.kind(), plugin.name_of(item, &recipe)));
            }
            taken.extend(names);

            let id = self.id_for(located, plugin)?;
            if parts == 1 || !self.all {
                jobs.push(Job { located, plugin, id, recipe });
                continue;
            }
            for number in 1..=parts {
                let id = if number == 1 { id.clone() } else { format!("{id}-{number}") };
                let recipe = Recipe { part: Some(Part { number, of: parts }), ..recipe.clone() };
                jobs.push(Job { located, plugin, id, recipe });
            }
        }
        Ok(jobs)
    }

    /// It keeps only the names that are this plugin's.
    fn recipe_for(&self, located: &Located, plugin: &Plugin) -> Result<Recipe> {
        let is_own = |name: &String| plugin.items.iter().any(|item| item.name == *name);
        let own = |names: &[String]| names.iter().filter(|name| is_own(name)).cloned().collect();
        let mut rename = self.renames()?;
        rename.retain(|old, _| is_own(old));
        Ok(Recipe {
            plugin: located.listed.as_ref().map(|listed| listed.name.clone()),
            only: own(&self.only),
            except: own(&self.except),
            rename,
            part: None,
        })
    }

    /// `OWNER.NAME`, where a source on this machine is owned by `local`.
    fn id_for(&self, located: &Located, plugin: &Plugin) -> Result<String> {
        let url = located.origin.checkout.as_ref().map(|checkout| checkout.url());
        let mut owner = slug(url.and_then(Remote::owner_of).unwrap_or("local"));
        owner.truncate(28);
        let owner = owner.trim_end_matches('-');
        let prefix = if owner.starts_with(|c: char| c.is_ascii_lowercase()) { "" } else { "git" };
        let id =
            self.id.clone().unwrap_or_else(|| format!("{prefix}{owner}.{}", slug(plugin.name())));
        if ExtensionId::parse(&id).is_none() {
            let message = format!("`{}` is not a valid id", shorten(&id, 100));
            let hint = format!("give one with --id; {}", ExtensionId::RULE);
            return Err(Error::new(ErrorCode::InvalidArguments, message).hint(hint));
        }
        Ok(id)
    }

    fn nothing_found(&self, plugins: &[Plugin]) -> Error {
        if plugins.iter().any(|plugin| !plugin.items.is_empty()) {
            return Error::new(ErrorCode::NotFound, "what was chosen leaves nothing");
        }
        let message =
            format!("{} has no {MANIFEST_FILE}, and no skill, command or agent", self.source);
        Error::new(ErrorCode::InvalidPackage, message).hint(
            "name the package's own folder, in a repository with --subdir; \
             hooks and MCP servers are never installed",
        )
    }
}

/// For a client that cannot offer the menu.
pub fn menu_error(plugins: &[Listed]) -> Error {
    let names: Vec<_> = plugins.iter().map(|listed| listed.name.as_str()).collect();
    let message = format!("it is a marketplace of {} plugins: {}", names.len(), names.join(", "));
    Error::new(ErrorCode::Usage, shorten(&message, 6_000))
        .hint("choose with --plugin NAME, or take them all with --all")
}
