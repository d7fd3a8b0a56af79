//! The orders placed, and each account's view of them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use crate::params::Params;
use crate::{Fills, Order, OrderStatus};

/// The most orders in one listing.
const PAGE: usize = 1000;

pub(crate) struct Ledger {
    /// Ids are consecutive, so an id gives its position.
    orders: VecDeque<Order>,
    /// For each account, the ids of the orders under each client order id, oldest first.
    by_client_id: BTreeMap<usize, BTreeMap<String, VecDeque<u64>>>,
    /// Orders that a read may yet see as open, so that listing them need not walk the ledger.
    resting: BTreeSet<u64>,
    keep: usize,
    fills: Fills,
    read_lag: Duration,
    pub(crate) placed: u64,
    pub(crate) repeated_client_ids: u64,
}

impl Ledger {
    pub(crate) fn new(keep: usize, fills: Fills, read_lag: Duration) -> Self {
        Self {
            orders: VecDeque::new(),
            by_client_id: BTreeMap::new(),
            resting: BTreeSet::new(),
            keep: keep.max(1),
            fills,
            read_lag,
            placed: 0,
            repeated_client_ids: 0,
        }
    }

    pub(crate) fn orders(&self) -> Vec<Order> {
        self.orders.iter().cloned().collect()
    }

    pub(crate) fn take(&mut self) -> Vec<Order> {
        self.by_client_id.clear();
        self.resting.clear();
        std::mem::take(&mut self.orders).into()
    }

    /// Fills or cancels an order, if it is open.
    pub(crate) fn close(&mut self, id: u64, status: OrderStatus, now: Duration) -> Option<&Order> {
        let position = self.position(id)?;
        let order = self
            .orders
            .get_mut(position)
            .filter(|order| order.closed.is_none())?;
        order.closed = Some((status, now));
        Some(order)
    }

    fn position(&self, id: u64) -> Option<usize> {
        id.checked_sub(self.orders.front()?.id)?.try_into().ok()
    }

    fn get(&self, id: u64) -> Option<&Order> {
        self.orders.get(self.position(id)?)
    }

    fn push(&mut self, order: Order) {
        if self.orders.len() >= self.keep {
            self.forget_oldest();
        }
        if let Some(client_id) = &order.client_order_id {
            let index = self.by_client_id.entry(order.owner).or_default();
            index
                .entry(client_id.clone())
                .or_default()
                .push_back(order.id);
        }
        if order.closed.is_none() {
            self.resting.insert(order.id);
        }
        self.orders.push_back(order);
    }

    fn forget_oldest(&mut self) -> Option<()> {
        let order = self.orders.pop_front()?;
        self.resting.remove(&order.id);
        let client_id = order.client_order_id?;
        let index = self.by_client_id.get_mut(&order.owner)?;
        let ids = index.get_mut(&client_id)?;
        ids.pop_front();
        if ids.is_empty() {
            index.remove(&client_id);
        }
        Some(())
    }
}

/// How a request names an order.
#[derive(Clone, Copy)]
pub(crate) enum OrderRef<'a> {
    Id(u64),
    ClientId(&'a str),
}

impl<'a> OrderRef<'a> {
    /// From whichever of the two parameters was sent; the venue's own id wins.
    pub(crate) fn from_params(params: &'a Params, id: &str, client_id: &str) -> Option<Self> {
        params
            .number(id)
            .map(Self::Id)
            .or_else(|| params.get(client_id).map(Self::ClientId))
    }
}

/// When a client order id may be used again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reuse {
    OnceClosed,
    Never,
}

/// The parameter names and rules by which a venue takes an order.
pub(crate) struct OrderForm {
    pub(crate) client_id: &'static str,
    pub(crate) order_type: &'static str,
    pub(crate) reuse: Reuse,
}

/// An order with the status that a request is to be told, which for a read may be out of date.
pub(crate) type Seen<'a> = (&'a Order, OrderStatus);

/// One account's access to the ledger, for the length of one request.
pub(crate) struct Desk<'a> {
    pub(crate) ledger: &'a mut Ledger,
    pub(crate) owner: usize,
    pub(crate) account: Arc<str>,
    pub(crate) now: Duration,
    /// What the request turned out to cost on top, and on which instrument.
    pub(crate) surcharge: Option<(String, u32)>,
}

