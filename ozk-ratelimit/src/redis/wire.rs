//! A batch as the script takes it, and the script's answer. Times are in microseconds.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::Bucket;
use crate::bucket::BucketKind;
use crate::ledger::fleet::{
    Answer, Batch, BookState, CellState, Decision, Lane, News, Outcome, Place, Trust,
};
use crate::ledger::{FOREVER, Nanos, nanos};

pub(super) struct Call {
    pub(super) keys: Vec<String>,
    pub(super) request: String,
}

pub(super) type Rows = Vec<Vec<i64>>;

pub(super) fn encode(namespace: &str, process: &str, batch: &Batch) -> Call {
    let prefix = format!("ozk:{{{namespace}}}");
    let spec_of = |place: &Place| &batch.books[book_number(batch, place.book) - 1];
    let mut keys = vec![
        format!("{prefix}:meta"),
        format!("{prefix}:process:{process}"),
    ];
    keys.extend(
        batch
            .places
            .iter()
            .map(|place| cell_key(&prefix, &spec_of(place).rule.bucket, place)),
    );

    let books = batch.books.iter().map(|spec| {
        let (rule, bucket) = (&spec.rule, &spec.rule.bucket);
        json!({
            "name": bucket.name,
            "kind": kind(bucket),
            "shape": shape(bucket),
            "configured": spec.configured,
            "limit": bucket.limit,
            "unused": i64::from(bucket.limit) - rule.ceiling(Lane::Whole),
            "span": micros(rule.span),
            "slot": micros(rule.slot),
            "rate": rule.rate(Lane::Whole) * 1000.0,
        })
    });
    let cells = batch.places.iter().map(|place| {
        let rule = &spec_of(place).rule;
        json!({
            "book": book_number(batch, place.book),
            "kept": rule.ceiling(Lane::Whole) - rule.ceiling(place.lane),
            "floored": place.lane == Lane::Urgent,
        })
    });
    let asks = batch.asks.iter().map(|ask| {
        let leases = ask.leases.iter().map(|it| {
            [
                cell_number(batch, &it.place),
                it.cost,
                offset(batch, it.ends),
                offset(batch, it.release),
            ]
        });
        json!({
            "number": ask.rank.arrival,
            "urgent": !ask.rank.normal,
            "waited": micros(ask.waited),
            "will_wait": ask.will_wait,
            "leases": leases.collect::<Vec<_>>(),
        })
    });
    let request = json!({
        "process": process,
        "epoch": batch.epoch,
        "number": batch.number,
        "expected": batch.expected,
        "restoring": batch.restoring,
        "books": books.collect::<Value>(),
        "cells": cells.collect::<Value>(),
        "news": batch.news.iter().map(|item| news(batch, item)).collect::<Value>(),
        "asks": asks.collect::<Value>(),
    });
    Call {
        keys,
        request: request.to_string(),
    }
}

/// The name of a function in the script's `tell` table, then its arguments.
fn news(batch: &Batch, news: &News) -> Value {
    let cell = |place| cell_number(batch, place);
    let time = |time: &Nanos| offset(batch, *time);
    match news {
        News::Lease(it) => json!([
            "lease",
            cell(&it.place),
            it.number,
            it.cost,
            time(&it.ends),
            time(&it.release)
        ]),
        News::End {
            place,
            number,
            release: None,
        } => json!(["refund", cell(place), number]),
        News::End {
            place,
            number,
            release: Some(at),
        } => json!(["finish", cell(place), number, time(at)]),
        News::Spent {
            place,
            amount,
            release,
        } => json!(["spent", cell(place), amount, time(release)]),
        News::Seen {
            place,
            count,
            until,
        } => json!(["seen", cell(place), count, time(until)]),
        News::Reading {
            place,
            normal,
            number,
            count,
            trust,
        } => {
            let (Trust::Window { until } | Trust::Excess { until }) = trust;
            let exact = matches!(trust, Trust::Window { .. });
            let normal = normal.as_ref().map_or(0, cell);
            json!([
                "reading",
                cell(place),
                normal,
                number,
                count,
                time(until),
                exact
            ])
        }
        News::Look(_) => json!(["look"]),
        News::PauseAll { until } => json!(["pause_all", time(until)]),
        News::PauseBook { book, until } => {
            json!(["pause_book", book_number(batch, *book), time(until)])
        }
        News::PauseKey { place, until } => json!(["pause_key", cell(place), time(until)]),
        News::Resume => json!(["resume"]),
        News::Limit { book, limit } => json!(["limit", book_number(batch, *book), limit]),
    }
}

