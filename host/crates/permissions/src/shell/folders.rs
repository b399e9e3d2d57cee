//! Where the shell may be. A `cd` can fail or be skipped, so every folder that it was in stays possible.

use std::path::{Path, PathBuf};

use crate::action::Match;
use crate::paths::{resolve, tidy};

const MAX_FOLDERS: usize = 32;

#[derive(Clone)]
pub(crate) struct Folders {
    /// Where it is if every `cd` worked.
    likely: Option<PathBuf>,
    possible: Vec<PathBuf>,
    is_lost: bool,
}

impl Folders {
    pub(super) fn at(start: &Path) -> Self {
        Self { likely: Some(start.into()), possible: vec![start.into()], is_lost: false }
    }

    /// Whether it may also be somewhere unknown.
    pub fn is_lost(&self) -> bool {
        self.is_lost
    }

    pub(super) fn likely(&self) -> Option<PathBuf> {
        self.likely.clone()
    }

    pub(super) fn return_to(&mut self, folder: Option<PathBuf>) {
        self.likely = folder;
    }

    /// `None` is a folder that is known only when the line runs.
    pub(super) fn enter(&mut self, folder: Option<&str>) {
        let Some(folder) = folder else {
            self.is_lost = true;
            return self.likely = None;
        };
        for (path, _) in self.places_of(folder) {
            // `cd link/..` goes back by name, unless the shell is set to follow links.
            let physical = folder.contains("..").then(|| resolve(&path)).flatten();
            for new in physical.into_iter().chain([tidy(&path)]) {
                if self.possible.len() == MAX_FOLDERS {
                    self.is_lost = true;
                } else if !self.possible.contains(&new) {
                    self.possible.push(new);
                }
            }
        }
        let start = if folder.starts_with('/') { Some(PathBuf::new()) } else { self.likely.take() };
        self.likely = start.map(|start| tidy(&start.join(folder)));
    }

    pub(super) fn places_of(&self, path: &str) -> Vec<(PathBuf, Match)> {
        if path.starts_with('/') {
            return vec![(path.into(), Match::Yes)];
        }
        let others = self.possible.iter().filter(|folder| Some(*folder) != self.likely.as_ref());
        let likely = self.likely.iter().map(|folder| (folder.join(path), Match::Yes));
        likely.chain(others.map(|folder| (folder.join(path), Match::Maybe))).collect()
    }

    /// How certain it is that the path has a property.
    pub fn test(&self, path: &str, holds: impl Fn(&Path) -> bool) -> Match {
        self.places_of(path).into_iter().find(|(path, _)| holds(path)).map_or(Match::No, |(_, certainty)| certainty)
    }
}
