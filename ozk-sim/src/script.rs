//! What a test has asked to happen: faults and replies of its own.
//!
//! These are locked apart from the exchange's state, so that a closure can read that state.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use crate::{ConnectFault, Fault, Reply, Request, lock};

pub(crate) type Route = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;
type ChooseFault = Box<dyn FnMut(&Request) -> Option<Fault> + Send>;
type ChooseConnectFault = Box<dyn FnMut() -> Option<ConnectFault> + Send>;

#[derive(Default)]
pub(crate) struct Scripts {
    pub(crate) faults: Mutex<BTreeMap<String, VecDeque<Fault>>>,
    pub(crate) choose_fault: Mutex<Option<ChooseFault>>,
    pub(crate) connect_faults: Mutex<VecDeque<ConnectFault>>,
    pub(crate) choose_connect_fault: Mutex<Option<ChooseConnectFault>>,
    pub(crate) routes: Mutex<BTreeMap<String, Route>>,
}

impl Scripts {
    pub(crate) fn next_fault(&self, request: &Request) -> Option<Fault> {
        let scripted = lock(&self.faults)
            .get_mut(request.path())
            .and_then(VecDeque::pop_front);
        scripted.or_else(|| lock(&self.choose_fault).as_mut()?(request))
    }

    pub(crate) fn next_connect_fault(&self) -> Option<ConnectFault> {
        let scripted = lock(&self.connect_faults).pop_front();
        scripted.or_else(|| lock(&self.choose_connect_fault).as_mut()?())
    }

    pub(crate) fn route(&self, path: &str) -> Option<Route> {
        lock(&self.routes).get(path).cloned()
    }
}
