//! The shell's working directory. A `cd` can fail or be skipped, so every earlier folder stays possible.

use std::path::{Path, PathBuf};

use crate::action::Certainty;
use crate::paths::{normalize, resolve};

const MAX_FOLDERS: usize = 32;

pub(crate) struct WorkingDirs {
    /// The working directory if every `cd` worked.
    pub(super) likely: Option<PathBuf>,
    possible: Vec<PathBuf>,
    /// Whether the shell may also be in an unknown folder.
    pub may_be_unknown: bool,
}

impl WorkingDirs {
    pub(super) fn at(start: &Path) -> Self {
        Self { likely: Some(start.into()), possible: vec![start.into()], may_be_unknown: false }
    }

    /// `None` is a folder that is known only when the line runs.
    pub(super) fn enter(&mut self, folder: Option<&str>) {
        let Some(folder) = folder else {
            self.may_be_unknown = true;
            return self.likely = None;
        };
        for (path, _) in self.candidates(folder) {
            // `cd link/..` goes back by name, unless the shell is set to follow links.
            let physical = folder.contains("..").then(|| resolve(&path)).flatten();
            for new in physical.into_iter().chain([normalize(&path)]) {
                if self.possible.len() == MAX_FOLDERS {
                    self.may_be_unknown = true;
                } else if !self.possible.contains(&new) {
                    self.possible.push(new);
                }
            }
        }
        let start = if folder.starts_with('/') { Some(PathBuf::new()) } else { self.likely.take() };
        self.likely = start.map(|start| normalize(&start.join(folder)));
    }

    pub(super) fn candidates(&self, path: &str) -> Vec<(PathBuf, Certainty)> {
        if path.starts_with('/') {
            return vec![(path.into(), Certainty::Yes)];
        }
        let others = self.possible.iter().filter(|folder| Some(*folder) != self.likely.as_ref());
        let likely = self.likely.iter().map(|folder| (folder.join(path), Certainty::Yes));
        likely.chain(others.map(|folder| (folder.join(path), Certainty::Maybe))).collect()
    }

    /// How certain it is that the path has a property.
    pub fn test(&self, path: &str, holds: impl Fn(&Path) -> bool) -> Certainty {
        let found = self.candidates(path).into_iter().find(|(path, _)| holds(path));
        found.map_or(Certainty::No, |(_, certainty)| certainty)
    }
}
