//! The one executable: the command line, which also knows how to serve.

mod name_service;

fn main() -> std::process::ExitCode {
    // A client looks up no host, and its own account only to find the home folder.
    if std::env::var_os("HOME").is_none_or(|home| home.is_empty()) {
        name_service::prepare();
    }
    autohand_client::main(autohand_client::Server {
        run_daemon: |start| {
            name_service::prepare();
            autohand_daemon::run(start)
        },
        connect: |home| {
            name_service::prepare();
            autohand_daemon::embedded::connect(home)
        },
        shut_down: autohand_daemon::embedded::shut_down,
    })
}
