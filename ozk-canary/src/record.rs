//! All that was logged, shown and sent.

use std::collections::{BTreeSet, HashSet};
use std::error::Error as StdError;
use std::fmt::{self, Debug};
use std::iter;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tracing::field::{Field, Visit};
use tracing::{Event, Level, Metadata, Subscriber, span};

/// Links followed of a `source()` chain, which a faulty error type can make endless.
const MAX_LINKS: usize = 32;

pub(crate) struct Text {
    pub(crate) case: Arc<str>,
    pub(crate) place: String,
    pub(crate) text: String,
}

#[derive(Default)]
pub(crate) struct Seen {
    /// The case that is running.
    pub(crate) case: Arc<str>,
    pub(crate) texts: Vec<Text>,
    /// Most texts come many times, and are searched once.
    known: HashSet<(String, String)>,
    pub(crate) saw_debug_log: bool,
    pub(crate) sent: BTreeSet<String>,
    /// How often a request under test has left.
    pub(crate) departures: usize,
    pub(crate) signatures: BTreeSet<String>,
    pub(crate) last_signature: Option<String>,
}

#[derive(Clone, Default)]
pub(crate) struct Record(Arc<Mutex<Seen>>);

impl Record {
    pub(crate) fn lock(&self) -> MutexGuard<'_, Seen> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn text(&self, place: impl fmt::Display, text: String) {
        let place = place.to_string();
        let mut seen = self.lock();
        if seen.known.insert((place.clone(), text.clone())) {
            let case = seen.case.clone();
            seen.texts.push(Text { case, place, text });
        }
    }

    pub(crate) fn sent(&self, request: &str, is_under_test: bool) {
        let mut seen = self.lock();
        seen.sent.insert(request.to_owned());
        seen.departures += usize::from(is_under_test);
    }

    pub(crate) fn debug(&self, of: &str, value: &impl Debug) {
        self.text(format_args!("the Debug of {of}"), format!("{value:#?}"));
    }

    pub(crate) fn error(&self, error: &ozk_pipeline::Error) {
        self.text("the Display of an error", error.to_string());
        self.debug("an error", error);
        self.sources("the source() of an error", error);
    }

    fn sources(&self, place: &str, error: &dyn StdError) {
        for source in iter::successors(error.source(), |&link| link.source()).take(MAX_LINKS) {
            self.text(place, format!("{source} {source:?}"));
        }
    }
}

/// A subscriber that wants everything.
pub(crate) struct Recorder(pub(crate) Record);

impl Subscriber for Recorder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &span::Attributes<'_>) -> span::Id {
        span.record(&mut Fields(&self.0, "span"));
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, values: &span::Record<'_>) {
        values.record(&mut Fields(&self.0, "span"));
    }

    fn event(&self, event: &Event<'_>) {
        let about = event.metadata();
        if about.target().starts_with("ozk_pipeline") && *about.level() == Level::DEBUG {
            self.0.lock().saw_debug_log = true;
        }
        event.record(&mut Fields(&self.0, "log"));
    }

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}

struct Fields<'a>(&'a Record, &'static str);

impl Visit for Fields<'_> {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        let Self(record, kind) = self;
        record.text(
            format_args!("the {kind} field `{field}`"),
            format!("{value:?}"),
        );
    }

    fn record_bytes(&mut self, field: &Field, value: &[u8]) {
        self.record_debug(field, &String::from_utf8_lossy(value));
    }

    fn record_error(&mut self, field: &Field, error: &(dyn StdError + 'static)) {
        self.record_debug(field, &format_args!("{error}"));
        self.0.sources("the source() of a logged error", error);
    }
}
