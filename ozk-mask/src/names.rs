//! Which names have sensitive values.

use std::cmp::Ordering;

use ozk_core::{Error, Result};

use crate::escape::Escaping;
use crate::finding::Cover;

const MAX_NAMES: usize = 1024;
const MAX_NAME_LEN: usize = 256;

/// Sensitive wherever they stand in a name, as `key` is.
const FRAGMENTS: [&str; 12] = [
    "key",
    "secret",
    "token",
    "credential",
    "signature",
    "session",
    "cookie",
    "password",
    "passwd",
    "pwd",
    "passphrase",
    "mnemonic",
];

/// A key with one of these in its name is the secret half of a pair, not an identifier.
const SECRET_HALF: [&str; 3] = ["priv", "sign", "hmac"];

const WHOLE_NAMES: &str = "sign auth authorization proxy-authorization bearer jwt otp totp \
    mfacode recoverycode connectionstring connection_string pin seed seedphrase seed_phrase";

/// The usual names that a fragment covers, for when fragments are switched off.
const COMPOUND_NAMES: &str = "apikey api_key api-key x-api-key x-mbx-apikey accesskey access_key \
    secretkey secret_key apisecret api_secret clientsecret client_secret privatekey private_key \
    private-key accesstoken access_token refreshtoken refresh_token credentials sessionid \
    session_id set-cookie";

#[derive(Clone, Default)]
pub(crate) struct Names {
    fragments: bool,
    /// In lower case, sorted by [`order`].
    whole: Vec<(Box<str>, Cover)>,
    /// A bit for each [`shape`] in `whole`, which spares most names the search.
    shapes: [u32; 32],
}

impl Names {
    pub(crate) fn with_fragments() -> Self {
        let mut names = Self {
            fragments: true,
            ..Self::default()
        };
        for name in WHOLE_NAMES.split(' ') {
            names.insert(name, Cover::All);
        }
        names
    }

    pub(crate) fn whole_only() -> Self {
        let mut names = Self::with_fragments();
        names.fragments = false;
        for name in COMPOUND_NAMES.split(' ').chain(FRAGMENTS) {
            names.insert(name, by_fragment(name.as_bytes()).unwrap_or(Cover::All));
        }
        names
    }

    pub(crate) fn add(&mut self, name: &str) -> Result<()> {
        let name = name.trim().to_lowercase();
        let rule = if name.is_empty() {
            "must not be blank"
        } else if name.len() > MAX_NAME_LEN {
            "must be at most 256 bytes long"
        } else if self.whole.len() >= MAX_NAMES && self.search(name.as_bytes()).is_err() {
            "is one too many: a masker holds 1024"
        } else {
            self.insert(&name, Cover::All);
            return Ok(());
        };
        Err(Error::invalid_option("sensitive_name", rule))
    }

    /// How to cover the value of `name`, or `None` if it is harmless.
    ///
    /// The name may be escaped, or be a path such as `user[pin]`, whose last part counts too.
    /// So does its last run of ASCII, since a byte-order mark, a no-break space or a full-width
    /// comma joins the name beside it.
    pub(crate) fn cover(&self, name: &[u8]) -> Option<Cover> {
        let is_plain = |byte: &u8| !matches!(byte, b'%' | b'\\' | b'.' | b'[' | 0x80..);
        if name.iter().all(is_plain) {
            return self.cover_plain(name);
        }
        let unescaped = Escaping::Backslash.decode(name);
        let name = Escaping::Percent.decode(&unescaped);
        let last = last_part(&name, |byte| matches!(byte, b'.' | b'[' | b']'));
        let last_ascii = last_part(last, |byte| !byte.is_ascii());
        [&name, last, last_ascii]
            .into_iter()
            .filter_map(|part| self.cover_plain(part))
            .max_by_key(|&cover| cover == Cover::All)
    }

    fn cover_plain(&self, name: &[u8]) -> Option<Cover> {
        let listed = if name.is_ascii() {
            self.listed(name)
        } else {
            self.listed(String::from_utf8_lossy(name).to_lowercase().as_bytes())
        };
        listed.or_else(|| self.fragments.then(|| by_fragment(name))?)
    }

    fn listed(&self, name: &[u8]) -> Option<Cover> {
        let (row, bit) = shape(name);
        if self.shapes[row] & bit == 0 {
            return None;
        }
        self.search(name).ok().map(|index| self.whole[index].1)
    }

    fn insert(&mut self, name: &str, cover: Cover) {
        let (row, bit) = shape(name.as_bytes());
        self.shapes[row] |= bit;
        match self.search(name.as_bytes()) {
            Ok(index) => self.whole[index].1 = cover,
            Err(index) => self.whole.insert(index, (name.into(), cover)),
        }
    }

    fn search(&self, name: &[u8]) -> Result<usize, usize> {
        self.whole
            .binary_search_by(|(listed, _)| order(listed.as_bytes(), name))
    }
}

/// The last part of `name` that is neither empty nor an index.
fn last_part(name: &[u8], is_separator: impl Fn(&u8) -> bool) -> &[u8] {
    name.rsplit(is_separator)
        .find(|part| !part.iter().all(u8::is_ascii_digit))
        .unwrap_or_default()
}

fn order(lower: &[u8], name: &[u8]) -> Ordering {
    let letters = || {
        lower
            .iter()
            .copied()
            .cmp(name.iter().map(u8::to_ascii_lowercase))
    };
    lower.len().cmp(&name.len()).then_with(letters)
}

/// A name's length and first letter.
fn shape(name: &[u8]) -> (usize, u32) {
    let first = name.first().copied().unwrap_or(0);
    (name.len() % 32, 1 << letter(first))
}

/// The same number, below 32, for both cases of a letter.
const fn letter(byte: u8) -> usize {
    byte as usize % 32
}

/// For each pair of letters, a bit for each third letter that opens a fragment.
static OPENINGS: [[u32; 32]; 32] = {
    let mut table = [[0; 32]; 32];
    let mut index = 0;
    while index < FRAGMENTS.len() {
        let fragment = FRAGMENTS[index].as_bytes();
        table[letter(fragment[0])][letter(fragment[1])] |= 1 << letter(fragment[2]);
        index += 1;
    }
    table
};

fn by_fragment(name: &[u8]) -> Option<Cover> {
    let opens = |w: &[u8]| OPENINGS[letter(w[0])][letter(w[1])] & (1 << letter(w[2])) != 0;
    if !name.windows(3).any(opens) {
        return None;
    }
    let [key, others @ ..] = FRAGMENTS;
    if contains_any(name, &others) {
        Some(Cover::All)
    } else if !contains_any(name, &[key]) {
        None
    } else if contains_any(name, &SECRET_HALF) {
        Some(Cover::All)
    } else {
        Some(Cover::Middle)
    }
}

/// Whether `name` holds one of the `words`, in any case.
pub(crate) fn contains_any(name: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| {
        name.windows(word.len())
            .any(|window| window.eq_ignore_ascii_case(word.as_bytes()))
    })
}
