use std::{fmt, io};

use crate::Masker;

/// Masks what is written to it. See [`Masker::writer`].
pub struct Writer<W: io::Write> {
    masker: Masker,
    inner: W,
    held: Vec<u8>,
}

impl<W: io::Write> Writer<W> {
    pub(crate) fn new(masker: Masker, inner: W) -> Self {
        Self {
            masker,
            inner,
            held: Vec::new(),
        }
    }

    fn release(&mut self, len: usize) -> io::Result<()> {
        let mut out = Vec::new();
        self.masker.view(&[], |view| {
            let (findings, _) = view.find_in_text(&self.held);
            view.style.render(&self.held, 0..len, &findings, &mut out);
        });
        self.held.drain(..len);
        self.inner.write_all(&out)
    }
}

impl<W: io::Write> io::Write for Writer<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.held.extend_from_slice(bytes);
        if bytes.ends_with(b"\n") {
            self.release(self.held.len())?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl<W: io::Write> Drop for Writer<W> {
    fn drop(&mut self) {
        _ = self.release(self.held.len());
    }
}

impl<W: io::Write> fmt::Debug for Writer<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").finish_non_exhaustive()
    }
}
