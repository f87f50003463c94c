//! What a run has done so far, so that it can stop to ask a person and go on later with nothing done twice.
//!
//! Going on is running again from the start. Each call has a entry, found by its place among its
//! caller's calls. One that had ended is answered from its entry, and a guest is given the clock
//! readings and the random numbers that it had. A run that then asks for something else has diverged.

mod ending;
mod entry;
mod tape;

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use self::ending::Ending;
pub use self::entry::JournalEntry;
pub use self::tape::ReadingKind;
use self::tape::Tape;
use crate::{ErrorCode, Question, Result, ToolError};

/// The most bytes that a journal holds. A run with more can no longer stop.
const MAX_BYTES: usize = 16 << 20;
const FORMAT: u32 = 1;

/// The pages of one run.
#[derive(Clone)]
pub struct Journal(Arc<Mutex<Book>>);

/// Why a run was stopped.
#[derive(Debug, Clone, PartialEq)]
pub enum Halt {
    /// It can go on once a person has agreed to this.
    Asking(Question),
    /// It cannot go on.
    Failed(ToolError),
}

#[derive(Serialize, Deserialize)]
struct Book {
    format: u32,
    /// The first is the run's own.
    sheets: Vec<Sheet>,
    /// The call that it stopped to ask about.
    asked: Option<usize>,
    bytes: usize,
    #[serde(skip)]
    halt: Option<Halt>,
    /// The ID of the approval under which it goes on.
    #[serde(skip)]
    approval: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Sheet {
    parent: Option<usize>,
    children: Vec<usize>,
    /// The tool's ID.
    subject: String,
    /// Stands for its arguments.
    digest: String,
    stage: Stage,
    is_confirmed: bool,
    seed: Option<[u8; 32]>,
    tapes: [Tape; 3],
    #[serde(skip)]
    pass: Pass,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    #[default]
    Unstarted,
    /// Its tool was started, and nothing more is known.
    Started,
    /// Its tool was stopped because of a call that it made, and may start again.
    Stopped,
    Ended(Ending),
}

/// What holds only for this time through.
#[derive(Default)]
struct Pass {
    is_open: bool,
    is_halted: bool,
    calls: usize,
    /// Why it could not be run again.
    obstacle: Option<&'static str>,
}

impl Default for Journal {
    fn default() -> Self {
        let book =
            Book { format: FORMAT, sheets: vec![Sheet::default()], asked: None, bytes: 0, halt: None, approval: None };
        Self(Arc::new(Mutex::new(book)))
    }
}

impl Journal {
    /// Takes up what [`Journal::save`] gave, now that its question has been answered with yes.
    pub fn confirmed(saved: &[u8]) -> Result<Self> {
        let book = serde_json::from_slice::<Book>(saved).ok().filter(Book::is_sound);
        let mut book = book.ok_or_else(|| denied("its journal is damaged, or from a newer toolcrib"))?;
        book.asked.into_iter().for_each(|asked| book.sheets[asked].is_confirmed = true);
        Ok(Self(Arc::new(Mutex::new(book))))
    }

    /// Names the approval that was the answer.
    #[must_use]
    pub fn approved_under(self, id: String) -> Self {
        self.0.lock().approval = Some(id);
        self
    }

    /// All of it, in a format that has a version.
    pub fn save(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(&*self.0.lock()).map_err(ToolError::internal)
    }

    /// The IDs of the tools that have run, in the order of their calls.
    pub fn calls_made(&self) -> Vec<String> {
        let book = self.0.lock();
        let has_run = |sheet: &&Sheet| match &sheet.stage {
            Stage::Ended(ending) => ending.reached_its_tool(),
            stage => matches!(stage, Stage::Started) && !sheet.pass.is_halted,
        };
        book.sheets
            .iter()
            .filter(|sheet| !sheet.digest.is_empty())
            .filter(has_run)
            .map(|it| it.subject.clone())
            .collect()
    }

