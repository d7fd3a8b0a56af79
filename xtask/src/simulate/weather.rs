//! Which faults a seed allows, and how often they strike.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::dice::{percent, pick, some_of};
use super::line::{LineFault, READ_FAULTS, WRITE_FAULTS};
use super::network::{DIAL_FAULTS, DialFault};
use super::notes::Notebook;
use super::replies::{self, Occasion};

struct Menu<T> {
    faults: Vec<(&'static str, T)>,
    percent: u32,
}

impl<T: Copy> Menu<T> {
    fn random(all: &[(&'static str, T)], percent: u32) -> Self {
        Self {
            faults: some_of(all),
            percent,
        }
    }
}

#[derive(Clone)]
pub(super) struct Weather(Arc<Forecast>);

struct Forecast {
    dials: Menu<DialFault>,
    writes: Menu<LineFault>,
    reads: Menu<LineFault>,
    replies: Menu<fn(&Occasion) -> ozk_sim::Fault>,
    calm: AtomicBool,
    notebook: Notebook,
}

impl Weather {
    pub(super) fn random(notebook: &Notebook, tls: bool) -> Self {
        let mut dials = Menu::random(DIAL_FAULTS, pick([0, 5, 20, 50]));
        dials
            .faults
            .retain(|(_, fault)| tls || !matches!(fault, DialFault::Impostor));
        Self(Arc::new(Forecast {
            dials,
            writes: Menu::random(WRITE_FAULTS, pick([0, 2, 10, 30])),
            reads: Menu::random(READ_FAULTS, pick([0, 2, 10, 30])),
            replies: Menu::random(replies::FAULTS, pick([1, 5, 20, 50])),
            calm: AtomicBool::new(false),
            notebook: notebook.clone(),
        }))
    }

    /// No fault strikes from now on.
    pub(super) fn calm(&self) {
        self.0.calm.store(true, Relaxed);
    }

    pub(super) fn is_calm(&self) -> bool {
        self.0.calm.load(Relaxed)
    }

    pub(super) fn dial_fault(&self) -> Option<DialFault> {
        self.draw(&self.0.dials)
    }

    pub(super) fn write_fault(&self) -> Option<LineFault> {
        self.draw(&self.0.writes)
    }

    pub(super) fn read_fault(&self) -> Option<LineFault> {
        self.draw(&self.0.reads)
    }

    pub(super) fn reply_fault(&self, occasion: &Occasion) -> Option<ozk_sim::Fault> {
        self.draw(&self.0.replies).map(|make| make(occasion))
    }

    fn draw<T: Copy>(&self, menu: &Menu<T>) -> Option<T> {
        if self.is_calm() || !percent(menu.percent) {
            return None;
        }
        let &(name, fault) = fastrand::choice(&menu.faults)?;
        self.0.notebook.count(name);
        Some(fault)
    }
}
