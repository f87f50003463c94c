//! Spinners and progress bars on stderr. Nothing is drawn unless stderr is a terminal.

use std::pin::pin;
use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use toolcrib_core::text::terminal_safe;
use toolcrib_gateway::{Catalog, SourceState};

use crate::model_hub::ShowProgress;

/// How long a wait lasts before it is shown. Reading the cache takes less.
const SPINNER_DELAY: Duration = Duration::from_millis(100);
const SPINNER_TICK: Duration = Duration::from_millis(100);

static ALL_BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Takes the bars off the terminal while `write` writes to it.
pub fn with_progress_hidden<T>(write: impl FnOnce() -> T) -> T {
    ALL_BARS.suspend(write)
}

/// A line that shows what is being waited for, from its first message until it is dropped.
#[derive(Default)]
pub struct Spinner {
    bar: Option<ProgressBar>,
}

impl Spinner {
    pub fn show(&mut self, message: &str) {
        let bar = self.bar.get_or_insert_with(start_spinning);
        bar.set_message(terminal_safe(message).into_owned());
    }

    fn hide(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.hide();
    }
}

fn start_spinning() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}").expect("the template is valid");
    let bar = ALL_BARS.add(ProgressBar::new_spinner().with_style(style));
    bar.enable_steady_tick(SPINNER_TICK);
    bar
}

/// A bar for an upload or a download, from its first bytes until it is dropped.
pub struct TransferBar {
    bar: ProgressBar,
}

impl TransferBar {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {bytes_per_sec}")
            .expect("the template is valid");
        Self { bar: ALL_BARS.add(ProgressBar::no_length().with_style(style)) }
    }

    pub fn show(&self, done: u64, total: Option<u64>) {
        self.bar.set_length(total.unwrap_or(done));
        self.bar.set_position(done);
    }
}

impl Drop for TransferBar {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// Starts the bar for one file of an embedding model.
pub fn start_download_bar() -> ShowProgress {
    let bar = TransferBar::new();
    Box::new(move |done, total| bar.show(done, total))
}

/// Shows which sources are loading. The future never ends, so drop it to stop.
pub async fn show_loading(catalog: Catalog) {
    let mut changes = catalog.changes();
    let mut spinner = Spinner::default();
    tokio::time::sleep(SPINNER_DELAY).await;
    loop {
        let sources = catalog.sources();
        let loading: Vec<_> = sources
            .iter()
            .filter(|source| source.state == SourceState::Loading)
            .map(|source| &*source.id.name)
            .collect();
        if loading.is_empty() {
            spinner.hide();
        } else {
            spinner.show(&format!("loading {}", loading.join(", ")));
        }
        // The catalogue is held here, so its signal cannot end.
        let _ = changes.changed().await;
    }
}

/// Shows that `what` is being compiled, for as long as `work` takes.
pub async fn while_compiling<T>(what: &str, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    if let Ok(output) = tokio::time::timeout(SPINNER_DELAY, &mut work).await {
        return output;
    }
    let mut spinner = Spinner::default();
    spinner.show(&format!("compiling {what}"));
    work.await
}
