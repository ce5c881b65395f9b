//! Reads one entry from the terminal, with editing over several lines and a history kept between runs.

use std::path::{Path, PathBuf};

use rustyline::completion::Completer;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::{FileHistory, History};
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, Config, Context, Editor, Helper};

use super::output::notify;
use crate::StatementSplitter;

const HISTORY_ENTRIES: usize = 1000;

/// What the shell answers itself.
pub(super) enum Command {
    Exit,
    Help,
    /// Such as `.tables` or `\d`.
    Unknown,
}

impl Command {
    /// Also takes the spellings that other SQL shells have taught.
    pub fn parse(entry: &str) -> Option<Self> {
        match entry.trim().trim_start_matches(['.', '\\', '!']).trim_end_matches(';').to_lowercase().as_str() {
            "exit" | "quit" | "q" => Some(Self::Exit),
            "help" | "?" => Some(Self::Help),
            _ => entry.trim_start().starts_with(['.', '\\', '!']).then_some(Self::Unknown),
        }
    }
}

pub(super) struct Prompt {
    config: Config,
    history: FileHistory,
    history_path: Option<PathBuf>,
    pub screen_width: u16,
}

impl Prompt {
    pub fn new() -> rustyline::Result<Self> {
        // Editing on the terminal itself keeps prompts out of redirected results.
        let config = Config::builder().max_history_size(HISTORY_ENTRIES)?.behavior(Behavior::PreferTerm).build();
        let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let folder = state.or_else(|| Some(std::env::home_dir()?.join(".local/state"))).map(|path| path.join("firndb"));
        let history_path = folder.filter(|folder| std::fs::create_dir_all(folder).is_ok()).map(|f| f.join("history"));
        let mut prompt = Self { history: FileHistory::with_config(&config), config, history_path, screen_width: 80 };
        prompt.sync_history(|history, path| if path.exists() { history.load(path) } else { Ok(()) });
        Ok(prompt)
    }

    /// An editor takes over Ctrl-C for as long as it exists, so each entry gets its own.
    pub fn read(&mut self, label: &str) -> rustyline::Result<String> {
        let mut editor = Editor::with_history(self.config.clone(), std::mem::take(&mut self.history))?;
        editor.set_helper(Some(UntilSemicolon));
        let entry = editor.readline(label);
        self.screen_width = editor.dimensions().map_or(self.screen_width, |(columns, _)| columns);
        self.history = std::mem::take(editor.history_mut());
        let entry = entry?;
        if self.history.add(&crate::sql::secrets::hidden(entry.trim()))? {
            self.sync_history(FileHistory::append);
        }
        Ok(entry)
    }

    /// The shell is still useful without a history file, so a failure is mentioned once and no more.
    fn sync_history(&mut self, action: impl FnOnce(&mut FileHistory, &Path) -> rustyline::Result<()>) {
        let Some(path) = self.history_path.take() else { return };
        match action(&mut self.history, &path) {
            Ok(()) => self.history_path = Some(path),
            Err(cause) => notify(&format!("warning: history will not be kept in {}: {cause}", path.display())),
        }
    }
}

/// Makes Enter start another line until the statement is closed.
struct UntilSemicolon;

impl Validator for UntilSemicolon {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let mut splitter = StatementSplitter::new();
        splitter.push(format!("{}\n", context.input()));
        let is_open = splitter.is_mid_statement() && Command::parse(context.input()).is_none();
        Ok(if is_open { ValidationResult::Incomplete } else { ValidationResult::Valid(None) })
    }
}

impl Hinter for UntilSemicolon {
    type Hint = Reminder;

    fn hint(&self, entry: &str, _: usize, _: &Context) -> Option<Reminder> {
        entry.ends_with('\n').then_some(Reminder)
    }
}

/// Unlike a plain string, this hint cannot be accepted as input.
struct Reminder;

impl rustyline::hint::Hint for Reminder {
    fn display(&self) -> &str {
        "   (go on, or end with ;)"
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Completer for UntilSemicolon {
    type Candidate = String;
}

impl Highlighter for UntilSemicolon {}

impl Helper for UntilSemicolon {}
