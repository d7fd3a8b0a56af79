//! How the `mask` example reads `OZK_SECRETS`.

#[path = "../../examples/mask.rs"]
#[expect(dead_code, reason = "its `main` is not run")]
mod mask;

use ozk_mask::Masker;

#[test]
fn a_list_may_have_a_bom_blank_lines_and_pem_blocks_and_any_line_ending() {
    let pem = "-----BEGIN A-----\nMC4CAQAw\nYQ==\n-----END A-----";
    for ending in ["\n", "\r\n", "\r"] {
        let list =
            format!("\u{feff}\n first-secret \n\t\n{pem}\nlast-secret").replace('\n', ending);
        let masker = Masker::new();
        mask::register_lines(&masker, &list).unwrap();
        let text = format!("first-secret {pem} last-secret");
        assert_eq!(masker.known_secrets(&text), "**** **** ****");
    }
}

#[test]
fn a_short_secret_is_reported_by_its_line_and_not_quoted() {
    let error = mask::register_lines(&Masker::new(), "long-enough\r\n\r\nhunter2").unwrap_err();
    assert!(
        error.contains("line 3") && error.contains("too short"),
        "{error}"
    );
    assert!(!error.contains("hunter2"));
}
