//! The binary.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use tokio::net::TcpStream;

use crate::client::*;

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Starts it, and reads the URL, which is empty if it exits.
fn start(arguments: &str) -> (Running, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ozk-sim"));
    command
        .args(arguments.split(' '))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut running = Running(command.spawn().unwrap());
    let mut url = String::new();
    BufReader::new(running.0.stdout.as_mut().unwrap())
        .read_line(&mut url)
        .unwrap();
    (running, url)
}

#[tokio::test]
async fn it_plays_its_script_and_keeps_its_limits() {
    let (_running, url) = start(&format!(
        "--dialect Binance-Spot --account alice-key:{SECRET} --order-limit 2/1h/sliding \
         --script /api/v3/order=503,Status-Unknown+executed"
    ));
    assert!(url.starts_with("http://127.0.0.1:"), "{url}");
    let mut stream = TcpStream::connect(url.trim().trim_start_matches("http://"))
        .await
        .unwrap();
    let signer = Signer::usdm(&ozk_sim::Exchange::builder().build());
    let order = signer.sign("POST", "/api/v3/order", &[("recvWindow", "60000")]);
    for status in [503, 504, 429] {
        assert_eq!(call(&mut stream, &order).await.unwrap().status, status);
    }
    let orders = call(&mut stream, &get("/sim/orders")).await.unwrap().json();
    assert_eq!(orders.as_array().unwrap().len(), 1);
}

#[test]
fn bad_flags_name_the_cause_and_no_secret() {
    for (arguments, cause) in [
        ("--account canary", "KEY:SECRET"),
        ("--dialect kraken --account key:canary!", "base64"),
        ("--dialect nasdaq", "the dialects are"),
        ("--weight-limit 10/60", "not a duration"),
        ("--weight-limit 10/0s", "a window lasts"),
        ("--script /x=explode", "is not a fault"),
        ("--script /x=99", "200 to 599"),
    ] {
        let (mut running, url) = start(arguments);
        assert_eq!(url, "");
        let message = std::io::read_to_string(running.0.stderr.take().unwrap()).unwrap();
        assert!(
            message.contains(cause) && !message.contains("canary"),
            "{message}"
        );
        assert!(!running.0.wait().unwrap().success());
    }
}
