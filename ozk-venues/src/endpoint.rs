//! Giving a call its endpoint's cost, priority and idempotency, where the caller set none.

use std::borrow::Cow;
use std::future::ready;

use ozk_pipeline::{BoxFuture, Call, Claim, Hook, Idempotency, Priority, Result, Scope};

use crate::json::Object;
use crate::presets::Dialect;

/// What an endpoint does, which decides how it is queued and resent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Safe to repeat, whatever its method.
    Read,
    /// Sent at most once.
    Write,
    /// Urgent, and sent at most once, since a second one could hit a newer order.
    Cancel,
}

/// A row of a venue's table: method, path, role, and cost in the venue's own terms.
pub(crate) type Endpoint<Cost> = (&'static str, &'static str, Role, Cost);

/// The role and cost of `call`, in a table whose paths lie below `prefix`.
pub(crate) fn find<Cost: Copy>(
    table: &[Endpoint<Cost>],
    prefix: &str,
    call: &Call,
) -> Option<(Role, Cost)> {
    let wanted = (call.path().strip_prefix(prefix)?, call.method().as_str());
    let row = table
        .iter()
        .find(|(method, path, ..)| (*path, *method) == wanted)?;
    Some((row.2, row.3))
}

/// A call's parameter, from its query, its form or its JSON body.
pub(crate) fn param<'a>(call: &'a Call, name: &str) -> Option<Cow<'a, str>> {
    call.params().get(name).or_else(|| match call.form() {
        Some(form) => form.get(name),
        None => Object::parse(call.body()?)?.text(name),
    })
}

/// How many items a JSON array has, if it is one.
pub(crate) fn count(array: &[u8]) -> Option<u32> {
    Object::parse_list(array)?.len().try_into().ok()
}

/// What a dialect makes of one call.
pub(crate) struct Price<'a> {
    call: &'a Call,
    role: Option<Role>,
    claim: Claim,
}

impl<'a> Price<'a> {
    /// With no role, the method decides the idempotency.
    pub(crate) fn new(call: &'a Call, role: Option<Role>) -> Self {
        Self {
            call,
            role,
            claim: Claim::new(),
        }
    }

    pub(crate) fn weight(mut self, weight: u32) -> Self {
        self.claim = self.claim.weight(weight);
        self
    }

    /// A limiter of the user's own may lack the bucket.
    pub(crate) fn cost(mut self, bucket: &'static str, cost: u32) -> Self {
        if self.call.pipeline().limiter().bucket(bucket).is_some() {
            self.claim = self.claim.cost(bucket, cost);
        }
        self
    }

    pub(crate) fn instrument(mut self, instrument: Option<&str>) -> Self {
        if let Some(instrument) = instrument {
            self.claim = self.claim.key(Scope::Instrument, instrument);
        }
        self
    }
}

/// The hook that applies a dialect's prices.
pub(crate) struct Pricing(pub(crate) &'static dyn Dialect);

impl Hook for Pricing {
    fn before_call<'a>(&'a self, call: &'a mut Call) -> BoxFuture<'a, Result<()>> {
        let Price {
            role, mut claim, ..
        } = self.0.price(call);
        match role {
            Some(Role::Read) => call.set_default_idempotency(Idempotency::Idempotent),
            Some(Role::Write) => call.set_default_idempotency(Idempotency::NonIdempotent),
            Some(Role::Cancel) => {
                call.set_default_idempotency(Idempotency::NonIdempotent);
                claim = claim.priority(Priority::Urgent);
            }
            None => {}
        }
        call.set_default_claim(&claim);
        Box::pin(ready(Ok(())))
    }
}