    /// Whether the confirmed call has started, or anything else has been done that could not be done again.
    pub fn has_gone_on(&self) -> bool {
        let book = self.0.lock();
        book.sheets.iter().enumerate().any(|(at, sheet)| {
            let has_run = !matches!(&sheet.stage, Stage::Unstarted)
                && !matches!(&sheet.stage, Stage::Ended(it) if !it.reached_its_tool());
            has_run && (sheet.pass.obstacle.is_some() || book.asked == Some(at))
        })
    }

    /// Why the run was stopped, if it was. To be asked once it has returned, well or not.
    pub fn conclude(&self, has_succeeded: bool) -> Option<Halt> {
        let book = &mut *self.0.lock();
        let Some(Halt::Asking(question)) = &book.halt else {
            let has_strayed = has_succeeded && book.asked.is_some_and(|it| it != 0 && !book.sheets[it].pass.is_open);
            return book.halt.clone().or_else(|| has_strayed.then(|| Halt::Failed(diverged())));
        };
        // A guest may have done something else between the question and its own stop.
        let mut halted = book.sheets.iter().filter(|sheet| sheet.pass.is_halted);
        if let Some(obstacle) = book.overflow().or_else(|| halted.find_map(|sheet| sheet.pass.obstacle)) {
            return Some(Halt::Failed(question.cannot_wait(obstacle)));
        }
        for sheet in book.sheets.iter_mut().filter(|it| it.pass.is_halted && matches!(it.stage, Stage::Started)) {
            sheet.stage = Stage::Stopped;
        }
        book.halt.clone()
    }
}

impl Book {
    fn is_sound(&self) -> bool {
        let is_sheet = |at: &usize| *at < self.sheets.len();
        let is_linked = |(at, sheet): (usize, &Sheet)| sheet.parent < Some(at) && sheet.children.iter().all(is_sheet);
        self.format == FORMAT && is_sheet(&self.asked.unwrap_or(0)) && self.sheets.iter().enumerate().all(is_linked)
    }

    /// The sheet at `index`, then its caller's, and so on.
    fn lineage(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |&at| self.sheets[at].parent)
    }

    /// Says whether there is room for `bytes` more. Once there is not, there never is.
    fn make_room(&mut self, bytes: usize) -> bool {
        self.bytes = self.bytes.saturating_add(bytes);
        self.overflow().is_none()
    }

    fn overflow(&self) -> Option<&'static str> {
        (self.bytes > MAX_BYTES).then_some("what it would have to remember is over 16 MiB")
    }

    /// Why the run could not stop at `index` and come back to it.
    fn obstacle(&self, index: usize) -> Option<&'static str> {
        self.overflow().or_else(|| self.lineage(index).find_map(|at| self.sheets[at].pass.obstacle))
    }

    /// Stops the call at `index` and all its callers, and gives the error with which they stop.
    fn stop(&mut self, index: usize, halt: Option<Halt>) -> ToolError {
        for at in self.lineage(index).collect::<Vec<_>>() {
            self.sheets[at].pass.is_halted = true;
        }
        match (&self.halt, halt) {
            (None, Some(halt @ Halt::Asking(_))) => (self.halt, self.asked) = (Some(halt), Some(index)),
            (None | Some(Halt::Asking(_)), Some(halt @ Halt::Failed(_))) => self.halt = Some(halt),
            _ => {}
        }
        self.error()
    }

    fn error(&self) -> ToolError {
        match &self.halt {
            Some(Halt::Asking(question)) => question.unanswered(),
            Some(Halt::Failed(error)) => error.clone(),
            None => ToolError::internal("a run that stopped for no reason"),
        }
    }
}

fn denied(why: &str) -> ToolError {
    let message = format!("the run cannot go on after its confirmation: {why}. No call was made twice");
    ToolError::new(ErrorCode::ConfirmationDenied, message).during("confirm")
}

fn diverged() -> ToolError {
    denied("replayed, it diverged from the calls that it had made").with_detail("reason", "diverged")
}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Journal").finish_non_exhaustive()
    }
}
