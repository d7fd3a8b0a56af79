//! The exchange without its I/O: a request and a time go in, a reply comes out.

use std::time::Duration;

use crate::account::Account;
use crate::fault::Effect;
use crate::journal::Journal;
use crate::ledger::{Desk, Ledger};

use crate::quota::{Charge, Quota, Rule};
use crate::venue::{Access, Action, Call, Credentials, Endpoint, Refusal, Venue};
use crate::{Counters, Fault, Reply, Request, Verdict};

pub(crate) struct Engine {
    pub(crate) venue: &'static dyn Venue,
    pub(crate) accounts: Vec<Account>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) quota: Quota,
    pub(crate) ledger: Ledger,
    pub(crate) requests: Journal,
    pub(crate) counters: Counters,
}

impl Engine {
    /// Checks, counts and executes a request, and notes on it what was decided. `sent` is when it
    /// left the client, as nearly as is known.
    pub(crate) fn answer(&mut self, request: &mut Request, sent: Duration) -> Reply {
        let now = request.time;
        let params = self.venue.params(request);
        let call = Call {
            request,
            params: &params,
            now,
        };
        let endpoint = match request.path() {
            "/sim/weigh" => {
                match request
                    .param("weight")
                    .and_then(|weight| weight.parse().ok())
                {
                    Some(weight) => Endpoint::public(Action::Fixed("{}"), weight),
                    None => Endpoint::public(Action::NotFound, 1),
                }
            }
            _ => self.venue.endpoint(&call),
        };
        let credentials = match endpoint.access {
            Access::Public => Credentials::default(),
            Access::Key | Access::Signed => self.venue.credentials(&call),
        };
        let owner = credentials
            .api_key
            .and_then(|key| self.accounts.iter().position(|a| *a.api_key == *key));
        let identified = self.identify(&call, &endpoint, &credentials, owner);
        let charge = Charge {
            address: request.peer,
            // A request that fails to prove whose it is must not spend that account's quota.
            account: owner.filter(|_| identified.is_ok()),
            path: request.path(),
            instrument: params.get(self.venue.instrument()).unwrap_or_default(),
            requests: 1,
            weight: if endpoint.free_on_success {
                0
            } else {
                endpoint.weight
            },
            orders: endpoint.orders,
            surcharge: 0,
        };
        let sent = request
            .fault
            .as_ref()
            .is_none_or(|fault| matches!(fault.effect, Effect::None))
            .then_some(sent);
        let checked =
            self.quota
                .admit(&charge, sent, now)
                .and(identified)
                .and(match endpoint.action {
                    Action::NotFound => Err(Refusal::NotFound),
                    _ => Ok(()),
                });

        let executed = checked.is_ok() && request.fault.as_ref().is_none_or(Fault::executes);
        let reply = match checked {
            Ok(()) if executed => self.execute(endpoint.action, &call, owner),
            Ok(()) => Reply::new(503),
            Err(refusal) => self.venue.refuse(refusal, now),
        };
        let verdict = checked.map_or_else(Refusal::verdict, |()| Verdict::Accepted);
        let admitted = !matches!(verdict, Verdict::RateLimited | Verdict::Banned);
        if endpoint.free_on_success && admitted && reply.status != 200 {
            self.quota
                .spend(&Charge::weight_only(request.peer, endpoint.weight), now);
        }
        let readings = self.quota.readings(&charge, now);
        let reply = match self.substitute(request) {
            Some(scripted) => scripted,
            None => self
                .venue
                .report_usage(reply, &readings, checked.err(), now),
        };

        (request.stamp, request.nonce) = (credentials.stamp, credentials.nonce);
        request.account = owner.map(|owner| self.accounts[owner].api_key.clone());
        (request.weight, request.verdict, request.executed) = (endpoint.weight, verdict, executed);
        reply
    }

    fn identify(
        &mut self,
        call: &Call<'_>,
        endpoint: &Endpoint,
        credentials: &Credentials<'_>,
        owner: Option<usize>,
    ) -> Result<(), Refusal> {
        match (endpoint.access, owner) {
            (Access::Public, _) | (Access::Key, Some(_)) => Ok(()),
            (_, None) => Err(Refusal::BadKey),
            (Access::Signed, Some(owner)) => {
                self.venue
                    .verify(call, credentials, &mut self.accounts[owner])
            }
        }
    }

    fn execute(&mut self, action: Action, call: &Call<'_>, owner: Option<usize>) -> Reply {
        match (action, owner) {
            (Action::Fixed(json), _) => self.venue.fixed(json, call.now),
            (Action::Time, _) => self.venue.time(call),
            (Action::Info(describe), _) => describe(&self.rules, call.now),
            (Action::Trade(trade), Some(owner)) => {
                let account = self.accounts[owner].api_key.clone();
                let mut desk = Desk {
                    ledger: &mut self.ledger,
                    owner,
                    account,
                    now: call.now,
                    surcharge: None,
                };
                let reply = trade(call, &mut desk);
                if let Some((instrument, surcharge)) = &desk.surcharge {
                    let nothing = Charge::weight_only(call.request.peer, 0);
                    let charge = Charge {
                        account: Some(owner),
                        instrument,
                        surcharge: *surcharge,
                        ..nothing
                    };
                    self.quota.spend(&charge, call.now);
                }
                reply
            }
            (Action::Trade(_) | Action::NotFound, _) => {
                self.venue.refuse(Refusal::NotFound, call.now)
            }
        }
    }

    /// The reply that the request's fault puts in place of the true one.
    pub(crate) fn substitute(&self, request: &Request) -> Option<Reply> {
        match &request.fault.as_ref()?.effect {
            Effect::Reply(reply) => Some(reply.clone()),
            Effect::Refuse(refusal) => Some(self.venue.refuse(*refusal, request.time)),
            Effect::Echo(status) => {
                let echo = [request.head().as_bytes(), request.body()].concat();
                Some(
                    Reply::new(*status)
                        .header("Content-Type", "text/plain")
                        .body(echo),
                )
            }
            _ => None,
        }
    }

    pub(crate) fn record(&mut self, request: Request) {
        *self.counters.verdicts.entry(request.verdict).or_default() += 1;
        if let Some(fault) = &request.fault {
            self.count_fault(fault.name());
        }
        self.requests.push(request);
    }

    pub(crate) fn count_fault(&mut self, name: &'static str) {
        *self.counters.faults.entry(name).or_default() += 1;
    }

    pub(crate) fn counters(&self) -> Counters {
        Counters {
            limits: self.quota.usage(),
            orders: self.ledger.placed,
            repeated_client_ids: self.ledger.repeated_client_ids,
            ..self.counters.clone()
        }
    }
}