impl Desk<'_> {
    /// Places an order, unless its client order id is taken.
    pub(crate) fn place(&mut self, form: &OrderForm, params: &Params) -> Option<Seen<'_>> {
        let client_id = params.get(form.client_id).filter(|id| !id.is_empty());
        if let Some(earlier) = client_id.and_then(|id| self.find(OrderRef::ClientId(id), self.now))
        {
            let taken = form.reuse == Reuse::Never || earlier.closed.is_none();
            self.ledger.repeated_client_ids += 1;
            if taken {
                return None;
            }
        }
        let market = params
            .get(form.order_type)
            .is_some_and(|t| t.eq_ignore_ascii_case("market"));
        let fills = market || self.ledger.fills == Fills::All;
        self.ledger.placed += 1;
        self.ledger.push(Order {
            id: self.ledger.placed,
            owner: self.owner,
            account: self.account.clone(),
            client_order_id: client_id.map(str::to_owned),
            params: params.without_credentials(),
            time: self.now,
            closed: fills.then_some((OrderStatus::Filled, self.now)),
        });
        self.ledger
            .orders
            .back()
            .map(|order| (order, order.status()))
    }

    pub(crate) fn cancel(&mut self, order: OrderRef<'_>) -> Option<Seen<'_>> {
        let id = self.find(order, self.now)?.id;
        let order = self.ledger.close(id, OrderStatus::Cancelled, self.now)?;
        Some((order, order.status()))
    }

    /// Cancels the open orders that `wanted` picks, and returns them.
    pub(crate) fn cancel_all(&mut self, wanted: impl Fn(&Order) -> bool) -> Vec<Seen<'_>> {
        let open = self
            .resting()
            .filter(|order| order.closed.is_none() && wanted(order));
        let ids: Vec<_> = open.map(Order::id).collect();
        for id in &ids {
            self.ledger.close(*id, OrderStatus::Cancelled, self.now);
        }
        let cancelled = ids.into_iter().filter_map(|id| self.ledger.get(id));
        cancelled.map(|order| (order, order.status())).collect()
    }

    /// The order as a lagging read sees it.
    pub(crate) fn look_up(&self, order: OrderRef<'_>) -> Option<Seen<'_>> {
        let as_of = self.as_of();
        self.find(order, as_of)
            .map(|order| (order, order.status_at(as_of)))
    }

    /// The oldest open orders that `wanted` picks, as a lagging read sees them.
    pub(crate) fn open(&mut self, wanted: impl Fn(&Order) -> bool) -> Vec<Seen<'_>> {
        let as_of = self.as_of();
        let open = self
            .resting()
            .filter(|order| order.time <= as_of && wanted(order));
        open.map(|order| (order, OrderStatus::Open))
            .take(PAGE)
            .collect()
    }

    /// The newest filled and cancelled orders, as a lagging read sees them.
    pub(crate) fn closed(&self) -> Vec<Seen<'_>> {
        let own = self
            .ledger
            .orders
            .iter()
            .rev()
            .filter(|order| order.owner == self.owner);
        let seen = own.map(|order| (order, order.status_at(self.as_of())));
        seen.filter(|(_, status)| *status != OrderStatus::Open)
            .take(PAGE)
            .collect()
    }

    /// The moment that reads show.
    fn as_of(&self) -> Duration {
        self.now.saturating_sub(self.ledger.read_lag)
    }

    /// The account's orders that reads do not yet show as closed.
    fn resting(&mut self) -> impl Iterator<Item = &Order> {
        let (as_of, owner) = (self.as_of(), self.owner);
        let mut resting = std::mem::take(&mut self.ledger.resting);
        resting.retain(|id| {
            self.ledger
                .get(*id)
                .is_some_and(|o| o.status_at(as_of) == OrderStatus::Open)
        });
        self.ledger.resting = resting;
        let orders = self
            .ledger
            .resting
            .iter()
            .filter_map(|id| self.ledger.get(*id));
        orders.filter(move |order| order.owner == owner)
    }

    /// The account's latest such order that had been placed by `as_of`.
    fn find(&self, order: OrderRef<'_>, as_of: Duration) -> Option<&Order> {
        let visible = |id| {
            self.ledger
                .get(id)
                .filter(|o| o.owner == self.owner && o.time <= as_of)
        };
        match order {
            OrderRef::Id(id) => visible(id),
            OrderRef::ClientId(client_id) => {
                let ids = self.ledger.by_client_id.get(&self.owner)?.get(client_id)?;
                ids.iter().rev().find_map(|id| visible(*id))
            }
        }
    }
}
