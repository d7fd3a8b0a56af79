use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio::time::Instant;

use crate::lock;

/// When each open connection was dialled, whether it is idle or lent out.
#[derive(Clone, Default)]
pub(crate) struct Census(Arc<Mutex<Roll>>);

#[derive(Default)]
struct Roll {
    next_id: u64,
    births: BTreeMap<u64, Instant>,
}

/// Counts as one open connection until it is dropped.
pub(crate) struct Entry {
    census: Census,
    id: u64,
}

impl Census {
    pub(crate) fn enter(&self, born: Instant) -> Entry {
        let mut roll = lock(&self.0);
        let id = roll.next_id;
        roll.next_id += 1;
        roll.births.insert(id, born);
        let census = self.clone();
        Entry { census, id }
    }

    pub(crate) fn len(&self) -> usize {
        lock(&self.0).births.len()
    }

    pub(crate) fn count(&self, wanted: impl Fn(Instant) -> bool) -> usize {
        let roll = lock(&self.0);
        roll.births.values().filter(|&&born| wanted(born)).count()
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        lock(&self.census.0).births.remove(&self.id);
    }
}
