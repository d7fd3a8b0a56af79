//! The `call` example, run as a program against servers on loopback.

mod command_line;
mod secrets;
mod servers;
mod venues;

use std::process::{Command, Output, Stdio};
use std::{env, fs};

use ozk_sim::{Exchange, ExchangeBuilder, Listener};
use ozk_testbed::{TempDir, tempdir};
use ozk_venues::json;
use ozk_venues::serde_json::{self, Value};
use tokio::runtime::Runtime;

const KEY: &str = "mK3vQ9xT2bL7wZ5nR8cY";
const SECRET: &str = "Zk9xW2p7Lr4Tn8Vb1Hs6Yd3Gm5Qc0Ja2";
const CREDENTIALS: &str = "[credentials]\napi_key = { env = 'KEY' }\nsecret = { env = 'SECRET' }\n";

/// An exchange on a port, and a folder for a config file.
struct Desk {
    exchange: Exchange,
    listener: Listener,
    folder: TempDir,
    _runtime: Runtime,
}

impl Desk {
    fn new(rest_of_file: &str) -> Self {
        Self::at(Exchange::builder().account(KEY, SECRET), rest_of_file)
    }

    fn at(exchange: ExchangeBuilder, rest_of_file: &str) -> Self {
        let runtime = Runtime::new().unwrap();
        let exchange = runtime.block_on(async { exchange.build() });
        let desk = Self {
            listener: runtime.block_on(exchange.listen()).unwrap(),
            folder: tempdir().unwrap(),
            exchange,
            _runtime: runtime,
        };
        desk.write(
            "desk.toml",
            format!("base_url = '{}'\n{rest_of_file}", desk.listener.url()),
        );
        desk
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.folder.path().join(name), content).unwrap();
    }

    fn command(&self, arguments: &str) -> Command {
        let folder = env::current_exe()
            .unwrap()
            .ancestors()
            .nth(2)
            .unwrap()
            .join("examples");
        let program = folder.join(format!("call{}", env::consts::EXE_SUFFIX));
        assert!(
            program.exists(),
            "`cargo test` builds the example, unless given `--test`"
        );
        let mut command = Command::new(program);
        command
            .arg("--config")
            .arg(self.folder.path().join("desk.toml"));
        command.args(arguments.split(' ')).env_remove("RUST_LOG");
        command
            .env("KEY", KEY)
            .env("SECRET", format!("{SECRET}\r\n"));
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn call(&self, arguments: &str) -> Ran {
        Ran::to_end(&mut self.command(arguments))
    }
}

#[derive(Debug)]
struct Ran {
    exit_code: i32,
    lines: Vec<Value>,
    stderr: String,
}

impl Ran {
    fn to_end(command: &mut Command) -> Self {
        Self::of(command.output().unwrap())
    }

    fn of(output: Output) -> Self {
        let stdout = String::from_utf8(output.stdout).unwrap();
        Self {
            exit_code: output.status.code().unwrap(),
            lines: stdout
                .lines()
                .map(|line| serde_json::from_str(line).unwrap())
                .collect(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// There is one line, it has these members, and the exit code agrees with it.
    #[track_caller]
    fn expect(&self, members: Value) {
        assert_eq!(self.lines.len(), 1, "{self:?}");
        for (name, value) in members.as_object().unwrap() {
            assert_eq!(&self.lines[0][name], value, "`{name}` in {self:?}");
        }
        assert_eq!(self.exit_code, i32::from(self.lines[0]["ok"] != true));
    }

    #[track_caller]
    fn hides(&self, secret: &str) {
        assert!(!format!("{self:?}").contains(secret), "{self:?}");
    }
}
