use ozk_sign::{Decimal, Params};
use proptest::prelude::*;

#[test]
fn order_repeats_and_empty_values_are_kept() {
    let params = Params::new()
        .with("b", -1)
        .with("a", "")
        .with("none", None::<u8>)
        .with("b", Some(true))
        .with("s", "p/w");
    assert_eq!(params.as_str(), "b=-1&a=&b=true&s=p%2Fw");
    assert_eq!(params.get("b").unwrap(), "-1");
    assert_eq!(params.get("none"), None);
    assert_eq!(format!("{params:?}"), r#"Params["b", "a", "b", "s"]"#);
}

#[test]
fn only_rfc_3986_unreserved_characters_stay() {
    let unreserved = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~";
    for character in (0..=127).map(char::from) {
        let expected = if unreserved.contains(character) {
            format!("n={character}")
        } else {
            format!("n=%{:02X}", character as u8)
        };
        assert_eq!(
            Params::new().with("n", character.to_string()).as_str(),
            expected
        );
    }
    assert_eq!(
        Params::new().with("é &", "币").as_str(),
        "%C3%A9%20%26=%E5%B8%81"
    );
}

#[test]
fn decimals_have_no_exponent_and_no_trailing_zeros() {
    for (given, expected) in [
        ("0.00001000", "0.00001"),
        ("100", "100"),
        ("100.00", "100"),
        ("-1.50", "-1.5"),
        ("0.000", "0"),
        (
            "0.0000000000000000000000000001",
            "0.0000000000000000000000000001",
        ),
        (
            "-79228162514264337593543950335",
            "-79228162514264337593543950335",
        ),
    ] {
        let params = Params::new().with("q", given.parse::<Decimal>().unwrap());
        assert_eq!(params.get("q").unwrap(), expected);
    }
    assert_eq!(Params::new().with("q", -Decimal::new(0, 2)).as_str(), "q=0");
}

#[test]
fn a_blank_name_is_reported_later() {
    for name in ["", " ", "\t\u{a0}"] {
        assert!(Params::new().with(name, 1).with("fine", 2).check().is_err());
    }
}

#[test]
fn a_parsed_query_keeps_its_meaning() {
    for (given, expected) in [
        ("?a=1&&b=2&", "a=1&b=2"),
        ("a=x+y%2Bz", "a=x%20y%2Bz"),
        ("a=%2f%41%2525", "a=%2FA%2525"),
        ("flag&a=", "flag&a="),
        ("a=b=c d,é\r\n", "a=b%3Dc%20d%2C%C3%A9%0D%0A"),
        ("a=%FF", "a=%FF"),
        ("", ""),
    ] {
        assert_eq!(Params::parse(given).unwrap().as_str(), expected);
    }
    for bad in [
        "a=100%", "a=%zz", "a=%1", "a=%é", "=1", "+=1", "%20", "a=1#top",
    ] {
        assert!(Params::parse(bad).is_err(), "{bad}");
    }
    assert!(!format!("{:?}", Params::parse("bare-token").unwrap()).contains("token"));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_server_reads_what_was_pushed(pairs in prop::collection::vec(("[a-z&=%+é]{1,4}", any::<String>()), 0..5)) {
        let params: Params = pairs.iter().cloned().collect();
        let read: Vec<_> = form_urlencoded::parse(params.as_str().as_bytes()).into_owned().collect();
        prop_assert_eq!(&read, &pairs);
        prop_assert!(params.iter().map(|(name, value)| (name.into(), value.into())).eq(pairs));
        prop_assert_eq!(Params::parse(params.as_str()).unwrap(), params);
    }

    #[test]
    fn a_server_reads_a_parsed_query_as_it_would_the_original(query in "([a&=+ é,]|%[2-7][0-9a-fA-F]){0,12}") {
        if let Ok(params) = Params::parse(&query) {
            let ours = form_urlencoded::parse(params.as_str().as_bytes());
            prop_assert!(ours.eq(form_urlencoded::parse(query.as_bytes())));
        }
    }

    #[test]
    fn any_decimal_is_written_in_its_shortest_plain_form(mantissa in -(1i128 << 95)..1 << 95, shift in 0..96, scale in 0..=28u32) {
        let decimal = Decimal::from_i128_with_scale(mantissa >> shift, scale);
        let params = Params::new().with("q", decimal);
        prop_assert_eq!(params.as_str(), format!("q={}", decimal.normalize()));
    }
}
