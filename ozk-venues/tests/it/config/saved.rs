//! Files as people save them.

use std::fs;

use ozk_testbed::tempdir;

use super::*;

const ACCOUNT: &str = "/fapi/v3/account";

fn utf16(text: &str) -> Vec<u8> {
    let units = "\u{feff}".encode_utf16().chain(text.encode_utf16());
    units.flat_map(u16::to_le_bytes).collect()
}

#[tokio::test(start_paused = true)]
async fn a_windows_file_in_any_letter_case_signs_with_the_files_beside_it() {
    let folder = tempdir().unwrap();
    let file = "\u{feff}Venue = ' Binance_USDM '\nBASE_URL = 'HTTP://127.0.0.1:1'\n\
        [Credentials]\napiKey = { FILE = 'key.txt' }\nSECRET = { File = 'keys/secret.txt' }\n\
        [[BUCKETS]]\nName = 'WEIGHT'\nLIMIT = 77\nWindow = '1M'\nKind = 'Rolling'\n";
    let write = |name: &str, text: String| fs::write(folder.path().join(name), text).unwrap();
    fs::create_dir(folder.path().join("keys")).unwrap();
    write("desk.toml", file.replace('\n', "\r\n"));
    write("key.txt", format!("\u{feff}{KEY}\r\n"));
    write("keys/secret.txt", format!("  {SECRET} \r\n\r\n"));

    let exchange = exchange();
    let pipeline = connect(
        Config::load(folder.path().join("desk.toml")).unwrap(),
        &exchange,
    );
    pipeline.get(ACCOUNT).signed().send().await.unwrap();
    assert!(pipeline.limiter().bucket("WEIGHT").is_none());
    let too_heavy = pipeline.get(ACCOUNT).weight(78).send().await.unwrap_err();
    assert!(
        too_heavy.message().contains("bucket `weight`"),
        "{too_heavy}"
    );
}

#[test]
fn other_encodings_are_refused_by_name() {
    let message = |file: &[u8]| parse(file).unwrap_err().to_string();
    assert!(message(&utf16(BASE)).contains("the file is UTF-16"));
    assert!(message(b"\n# caf\xe9\n").contains("not UTF-8 in its line 2"));
    let error = Config::parse([BASE, CREDENTIALS].concat(), |_| Ok(utf16(KEY))).unwrap_err();
    assert!(
        error.message().contains("`KEY`, which is UTF-16"),
        "{error}"
    );
}

#[test]
fn an_error_names_the_file() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("desk.toml");
    let message = || Config::load(&path).unwrap_err().to_string();
    assert!(message().contains("desk.toml: the file cannot be read"));
    fs::write(&path, "\r\n\r\nvenue = 1\r\n").unwrap();
    assert!(message().contains("desk.toml: line 3: `venue` must be"));
}

#[test]
fn a_known_secret_is_masked_without_the_quotes_that_a_shell_left_on_it() {
    let file = [BASE, "known_secrets = [{ env = 'TOKEN' }]"].concat();
    let config = Config::parse(file, |_| Ok(format!("\"{SECRET}\"").into())).unwrap();
    assert_eq!(
        config.masker().text(&format!("/bot{SECRET}/x")),
        "/bot****/x"
    );
}
