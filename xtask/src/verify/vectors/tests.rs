//! The suite must go red on a wrong file.

use serde_json::{Value, json};

use super::{OUR_FILE, VectorFile, check_all, steps};

fn ours() -> Value {
    serde_json::from_slice(&std::fs::read(crate::root().join(OUR_FILE)).unwrap()).unwrap()
}

/// What is wrong with a file that holds `vector` alone.
fn failure(keys: &Value, vector: &Value) -> Option<String> {
    let json = json!({ "version": 1, "keys": keys, "vectors": [vector] });
    let file = VectorFile::parse(json.to_string().as_bytes()).unwrap();
    let (_, vector) = file.vectors().next().unwrap();
    let result = vector.and_then(|vector| steps::check(&vector, &file));
    result.err().map(|error| format!("{error:#}"))
}

/// The text with the character in its middle changed.
fn tampered(text: &str) -> String {
    let mut characters: Vec<_> = text.chars().collect();
    let middle = characters.len() / 2;
    match characters.get_mut(middle) {
        Some(character) => *character = if *character == '1' { '2' } else { '1' },
        None => characters.extend(['1', '1']),
    }
    characters.into_iter().collect()
}

#[test]
fn our_vectors_pass() {
    assert!(super::run().unwrap().is_pass());
}

#[test]
fn every_expected_value_of_every_vector_is_checked() {
    let file = ours();
    for vector in file["vectors"].as_array().unwrap() {
        let headers = vector["headers"].as_object().unwrap().keys();
        let mut fields: Vec<_> = headers.map(|name| format!("/headers/{name}")).collect();
        fields.extend(["/signature", "/prehash", "/prehash_hex", "/query"].map(String::from));
        // Without a form, the body is an input.
        fields.extend(vector.get("form").map(|_| "/body".to_owned()));
        for field in fields {
            let mut wrong = vector.clone();
            if let Some(value) = wrong.pointer_mut(&field) {
                *value = tampered(value.as_str().unwrap()).into();
                let id = &vector["id"];
                assert!(failure(&file["keys"], &wrong).is_some(), "{id} {field}");
            }
        }
    }
}

#[test]
fn a_failure_names_its_step() {
    let file = ours();
    for (field, value, cause) in [
        ("query", "a=1", "step query"),
        ("prehash", "a=1", "step prehash"),
        ("signature", "00", "step signature"),
        ("scheme", "rot13", "unknown scheme"),
        ("scheme", "binance_rsa", "step key"),
        ("check", "none", "unknown check"),
        ("check", "jwt", "needs a JWT scheme"),
        ("params", "a=1", "malformed"),
    ] {
        let mut wrong = file["vectors"][0].clone();
        wrong[field] = value.into();
        let failure = failure(&file["keys"], &wrong).unwrap();
        assert!(failure.contains(cause), "{failure}");
    }
}

#[test]
fn an_unusable_file_is_refused() {
    for (text, cause) in [
        (r#"{"version":1,"vectors":[]}"#, "empty"),
        (r#"{"version":2,"vectors":[{}]}"#, "unknown version 2"),
        (r#"{"vectors":[{}]}"#, "no `version`"),
        ("", "not JSON"),
    ] {
        let error = VectorFile::parse(text.as_bytes()).err().unwrap();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_file_saved_on_windows_passes() {
    let text = format!("\u{feff}{:#}\n", ours()).replace('\n', "\r\n");
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        assert!(check_all(&VectorFile::parse(bytes).unwrap()).is_pass());
    }
}