/// `None` if the rows are not an answer to this batch.
pub(super) fn decode(rows: &Rows, batch: &Batch) -> Option<Outcome> {
    let length = |micros: i64| {
        u64::try_from(micros)
            .unwrap_or(0)
            .saturating_mul(1000)
            .min(3 * nanos(FOREVER))
    };
    let count = |count: i64| count.clamp(-1, u32::MAX.into());
    let (head, rows) = rows.split_first()?;
    let (epoch, resumes, paused_for) = match head[..] {
        [0, epoch, resumes, paused_for] => (epoch, resumes, length(paused_for)),
        [1] => return Some(Outcome::Lost),
        [2] => return Some(Outcome::OtherFormat),
        _ => return None,
    };
    let (books, rows) = rows.split_at_checked(batch.books.len())?;
    let (cells, decisions) = rows.split_at_checked(batch.places.len())?;
    let books = books.iter().map(|row| match row[..] {
        [agreed, configured, limit, paused_for] => Some(BookState {
            agreed: agreed == 1,
            configured: configured.try_into().ok()?,
            limit: limit.try_into().ok()?,
            paused_for: length(paused_for),
        }),
        _ => None,
    });
    let cells = cells.iter().map(|row| match row[..] {
        [used, room, idle_in, paused_for] => Some(CellState {
            used: count(used),
            room: count(room),
            idle_in: length(idle_in),
            paused_for: length(paused_for),
        }),
        _ => None,
    });
    let decisions = decisions.iter().map(|row| match row[..] {
        [0] => Some(Decision::Granted),
        [1] => Some(Decision::Barred),
        [2, charge, room, retry_in, soonest_in] => Some(Decision::Short {
            charge: charge.try_into().ok()?,
            room: count(room),
            retry_in: length(retry_in),
            soonest_in: length(soonest_in),
        }),
        _ => None,
    });
    let decisions: Vec<_> = decisions.collect::<Option<_>>()?;
    (decisions.len() == batch.asks.len()).then_some(Outcome::Done(Answer {
        epoch,
        resumes,
        paused_for,
        books: books.collect::<Option<_>>()?,
        cells: cells.collect::<Option<_>>()?,
        decisions,
    }))
}

/// Keys are stored as a digest, since an account's may be a secret and any may be long.
fn cell_key(prefix: &str, bucket: &Bucket, place: &Place) -> String {
    let mut key = 0;
    if bucket.is_keyed() {
        let parts = place.key.each_ref().map(Option::as_deref);
        let digest = Sha256::digest(json!(parts).to_string());
        key = digest
            .first_chunk()
            .map_or(0, |half| u128::from_be_bytes(*half));
    }
    format!("{prefix}:cell:{}:{key:x}:{}", place.lane as u8, bucket.name)
}

fn kind(bucket: &Bucket) -> &'static str {
    match bucket.kind {
        BucketKind::Rolling(_) => "rolling",
        BucketKind::Aligned(_) => "aligned",
        BucketKind::Decaying { .. } => "decaying",
        BucketKind::InFlight => "in_flight",
    }
}

/// All that processes must agree on, apart from the limit.
fn shape(bucket: &Bucket) -> String {
    let (amount, period) = match bucket.kind {
        BucketKind::Rolling(window) | BucketKind::Aligned(window) => (0, nanos(window)),
        BucketKind::Decaying { amount, per } => (amount, nanos(per)),
        BucketKind::InFlight => (0, 0),
    };
    json!([
        kind(bucket),
        amount,
        period,
        nanos(bucket.tick),
        bucket.reserve,
        bucket.floor,
        bucket.scopes
    ])
    .to_string()
}

fn micros(length: Nanos) -> i64 {
    length.div_ceil(1000) as i64
}

/// The script adds this to its own clock, which it reads later, so the time is never early.
fn offset(batch: &Batch, time: Nanos) -> i64 {
    micros(time.saturating_sub(batch.sent_at))
}

// Lua counts from 1.
fn cell_number(batch: &Batch, place: &Place) -> i64 {
    batch.place_index[place] as i64 + 1
}

fn book_number(batch: &Batch, book: usize) -> usize {
    batch.books.partition_point(|spec| spec.book < book) + 1
}
