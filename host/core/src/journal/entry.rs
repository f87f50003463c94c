//! One call's place in a journal.

use std::ops::ControlFlow;

use super::{Ending, Halt, Journal, ReadingKind, Sheet, Stage, diverged};
use crate::text::clip_id;
use crate::{ErrorCode, Outcome, Question, Result, ToolError};

/// What a entry takes up before anything is written on it.
const BLANK_BYTES: usize = 600;
/// A guest's call takes two, and a call that is refused takes its share too, so no budget bounds them.
const MAX_PAGES: usize = 100_000;

/// The entry of a call that is under way, or of the run itself.
#[derive(Debug, Clone)]
pub struct JournalEntry {
    journal: Journal,
    index: usize,
}

impl Journal {
    /// The entry of the run itself.
    pub fn first_page(&self) -> JournalEntry {
        JournalEntry { journal: self.clone(), index: 0 }
    }
}

impl JournalEntry {
    fn with<T>(&self, change: impl FnOnce(&mut Sheet) -> T) -> T {
        change(&mut self.journal.0.lock().sheets[self.index])
    }

    /// Gives the entry of the next call that this one makes, or the outcome if it is not to be made.
    /// `digest` stands for its arguments.
    pub fn open(&self, tool_id: &str, digest: &str) -> ControlFlow<Result<Outcome>, Self> {
        let entry = self.turn(tool_id, digest);
        let book = &mut *self.journal.0.lock();
        let (caller, sheet) = (&book.sheets[self.index], &book.sheets[entry.index]);
        ControlFlow::Break(match &sheet.stage {
            _ if sheet.pass.is_halted => Err(book.error()),
            Stage::Ended(ending) => ending.outcome(),
            Stage::Started => Err(ToolError::new(ErrorCode::Cancelled, "the call was given up before the run stopped")),
            // A caller that could not be brought back here has to finish, as any call under way does.
            Stage::Unstarted
                if book.halt.is_some()
                    && !sheet.is_confirmed
                    && (caller.pass.is_halted || book.obstacle(self.index).is_none()) =>
            {
                Err(book.stop(entry.index, None))
            }
            Stage::Unstarted | Stage::Stopped => return ControlFlow::Continue(entry),
        })
    }

    /// Keeps the next place for calls that are about to run beside others, whose order would be chance.
    #[must_use]
    pub fn branch(&self, label: &str) -> Self {
        self.turn(label, "")
    }

    fn turn(&self, subject: &str, digest: &str) -> Self {
        let (book, subject) = (&mut *self.journal.0.lock(), clip_id(subject));
        let (count, caller) = (book.sheets.len(), &mut book.sheets[self.index]);
        let is_halted = caller.pass.is_halted && caller.digest.is_empty() && !digest.is_empty();
        let index = caller.children.get(caller.pass.calls).copied().unwrap_or(count);
        caller.pass.calls += 1;
        if index == count {
            caller.children.push(index);
            let (subject, digest) = (subject.into(), digest.into());
            book.sheets.push(Sheet { parent: Some(self.index), subject, digest, ..Sheet::default() });
            book.make_room(BLANK_BYTES);
            if count >= MAX_PAGES {
                let message = "the run has tried too many calls to keep track of; do less in one";
                book.stop(index, Some(Halt::Failed(ToolError::limit("tool_calls", message))));
            }
        } else if (&*book.sheets[index].subject, &*book.sheets[index].digest) != (&*subject, digest) {
            book.stop(index, Some(Halt::Failed(diverged())));
        }
        // Nothing in a branch that has diverged may be taken from its pages.
        book.sheets[index].pass.is_halted |= is_halted;
        book.sheets[index].pass.is_open = true;
        Self { journal: self.journal.clone(), index }
    }

    /// Its tool starts. Unless that says otherwise, it could not be run again.
    pub(crate) fn start(&self) {
        self.with(|sheet| sheet.stage = Stage::Started);
        self.forbid_replay("the code that made the call runs outside the WebAssembly sandbox");
    }

