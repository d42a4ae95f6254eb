//! Asks for the diagnostics of many files, as far as the time allows, and keeps account of those that it left out.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{ServerFinder, glob_of, own_files};
use crate::workspace::Call;
use haft_base::{Error, ErrorCode, Result};
use haft_lsp::{Diagnostic, Patience, Server, Servers, Session, Source};
use haft_search::glob::newest;

/// Files in one language that one check of a project looks at.
pub const MAX_PROJECT_FILES: usize = 2_000;
/// Files that a survey keeps open on the server.
pub const MAX_SURVEYED_OPEN: usize = 60;
/// A server that publishes diagnostics pauses before each round, so it is given several files at once. The first
/// batch is small, so that the most important files are done early.
const FIRST_BATCH_FILES: usize = 10;
const BATCH_FILES: usize = 50;

/// A file with what the server says of it.
pub struct Diagnosed {
    pub path: PathBuf,
    pub source: Arc<Source>,
    pub diagnostics: Vec<Diagnostic>,
}

/// How far a check of a project went.
#[derive(Default)]
pub struct Coverage {
    pub checked: usize,
    pub gaps: Vec<Gap>,
    pub has_ignored: bool,
    /// Folders and files that could not be listed.
    pub unreadable: Vec<PathBuf>,
    /// Sentences on the errors that the servers cannot see.
    pub blind_spots: Vec<&'static str>,
}

/// Files that were not checked, for one reason.
pub struct Gap {
    /// Never empty.
    pub files: Vec<PathBuf>,
    pub reason: GapReason,
}

pub enum GapReason {
    TooManyFiles,
    OutOfTime,
    /// They are not text, or are too large, or the server said nothing of them.
    NoAnswer,
    ServerFailed(Error),
}

/// The files of a survey, of which some are still to be asked about.
pub(in crate::workspace) struct Survey<'a> {
    call: &'a Call<'a>,
    servers: &'a Servers,
    server: &'a Server,
    paths: &'a [PathBuf],
    /// How many of `paths` have had their turn.
    reached: usize,
    is_out_of_time: bool,
    unanswered: Vec<PathBuf>,
    /// Why the last file got no answer.
    failure: Option<Error>,
}

impl<'a> Survey<'a> {
    /// `paths` are real, and the most important come first.
    pub fn new(call: &'a Call<'a>, servers: &'a Servers, server: &'a Server, paths: &'a [PathBuf]) -> Self {
        Self { call, servers, server, paths, reached: 0, is_out_of_time: false, unanswered: Vec::new(), failure: None }
    }

    /// Hands each file to `take`, and gives those that were left out. Fails if that is all of them.
    pub fn run(
        mut self,
        session: &mut Session,
        patience: Patience<'_>,
        mut take: impl FnMut(Diagnosed),
    ) -> Result<Vec<Gap>> {
        while self.reached < self.paths.len() && !self.is_out_of_time {
            self.next_batch(session, patience)?.into_iter().for_each(&mut take);
            self.is_out_of_time |= patience.is_running_out();
        }
        if let Some(failure) = self.failure.filter(|_| self.unanswered.len() == self.reached) {
            return Err(failure);
        }
        let gaps = [
            Gap { files: self.paths[self.reached..].to_vec(), reason: GapReason::OutOfTime },
            Gap { files: self.unanswered, reason: GapReason::NoAnswer },
        ];
        Ok(gaps.into_iter().filter(|gap| !gap.files.is_empty()).collect())
    }

    fn next_batch(&mut self, session: &mut Session, patience: Patience<'_>) -> Result<Vec<Diagnosed>> {
        let size = match self.reached {
            _ if !session.publishes_diagnostics() => 1,
            0 => FIRST_BATCH_FILES,
            _ => BATCH_FILES,
        };
        let end = self.paths.len().min(self.reached + size);
        let (mut opened, mut skipped) = (Vec::new(), Vec::new());
        for index in self.reached..end {
            let path = &self.paths[index];
            match self.open(session, path) {
                Some(source) => opened.push((path.clone(), source)),
                None => skipped.push(path.clone()),
            }
            if let Some(earlier) = index.checked_sub(MAX_SURVEYED_OPEN) {
                session.close_checked(&self.paths[earlier]);
            }
        }
        let paths: Vec<_> = opened.iter().map(|(path, _)| path.clone()).collect();
        let answer = session.diagnostics(&paths, patience);
        let lists = match answer.and_then(|lists| session.ensure_finished().map(|()| lists)) {
            Ok(lists) => lists,
            Err(error) if error.code == ErrorCode::Timeout => {
                self.is_out_of_time = true;
                self.failure = Some(error);
                return Ok(Vec::new());
            }
            Err(error) if matches!(error.code, ErrorCode::Unsupported | ErrorCode::InvalidInput) => {
                skipped.extend(paths);
                self.failure = Some(error);
                Vec::new()
            }
            Err(error) => return Err(error),
        };
        self.reached = end;
        self.unanswered.extend(skipped);
        let diagnosed = |((path, source), diagnostics)| Diagnosed { path, source, diagnostics };
        Ok(opened.into_iter().zip(lists).map(diagnosed).collect())
    }

