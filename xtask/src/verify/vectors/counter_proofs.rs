//! The mistakes that the vectors exist to catch really do change the signature.

use anyhow::{Context, Result, ensure};

use super::file::{Vector, VectorFile};
use super::scheme::Scheme;

type Proof = fn(&VectorFile) -> Result<()>;

pub(super) const ALL: [(&str, Proof); 4] = [
    ("counter-proof: sorted parameters", sorted_parameters),
    (
        "counter-proof: signing before encoding",
        signing_before_encoding,
    ),
    ("counter-proof: `+` for a space", plus_for_space),
    ("counter-proof: encoding twice", encoding_twice),
];

fn sorted_parameters(file: &VectorFile) -> Result<()> {
    changes_request(file, "binance-doc-spot-query", |vector| {
        vector.params.sort()
    })
}

fn encoding_twice(file: &VectorFile) -> Result<()> {
    changes_request(file, "binance-hmac-ccxt-escaping", |vector| {
        for (_, value) in &mut vector.params {
            *value = value.replace(' ', "%20");
        }
    })
}

fn signing_before_encoding(file: &VectorFile) -> Result<()> {
    changes_prehash(file, "binance-doc-spot-non-ascii", |vector| {
        let pairs = vector
            .params
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        pairs.collect::<Vec<_>>().join("&")
    })
}

fn plus_for_space(file: &VectorFile) -> Result<()> {
    changes_prehash(file, "binance-hmac-ccxt-escaping", |vector| {
        vector.query.clone().unwrap_or_default().replace("%20", "+")
    })
}

fn changes_request(file: &VectorFile, id: &str, mistake: fn(&mut Vector)) -> Result<()> {
    let (mut vector, scheme) = reproduced(file, id)?;
    mistake(&mut vector);
    differs(scheme.build(&vector, file)?.signed.signature(), &vector)
}

fn changes_prehash(file: &VectorFile, id: &str, mistake: fn(&Vector) -> String) -> Result<()> {
    let (vector, scheme) = reproduced(file, id)?;
    let signature = scheme
        .key(&vector, file)?
        .sign(mistake(&vector).as_bytes())?;
    differs(&scheme.encoding.encode(&signature), &vector)
}

/// A difference proves something only if there is none without the mistake.
fn reproduced(file: &VectorFile, id: &str) -> Result<(Vector, Scheme)> {
    let found = file.vectors().find(|(name, _)| name == id);
    let vector = found
        .with_context(|| format!("there is no vector {id}"))?
        .1?;
    super::steps::check(&vector, file)?;
    let scheme = Scheme::named(&vector.scheme)?;
    Ok((vector, scheme))
}

fn differs(signature: &str, vector: &Vector) -> Result<()> {
    ensure!(
        signature != vector.signature,
        "the signature did not change"
    );
    Ok(())
}
