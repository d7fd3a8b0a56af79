use std::fmt;
use std::io::{self, Write};

use memchr::{memchr_iter, memrchr};

use crate::Masker;
use crate::finding::Finding;
use crate::scan::{Ending, starts_record};
use crate::view::View;

/// The most that one `write` takes.
const MAX_WRITE: usize = 64 * 1024;
/// Past this, text is passed on although its line has not ended.
const MAX_HELD: usize = 1024 * 1024;
/// Kept of what was passed on in mid-line, since it may hold the name of the next value.
const CONTEXT: usize = 4096;

/// Masks all that is written through it, however the writes are split. See [`Masker::writer`].
///
/// Text is passed on a line at a time. An unfinished line could end in half a secret, so not
/// even `flush` passes it on: [`finish`](Self::finish) does, and so does dropping the writer.
/// The same goes for lines that open a multi-line secret or value. Bytes need not be UTF-8.
///
/// About 1 MiB is held at most. A longer line is passed on in pieces, still masked, but a
/// sensitive value of over 200 KiB in it may take the rest of the line with it.
pub struct Writer<W: Write> {
    masker: Masker,
    /// `None` once finished.
    inner: Option<W>,
    held: Held,
}

impl<W: Write> Writer<W> {
    pub(crate) fn new(masker: Masker, inner: W) -> Self {
        Self {
            masker,
            inner: Some(inner),
            held: Held::default(),
        }
    }

    /// Passes on what is held and flushes.
    ///
    /// # Errors
    ///
    /// The inner writer's, which dropping would ignore.
    pub fn finish(mut self) -> io::Result<()> {
        self.close()?.map_or(Ok(()), |mut inner| inner.flush())
    }

    fn close(&mut self) -> io::Result<Option<W>> {
        let mut inner = self.inner.take();
        if let Some(inner) = inner.as_mut().filter(|_| !self.held.text.is_empty()) {
            inner.write_all(&self.masker.view(&[], |view| self.held.all(view)))?;
        }
        Ok(inner)
    }
}

impl<W: Write> Write for Writer<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(MAX_WRITE)];
        let held = &mut self.held;
        let before = held.text.len();
        // Dropping edits the held text, which is short then.
        let saved = held.dropping.then(|| held.clone());
        held.text.extend_from_slice(bytes);
        let release = self.masker.view(&[], |view| held.release(view, before));
        if let (Some(release), Some(inner)) = (release, &mut self.inner) {
            // On failure nothing is consumed, so a value written again still follows its name.
            let written = inner.write_all(&release.masked);
            written.inspect_err(|_| match saved {
                Some(saved) => *held = saved,
                None => held.text.truncate(before),
            })?;
            held.advance(&release);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.as_mut().map_or(Ok(()), Write::flush)
    }
}

impl<W: Write> Drop for Writer<W> {
    fn drop(&mut self) {
        _ = self.close();
    }
}

impl<W: Write> fmt::Debug for Writer<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").finish_non_exhaustive()
    }
}

#[derive(Clone, Default)]
struct Held {
    text: Vec<u8>,
    /// The start of `text` that was passed on already.
    context: usize,
    /// The length at which lines that had to be held are looked at again.
    retry_at: usize,
    /// Inside a value too long to hold, which is dropped up to the next log record.
    dropping: bool,
}

/// What can be passed on, and what that leaves.
struct Release {
    masked: Vec<u8>,
    forget: usize,
    context: usize,
    dropping: bool,
}

impl Held {
    /// What can be passed on, now that the text from `new` has arrived.
    fn release(&mut self, view: View<'_>, new: usize) -> Option<Release> {
        if self.dropping {
            self.drop_value();
            return self.lines(view, 0);
        }
        let overflows = self.text.len() > MAX_HELD;
        self.lines(view, new)
            .or_else(|| overflows.then(|| self.piece(view)))
    }

    fn advance(&mut self, release: &Release) {
        self.text.drain(..release.forget);
        (self.context, self.dropping, self.retry_at) = (release.context, release.dropping, 0);
    }

    /// The whole lines, unless the next could belong to a secret in them.
    fn lines(&mut self, view: View<'_>, new: usize) -> Option<Release> {
        if self.dropping || self.text.len() < self.retry_at {
            return None;
        }
        let end = new + memrchr(b'\n', &self.text[new..])? + 1;
        let lines = &self.text[..end];
        let (findings, ending) = view.find_in_text(lines);
        if ending == Ending::Open || view.known.continues_after(lines) {
            // Looking again at every line of a long block would take quadratic time.
            self.retry_at = if end > CONTEXT { end + end / 8 } else { 0 };
            return None;
        }
        Some(Release {
            masked: self.render(view, end, &findings),
            forget: end,
            context: 0,
            dropping: false,
        })
    }

    /// All but an end in which a secret could still be unfinished.
    fn piece(&self, view: View<'_>) -> Release {
        let (findings, _) = view.find_in_text(&self.text);
        let across = |at| findings.iter().find(|f| f.start < at && at < f.end);
        let safe = self.text.len() - CONTEXT - view.known.longest_form();
        let end = match across(safe) {
            None => safe,
            Some(finding) if finding.start >= MAX_HELD / 2 => finding.start,
            Some(huge) => {
                return Release {
                    masked: self.render(view, safe, &findings),
                    forget: huge.end,
                    context: 0,
                    dropping: true,
                };
            }
        };
        let forget = across(end - CONTEXT).map_or(end - CONTEXT, |finding| finding.end);
        Release {
            masked: self.render(view, end, &findings),
            forget,
            context: end - forget,
            dropping: false,
        }
    }

    fn all(&mut self, view: View<'_>) -> Vec<u8> {
        if self.dropping {
            self.drop_value();
        }
        self.render(view, self.text.len(), &view.find_in_text(&self.text).0)
    }

    /// Keeps only the line break that ends the dropped value, and what follows it.
    fn drop_value(&mut self) {
        let text = &self.text;
        let ends_value = |&at: &usize| text.get(at + 1).is_none_or(|&next| starts_record(next));
        let end = memchr_iter(b'\n', text).find(ends_value);
        self.text.drain(..end.unwrap_or(text.len()));
        self.dropping = self.text.len() <= 1;
    }

    fn render(&self, view: View<'_>, end: usize, findings: &[Finding]) -> Vec<u8> {
        view.style.render(&self.text, self.context..end, findings)
    }
}