    /// Writes down how the call ended, and gives that back, unless it has been stopped.
    pub fn close(&self, outcome: Result<Outcome>) -> Result<Outcome> {
        let has_started = self.with(|sheet| !matches!(sheet.stage, Stage::Unstarted));
        let ending = self.stop_error().map_or_else(|| Ok(Ending::of(&outcome, has_started)), Err)?;
        let book = &mut *self.journal.0.lock();
        let ending = if book.make_room(ending.bytes()) { ending } else { ending.forgotten() };
        book.sheets[self.index].stage = Stage::Ended(ending);
        outcome
    }

    /// The error with which its tool has to stop, once the calls that it has under way have ended.
    pub fn stop_error(&self) -> Option<ToolError> {
        let book = self.journal.0.lock();
        book.sheets[self.index].pass.is_halted.then(|| book.error())
    }

    /// Whether the run has been through here before, and stopped to ask a person.
    pub fn is_replay(&self) -> bool {
        self.journal.0.lock().asked.is_some()
    }

    /// Whether a person has agreed to this call.
    pub fn is_confirmed(&self) -> bool {
        self.with(|sheet| sheet.is_confirmed)
    }

    /// The ID of the approval by which a person has, if it is on file.
    pub fn approval(&self) -> Option<String> {
        let book = self.journal.0.lock();
        book.approval.clone().filter(|_| book.asked == Some(self.index))
    }

    /// A person has just agreed to this call.
    pub fn confirm(&self) {
        self.with(|sheet| sheet.is_confirmed = true);
    }

    /// Why the run could not stop here and come back.
    pub fn obstacle(&self) -> Option<&'static str> {
        self.journal.0.lock().obstacle(self.index)
    }

    /// Stops the run here to ask `question`, and gives the error that the call ends with.
    pub fn ask(&self, question: Question) -> ToolError {
        self.journal.0.lock().stop(self.index, Some(Halt::Asking(question)))
    }

    /// Stops the run for good, with an error that nothing in it can catch.
    pub fn abort(&self, error: ToolError) -> ToolError {
        self.journal.0.lock().stop(self.index, Some(Halt::Failed(error)))
    }

    /// Says that its tool is a guest that depends on nothing but this entry, and gives the seed of its
    /// random numbers: `fresh`, unless it has run before.
    pub fn allow_replay(&self, fresh: [u8; 32]) -> [u8; 32] {
        self.with(|sheet| {
            sheet.pass.obstacle = None;
            *sheet.seed.get_or_insert(fresh)
        })
    }

    /// Says that its tool cannot be run again, because of `obstacle`.
    pub fn forbid_replay(&self, obstacle: &'static str) {
        self.with(|sheet| sheet.pass.obstacle = Some(obstacle));
    }

    /// The next of the readings that its guest took before, while there are any.
    pub fn replay_reading(&self, kind: ReadingKind) -> Option<u64> {
        self.with(|sheet| sheet.tapes[kind as usize].read())
    }

    /// Writes down a new reading.
    pub fn note(&self, kind: ReadingKind, reading: u64) {
        let book = &mut *self.journal.0.lock();
        if book.overflow().is_none() {
            let bytes = book.sheets[self.index].tapes[kind as usize].write(reading);
            book.make_room(bytes);
        }
    }

    /// Stops the run, since what its guest does no longer fits the readings.
    pub fn diverge(&self) -> ToolError {
        self.abort(diverged())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_only_ever_takes_places_is_stopped() {
        let entry = Journal::default().first_page();
        (1..MAX_PAGES).for_each(|_| drop(entry.branch("a chain")));
        assert_eq!(entry.stop_error(), None);
        drop(entry.branch("a chain"));
        assert_eq!(entry.stop_error().map(|error| error.code), Some(ErrorCode::LimitExceeded));
    }
}
