use ozk_mask::Masker;

use crate::{API_KEY, check, knowing};

#[test]
fn the_password_and_sensitive_values_go_and_the_rest_stays() {
    let masker = Masker::new();
    let cases = [
        "https://host/token/key?symbol=BTC&Signature=«a%2Fb=»&flag&token&pin=&otp=«1»#part",
        "https://host/key=1?%70in=«1»&user%5Bpin%5D=«2»",
        "https://host?token=«a b\"c»",
        "/order?token=«a»&token=«b»",
        "/key=1",
        "order?pin=«1»",
        "pin=«1?2»&side=BUY",
        "?pin=«1»",
        "https://host/#a?pin=1",
        "https://ann:«p:w@d»@host:8443/a@b",
        "redis+tls://:«a#b?c/d»@host?pin=«1»",
        "//ann:«pw»@host",
        "https://ann:«#pw»@host",
        &format!("https://ann:«pw»/{}@far", "a".repeat(256)),
        "https://ann@host:8443/",
        "https://ann:@host",
        "https://user=us:«pw»@proxy",
        "https://ann:«12ab»",
        "http://[::1]:8080/a@b",
        "/login?next=%2Fa%3Ftoken%3D«abc»%26b%3D1&c=2",
        r#"/x?data={"pin":"«1»"}&a=b"#,
        "/x?a=1;pin=«2»",
    ];
    check(&cases, |url| masker.url(url).into_owned());
}

#[test]
fn a_form_has_no_path_or_fragment() {
    let masker = Masker::new();
    let cases = ["password=«a#b?c»&side=BUY", "a=1#&pin=«2»&", "&&=&x"];
    check(&cases, |form| masker.form(form).into_owned());
}

#[test]
fn a_registered_key_keeps_no_ends() {
    let url = format!("/x?apiKey={API_KEY}&key=before-it-{API_KEY}-and-after");
    assert_eq!(knowing(&[API_KEY]).url(&url), "/x?apiKey=****&key=****");
    let url = format!("apiKey={API_KEY}");
    assert_eq!(Masker::new().url(&url), "apiKey=vmPU****Eh8A");
}

#[test]
fn a_name_rule_does_not_split_a_known_secret() {
    assert_eq!(
        knowing(&["left&side=right"]).url("?pin=left&side=right&a=1"),
        "?pin=****&a=1"
    );
}