    fn open(&self, session: &mut Session, path: &Path) -> Option<Arc<Source>> {
        if session.source(path).is_none() {
            session.open_to_check(self.servers.entry_on(self.server, path)?, path, self.call.load(path)?);
        }
        session.source(path)
    }
}

impl Call<'_> {
    /// Checks the files beneath `folder` that have a server, in the order of their paths. `summarize` is given each
    /// file that has diagnostics, and keeps what it needs of them in a `T` for each server.
    pub fn check_project<T: Default>(
        &self,
        servers: &Servers,
        folder: Option<&str>,
        summarize: impl Fn(&mut T, Diagnosed),
    ) -> Result<(Vec<T>, Coverage)> {
        let patience = Patience::new(self.limits.lsp_timeout, self.cancel);
        let mut coverage = Coverage::default();
        let mut summaries = Vec::new();
        for (server, files) in self.project_files(servers, folder, &mut coverage)? {
            if coverage.checked > 0 && patience.is_running_out() {
                coverage.gaps.push(Gap { files, reason: GapReason::OutOfTime });
                continue;
            }
            let outcome = self.with_server(&server, &[&files[0]], patience, |session| {
                let (mut summary, mut checked) = (T::default(), 0);
                let gaps = Survey::new(self, servers, &server, &files).run(session, patience, |file| {
                    checked += 1;
                    summarize(&mut summary, file);
                })?;
                Ok((summary, checked, gaps, session.product().blind_spot()))
            });
            self.cancel.check()?;
            match outcome {
                Ok((summary, checked, gaps, blind_spot)) => {
                    summaries.push(summary);
                    coverage.checked += checked;
                    coverage.gaps.extend(gaps);
                    coverage.blind_spots.extend(blind_spot);
                }
                Err(error) => coverage.gaps.push(Gap { files, reason: GapReason::ServerFailed(error) }),
            }
        }
        Ok((summaries, coverage))
    }

    /// Each server with its files. Those that will not be checked go into `coverage`.
    fn project_files(
        &self,
        servers: &Servers,
        folder: Option<&str>,
        coverage: &mut Coverage,
    ) -> Result<Vec<(Server, Vec<PathBuf>)>> {
        let mut finder = ServerFinder::new(self, servers);
        let mut groups: Vec<(Server, Vec<PathBuf>)> = Vec::new();
        for family in servers.families() {
            let glob = glob_of(&family);
            let listing = self.search(&own_files(folder, &glob), |walk| newest(walk, usize::MAX))?;
            coverage.has_ignored |= listing.omissions.has_ignored;
            coverage.unreadable = listing.omissions.unreadable;
            let mut files = listing.files;
            // The glob `*.ts` also fits a `.test.ts` that is set up for another server.
            files.retain(|file| servers.extension_of(file).is_some_and(|extension| family.contains(&extension)));
            files.sort();
            if files.len() > MAX_PROJECT_FILES {
                coverage.gaps.push(Gap { files: files.split_off(MAX_PROJECT_FILES), reason: GapReason::TooManyFiles });
            }
            let (mut unserved, mut failure) = (Vec::new(), None);
            for file in files {
                match finder.server_for(&file) {
                    Ok(server) => match groups.iter_mut().find(|(known, _)| known.is_same_process(&server)) {
                        Some((_, files)) => files.push(file),
                        None => groups.push((server, vec![file])),
                    },
                    Err(error) => {
                        unserved.push(file);
                        failure = Some(error);
                    }
                }
            }
            coverage.gaps.extend(failure.map(|error| Gap { files: unserved, reason: GapReason::ServerFailed(error) }));
        }
        Ok(groups)
    }
}
