//! The one executable: the command line, which also knows how to become the daemon.

fn main() -> std::process::ExitCode {
    autohand_client::main(autohand_daemon::run)
}
