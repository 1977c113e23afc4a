//! Names what a checkout lacks because no submodule is fetched and no filter runs.

use std::path::{Path, PathBuf};

use super::{Store, git::Repository};
use crate::{
    diagnostic::shorten,
    error::Result,
    tree::{Links, read_text},
};

/// By the Git LFS specification, a pointer starts with this line and is smaller than the limit.
const POINTER_START: &str = "version https://git-lfs.github.com/spec/v1\n";
const POINTER_LIMIT: u64 = 1_024;

impl Store {
    /// Like [`Repository::check_out`], for a commit that the user has not accepted before.
    pub(super) async fn check_out_new(
        &self,
        repository: &Repository,
        commit: &str,
        subdir: Option<&str>,
    ) -> Result<PathBuf> {
        let folder = repository.check_out(commit, subdir).await?;
        let (entries, root) = (repository.entries(commit, subdir).await?, folder.clone());
        for notice in self.blocking(move |_| Ok(notices(&entries, &root))).await? {
            self.console.notice(notice).await;
        }
        Ok(folder)
    }
}

fn notices(entries: &str, root: &Path) -> Vec<String> {
    let is_pointer = |path| {
        read_text(&root.join(path), POINTER_LIMIT, Links::Refuse)
            .is_ok_and(|text| text.starts_with(POINTER_START))
    };
    let (mut submodules, mut pointers) = (Vec::new(), Vec::new());
    for (about, path) in entries.split('\0').filter_map(|entry| entry.split_once('\t')) {
        if about.contains(" commit ") {
            submodules.push(path);
        } else if is_pointer(path) {
            pointers.push(path);
        }
    }
    [("Submodules are left out", submodules), ("Git LFS files hold only a pointer", pointers)]
        .into_iter()
        .filter(|(_, paths)| !paths.is_empty())
        .map(|(problem, paths)| {
            let paths = shorten(&paths.join(", "), 500);
            format!("{problem}: {paths}. If the package needs them, install from a full clone.")
        })
        .collect()
}
