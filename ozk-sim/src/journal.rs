//! The latest requests, bounded in number and in size.

use std::collections::VecDeque;

use crate::Request;

const MAX_BYTES: usize = 64 * 1024 * 1024;

pub(crate) struct Journal {
    requests: VecDeque<Request>,
    keep: usize,
    bytes: usize,
}

impl Journal {
    pub(crate) fn new(keep: usize) -> Self {
        Self {
            requests: VecDeque::new(),
            keep,
            bytes: 0,
        }
    }

    pub(crate) fn push(&mut self, request: Request) {
        self.bytes += size(&request);
        self.requests.push_back(request);
        while self.requests.len() > self.keep || self.bytes > MAX_BYTES {
            self.bytes -= self.requests.pop_front().as_ref().map_or(self.bytes, size);
        }
    }

    pub(crate) fn to_vec(&self) -> Vec<Request> {
        self.requests.iter().cloned().collect()
    }

    pub(crate) fn take(&mut self) -> Vec<Request> {
        self.bytes = 0;
        std::mem::take(&mut self.requests).into()
    }
}

fn size(request: &Request) -> usize {
    request.head().len() + request.body().len()
}
